package history

import (
	"slices"
	"strings"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/knowledge/rank"
)

// withoutCommonWords leaves out of a message the words that are all over the conversation, such as
// its people's names. An encoder would take the turns that have them for the most alike.
func (s search) withoutCommonWords(message string) string {
	const common = 0.1
	const fewestTurns = 8
	isCommon := func(term string) bool {
		at := slices.Index(s.terms, term)
		return at >= 0 && s.counts[at] >= max(fewestTurns, common*float64(s.n))
	}
	kept := slices.DeleteFunc(strings.Fields(text.Clip(message, mostEmbeddedBytes)), func(word string) bool {
		terms := words.Terms(word)
		return len(terms) == 1 && isCommon(terms[0])
	})
	return strings.Join(kept, " ")
}

// addMeaning changes the scores that words have given the quotes into those of words and meaning together.
func (s search) addMeaning(quotes []Quote, scores []float64) {
	const meaningWeight = 1.3
	// A message must stand out by so many standard deviations to count at all.
	const ordinary = 0.5
	if s.likeness == nil {
		return
	}
	byWords := make([]float32, len(s.likeness.similarities))
	for i, q := range quotes {
		at := slot(q.Turn, q.Role)
		byWords[at] = max(byWords[at], float32(scores[i]))
	}
	fused := rank.Fuse(rank.Signal{Scores: byWords, Weight: 1}, rank.Signal{Scores: s.likeness.similarities, Weight: meaningWeight})
	for i, q := range quotes {
		scores[i] = max(0, float64(fused[slot(q.Turn, q.Role)])-ordinary) * brevity(q)
	}
}
