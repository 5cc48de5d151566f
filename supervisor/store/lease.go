package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/usher/usher/supervisor/turn"
)

// ErrBusy is wrapped by the error for a session that is in the middle of a turn.
var ErrBusy = errors.New("is in the middle of a turn; try again when it has ended")

// Lease gives holder the session for one turn, or fails with [ErrBusy]. The
// lease lasts until the commit or release, or for a few seconds after this
// process dies; then whoever comes next stores the message as a failed turn.
func (s *Store) Lease(ctx context.Context, session, owner, team, holder string, message turn.Exchange) (release func(), err error) {
	var key int64
	err = s.write(ctx, func(tx *sql.Tx) error {
		if _, err := ensure(ctx, tx, session, owner, team, message.Input); err != nil {
			return err
		}
		h, err := s.idleHead(ctx, tx, session)
		if err != nil {
			return err
		}
		key = h.session
		_, err = tx.ExecContext(ctx, `INSERT INTO leases (session, holder, expires, time, input) VALUES (?, ?, ?, ?, ?)`,
			key, holder, time.Now().Add(s.leaseFor).UnixMilli(), turn.Stamp(message.Time), message.Input)
		if err != nil {
			return err
		}
		return setHead(ctx, tx, h) // it is the latest session even if the turn never commits
	})
	if err != nil {
		return nil, err
	}
	released, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		s.hold(context.WithoutCancel(ctx), key, holder, released)
	}()
	return func() { close(released); <-done }, nil
}

// hold renews a lease until it is released. If no commit has removed it by
// then, it is left to expire at once, so that its message is still kept.
func (s *Store) hold(ctx context.Context, session int64, holder string, released <-chan struct{}) {
	extend := func(by time.Duration) {
		// If this fails the lease lapses, and the commit still checks the head.
		_, _ = s.db.ExecContext(ctx, `UPDATE leases SET expires = ? WHERE session = ? AND holder = ?`,
			time.Now().Add(by).UnixMilli(), session, holder)
	}
	ticker := time.NewTicker(s.leaseFor / 4)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			extend(s.leaseFor)
		case <-released:
			extend(0)
			return
		}
	}
}

// idleHead returns the head of a session that nobody holds, after storing the
// message of a holder that never committed.
func (s *Store) idleHead(ctx context.Context, tx *sql.Tx, session string) (head, error) {
	h, err := headOf(ctx, tx, session)
	if err != nil {
		return h, err
	}
	var expires int64
	err = tx.QueryRowContext(ctx, `SELECT expires FROM leases WHERE session = ?`, h.session).Scan(&expires)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return h, nil
	case err != nil:
		return h, err
	case expires > time.Now().UnixMilli():
		return h, fmt.Errorf("session %s %w", session, ErrBusy)
	}
	r := turn.Record{
		Snapshot: uuid.NewString(),
		Exchange: turn.Exchange{Status: turn.Failed},
		Outcome:  turn.Outcome{FinishReason: "failed", Error: "usher stopped before this turn was saved"},
	}
	var at string
	if err := tx.QueryRowContext(ctx, `DELETE FROM leases WHERE session = ? RETURNING time, input`, h.session).Scan(&at, &r.Input); err != nil {
		return h, err
	}
	r.Time, _ = time.Parse(time.RFC3339Nano, at) // empty if the message had no time
	if err := h.append(ctx, tx, &r, termsOf(r.Exchange)); err != nil {
		return h, err
	}
	return h, setHead(ctx, tx, h)
}

// settleAbandoned brings the messages of dead processes into their transcripts.
func (s *Store) settleAbandoned(ctx context.Context) error {
	ids, err := collect(ctx, s.db, scanValue[string], `SELECT s.id FROM leases l JOIN sessions s ON s.key = l.session WHERE l.expires <= ?`,
		time.Now().UnixMilli())
	for _, id := range ids {
		// What cannot be settled now, on a full disk say, stays journalled and must not keep readers out.
		_ = s.write(ctx, func(tx *sql.Tx) error {
			_, err := s.idleHead(ctx, tx, id)
			return err
		})
	}
	return err
}
