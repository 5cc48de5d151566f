package store

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/usher/usher/supervisor/turn"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openIn(t *testing.T, dir string) *Store {
	s := must(Open(t.Context(), filepath.Join(dir, "odd ?name#.db")))
	t.Cleanup(func() { s.Close() })
	return s
}

// add commits a turn whose snapshot is named after its input.
func add(t *testing.T, s *Store, session, parent, input string) error {
	r := &turn.Record{Session: session, Snapshot: input, Input: input, Status: turn.OK}
	return s.Commit(t.Context(), r, turn.Scope{Owner: "me"}, parent)
}

func path(t *testing.T, s *Store, session string) string {
	var inputs []string
	for _, r := range must(s.Records(t.Context(), session, 0)) {
		inputs = append(inputs, r.Input)
	}
	return strings.Join(inputs, " ")
}

func TestWhatIsDeletedIsInNoFile(t *testing.T) {
	dir := t.TempDir()
	s := openIn(t, dir)
	ctx := t.Context()
	check(t, errors.Join(add(t, s, "kept", "", "ordinary"), add(t, s, "gone", "", "zqxjkvw"), add(t, s, "gone", "zqxjkvw", "undone wvkjxqz")))
	must(s.Undo(ctx, "gone"))
	check(t, s.SaveSummary(ctx, "zqxjkvw", turn.Step{Output: "about qjqjqj"}, map[string]string{"h": "blob jqjqjq"}))
	must(s.Remember(ctx, "me", "likes xzxzxz"))
	must(s.Forget(ctx, "me", "XZXZ"))
	check(t, s.Delete(ctx, "gone"))
	for _, entry := range must(os.ReadDir(dir)) {
		data := must(os.ReadFile(filepath.Join(dir, entry.Name())))
		for _, secret := range []string{"qxjkvw", "vkjxqz", "qjqjqj", "xzxzxz", "jqjqjq"} {
			if bytes.Contains(data, []byte(secret)) {
				t.Errorf("%s still holds %s", entry.Name(), secret)
			}
		}
		if mode := must(entry.Info()).Mode(); mode&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %v", entry.Name(), mode)
		}
	}
	if hits := must(s.Search(ctx, Whose{User: "me"}, "ordinary", 9)); len(hits) != 1 {
		t.Errorf("the other session's hits: %v", hits)
	}
}

func TestAMemoryStoreOutlivesACancelledQuery(t *testing.T) {
	s := must(Open(t.Context(), Memory))
	defer s.Close()
	check(t, add(t, s, "s", "", "kept"))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := s.pool.ExecContext(ctx, `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n`); err == nil {
		t.Error("the query was not cancelled")
	}
	if got := path(t, s, "s"); got != "kept" {
		t.Errorf("afterwards: %q", got)
	}
}
