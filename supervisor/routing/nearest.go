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
	var vector []float32
	if l.meaning != nil {
		vector = l.meaning.centre(l.meaning.embed(s.instruction).Vector)
	}
	var examples []*example
	for _, layer := range l.examples() {
		for i := range layer {
			if layer[i].source != "" {
				examples = append(examples, &layer[i])
			}
		}
	}
	similarities := make([]float64, len(examples))
	parallel.Ranges(len(examples), func(from, to int) {
		byWords := newWordLikeness(s.instruction)
		for i := from; i < to; i++ {
			if e := examples[i]; vector != nil && e.vector != nil {
				similarities[i] = float64(vek32.Dot(vector, e.vector))
			} else {
				similarities[i] = byWords.of(e.instruction)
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

// wordLikeness compares many texts with one message. It works out each word's terms only once.
type wordLikeness struct {
	// terms are the runs of letters in the message's words, sorted.
	terms []term
	known map[string]termCounts
}

// termCounts says how many terms a word has, and how many of those are the message's too.
type termCounts struct{ all, shared int }

func newWordLikeness(message string) wordLikeness {
	var terms []term
	for _, word := range words.Split(message) {
		terms = appendLetterTerms(terms, word)
	}
	slices.Sort(terms)
	return wordLikeness{terms: terms, known: map[string]termCounts{}}
}

// of returns the share of the terms of the message and of a text that both have.
func (w wordLikeness) of(text string) float64 {
	var sum termCounts
	textWords := words.Split(text)
	for i, word := range textWords {
		counts := w.count(word)
		sum.all += counts.all
		if counts.shared > 0 && !slices.Contains(textWords[:i], word) {
			sum.shared += counts.shared
		}
	}
	return float64(2*min(sum.shared, sum.all, len(w.terms))) / float64(max(1, sum.all+len(w.terms)))
}

func (w wordLikeness) count(word string) termCounts {
	counts, known := w.known[word]
	if known {
		return counts
	}
	for _, t := range appendLetterTerms(make([]term, 0, 64), word) {
		counts.all++
		if _, found := slices.BinarySearch(w.terms, t); found {
			counts.shared++
		}
	}
	w.known[word] = counts
	return counts
}
