package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/usher/usher/supervisor/turn"
)

// ErrHeadMoved is returned for a turn that no longer follows its session's latest.
var ErrHeadMoved = errors.New("the session has moved on since this turn began; send the message again")

// Commit stores a turn after the snapshot parent, which must still be the
// session's head, and ends the lease that holder has on the session, if any.
func (s *Store) Commit(ctx context.Context, r *turn.Record, scope turn.Scope, parent, holder string) error {
	terms := termsOf(r.Exchange) // a long paste takes a while, so not under the write lock
	return s.write(ctx, func(tx *sql.Tx) error {
		h, err := ensure(ctx, tx, r.Session, scope.Owner, scope.Team, r.Input)
		if err != nil {
			return err
		}
		if h.snapshot != parent {
			return ErrHeadMoved
		}
		if err := h.append(ctx, tx, r, terms); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM leases WHERE session = ? AND holder = ?`, h.session, holder); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `UPDATE sessions SET team = ? WHERE key = ?`, scope.Team, h.session); err != nil {
			return err
		}
		if err := noteVersion(ctx, tx, scope); err != nil {
			return err
		}
		if r.Lesson != nil {
			if err := teach(ctx, tx, scope, h.turn, r.Lesson); err != nil {
				return err
			}
		}
		return setHead(ctx, tx, h)
	})
}

// append inserts r below h's turn, and advances h to it.
func (h *head) append(ctx context.Context, tx *sql.Tx, r *turn.Record, terms string) error {
	answers, err := json.Marshal(r.Answers)
	if err != nil {
		return err
	}
	outcome, err := json.Marshal(r.Outcome)
	if err != nil {
		return err
	}
	h.n, h.snapshot = h.n+1, r.Snapshot
	err = tx.QueryRowContext(ctx, `INSERT INTO turns (snapshot, session, parent, n, live, time, status, input, answers, outcome)
		VALUES (?, ?, nullif(?, 0), ?, 1, ?, ?, ?, ?, ?) RETURNING key`,
		r.Snapshot, h.session, h.turn, h.n, turn.Stamp(r.Time), r.Status, r.Input, string(answers), string(outcome)).Scan(&h.turn)
	if err != nil {
		return err
	}
	return index(ctx, tx, h.session, h.n, terms)
}

const (
	exchangeColumns = `t.n, t.time, t.status, t.input, t.answers`
	// onPath selects the turns from a session's first to its head.
	onPath = ` FROM turns t WHERE t.live AND t.session = (SELECT key FROM sessions WHERE id = ?) `
)

// scanExchangeAnd reads exchangeColumns, and the columns after them into more.
func scanExchangeAnd(rows *sql.Rows, more ...any) (e turn.Exchange, err error) {
	var at string
	var answers []byte
	if err := rows.Scan(append([]any{&e.Turn, &at, &e.Status, &e.Input, &answers}, more...)...); err != nil {
		return e, err
	}
	if at != "" {
		if e.Time, err = time.Parse(time.RFC3339Nano, at); err != nil {
			return e, err
		}
	}
	err = json.Unmarshal(answers, &e.Answers)
	return e, err
}

func scanExchange(rows *sql.Rows) (turn.Exchange, error) { return scanExchangeAnd(rows) }

// upTo scans exchanges until it has at least two, and size bytes of text.
func upTo(size int) func(*sql.Rows) (turn.Exchange, error) {
	count := 0
	return func(rows *sql.Rows) (turn.Exchange, error) {
		if count++; count > 2 && size <= 0 {
			return turn.Exchange{}, errEnough
		}
		e, err := scanExchange(rows)
		size -= len(e.Input) + len(e.Text())
		return e, err
	}
}

// Records returns the records of a session's turns after turn n, up to its head.
func (s *Store) Records(ctx context.Context, session string, n int) ([]turn.Record, error) {
	return records(ctx, s.db, session, n, math.MaxInt32)
}

func records(ctx context.Context, q querier, session string, after, through int) ([]turn.Record, error) {
	return collect(ctx, q, func(rows *sql.Rows) (r turn.Record, err error) {
		var outcome []byte
		if r.Exchange, err = scanExchangeAnd(rows, &r.Snapshot, &outcome); err != nil {
			return r, err
		}
		r.Session = session
		err = json.Unmarshal(outcome, &r.Outcome)
		return r, err
	}, `SELECT `+exchangeColumns+`, t.snapshot, t.outcome`+onPath+`AND t.n > ? AND t.n <= ? ORDER BY t.n`, session, after, through)
}

// Conversation returns a session's newest summary and the latest turns since,
// about size bytes of them. The last two turns are always among them.
func (s *Store) Conversation(ctx context.Context, session string, size int, summarized bool) (c turn.Conversation, err error) {
	if summarized {
		if c.Summary, err = summary(ctx, s.db, session); err != nil {
			return c, err
		}
	}
	c.Turns, err = collect(ctx, s.db, upTo(size), `SELECT `+exchangeColumns+onPath+`AND t.n > ? ORDER BY t.n DESC`,
		session, c.Summary.Through-2)
	slices.Reverse(c.Turns)
	return c, err
}

// Turns returns the numbered turns of a session's path, in order.
func (s *Store) Turns(ctx context.Context, session string, numbers []int) ([]turn.Exchange, error) {
	marks, args := list(numbers)
	return collect(ctx, s.db, scanExchange, `SELECT `+exchangeColumns+onPath+`AND t.n IN (`+marks+`) ORDER BY t.n`,
		append([]any{session}, args...)...)
}

// Past is a stored turn, and what was said just before it.
type Past struct {
	turn.Record
	Before turn.Conversation
}

// Recent returns at most limit of the turns that keep wants, from each session's latest back.
func (s *Store) Recent(ctx context.Context, sessions []Session, limit int, keep func(turn.Record) bool) (past []Past, _ error) {
	const before = 3
	for _, session := range sessions {
		// A page at a time, since a session may be long and few of its turns wanted.
		for end := session.Turns; end > 0; end -= limit {
			page, err := records(ctx, s.db, session.ID, end-limit-before, end)
			if err != nil {
				return nil, err
			}
			for i := len(page) - 1; i >= 0 && page[i].Turn > end-limit; i-- {
				if !keep(page[i]) {
					continue
				}
				p := Past{Record: page[i]}
				for _, r := range page[max(0, i-before):i] {
					p.Before.Turns = append(p.Before.Turns, r.Exchange)
				}
				if past = append(past, p); len(past) == limit {
					return past, nil
				}
			}
		}
	}
	return past, nil
}
