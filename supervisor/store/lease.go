package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/supervisor/turn"
)

// Lease takes the lease, or fails with [ErrBusy], or with [ErrTaken] if its snapshot exists.
func (s *Store) Lease(ctx context.Context, l turn.Lease) (start turn.Start, err error) {
	if err := s.ensureSnapshotCopied(ctx, l.After); err != nil {
		return start, err
	}
	err = s.writeFor(ctx, l.Owner, func(d db) error {
		start = turn.Start{} // this may be a second attempt, after a shared transaction has failed
		h, err := d.ensure(l.Session, l.Owner, l.Team, titleOf(l.Message.Input))
		if err != nil {
			return err
		}
		h, err = d.idle(h)
		if err != nil {
			return err
		}
		if taken, err := d.get([]any{new(int64)}, `SELECT key FROM turns WHERE snapshot = $1`, l.Snapshot); taken || err != nil {
			return err // with no Head, and so ErrTaken, but what idle has settled stays
		}
		if err := d.admit(l.Owner, l.Charge); err != nil {
			return err
		}
		h, err = d.prepareHead(h, l)
		if err != nil {
			return err
		}
		ours, err := d.get([]any{new(int64)}, `INSERT INTO leases (session, snapshot, expires, time, input, resumes, detached, aborted)
			VALUES ($1, $2, `+s.now+` + $3, $4, $5, $6, $7, FALSE) ON CONFLICT DO NOTHING RETURNING session`,
			h.session, l.Snapshot, s.leaseFor.Milliseconds(), turn.Stamp(l.Message.Time), l.Message.Input, l.Message.Input == "", l.Detached)
		if err != nil {
			return err
		} else if !ours { // the same snapshot is under way in another session
			return fmt.Errorf("the request %w", turn.ErrBusy)
		}
		start = turn.Start{Head: h.snapshot, Release: func() { s.release(context.WithoutCancel(ctx), l.Snapshot) }}
		if h.kept != "" {
			if _, err := d.get([]any{fromJSON{&start.State}}, `SELECT text FROM blobs WHERE session = $1 AND hash = $2`, h.session, h.kept); err != nil {
				return err
			}
		}
		return d.setHead(h) // it is the latest session even if the turn never commits
	})
	if err == nil && start.Release == nil {
		err = turn.ErrTaken
	}
	if err == nil {
		s.hold(l)
	}
	return start, err
}

// prepareHead puts the head where a lease's turn needs it.
func (d db) prepareHead(h head, l turn.Lease) (_ head, err error) {
	branches := l.After != "" && l.After != h.snapshot
	if l.Message.Input == "" {
		if branches || h.status != turn.AwaitingApproval { // going back would drop what came of the first verdict
			return h, turn.ErrNothingPending
		}
		return h, nil
	}
	if branches {
		h, err = d.moveHead(h, l.After)
		if err != nil {
			return h, err
		}
	}
	if h.status == turn.AwaitingApproval {
		err = d.deny(h)
	}
	return h, err
}

// release leaves a lease that no commit has removed to expire at once, so that its message is still kept.
func (s *Store) release(ctx context.Context, snapshot string) {
	if !s.leases.drop(snapshot) {
		return
	}
	_ = s.write(ctx, func(d db) error { // otherwise it lapses
		return errors.Join(d.exec(`DELETE FROM leases WHERE snapshot = $1 AND resumes`, snapshot),
			d.exec(`UPDATE leases SET expires = 0 WHERE snapshot = $1`, snapshot))
	})
}

// Running is a turn that is under way. Its Input is "" if it goes on from a pause.
type Running struct {
	Snapshot string `json:"snapshot"`
	Input    string `json:"input"`
}

// Running returns the turn that a session has under way in any process, or nil.
func (s *Store) Running(ctx context.Context, session string) (*Running, error) {
	pending, err := s.pending(ctx, `s.id = $1`, session)
	if pending == nil || err != nil {
		return nil, err
	}
	running := &Running{Snapshot: pending.SnapshotID}
	found, err := s.on(ctx).get([]any{&running.Input}, `SELECT input FROM leases WHERE snapshot = $1`, running.Snapshot)
	if !found {
		return nil, err
	}
	return running, nil
}

// Abort asks the process that is taking a pending snapshot's turn to cancel it.
func (s *Store) Abort(ctx context.Context, snapshot string) error {
	err := s.change(ctx, `UPDATE leases SET aborted = TRUE WHERE snapshot = $1`, snapshot)
	s.leases.abort(snapshot)
	return err
}

func (d db) idleHead(session string) (head, error) {
	h, err := d.headOf(session)
	if err != nil {
		return h, err
	}
	return d.idle(h)
}

// idle returns the head of a session that nobody holds, after storing the
// message of a holder that never committed.
func (d db) idle(h head) (head, error) {
	var held, resumes, aborted bool
	var at, snapshot, input string
	leased, err := d.get([]any{&held, &resumes, &aborted, &at, &snapshot},
		`SELECT expires > `+d.now+`, resumes, aborted, time, snapshot FROM leases WHERE session = $1`, h.session)
	switch {
	case !leased || err != nil:
		return h, err
	case held || d.leases.has(snapshot): // one of our own lapses only while the database is down
		return h, fmt.Errorf("session %s %w", h.id, turn.ErrBusy)
	}
	if _, err := d.get([]any{&input}, `DELETE FROM leases WHERE session = $1 RETURNING input`, h.session); err != nil {
		return h, err
	}
	r := lost(input, at, aborted)
	if resumes { // it is as paused as it was, and the claims know which calls have run
		r, err = d.record(h.snapshot)
		if err != nil {
			return h, err
		}
	}
	if h.status == turn.HandedOff { // a crash must not take the session from the person
		last, err := d.record(h.snapshot)
		if err != nil {
			return h, err
		}
		r.Status = turn.HandedOff
		r.Outcome = turn.Outcome{FinishReason: "stop", HandedTo: last.HandedTo}
	}
	w := rowOf(r, words.Stems{})
	w.snapshot = snapshot
	w.kept = h.kept
	h, err = d.advance(h, w)
	if err != nil {
		return h, err
	}
	return h, d.setHead(h)
}

// lost is the record of a turn whose process died.
func lost(input, at string, aborted bool) *turn.Record {
	const why = "usher stopped before this turn was saved"
	r := &turn.Record{
		Status: turn.Failed, Input: input,
		FinishReason: "failed", Error: why, Fault: turn.Fault{Status: status.Unavailable, Message: why},
	}
	r.Time, _ = time.Parse(time.RFC3339Nano, at)
	if aborted { // at is empty if the message had no time
		r.Status = turn.Cancelled
		r.Outcome = turn.Outcome{FinishReason: "aborted"}
	}
	return r
}

// settleAbandoned brings the messages of dead processes into their transcripts.
func (s *Store) settleAbandoned(ctx context.Context) error {
	ids, err := collect(s.on(ctx), scanValue[string], `SELECT s.id FROM leases l JOIN sessions s ON s.key = l.session WHERE l.expires <= `+s.now)
	for _, id := range ids {
		s.settle(ctx, id)
	}
	return err
}

// settle leaves journalled what it cannot store now, on a full disk say, since that must not keep readers out.
func (s *Store) settle(ctx context.Context, session string) {
	_ = s.write(ctx, func(d db) error {
		_, err := d.idleHead(session)
		return err
	})
}
