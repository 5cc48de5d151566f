package routing

import (
	"math"
	"slices"

	"github.com/viterin/vek"
	"github.com/viterin/vek/vek32"

	"github.com/usher/usher/internal/parallel"
	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/supervisor/turn"
)

// Neighbour is an example that is like a message.
type Neighbour struct {
	Text       string  `json:"text"`
	Agent      string  `json:"agent"`
	Source     string  `json:"source"`
	Similarity float64 `json:"similarity"`
}

// Neighbours returns the n examples that are most like a message: in meaning if
// there is an encoder, and otherwise in words.
func (l *Local) Neighbours(message string, n int) (nearest []Neighbour) {
	s := l.dialogue.withoutText(sampleOf(message, turn.Conversation{}))
	terms := slices.Compact(termsOf(s.instruction))
	var vector []float32
	if l.meaning != nil {
		vector = l.meaning.centre(l.meaning.embed(s.instruction))
	}
	examples := slices.DeleteFunc(slices.Concat(l.examples()...), func(e example) bool { return e.source == "" })
	similarities := make([]float64, len(examples))
	parallel.Ranges(len(examples), func(from, to int) {
		stems := words.Stems{}
		for i := from; i < to; i++ {
			if e := examples[i]; vector != nil && e.vector != nil {
				similarities[i] = float64(vek32.Dot(vector, e.vector))
			} else {
				similarities[i] = overlap(terms, slices.Compact(termsWith(stems, e.instruction)))
			}
		}
	})
	for range min(n, len(examples)) {
		best := vek.ArgMax(similarities)
		e := examples[best]
		nearest = append(nearest, Neighbour{Text: e.instruction, Agent: l.agents[e.class], Source: e.source, Similarity: similarities[best]})
		similarities[best] = math.Inf(-1)
	}
	return nearest
}

// overlap is the share of two sorted sets' terms that both have.
func overlap(a, b []term) float64 {
	shared := 0
	for _, t := range a {
		if _, found := slices.BinarySearch(b, t); found {
			shared += 2
		}
	}
	return float64(shared) / float64(max(1, len(a)+len(b)))
}
