package knowledge

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/usher/usher/internal/background"
	"github.com/usher/usher/knowledge/document"
)

// subjects encodes a text by which of two subjects its words belong to, and counts the passages that it is given.
type subjects struct{ passages *atomic.Int32 }

func (subjects) ID() string { return "subjects" }

func (s subjects) Encode(text string) []float32 {
	if strings.HasSuffix(text, ".") {
		s.passages.Add(1)
	}
	switch {
	case strings.Contains(text, "leave") || strings.Contains(text, "holiday"):
		return []float32{1, 0, 0, 0}
	case strings.Contains(text, "paid") || strings.Contains(text, "wages"):
		return []float32{0, 1, 0, 0}
	case strings.HasSuffix(text, "."):
		return []float32{0, 0, 1, 0}
	}
	return []float32{0, 0, 0, 1}
}

type shelf struct {
	*Library
	t          *testing.T
	dir, cache string
	embedded   atomic.Int32
}

func newShelf(t *testing.T, files map[string]string) *shelf {
	s := &shelf{t: t, dir: t.TempDir(), cache: t.TempDir()}
	for name, content := range files {
		s.write(name, content)
	}
	s.open(false)
	return s
}

// open starts afresh from the same files and cache, as a new process would.
func (s *shelf) open(withEncoder bool) {
	group := background.NewGroup()
	s.t.Cleanup(group.Stop)
	config := Config{Dir: s.dir, CacheDir: s.cache, Reader: new(document.Reader), Background: group}
	if withEncoder {
		config.Embedder = NewEmbedder(func(context.Context) (Encoder, error) { return subjects{&s.embedded}, nil }, true, group)
	}
	s.Library = New(config)
}

func (s *shelf) write(name, content string) {
	if err := os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s *shelf) complete(wantEmbedded int32) {
	s.t.Helper()
	err := s.Complete(s.t.Context(), []string{s.dir}, nil)
	if got := s.embedded.Swap(0); err != nil || got != wantEmbedded {
		s.t.Errorf("%d passages were embedded, want %d: %v", got, wantEmbedded, err)
	}
}

// finds checks the best passage, which is "" if there should be none.
func (s *shelf) finds(q Query, want string) Result {
	s.t.Helper()
	result, err := s.Search(s.t.Context(), []string{s.dir}, q)
	got := ""
	if result.Passages != nil {
		got = fmt.Sprint(result.Passages[0].Source, ": ", result.Passages[0].Text)
	}
	if err != nil || got != want {
		s.t.Errorf("%q finds %q, want %q: %v", q.Message, got, want, err)
	}
	return result
}

func handbook() map[string]string {
	return map[string]string{
		"leave.md": "# Annual leave\nStaff have 27 days.\n## Part-timers\nThey earn leave by their hours.",
		"pay.md":   "# Salary\nStaff are paid monthly.\n## Part-timers\nThey are paid by their hours.",
		"desk.txt": "The desk is in room 4.",
	}
}

func TestWordsFindAPassageInItsContext(t *testing.T) {
	s := newShelf(t, handbook())
	s.finds(Query{Message: "how many days of annual leave?"}, "leave.md › Annual leave: Staff have 27 days.")
	s.finds(Query{Message: "and for part-timers?", LastMessage: "how much annual leave?"}, "leave.md › Part-timers: They earn leave by their hours.")
	s.finds(Query{Message: "and for part-timers?", LastMessage: "when is my salary paid?"}, "pay.md › Part-timers: They are paid by their hours.")
	s.finds(Query{Message: "who won the cup final?"}, "")
	s.finds(Query{Message: "thanks", LastMessage: "how much annual leave?"}, "")
	s.finds(Query{Message: "tell me a joke", LastMessage: "how much annual leave?"}, "")
}

func TestMeaningIsComputedOnceForEachPassage(t *testing.T) {
	s := newShelf(t, handbook())
	s.write("pay.md", "# Salary\nStaff are paid monthly.")
	s.finds(Query{Message: "wages"}, "")
	s.open(true)
	s.complete(4)
	s.finds(Query{Message: "wages"}, "pay.md › Salary: Staff are paid monthly.")

	s.open(true)
	s.complete(0)
	s.write("leave.md", strings.Replace(handbook()["leave.md"], "27", "28", 1))
	s.complete(1)
	if err := os.Rename(filepath.Join(s.dir, "pay.md"), filepath.Join(s.dir, "money.md")); err != nil {
		t.Fatal(err)
	}
	s.complete(0)
	s.finds(Query{Message: "wages"}, "money.md › Salary: Staff are paid monthly.")
}

func TestAnEditShowsAtOnce(t *testing.T) {
	s := newShelf(t, handbook())
	for room := range 10 { // these have one size, and some may have one time
		s.write("desk.txt", fmt.Sprintf("The desk is in room %d.", room))
		s.finds(Query{Message: "where is the desk?"}, fmt.Sprintf("desk.txt: The desk is in room %d.", room))
	}
	if err := os.Remove(filepath.Join(s.dir, "desk.txt")); err != nil {
		t.Fatal(err)
	}
	s.finds(Query{Message: "where is the desk?"}, "")
}

func TestFilesThatCannotBeReadAreNamedOnce(t *testing.T) {
	s := newShelf(t, map[string]string{"desk.txt": "The desk is in room 4.", "bad.docx": "no", "logo.png": "x", ".env": "the secret", "~$lock.docx": "x"})
	secret := filepath.Join(t.TempDir(), "secret.txt")
	if err := errors.Join(os.WriteFile(secret, []byte("the secret"), 0o600), os.Symlink(secret, filepath.Join(s.dir, "link.txt"))); err != nil {
		t.Skip(err)
	}
	first := s.finds(Query{Message: "desk"}, "desk.txt: The desk is in room 4.")
	second := s.finds(Query{Message: "secret"}, "")
	const want = "[bad.docx is skipped: it is damaged, or is not a DOCX file link.txt is skipped: it is a link or a device; list it under knowledge: itself] []"
	if got := fmt.Sprint(first.Skipped, second.Skipped); got != want {
		t.Errorf("skipped %s", got)
	}
}

func TestSplittingLosesNothingAndBoundsEachPassage(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"word ", "An end. ", "\n", "\n\n", "漢字", "。", strings.Repeat("x", 900), "🙂"}
	for range 300 {
		var b strings.Builder
		kinds := random.Perm(len(pieces))[:1+random.IntN(len(pieces))]
		for range random.IntN(400) {
			b.WriteString(pieces[kinds[random.IntN(len(kinds))]])
		}
		passages := split(b.String(), 0)
		unsound := func(p string) bool { return len(p) > passageBytes*5/4 || !utf8.ValidString(p) }
		if strings.Join(passages, "") != b.String() || slices.ContainsFunc(passages, unsound) {
			t.Fatalf("%q became %q", b.String(), passages)
		}
	}
}
