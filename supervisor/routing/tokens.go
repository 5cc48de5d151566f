package routing

import (
	"math"
	"runtime"

	"github.com/viterin/vek/vek32"
	"golang.org/x/sync/errgroup"

	"github.com/usher/usher/internal/parallel"
	"github.com/usher/usher/knowledge/rank"
)

// tokenModel compares a message with each example token by token, which is known as late interaction. A sentence's one
// vector blurs its words together, so among few examples it misses that two messages share one telling word.
type tokenModel struct {
	// mean is that of the examples' tokens. It is taken from every token's vector.
	mean []float32
	// having counts the examples' tokens by ID.
	having map[int]int
	// centres has the mean direction of each agent's tokens.
	centres  []rank.Vector
	examples []tokenText
	// weights has, for each agent, how much a match with each example speaks for it.
	weights [][]float32
}

// tokenText is a text as a [tokenModel] reads it.
type tokenText struct {
	vectors []rank.Vector
	// shares says how much each token counts. Their sum is 1.
	shares []float32
}

// tooLongForTokens reports whether a team has too much text for a [tokenModel].
// Its training takes time by the square of that length, and beside so much it adds little.
func tooLongForTokens(r Roster) bool {
	const mostBytes = 32_000
	// An encoder reads about this much of a text.
	const readBytes = 300
	bytes := 0
	for _, m := range r.Members {
		bytes += 2 * len(m.Description) // it is read whole, and as its subjects
	}
	for _, c := range r.Cases {
		bytes += min(len(c.Input), readBytes)
	}
	return bytes > mostBytes
}

// trainTokens learns from the agents' examples that have tokens, or finds the weights in the cache. It returns nil if none has.
func (l *Local) trainTokens(all []example, cache Cache, key string) *tokenModel {
	var examples []example
	for _, e := range all {
		if e.class != l.stay() && e.tokens != nil {
			examples = append(examples, e)
		}
	}
	if examples == nil {
		return nil
	}
	m := newTokenModel(examples, l.stay())
	if !cache.load(l.roster.Home, "tokens", key, &m.weights) {
		m.weights = l.fitRidge(examples, m.matches())
		cache.keeping(l.roster).save(l.roster.Home, "tokens", key, m.weights)
	}
	return m
}

// newTokenModel returns a model without weights.
func newTokenModel(examples []example, classes int) *tokenModel {
	m := &tokenModel{
		mean:     make([]float32, len(examples[0].tokens[0].Vector)),
		having:   map[int]int{},
		examples: make([]tokenText, len(examples)),
	}
	count := 0
	for _, e := range examples {
		for _, t := range e.tokens {
			rank.Unpack(t.Vector).AddTo(m.mean)
			m.having[t.ID]++
			count++
		}
	}
	vek32.DivNumber_Inplace(m.mean, float32(count))
	parallel.Ranges(len(examples), func(from, to int) {
		for i := from; i < to; i++ {
			m.examples[i] = m.read(examples[i].tokens)
		}
	})
	sums := matrix(classes, len(m.mean))
	for i, text := range m.examples {
		for j, vector := range text.vectors {
			vector.AddTimes(sums[examples[i].class], text.shares[j])
		}
	}
	for _, sum := range sums {
		m.centres = append(m.centres, rank.Pack(unit(sum)))
	}
	for _, text := range m.examples {
		m.favourTypical(text)
	}
	return m
}

// unit scales a vector to length 1, in place, unless it is all zeros.
func unit(vector []float32) []float32 {
	vek32.DivNumber_Inplace(vector, max(vek32.Norm(vector), 1e-6))
	return vector
}

// read gives each token the share of its rarity, until [tokenModel.favourTypical] completes the shares.
func (m *tokenModel) read(tokens []token) (text tokenText) {
	vector := make([]float32, len(m.mean))
	for _, t := range tokens {
		vek32.Neg_Into(vector, m.mean)
		rank.Unpack(t.Vector).AddTo(vector)
		text.vectors = append(text.vectors, rank.Pack(unit(vector)))
		having := min(m.having[t.ID], len(m.examples))
		text.shares = append(text.shares, float32(rank.Rarity(float64(having), float64(len(m.examples)))))
	}
	return text
}

// favourTypical raises the shares of the tokens that are typical of some agent, since those tell the agents apart.
func (m *tokenModel) favourTypical(text tokenText) {
	for i, vector := range text.vectors {
		typical := float32(0.1)
		for _, centre := range m.centres {
			typical = max(typical, vector.Dot(centre))
		}
		text.shares[i] *= typical
	}
	vek32.DivNumber_Inplace(text.shares, vek32.Sum(text.shares))
}

// match is the mean similarity of each token of either text to the most similar token of the other.
func (a tokenText) match(b tokenText) float32 {
	best := make([]float32, len(a.vectors)+len(b.vectors))
	bestOfA := best[:len(a.vectors)]
	bestOfB := best[len(a.vectors):]
	for i, x := range a.vectors {
		for j, y := range b.vectors {
			similarity := x.Dot(y)
			bestOfA[i] = max(bestOfA[i], similarity)
			bestOfB[j] = max(bestOfB[j], similarity)
		}
	}
	return (vek32.Dot(bestOfA, a.shares) + vek32.Dot(bestOfB, b.shares)) / 2
}

// matches returns how well each example matches each other one.
func (m *tokenModel) matches() [][]float32 {
	n := len(m.examples)
	matches := matrix(n, n)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, e := range m.examples {
		group.Go(func() error {
			for j, other := range m.examples[:i+1] {
				matches[i][j] = e.match(other)
				matches[j][i] = matches[i][j]
			}
			return nil
		})
	}
	_ = group.Wait() // none fails
	return matches
}

// fitRidge returns each agent's weights from a kernel ridge regression, solved for one weight at a time. It aims
// at a score of at least 1 for the agent's own examples, and of at most 0 for the others.
func (l *Local) fitRidge(examples []example, matches [][]float32) [][]float32 {
	const passes = 15
	// Matches are not a true kernel, so without bounds the weights could grow for ever.
	const largest = 2
	weights := matrix(l.stay(), len(examples))
	for range passes {
		for i, e := range examples {
			penalty := float32(0.4)
			if e.last == l.agents[e.class] { // it may be a mere follow-up, which says little of its agent
				penalty *= 3
			}
			for class, w := range weights {
				score := vek32.Dot(matches[i], w) + penalty*w[i]
				step := 1 / (matches[i][i] + penalty)
				if class == e.class {
					w[i] = min(largest, max(0, w[i]+step*(1-score)))
				} else {
					w[i] = max(-largest, min(0, w[i]-step*score))
				}
			}
		}
	}
	return weights
}

// addTokenEvidence mixes into p, the probabilities for a message, what its tokens say. It leaves the probability of a follow-up as it is.
func (l *Local) addTokenEvidence(p []float32, tokens []token) {
	const weight = 6.3
	// The other evidence overlaps with this, so it loses this share of its weight. The priors get that back.
	const overlap = 0.6
	const priorWeight = 0.75

	// Tokens count for less as the examples and lessons grow, since words and sentence vectors then say as much.
	say := float32(1 - math.Sqrt(float64(l.allSupport())/float64(len(l.agents)*manyExamples)))
	if say <= 0 {
		return
	}
	m := l.meaning.tokens
	text := m.read(tokens)
	m.favourTypical(text)
	matches := make([]float32, len(m.examples))
	for i, e := range m.examples {
		matches[i] = text.match(e)
	}
	ofAgents := p[:l.stay()]
	notFollowing := vek32.Sum(ofAgents)
	for class, own := range ofAgents {
		logit := float32(math.Log(float64(max(own, 1e-30))))
		evidence := weight*vek32.Dot(matches, m.weights[class]) + priorWeight*l.meaning.priors[class]
		ofAgents[class] = logit + say*(evidence-overlap*logit)
	}
	softmax(ofAgents)
	vek32.MulNumber_Inplace(ofAgents, notFollowing)
}
