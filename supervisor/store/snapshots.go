package store

import (
	"context"
	"errors"
	"time"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/usher/usher/supervisor/turn"
)

// Genkit copies a session's state four times a turn, so a snapshot shows only
// the latest turns. Models get their history from the transcript instead.
const (
	snapshotTurns = 4
	snapshotBytes = 16 << 10 // of one message, other than in the snapshot's own answer
)

var _ aix.SessionStore[turn.State] = (*Store)(nil)

// GetSnapshot rebuilds a turn's snapshot, which is pending while the turn is under way. It returns nil if there is none.
func (s *Store) GetSnapshot(ctx context.Context, id string) (*turn.Snapshot, error) {
	// The lease first: a commit between the two queries then hides from neither.
	if pending, err := s.pending(ctx, `l.snapshot = $1`, id); pending != nil || err != nil {
		return pending, err
	}
	r, err := s.Record(ctx, id)
	if errors.Is(err, turn.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	state := &aix.SessionState[turn.State]{SessionID: r.Session, Custom: turn.State{Data: r.SessionState.Data}}
	parent := ""
	_, err = s.on(ctx).get([]any{&state.Custom.User, &parent, &state.Custom.Head}, `SELECT s.owner, coalesce(p.snapshot, ''), coalesce(h.snapshot, '')
		FROM turns t JOIN sessions s ON s.key = t.session LEFT JOIN turns p ON p.key = t.parent LEFT JOIN turns h ON h.key = s.head
		WHERE t.snapshot = $1`, id)
	if err != nil {
		return nil, err
	}
	state.Messages, err = s.messages(ctx, r, parent)
	if err != nil {
		return nil, err
	}
	artifacts, err := s.Artifacts(ctx, r)
	for _, a := range artifacts {
		state.Artifacts = append(state.Artifacts, a.Genkit())
	}
	return r.AsSnapshot(parent, state), err
}

// messages returns those of the latest turns up to r, with its pending calls.
func (s *Store) messages(ctx context.Context, r *turn.Record, parent string) ([]*ai.Message, error) {
	before, err := collect(s.on(ctx), scanExchange, `WITH RECURSIVE up (key) AS (
			SELECT key FROM turns WHERE snapshot = $1 UNION ALL SELECT t.parent FROM turns t JOIN up USING (key) WHERE t.n > $2
		) SELECT `+exchangeColumns+` FROM turns t JOIN up USING (key) ORDER BY t.n`, parent, r.Turn-snapshotTurns+1)
	c := turn.Conversation{Turns: append(before, r.Exchange)}.Clipped(snapshotBytes)
	c.Turns[len(before)].Answers = r.Answers // for a detached turn, this is how the answer is delivered
	messages := c.Messages()
	if r.Pending != nil {
		messages = append(messages, ai.NewModelMessage(r.Interrupts()...))
	}
	return messages, err
}

// pending returns the snapshot of the turn under way whose lease meets a condition. One whose process has died is settled instead.
func (s *Store) pending(ctx context.Context, condition, value string) (*turn.Snapshot, error) {
	p := &turn.Snapshot{Status: aix.SnapshotStatusPending, State: new(aix.SessionState[turn.State])}
	var held, aborted bool
	var at string
	found, err := s.on(ctx).get([]any{&p.SnapshotID, &p.SessionID, &p.State.Custom.User, &p.ParentID, &at, &held, &aborted},
		`SELECT l.snapshot, s.id, s.owner, coalesce(h.snapshot, ''), l.time, l.expires > `+s.now+`, l.aborted
		FROM leases l JOIN sessions s ON s.key = l.session LEFT JOIN turns h ON h.key = s.head WHERE `+condition, value)
	if !found || err != nil {
		return nil, err
	}
	if !held && !s.leases.has(p.SnapshotID) {
		s.settle(ctx, p.SessionID)
		if _, err := s.Record(ctx, p.SnapshotID); err == nil {
			return nil, nil
		}
	}
	p.CreatedAt, _ = time.Parse(time.RFC3339Nano, at)
	if aborted {
		p.Status = aix.SnapshotStatusAborting
	}
	return p, nil
}

// GetLatestSnapshot returns the snapshot of a session's detached turn, or else of its head, or nil.
func (s *Store) GetLatestSnapshot(ctx context.Context, session string) (*turn.Snapshot, error) {
	if pending, err := s.pending(ctx, `s.id = $1 AND (l.detached OR l.expires <= `+s.now+`)`, session); pending != nil || err != nil {
		return pending, err
	}
	h, err := s.on(ctx).headOf(session)
	if errors.Is(err, turn.ErrNotFound) && session != "" {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	snapshot, err := s.GetSnapshot(ctx, h.snapshot)
	if snapshot != nil {
		snapshot.State.Custom.Head = h.snapshot // even if another turn has just ended, the caller meant the head
	}
	return snapshot, err
}

// SaveSnapshot acknowledges the snapshot that [Store.Commit] has written with
// its turn. Genkit would swallow an error here, which is why the commit comes first.
func (s *Store) SaveSnapshot(ctx context.Context, id string, _ func(*turn.Snapshot) (*turn.Snapshot, error)) (*turn.Snapshot, error) {
	session, _, err := s.Locate(ctx, "", id)
	if errors.Is(err, turn.ErrNotFound) {
		return nil, errors.New("this store holds only the turns of an usher supervisor")
	}
	return &turn.Snapshot{SnapshotID: id, SessionID: session}, err
}
