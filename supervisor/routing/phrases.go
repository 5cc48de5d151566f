package routing

import (
	"fmt"
	"slices"
	"strings"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/internal/words"
)

// classifier gives the probability that a phrase is of one of two kinds.
type classifier struct {
	Vocabulary vocabulary
	Model      linear
	Reads      phraseTerms
}

// phraseTerms says what a classifier reads of a phrase.
type phraseTerms int

const (
	// byShape is its terms, and what it looks like in any language: its length, and whether it asks.
	byShape phraseTerms = iota
	// byEnds is its first and its last words, and little of its subject.
	byEnds
)

func (p phraseTerms) of(phrase string) (terms []term) {
	mark := func(times int, parts ...any) {
		terms = append(terms, slices.Repeat([]term{hash(hashStart, fmt.Sprint(parts...))<<1 | ofWords}, times)...)
	}
	all := words.Split(phrase)
	if p == byEnds && all != nil {
		opening := all[:min(len(all), 3)]
		terms = termsOf(strings.Join(slices.Concat(opening, all[max(len(opening), len(all)-2):]), " "))
		mark(8, "first ", all[0])
		mark(2, "first letters ", text.Head(all[0], 4))
		mark(2, "last ", all[len(all)-1])
	} else {
		terms = termsOf(phrase)
		mark(1, "length", min(words.Count(phrase)/3, 3))
	}
	if strings.ContainsAny(phrase, words.QuestionMarks) {
		mark(4, "?")
	}
	slices.Sort(terms)
	return terms
}

func trainClassifier(positive, negative []string, reads phraseTerms) classifier {
	texts := slices.Concat(positive, negative)
	terms := make([][]term, len(texts))
	for i, t := range texts {
		terms[i] = reads.of(t)
	}
	c := classifier{Vocabulary: newVocabulary(terms), Reads: reads}
	inputs := make([]labelled, len(texts))
	for i, t := range texts {
		inputs[i] = labelled{input: c.input(t, terms[i]), weight: float32(len(texts)) / float32(2*len(positive))}
		if i >= len(positive) {
			inputs[i].class = 1
			inputs[i].weight = float32(len(texts)) / float32(2*len(negative))
		}
	}
	c.Model = fit(inputs, c.Vocabulary.size(), 2)
	return c
}

func (c classifier) input(phrase string, terms []term) input {
	features, _ := c.Vocabulary.vector(sample{instruction: phrase}, terms)
	return input{features: features}
}

func (c classifier) probability(phrase string) float32 {
	p := make([]float32, 2)
	c.Model.addLogits(c.input(phrase, c.Reads.of(phrase)), p)
	softmax(p)
	return p[0]
}
