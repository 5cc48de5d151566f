package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/supervisor/turn"
)

// row is a turn as its columns hold it.
type row struct {
	snapshot, time, status, input, answers, outcome, kept, pause string
	terms, figures                                               string
	// team is nil for a turn that was taken with its session's team.
	team *string
}

func rowOf(r *turn.Record, stems words.Stems) row {
	w := row{
		snapshot: r.Snapshot, time: turn.Stamp(r.Time), status: string(r.Status), input: r.Input,
		answers: asJSON(r.Answers), outcome: asJSON(r.Outcome), terms: termsOf(r.Exchange, stems), figures: asJSON(r.Figures()),
	}
	if r.Pause != nil {
		w.pause = asJSON(r.Pause)
	}
	return w
}

// Commit stores a turn, provided that the snapshot after is still the session's
// head, and ends the turn's lease. It takes the place of a head that awaits approval.
func (s *Store) Commit(ctx context.Context, r *turn.Record, scope turn.Scope, after string) error {
	w := rowOf(r, words.Stems{}) // a long paste takes a while, so not under the write lock
	var state turn.Blobs
	if kept := asJSON(r.SessionState); kept != "{}" {
		w.kept = state.Put(kept)
	}
	err := s.insist(ctx, scope.Owner, func(d db) error {
		h, err := d.ensure(r.Session, scope.Owner, scope.Team, titleOf(r.Input))
		if err != nil {
			return err
		}
		if h.snapshot != after {
			return d.committed(w)
		}
		if err := d.exec(`DELETE FROM leases WHERE snapshot = $1`, w.snapshot); err != nil {
			return err
		}
		if err := errors.Join(d.putBlobs(h.session, r.Blobs), d.putBlobs(h.session, state.All())); err != nil {
			return err
		}
		if h.team != scope.Team {
			// A shared turn with no team of its own was taken with the team that both the fork and its base had until now.
			if err := d.exec(`UPDATE turns SET team = $3 WHERE session IN ($1, $2) AND team IS NULL`, h.session, h.base, h.team); err != nil {
				return err
			}
		}
		h, err = d.advance(h, w)
		if err != nil {
			return err
		}
		if err := errors.Join(d.learn(scope, h.turn, r.Lesson), d.enqueue(h.session, scope.Team, r.Notification)); err != nil {
			return err
		}
		if r.Charged.Calls > 0 {
			if err := d.spend(scope.Owner, r.Charged); err != nil {
				return err
			}
		}
		h.team = scope.Team
		return d.setHead(h)
	})
	if err == nil {
		s.leases.drop(r.Snapshot)
	}
	return err
}

// committed tells a commit whose acknowledgement was lost from one that came too late.
func (d db) committed(w row) error {
	found, err := d.get([]any{new(int64)}, `SELECT key FROM turns WHERE snapshot = $1 AND outcome = $2`, w.snapshot, w.outcome)
	if err == nil && !found {
		return turn.ErrHeadMoved
	}
	return err
}

// advance puts a turn after the head, or in its place if that is the same turn, paused.
func (d db) advance(h head, w row) (head, error) {
	if h.status != turn.AwaitingApproval {
		return d.append(h, w)
	}
	paused := h
	if err := errors.Join(d.exec(`UPDATE turns SET live = FALSE WHERE key = $1`, h.turn), d.unindex(h.session, h.n-1)); err != nil {
		return h, err
	}
	h.turn = h.parent
	h.n--
	h, err := d.append(h, w)
	if err != nil {
		return h, err
	}
	return h, d.exec(`UPDATE lessons SET turn = $1 WHERE turn = $2`, h.turn, paused.turn)
}

// append puts a turn below h's and in the index, and returns h at the new one.
func (d db) append(h head, w row) (head, error) {
	h, err := d.insert(h, w)
	if err != nil {
		return h, err
	}
	return h, d.index(h.session, h.n, w.terms)
}

// appendAll is [db.append] for many turns.
func (d db) appendAll(h head, rows []row) (_ head, err error) {
	first := h.n + 1
	for i := 0; i < len(rows) && err == nil; i++ {
		h, err = d.insert(h, rows[i])
	}
	// Apart from the turns, because each of those makes SQLite write out its index.
	for i := 0; i < len(rows) && err == nil; i++ {
		err = d.index(h.session, first+i, rows[i].terms)
	}
	return h, err
}

func (d db) insert(h head, w row) (head, error) {
	h.parent = h.turn
	h.n++
	h.snapshot = w.snapshot
	h.kept = w.kept
	h.status = turn.Status(w.status)
	_, err := d.get([]any{&h.turn}, `INSERT INTO turns (snapshot, session, parent, n, live, time, status, input, answers, outcome, kept, pause, team, figures)
		VALUES ($1, $2, $3, $4, TRUE, $5, $6, $7, $8, $9, $10, $11, $12, $13) RETURNING key`,
		w.snapshot, h.session, orNull(h.parent), h.n, w.time, w.status, w.input, w.answers, w.outcome, w.kept, w.pause, w.team, w.figures)
	return h, err
}

const (
	exchangeColumns = `t.n, t.time, t.status, t.input, t.answers`
	recordColumns   = exchangeColumns + `, t.snapshot, t.outcome`
)

// scanExchangeAnd reads exchangeColumns, and the columns after them into more.
func scanExchangeAnd(rows *sql.Rows, more ...any) (e turn.Exchange, err error) {
	var at string
	err = rows.Scan(append([]any{&e.Turn, &at, &e.Status, &e.Input, fromJSON{&e.Answers}}, more...)...)
	if err == nil && at != "" {
		e.Time, err = time.Parse(time.RFC3339Nano, at)
	}
	return e, err
}

func scanExchange(rows *sql.Rows) (turn.Exchange, error) { return scanExchangeAnd(rows) }

// scanRecordAnd reads recordColumns into r, and the columns after them into more.
func scanRecordAnd(rows *sql.Rows, r *turn.Record, more ...any) (err error) {
	r.Exchange, err = scanExchangeAnd(rows, append([]any{&r.Snapshot, fromJSON{&r.Outcome}}, more...)...)
	return err
}

// upTo scans exchanges until it has at least two, and size bytes of text.
func upTo(size int, more ...any) func(*sql.Rows) (turn.Exchange, error) {
	count := 0
	return func(rows *sql.Rows) (turn.Exchange, error) {
		count++
		if count > 2 && size <= 0 {
			return turn.Exchange{}, errEnough
		}
		e, err := scanExchangeAnd(rows, more...)
		size -= len(e.Input) + len(e.Text())
		return e, err
	}
}

// mostTurns bounds the rows that are asked for to fill size bytes, since PostgreSQL sends all that it is asked for.
func mostTurns(size int) int { return 2 + size/50 }

// Record returns a snapshot's turn, with its Pause and its Kept.
func (s *Store) Record(ctx context.Context, snapshot string) (*turn.Record, error) {
	if err := s.ensureSnapshotCopied(ctx, snapshot); err != nil {
		return nil, err
	}
	return s.on(ctx).record(snapshot)
}

func (d db) record(snapshot string) (*turn.Record, error) {
	found, err := collect(d, func(rows *sql.Rows) (*turn.Record, error) {
		r := new(turn.Record)
		return r, scanRecordAnd(rows, r, &r.Session, fromJSON{&r.Pause}, fromJSON{&r.SessionState})
	}, `SELECT `+recordColumns+`, s.id, t.pause, b.text FROM turns t JOIN sessions s ON s.key = t.session
		LEFT JOIN blobs b ON b.session = t.session AND b.hash = t.kept WHERE t.snapshot = $1`, snapshot)
	if err != nil {
		return nil, err
	} else if len(found) == 0 {
		return nil, noSnapshot(snapshot)
	}
	return found[0], nil
}

// Head is [Store.Record] for a session's last turn.
func (s *Store) Head(ctx context.Context, session string) (*turn.Record, error) {
	h, err := s.on(ctx).headOf(session)
	if err != nil {
		return nil, err
	} else if h.turn == 0 {
		return nil, fmt.Errorf("a turn of session %q was %w", session, turn.ErrNotFound)
	}
	return s.Record(ctx, h.snapshot)
}

// Records returns the records of a session's turns after turn n, up to its head.
func (s *Store) Records(ctx context.Context, session string, n int) ([]turn.Record, error) {
	return s.Span(ctx, session, n+1, math.MaxInt32)
}

// Pages returns a session's records a page at a time, so that a long one can be shown before it has all been read.
func (s *Store) Pages(ctx context.Context, session Session) iter.Seq2[[]turn.Record, error] {
	const turnsAPage = 500
	return func(yield func([]turn.Record, error) bool) {
		for from := 1; from <= session.Turns; from += turnsAPage {
			page, err := s.Span(ctx, session.ID, from, min(from+turnsAPage-1, session.Turns))
			if !yield(page, err) || err != nil {
				return
			}
		}
	}
}

// Span returns the records of a session's turns from one to another.
func (s *Store) Span(ctx context.Context, session string, from, to int) ([]turn.Record, error) {
	return collect(s.on(ctx), func(rows *sql.Rows) (turn.Record, error) {
		r := turn.Record{Session: session}
		var shared bool
		err := scanRecordAnd(rows, &r, &shared)
		if shared {
			r.Snapshot = forkSnapshot(session, r.Turn)
		}
		return r, err
	}, bothParts(`SELECT `+recordColumns+`, t.session <> s.key`+fromPath+`AND t.n >= $2 AND t.n <= $3`)+` ORDER BY 1`, session, from, to)
}

// Conversation returns a session's newest summary and the latest turns since,
// about size bytes of them. The last two turns are always among them.
func (s *Store) Conversation(ctx context.Context, session string, size int, summarized bool) (c turn.Conversation, err error) {
	if summarized {
		c.Summary, err = s.on(ctx).summary(session)
		if err != nil {
			return c, err
		}
	}
	// The turns are bounded by their numbers and not by a LIMIT, for which PostgreSQL would sort the whole session.
	const last = `(SELECT h.n FROM sessions s JOIN turns h ON h.key = s.head WHERE s.id = $1)`
	const after = `(SELECT CASE WHEN n - $3 > $2 THEN n - $3 ELSE $2 END FROM ` + last + ` head)`
	c.Turns, err = collect(s.on(ctx), upTo(size), bothParts(`SELECT `+exchangeColumns+fromPath+`AND t.n > `+after+` AND t.n <= `+last)+` ORDER BY 1 DESC`,
		session, c.Summary.Through-2, mostTurns(size))
	slices.Reverse(c.Turns)
	return c, err
}

// Turns returns the numbered turns of a session's path, in order.
func (s *Store) Turns(ctx context.Context, session string, numbers []int) ([]turn.Exchange, error) {
	return collect(s.on(ctx), scanExchange, bothParts(`SELECT `+exchangeColumns+` FROM sessions s JOIN turns t ON `+onPath+`
		WHERE s.id = $2 AND t.n IN `+s.numbers)+` ORDER BY 1`, asJSON(append([]int{}, numbers...)), session)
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
			page, err := s.Span(ctx, session.ID, max(1, end-limit-before+1), end)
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
				past = append(past, p)
				if len(past) == limit {
					return past, nil
				}
			}
		}
	}
	return past, nil
}
