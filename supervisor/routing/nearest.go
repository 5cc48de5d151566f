package routing

import (
	"cmp"
	"slices"

	"github.com/viterin/vek/vek32"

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
func (l *Local) Neighbours(message string, n int) (all []Neighbour) {
	s := l.dialogue.withoutText(sampleOf(message, turn.Conversation{}))
	terms := slices.Compact(termsOf(s.instruction))
	var vector []float32
	if l.meaning != nil {
		vector = l.meaning.centre(l.meaning.embed(s.instruction))
	}
	for _, examples := range l.examples() {
		for _, e := range examples {
			if e.source == "" {
				continue
			}
			neighbour := Neighbour{Text: e.instruction, Agent: l.agents[e.class], Source: e.source}
			if vector != nil && e.vector != nil {
				neighbour.Similarity = float64(vek32.Dot(vector, e.vector))
			} else {
				neighbour.Similarity = overlap(terms, slices.Compact(termsOf(e.instruction)))
			}
			all = append(all, neighbour)
		}
	}
	slices.SortStableFunc(all, func(a, b Neighbour) int { return cmp.Compare(b.Similarity, a.Similarity) })
	return all[:min(n, len(all))]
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
