package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/usher/usher/internal/parallel"
	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/supervisor/turn"
)

// A fork has copies of its last turns only, and reads the earlier ones from the session that it came from, its base.
// It is given further copies when it goes back near those turns, and before the base undoes them or is deleted.
// So a session's head, and the turns just before it, are always its own. A base never has a base itself.

// copiedTurns is how many turns before its head a fork is given at a time.
const copiedTurns = 100

// Fork makes a new session of a session's first n turns and their summaries, and returns its ID.
func (s *Store) Fork(ctx context.Context, from Session, n int) (id string, err error) {
	id = uuid.NewString()
	return id, s.write(ctx, func(d db) error {
		source, err := d.headOf(from.ID)
		if err != nil {
			return err
		}
		if n < 1 || n > source.n {
			return fmt.Errorf("turn %d %w: the session has %d", n, turn.ErrNotFound, source.n)
		}
		fork, err := d.ensure(id, source.owner, source.team, from.Title)
		if err != nil {
			return err
		}
		base := cmp.Or(source.base, source.session)
		shared := max(0, n-copiedTurns)
		if source.base != 0 {
			shared = min(shared, source.shared)
		}
		fork.n = shared
		fork, err = d.copyTurns(fork, base, min(n, source.shared))
		if err != nil {
			return err
		}
		fork, err = d.copyTurns(fork, source.session, n)
		if err != nil {
			return err
		}
		return cmp.Or(d.share(fork.session, base, shared), d.setHead(fork))
	})
}

// share has a fork read its first n turns from base.
func (d db) share(fork, base int64, n int) error {
	if n == 0 {
		base = 0
	}
	return d.exec(`UPDATE sessions SET base = $2, shared = $3 WHERE key = $1`, fork, orNull(base), n)
}

// unshare gives a fork copies of the turns after turn n that it reads from its base.
func (d db) unshare(fork head, n int) (head, error) {
	if fork.shared <= n {
		return fork, nil
	}
	start := head{sessionRow: fork.sessionRow, n: n}
	last, err := d.copyTurns(start, fork.base, fork.shared)
	if err != nil {
		return fork, err
	}
	err = cmp.Or(d.exec(`UPDATE turns SET parent = $1 WHERE session = $2 AND live = TRUE AND n = $3`, last.turn, fork.session, last.n+1),
		d.share(fork.session, fork.base, n))
	fork.shared = n
	if n == 0 {
		fork.base = 0
	}
	return fork, err
}

// unshareForks has all the forks of a session stop reading its turns after turn n.
func (d db) unshareForks(base int64, n int) error {
	// One at a time, since a fork may itself be forked until it is locked.
	for {
		var id string
		found, err := d.get([]any{&id}, `SELECT id FROM sessions WHERE base = $1 AND shared > $2 LIMIT 1`, base, n)
		if !found || err != nil {
			return err
		}
		fork, err := d.headOf(id)
		if err == nil {
			_, err = d.unshare(fork, n)
		}
		if err != nil && !errors.Is(err, turn.ErrNotFound) { // it has just been deleted
			return err
		}
	}
}

// nearShared reports whether a snapshot of a fork's turn n would show a turn that the fork does not have itself.
func (s sessionRow) nearShared(n int) bool { return s.shared > 0 && n <= s.shared+snapshotTurns }

// ensureCopied makes sure that a session's turn n, and the turns just before it, are its own.
func (d db) ensureCopied(h head, n int) (head, error) {
	if !h.nearShared(n) {
		return h, nil
	}
	return d.unshare(h, max(0, n-copiedTurns))
}

// forkSnapshot names a fork's turn n. The name is the same before and after the turn is copied.
func forkSnapshot(fork string, n int) string { return fork + "." + strconv.Itoa(n) }

// parseForkSnapshot is the reverse of [forkSnapshot].
func parseForkSnapshot(snapshot string) (fork string, n int, ok bool) {
	fork, number, _ := strings.Cut(snapshot, ".")
	n, err := strconv.Atoi(number)
	return fork, n, err == nil && n > 0
}

// ensureSnapshotCopied makes sure that a snapshot has a row, if it names a turn of a fork.
func (s *Store) ensureSnapshotCopied(ctx context.Context, snapshot string) error {
	id, n, ok := parseForkSnapshot(snapshot)
	if !ok {
		return nil
	}
	fork, err := s.on(ctx).headOf(id)
	if err == nil && fork.nearShared(n) {
		err = s.write(ctx, func(d db) error {
			fork, err := d.headOf(id)
			if err == nil {
				_, err = d.ensureCopied(fork, n)
			}
			return err
		})
	}
	if errors.Is(err, turn.ErrNotFound) { // the caller will find no such snapshot
		return nil
	}
	return err
}

// copyTurns puts a source's live turns below h's, up to the one numbered last, with their summaries, vectors and texts.
func (d db) copyTurns(h head, source int64, last int) (head, error) {
	after := h.n
	if last <= after {
		return h, nil
	}
	rows, err := d.rowsBetween(source, after, last)
	if err != nil {
		return h, err
	}
	for i := range rows {
		rows[i].snapshot = forkSnapshot(h.id, after+1+i)
	}
	h, err = d.appendAll(h, rows)
	if err != nil {
		return h, err
	}
	const copies = ` JOIN turns twin ON twin.session = $4 AND twin.live = TRUE AND twin.n = t.n ` + between
	return h, cmp.Or(
		d.exec(`INSERT INTO summaries (turn, session, n, text, usage, step)
			SELECT twin.key, twin.session, m.n, m.text, m.usage, m.step FROM turns t JOIN summaries m ON m.turn = t.key`+copies, source, after, last, h.session),
		d.exec(`INSERT INTO turn_vectors (turn, encoder, vectors)
			SELECT twin.key, v.encoder, v.vectors FROM turns t JOIN turn_vectors v ON v.turn = t.key`+copies, source, after, last, h.session),
		d.copyBlobs(source, h.session, after, last))
}

// between selects the live turns t of the session whose key is $1, after the one numbered $2 and up to $3.
const between = ` WHERE t.session = $1 AND t.live = TRUE AND t.n > $2 AND t.n <= $3 `

// rowsBetween reads a session's live turns as they are stored.
func (d db) rowsBetween(session int64, after, last int) ([]row, error) {
	var turns []turn.Exchange
	rows, err := collect(d, func(rows *sql.Rows) (w row, _ error) {
		e, err := scanExchangeAnd(rows, &w.answers, &w.outcome, &w.figures, &w.kept, &w.pause, &w.team)
		w.time = turn.Stamp(e.Time)
		w.status = string(e.Status)
		w.input = e.Input
		turns = append(turns, e)
		return w, err
	}, `SELECT `+exchangeColumns+`, t.answers, t.outcome, t.figures, t.kept, t.pause, t.team FROM turns t`+between+`ORDER BY t.n`, session, after, last)
	parallel.Ranges(len(rows), func(from, to int) {
		stems := words.Stems{}
		for i := from; i < to; i++ {
			rows[i].terms = termsOf(turns[i], stems)
		}
	})
	return rows, err
}
