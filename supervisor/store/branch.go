package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/usher/usher/internal/parallel"
	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/supervisor/turn"
)

// moveHead returns the head at one of the session's snapshots, whose path is then the live one.
func (d db) moveHead(h head, snapshot string) (head, error) {
	var key int64
	if found, err := d.get([]any{&key}, `SELECT key FROM turns WHERE snapshot = $1 AND session = $2`, snapshot, h.session); err != nil {
		return h, err
	} else if !found {
		return h, noSnapshot(snapshot)
	}
	return d.switchPath(h, key)
}

// Undo moves a session's head back by one turn, and returns the turn that it left.
func (s *Store) Undo(ctx context.Context, session string) (undone turn.Exchange, err error) {
	err = s.write(ctx, func(d db) error {
		h, err := d.idleHead(session)
		if err != nil {
			return err
		} else if h.turn == 0 {
			return fmt.Errorf("a turn to undo was %w", turn.ErrNotFound)
		}
		last, err := d.record(h.snapshot)
		if err != nil {
			return err
		}
		undone = last.Exchange
		h, err = d.switchPath(h, h.parent)
		if err != nil {
			return err
		}
		return d.setHead(h)
	})
	return undone, err
}

// switchPath makes the path to a turn the live one. History, summaries,
// lessons and the search index all follow the live turns.
func (d db) switchPath(h head, key int64) (head, error) {
	type step struct {
		turn.Exchange
		key  int64
		live bool
	}
	// The new path, from where it leaves the old one.
	path, err := collect(d, func(rows *sql.Rows) (s step, err error) {
		s.Exchange, err = scanExchangeAnd(rows, &s.key, &s.live)
		return s, err
	}, `WITH RECURSIVE up (key) AS (
			SELECT CAST($1 AS BIGINT) UNION ALL SELECT t.parent FROM turns t JOIN up USING (key) WHERE NOT t.live
		) SELECT `+exchangeColumns+`, t.key, t.live FROM turns t JOIN up USING (key) ORDER BY t.n`, key)
	if err != nil {
		return h, err
	}
	common := 0
	if len(path) > 0 && path[0].live {
		common = path[0].Turn
		path = path[1:]
	}
	h, err = d.ensureCopied(h, common)
	if err != nil {
		return h, err
	}
	if err := d.unshareForks(h.session, common); err != nil {
		return h, err
	}
	const left = `live = TRUE AND session = $1 AND n > $2`
	err = cmp.Or(d.exec(`DELETE FROM lessons WHERE turn IN (SELECT key FROM turns WHERE `+left+`)`, h.session, common),
		d.exec(`DELETE FROM message_vectors WHERE turn IN (SELECT key FROM turns WHERE `+left+`)`, h.session, common),
		d.exec(`UPDATE turns SET live = FALSE WHERE `+left, h.session, common), d.unindex(h.session, common))
	stems := words.Stems{}
	for _, s := range path {
		err = cmp.Or(err, d.exec(`UPDATE turns SET live = TRUE WHERE key = $1`, s.key), d.index(h.session, s.Turn, termsOf(s.Exchange, stems)))
	}
	if err != nil {
		return h, err
	}
	return d.headAt(h, key)
}

// Import stores turns as a new session, and returns its ID.
func (s *Store) Import(ctx context.Context, owner, team string, turns []turn.Exchange) (id string, err error) {
	if len(turns) == 0 {
		return "", errors.New("there are no messages")
	}
	rows := make([]row, len(turns))
	parallel.Ranges(len(turns), func(from, to int) {
		stems := words.Stems{}
		for i := from; i < to; i++ {
			rows[i] = rowOf(&turn.Record{Exchange: turns[i], FinishReason: "stop"}, stems)
		}
	})
	for i := range rows {
		rows[i].snapshot = uuid.Must(uuid.NewV7()).String() // these are in order, and so go into few pages of the index
	}
	id = uuid.NewString()
	return id, s.write(ctx, func(d db) error {
		h, err := d.ensure(id, owner, team, titleOf(cmp.Or(turns[0].Input, turns[0].Text())))
		if err != nil {
			return err
		}
		h, err = d.appendAll(h, rows)
		if err != nil {
			return err
		}
		return d.setHead(h)
	})
}
