package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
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
	r := &turn.Record{Session: session, Snapshot: input, Exchange: turn.Exchange{Input: input, Status: turn.OK}}
	return s.Commit(t.Context(), r, turn.Scope{Owner: "me"}, parent, "")
}

func path(t *testing.T, s *Store, session string) string {
	var inputs []string
	for _, r := range must(s.Records(t.Context(), session, 0)) {
		inputs = append(inputs, r.Input)
	}
	return strings.Join(inputs, " ")
}

func TestTheHeadsPathDecidesHistorySummaryAndSearch(t *testing.T) {
	s, ctx := openIn(t, t.TempDir()), t.Context()
	check(t, errors.Join(add(t, s, "s", "", "root"), add(t, s, "s", "root", "apple"), add(t, s, "s", "apple", "core")))
	check(t, s.SaveSummary(ctx, "apple", "about apples", turn.Usage{}))
	if err := add(t, s, "s", "root", "late"); !errors.Is(err, ErrHeadMoved) {
		t.Errorf("a commit behind the head: %v", err)
	}
	state := func() string {
		return fmt.Sprint(path(t, s, "s"), "|", must(s.Conversation(ctx, "s", 100, true)).Summary.Text, "|",
			must(s.Postings(ctx, "s", []string{"appl", "pear"}, 9, 9)))
	}
	check(t, errors.Join(s.MoveHead(ctx, "s", "core", "root"), add(t, s, "s", "root", "pear")))
	if got, want := state(), "root pear||[[] [2]]"; got != want {
		t.Errorf("on the branch: %s, want %s", got, want)
	}
	check(t, s.MoveHead(ctx, "s", "pear", "core"))
	if got, want := state(), "root apple core|about apples|[[2] []]"; got != want {
		t.Errorf("back again: %s, want %s", got, want)
	}
}

func TestALeaseExcludesOthersAndOutlivesItsTerm(t *testing.T) {
	s, ctx := openIn(t, t.TempDir()), t.Context()
	s.leaseFor = 400 * time.Millisecond
	release := must(s.Lease(ctx, "s", "me", "", "a", turn.Exchange{Input: "never committed"}))
	time.Sleep(2 * s.leaseFor)
	if _, err := s.Lease(ctx, "s", "me", "", "b", turn.Exchange{}); !errors.Is(err, ErrBusy) {
		t.Errorf("a second lease: %v", err)
	}
	if err := s.Delete(ctx, "s"); !errors.Is(err, ErrBusy) {
		t.Errorf("deleting: %v", err)
	}
	release()
	if _, err := s.Lease(ctx, "s", "someone else", "", "c", turn.Exchange{}); !errors.Is(err, ErrNotFound) {
		t.Errorf("another owner's lease: %v", err)
	}
	must(s.Lease(ctx, "s", "me", "", "b", turn.Exchange{}))()
	if got := path(t, s, "s"); got != "never committed" {
		t.Errorf("the journalled message: %q", got)
	}
}

func TestWhatIsDeletedIsInNoFile(t *testing.T) {
	dir := t.TempDir()
	s, ctx := openIn(t, dir), t.Context()
	check(t, errors.Join(add(t, s, "kept", "", "ordinary"), add(t, s, "gone", "", "zqxjkvw"), add(t, s, "gone", "zqxjkvw", "undone wvkjxqz")))
	must(s.Undo(ctx, "gone"))
	check(t, s.SaveSummary(ctx, "zqxjkvw", "about qjqjqj", turn.Usage{}))
	must(s.Remember(ctx, "me", "likes xzxzxz"))
	must(s.Forget(ctx, "me", "XZXZ"))
	check(t, s.Delete(ctx, "gone"))
	for _, entry := range must(os.ReadDir(dir)) {
		data := must(os.ReadFile(filepath.Join(dir, entry.Name())))
		for _, secret := range []string{"qxjkvw", "vkjxqz", "qjqjqj", "xzxzxz"} {
			if bytes.Contains(data, []byte(secret)) {
				t.Errorf("%s still holds %s", entry.Name(), secret)
			}
		}
		if mode := must(entry.Info()).Mode(); mode&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %v", entry.Name(), mode)
		}
	}
	if hits := must(s.Search(ctx, "me", "ordinary", 9)); len(hits) != 1 {
		t.Errorf("the other session's hits: %v", hits)
	}
}

func TestSearchTakesAnyTextAsWords(t *testing.T) {
	s := openIn(t, t.TempDir())
	check(t, errors.Join(add(t, s, "s", "", "Running to São Paulo 🙂"), add(t, s, "t", "", "东京很大")))
	for query, want := range map[string]int{"runs": 1, "SAO": 1, `"paulo* OR (`: 1, "paulo madrid": 0, "东京": 1, "🙂": 1, "%": 0} {
		if got := len(must(s.Search(t.Context(), "me", query, 9))); got != want {
			t.Errorf("%q: %d hits, want %d", query, got, want)
		}
	}
	if hits := must(s.Search(t.Context(), "you", "paulo", 9)); hits != nil {
		t.Errorf("another owner found %v", hits)
	}
}

func TestFindByPrefix(t *testing.T) {
	s := openIn(t, t.TempDir())
	check(t, errors.Join(add(t, s, "ab", "", "1"), add(t, s, "abc", "", "2"), add(t, s, "xyz", "", "3")))
	for prefix, want := range map[string]string{"x": "xyz", "ab": "ab", "a": "several", "%": "not found", "": "not found"} {
		if session, err := s.Find(t.Context(), "me", prefix); session.ID != want && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: %q, %v", prefix, session.ID, err)
		}
	}
}

func TestManyMayCreateItAtOnceAndNoneOpensANewerOne(t *testing.T) {
	dir := t.TempDir()
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() { openIn(t, dir) })
	}
	group.Wait()
	must(openIn(t, dir).db.ExecContext(t.Context(), `INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, 1)`))
	if _, err := Open(t.Context(), filepath.Join(dir, "odd ?name#.db")); err == nil || !strings.Contains(err.Error(), "upgrade usher") {
		t.Errorf("a newer format: %v", err)
	}
}

func TestAMemoryStoreOutlivesACancelledQuery(t *testing.T) {
	s := must(Open(t.Context(), Memory))
	defer s.Close()
	check(t, add(t, s, "s", "", "kept"))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := s.db.ExecContext(ctx, `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n`); err == nil {
		t.Error("the query was not cancelled")
	}
	if got := path(t, s, "s"); got != "kept" {
		t.Errorf("afterwards: %q", got)
	}
}
