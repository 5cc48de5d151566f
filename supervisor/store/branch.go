package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/usher/usher/supervisor/turn"
)

// MoveHead makes the snapshot to the head of its session, provided that from still is.
func (s *Store) MoveHead(ctx context.Context, session, from, to string) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		h, err := s.idleHead(ctx, tx, session)
		if err != nil {
			return err
		}
		if h.snapshot != from {
			return ErrHeadMoved
		}
		err = tx.QueryRowContext(ctx, `SELECT key FROM turns WHERE snapshot = ? AND session = ?`, to, h.session).Scan(&h.turn)
		if errors.Is(err, sql.ErrNoRows) {
			return fmt.Errorf("snapshot %q %w", to, ErrNotFound)
		} else if err != nil {
			return err
		}
		return switchPath(ctx, tx, h)
	})
}

// Undo moves a session's head back by one turn, and returns the turn that it left.
func (s *Store) Undo(ctx context.Context, session string) (undone turn.Exchange, err error) {
	err = s.write(ctx, func(tx *sql.Tx) error {
		h, err := s.idleHead(ctx, tx, session)
		if err != nil {
			return err
		}
		last, err := collect(ctx, tx, func(rows *sql.Rows) (turn.Exchange, error) { return scanExchangeAnd(rows, &h.turn) },
			`SELECT `+exchangeColumns+`, coalesce(t.parent, 0) FROM turns t WHERE t.key = ?`, h.turn)
		if err != nil {
			return err
		} else if len(last) == 0 {
			return fmt.Errorf("a turn to undo was %w", ErrNotFound)
		}
		undone = last[0]
		return switchPath(ctx, tx, h)
	})
	return undone, err
}

// switchPath makes the path to h's turn the live one. History, summaries,
// lessons and the search index all follow the live turns.
func switchPath(ctx context.Context, tx *sql.Tx, h head) error {
	type step struct {
		turn.Exchange
		key  int64
		live bool
	}
	// The new path, from where it leaves the old one.
	path, err := collect(ctx, tx, func(rows *sql.Rows) (s step, err error) {
		s.Exchange, err = scanExchangeAnd(rows, &s.key, &s.live)
		return s, err
	}, `WITH RECURSIVE up (key) AS (
			SELECT ? UNION ALL SELECT t.parent FROM turns t JOIN up USING (key) WHERE NOT t.live
		) SELECT `+exchangeColumns+`, t.key, t.live FROM turns t JOIN up USING (key) ORDER BY t.n`, h.turn)
	if err != nil {
		return err
	}
	shared := 0
	if len(path) > 0 && path[0].live {
		shared, path = path[0].Turn, path[1:]
	}
	if _, err := tx.ExecContext(ctx, `DELETE FROM lessons WHERE turn IN (SELECT key FROM turns WHERE live AND session = ? AND n > ?)`, h.session, shared); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `UPDATE turns SET live = 0 WHERE live AND session = ? AND n > ?`, h.session, shared); err != nil {
		return err
	}
	if err := unindex(ctx, tx, h.session, shared); err != nil {
		return err
	}
	for _, s := range path {
		if _, err := tx.ExecContext(ctx, `UPDATE turns SET live = 1 WHERE key = ?`, s.key); err != nil {
			return err
		}
		if err := index(ctx, tx, h.session, s.Turn, termsOf(s.Exchange)); err != nil {
			return err
		}
	}
	return setHead(ctx, tx, h)
}

// Import stores turns as a new session, and returns its ID.
func (s *Store) Import(ctx context.Context, owner, team string, turns []turn.Exchange) (id string, err error) {
	all := make([]turn.Record, len(turns))
	for i, e := range turns {
		all[i] = turn.Record{Exchange: e, Outcome: turn.Outcome{FinishReason: "stop"}}
	}
	id = uuid.NewString()
	return id, s.write(ctx, func(tx *sql.Tx) error {
		_, err := insertSession(ctx, tx, id, owner, team, all)
		return err
	})
}

// Fork copies a session's first n turns and their summaries to a new session, and returns its ID.
func (s *Store) Fork(ctx context.Context, from Session, n int) (id string, err error) {
	id = uuid.NewString()
	return id, s.write(ctx, func(tx *sql.Tx) error {
		source, err := headOf(ctx, tx, from.ID)
		if err != nil {
			return err
		}
		if n < 1 || n > source.n {
			return fmt.Errorf("turn %d %w: the session has %d", n, ErrNotFound, source.n)
		}
		all, err := records(ctx, tx, from.ID, 0, n)
		if err != nil {
			return err
		}
		fork, err := insertSession(ctx, tx, id, source.owner, from.Team, all)
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO summaries (turn, session, n, text, usage)
			SELECT copy.key, copy.session, m.n, m.text, m.usage FROM summaries m
			JOIN turns t ON t.key = m.turn AND t.live
			JOIN turns copy ON copy.live AND copy.session = ? AND copy.n = m.n
			WHERE m.session = ?`, fork.session, source.session)
		return err
	})
}

func insertSession(ctx context.Context, tx *sql.Tx, id, owner, team string, all []turn.Record) (head, error) {
	if len(all) == 0 {
		return head{}, errors.New("there are no messages")
	}
	h, err := ensure(ctx, tx, id, owner, team, cmp.Or(all[0].Input, all[0].Text()))
	if err != nil {
		return h, err
	}
	for _, r := range all {
		r.Snapshot = uuid.NewString()
		if err := h.append(ctx, tx, &r, termsOf(r.Exchange)); err != nil {
			return h, err
		}
	}
	return h, setHead(ctx, tx, h)
}
