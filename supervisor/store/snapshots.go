package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/turn"
)

// Genkit copies a session's state four times a turn, so a snapshot shows only
// the latest turns. Models get their history from the transcript instead.
const (
	snapshotTurns = 4
	snapshotBytes = 16 << 10 // of one message
)

// Snapshot is a Genkit snapshot of one of the supervisor's sessions.
type Snapshot = aix.SessionSnapshot[turn.State]

var _ aix.SessionStore[turn.State] = (*Store)(nil)

// GetSnapshot rebuilds a turn's snapshot. It returns nil if there is none.
func (s *Store) GetSnapshot(ctx context.Context, id string) (*Snapshot, error) {
	snap, err := s.describe(ctx, id)
	if snap == nil || err != nil {
		return nil, err
	}
	turns, err := collect(ctx, s.db, scanExchange, `WITH RECURSIVE up (key) AS (
			SELECT key FROM turns WHERE snapshot = ? UNION ALL SELECT t.parent FROM turns t JOIN up USING (key) LIMIT ?
		) SELECT `+exchangeColumns+` FROM turns t JOIN up USING (key)`, id, snapshotTurns)
	slices.SortFunc(turns, func(a, b turn.Exchange) int { return a.Turn - b.Turn })
	for i, e := range turns {
		turns[i].Input = text.Clip(e.Input, snapshotBytes)
		for j, a := range e.Answers {
			e.Answers[j].Text = text.Clip(a.Text, snapshotBytes)
		}
	}
	snap.State.Messages = turn.Conversation{Turns: turns}.Messages()
	return snap, err
}

// GetLatestSnapshot returns the snapshot of a session's head, or nil if it has none.
func (s *Store) GetLatestSnapshot(ctx context.Context, session string) (*Snapshot, error) {
	h, err := headOf(ctx, s.db, session)
	if errors.Is(err, ErrNotFound) && session != "" {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	snap, err := s.GetSnapshot(ctx, h.snapshot)
	if snap != nil {
		snap.State.Custom.Head = h.snapshot // if another turn has just ended, this one has lost the race
	}
	return snap, err
}

// SaveSnapshot acknowledges the snapshot that [Store.Commit] has written with
// its turn. Genkit would swallow an error here, which is why the commit comes first.
func (s *Store) SaveSnapshot(ctx context.Context, id string, _ func(*Snapshot) (*Snapshot, error)) (*Snapshot, error) {
	snap, err := s.describe(ctx, id)
	if snap == nil && err == nil {
		err = errors.New("this store holds only the turns of an usher supervisor")
	}
	return snap, err
}

// describe returns a snapshot without its messages, or nil.
func (s *Store) describe(ctx context.Context, id string) (*Snapshot, error) {
	snap := &Snapshot{SnapshotID: id, State: new(aix.SessionState[turn.State])}
	var r turn.Record
	var at string
	var outcome []byte
	err := s.db.QueryRowContext(ctx, `SELECT s.id, coalesce(p.snapshot, ''), coalesce(h.snapshot, ''), t.time, t.status, t.outcome
		FROM turns t JOIN sessions s ON s.key = t.session
		LEFT JOIN turns p ON p.key = t.parent LEFT JOIN turns h ON h.key = s.head WHERE t.snapshot = ?`, id).
		Scan(&snap.SessionID, &snap.ParentID, &snap.State.Custom.Head, &at, &r.Status, &outcome)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(outcome, &r.Outcome); err != nil {
		return nil, err
	}
	_ = snap.CreatedAt.UnmarshalText([]byte(at)) // an imported turn may have no time
	snap.UpdatedAt, snap.State.SessionID, snap.FinishReason = snap.CreatedAt, snap.SessionID, r.AgentFinishReason()
	switch r.Status {
	case turn.OK:
		snap.Status = aix.SnapshotStatusCompleted
	case turn.Cancelled:
		snap.Status, snap.Error = aix.SnapshotStatusAborted, status.PublicErrorf(status.ErrCancelled, "the turn was cancelled")
	default:
		snap.Status, snap.Error = aix.SnapshotStatusFailed, status.PublicErrorf(status.ErrInternal, "%s", r.Error)
	}
	return snap, nil
}
