package knowledge

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/knowledge/document"
	"github.com/usher/usher/knowledge/rank"
)

// Query is what is searched for.
type Query struct {
	Message string
	// LastMessage and LastAnswer are the exchange before it, without which "and for part-timers?" would find little.
	LastMessage, LastAnswer string
	// Received is when the message came. All edits up to then show. Default now.
	Received time.Time
}

// Result is what a search has found.
type Result struct {
	// Passages are the best first. There are none unless one of them matches the query.
	Passages []Passage
	// Skipped are the documents that could not be read, and that no earlier search has reported.
	Skipped []Skipped
}

// mostPassages is more than any call is shown.
const mostPassages = 200

// Search looks in the documents at the paths, and in no others.
func (l *Library) Search(ctx context.Context, paths []string, q Query) (Result, error) {
	documents, skipped, err := l.files(ctx, paths, q.Received)
	if err != nil {
		return Result{}, err
	}
	result := Result{Passages: l.score(ctx, documents, q).passages()}
	for _, f := range skipped {
		s := Skipped{File: f.name, Why: f.fault.Error()}
		_, told := l.told.LoadOrStore(s, true)
		if !told && !isPageAsset(f) {
			result.Skipped = append(result.Skipped, s)
		}
	}
	return result, nil
}

// isPageAsset reports whether a file is an image, a style sheet or a script, which nobody expects to be searched.
func isPageAsset(f *file) bool {
	return errors.Is(f.fault, document.ErrFormat) && slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".ico", ".css", ".js"}, strings.ToLower(path.Ext(f.name)))
}

// Match says how well one set of documents answers a query.
type Match struct {
	// Score is that of its best passages, in standard deviations above all the sets' passages.
	Score float64
	// Strength is how surely its best passages are about the message, whatever came before it, from 0 to 1.
	Strength float64
	Best     Source
	// ByWordsAlone is set if the message has words to look up, and its meaning could not be compared with the best passage's.
	ByWordsAlone bool
}

// Compare searches several sets of paths together, so that their scores can be compared. A set without documents has the zero Match.
func (l *Library) Compare(ctx context.Context, sets [][]string, q Query) ([]Match, error) {
	var all []*file
	sizes := make([]int, len(sets))
	for i, paths := range sets {
		documents, _, err := l.files(ctx, paths, q.Received)
		if err != nil {
			return nil, err
		}
		all = append(all, documents...)
		for _, f := range documents {
			sizes[i] += len(f.content.entries)
		}
	}
	s := l.score(ctx, all, q)
	matches := make([]Match, len(sets))
	start := 0
	for i, size := range sizes {
		const looked = 3
		best := rank.Best(s.fused[start:start+size], looked)
		for _, at := range best {
			matches[i].Strength = max(matches[i].Strength, s.strength(start+at))
		}
		if size > 0 {
			matches[i].Score = float64(s.fused[start+best[0]])
			matches[i].ByWordsAlone = s.terms > 0 && s.similarity[start+best[0]] == rank.Unknown
			matches[i].Best = s.passage(start + best[0]).Source
		}
		start += size
	}
	return matches, nil
}

// SearchAttached looks in a document that came with a message, by words alone: its vectors would have to be waited for.
// It also returns the document's opening passages, which say what it is.
func SearchAttached(name string, sections []document.Section, q Query) (found, opening []Passage) {
	entries := entriesOf(sections, words.Stems{})
	for _, e := range entries[:min(len(entries), mostPassages)] {
		opening = append(opening, e.passage(name))
	}
	files := []*file{{name: name, content: newContent("", entries)}}
	return new(Library).score(context.Background(), files, q).passages(), opening
}

// passages returns those that are worth showing, the best first.
func (s *scores) passages() (found []Passage) {
	const looked = 5
	best := rank.Best(s.fused, mostPassages)
	if !slices.ContainsFunc(best[:min(len(best), looked)], s.matches) {
		return nil
	}
	// A file's further passages are worth less than another file's first, which may say what the first file does not.
	const further = 0.6
	var worth []float32
	taken := map[string]bool{}
	for _, at := range best {
		name := s.passage(at).File
		if taken[name] {
			worth = append(worth, s.fused[at]*further)
		} else {
			worth = append(worth, s.fused[at])
		}
		taken[name] = true
	}
	// A passage with less than this share of the best score is left out.
	const leastShare = 0.3
	seen := map[string]bool{}
	for _, i := range rank.Best(worth, len(worth)) {
		p := s.passage(best[i])
		if !seen[p.Text] && (found == nil || s.fused[best[i]] >= leastShare*s.fused[best[0]]) {
			found = append(found, p)
		}
		seen[p.Text] = true
	}
	return found
}
