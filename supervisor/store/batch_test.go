package store

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
)

// queued returns a SQLite store whose batcher has writes waiting, and has not begun.
func queued(t *testing.T, users []string, writes ...func(db) error) (*Store, []*batchedWrite) {
	s := must(Open(t.Context(), filepath.Join(t.TempDir(), "usher.db")))
	t.Cleanup(func() { s.Close() })
	s.batcher.running = true
	var all []*batchedWrite
	for i, do := range writes {
		all = append(all, &batchedWrite{ctx: t.Context(), do: do, done: make(chan struct{})})
		s.batcher.add(users[i], all[i])
	}
	return s, all
}

func noting(text string, failure error) func(db) error {
	return func(d db) error {
		return errors.Join(d.exec(`INSERT INTO facts (owner, text, time) VALUES ('', $1, 0)`, text), failure)
	}
}

func noted(s *Store) []string {
	return must(collect(s.on(context.Background()), scanValue[string], `SELECT text FROM facts ORDER BY id`))
}

func TestUsersTakeTurnsInABatch(t *testing.T) {
	s, _ := queued(t, []string{"a", "a", "a", "b"}, noting("a1", nil), noting("a2", nil), noting("a3", nil), noting("b1", nil))
	s.batcher.run()
	same(t, "the order", noted(s), "[a1 b1 a2 a3]")
}

func TestAFailedWriteIsUndoneAlone(t *testing.T) {
	refused := errors.New("refused")
	for name, failing := range map[string]func(db) error{
		"an error": noting("undone", refused),
		"a panic":  func(d db) error { panic(noting("undone", refused)(d)) },
		// SQLite does this itself when the disk is full.
		"the end of the transaction": func(d db) error { return errors.Join(d.exec(`ROLLBACK`), refused) },
	} {
		for place := range 3 {
			work := []func(db) error{noting("0", nil), noting("1", nil), noting("2", nil)}
			work[place] = failing
			s, writes := queued(t, []string{"a", "b", "c"}, work...)
			s.batcher.run()
			for i, w := range writes {
				if (w.err != nil) != (i == place) {
					t.Errorf("with %s in write %d, write %d has the error %v", name, place, i, w.err)
				}
			}
			same(t, name, noted(s), []string{"[1 2]", "[0 2]", "[0 1]"}[place])
		}
	}
}

func TestACancelledWriteLeavesTheQueue(t *testing.T) {
	s, _ := queued(t, []string{"a"}, noting("kept", nil))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, user := range []string{"a", "b"} {
		same(t, "the error", s.batcher.write(ctx, user, noting("cancelled", nil)), "context canceled")
	}
	s.batcher.run()
	same(t, "stored", noted(s), "[kept]")
}
