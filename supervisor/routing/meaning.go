package routing

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/viterin/vek/vek32"
)

// meaning is what a router knows of its examples' vectors.
type meaning struct {
	embedder
	// mean is taken from every vector. What all messages share only hides how they differ.
	mean []float32
	// priors favour agents whose examples are spread widely, as a catch-all's
	// are: a stranger is likelier to belong among those.
	priors []float32
	// wordShare is how much words count, from 0 to 1. They need many examples to be of use.
	wordShare float32
	// clusters are those of the outnumbered agents, by class.
	clusters map[int]cluster
	// tokens is nil for a plain encoder, and for a team with many examples.
	tokens *tokenModel
}

// WithEncoder returns a router that also reads meaning, once every example has
// a vector. What was encoded before ctx ended stays in the cache.
func (l *Local) WithEncoder(ctx context.Context, encoder Encoder, cache Cache, progress func(done, total int)) (*Local, error) {
	embedder := newEmbedder(encoder)
	own := *l.own
	own.examples = slices.Clone(own.examples)
	if err := cache.encode(ctx, l.roster, embedder, own.examples, progress); err != nil {
		return nil, err
	}
	deep := *l
	deep.meaning = newMeaning(embedder, own.examples, l.stay(), l.fallback())
	deep.meaning.clusters = l.clustersOf(own.examples)
	key := l.cacheKey(own.examples) + embedder.id()
	deep.meaning.tokens = l.trainTokens(own.examples, cache, key)
	for i := range own.examples {
		own.examples[i].tokens = nil // the model has its own copy
	}
	deep.own = nil
	if !cache.loadModel(l.roster.Home, "both", key, &own.both) {
		inputs := deep.inputsOf(own.examples, own.vocabulary, true)
		own.both = fit(deep.weighted(own.examples, inputs), own.vocabulary.size(), l.stay()+1)
		cache.keeping(l.roster).saveModel(l.roster.Home, "both", key, own.both)
	}
	deep.own = &own
	deep.rehearsal = sync.OnceValue(deep.rehearse)
	return &deep, nil
}

// newMeaning also centres the examples' vectors.
func newMeaning(embedder embedder, examples []example, agents, fallback int) *meaning {
	width := len(examples[0].vector)
	m := &meaning{embedder: embedder, mean: make([]float32, width), priors: make([]float32, agents+1)}
	counts := make([]float32, agents+1)
	sums := matrix(agents+1, width)
	for _, e := range examples {
		counts[e.class]++
		if e.class < agents {
			vek32.Add_Inplace(m.mean, e.vector)
		}
	}
	n := vek32.Sum(counts[:agents])
	vek32.DivNumber_Inplace(m.mean, n+3) // a few examples say little about the mean
	for i, e := range examples {
		examples[i].vector = m.centre(e.vector)
		vek32.Add_Inplace(sums[e.class], examples[i].vector)
	}
	for _, e := range examples {
		if counts[e.class] > 1 {
			others := vek32.Sub(sums[e.class], e.vector)
			m.priors[e.class] -= 1.3 * vek32.Dot(others, e.vector) / vek32.Norm(others) / counts[e.class]
		}
	}
	m.priors[fallback] += 1.7/float32(max(1, agents-1)) - 0.2 // the fewer specialists, the more is left over
	const enoughForWords = 300                                // examples an agent
	m.wordShare = float32(min(1, math.Sqrt(float64(n)/float64(agents)/enoughForWords)))
	return m
}

// weighTerms scales the features that are terms, in place, for a model that reads the sentence vector too.
// Otherwise such a model would tell a few examples apart by their words, and learn little from their meaning.
func (m *meaning) weighTerms(features []feature) {
	for i, f := range features {
		if f.index >= shapeFeatures {
			features[i].value *= m.wordShare
		}
	}
}

func (m *meaning) centre(vector []float32) []float32 {
	return unit(vek32.Sub(vector, m.mean))
}

// examples returns the team's own, and any that the user has taught.
func (l *Local) examples() [][]example {
	if l.lessons == nil {
		return [][]example{l.own.examples}
	}
	return [][]example{l.own.examples, l.lessons.examples}
}

// nearest returns, for each class, the similarity of its example that is most like vector.
func (l *Local) nearest(vector []float32) []float32 {
	const followUpShare = 0.6
	best := make([]float32, l.stay()+1)
	for _, examples := range l.examples() {
		for _, e := range examples {
			if e.vector == nil {
				continue
			}
			similarity := vek32.Dot(e.vector, vector)
			if e.class < l.stay() && e.last == l.agents[e.class] { // it may be a mere follow-up, which says little of its agent
				similarity *= followUpShare
			}
			best[e.class] = max(best[e.class], similarity)
		}
	}
	return best
}
