package routing

import (
	"math"
	"slices"

	"github.com/viterin/vek/vek32"

	"github.com/usher/usher/knowledge/rank"
)

// fewestMessages are too far apart to say anything of each other.
const fewestMessages = 100

// learnsFromMessages reports whether unlabelled messages would help, which they do only beside few examples.
func (l *Local) learnsFromMessages() bool {
	return l.meaning != nil && slices.Min(l.support) < manyExamples
}

// WithMessages returns a router that also knows the vectors of messages whose agents are unknown.
func (l *Local) WithMessages(vectors [][]float32) *Local {
	if l.meaning == nil || len(vectors) < fewestMessages {
		return l
	}
	next := *l
	next.unlabelled = make([][]float32, len(vectors))
	for i, vector := range vectors {
		next.unlabelled[i] = l.meaning.centre(vector)
	}
	return &next
}

// smooth mixes into p, the probabilities for the message with a vector, what the router makes of the earlier messages
// nearest to it. Messages on one subject lie together, so those that are like an example speak for those that are not.
func (l *Local) smooth(p, vector []float32) {
	const neighbours = 8
	// A neighbour's say grows this fast with its similarity, and all of them together have little if none is nearer than far.
	const steepness = 10
	const far = 0.4
	const mostShare = 0.6
	// A mean of opinions is less confident than any of them, although it is right more often.
	const sharpening = 0.5

	similarities := make([]float32, len(l.unlabelled))
	for i, other := range l.unlabelled {
		similarities[i] = vek32.Dot(vector, other)
	}
	theirs := make([]float32, l.stay())
	total := 0.0
	for _, i := range rank.Best(similarities, neighbours) {
		say := math.Exp(steepness * (float64(similarities[i]) - far))
		opinion := l.weigh(reading{instruction: "a message of some length", vector: l.unlabelled[i], deep: true}).logits[:l.stay()]
		softmax(opinion)
		vek32.Add_Inplace(theirs, vek32.MulNumber(opinion, float32(say)))
		total += say
	}
	share := mostShare * total / (total + 1)
	agents := p[:l.stay()]
	notFollowing := float64(vek32.Sum(agents))
	for i, own := range agents {
		mixed := (1-share)*float64(own)/max(notFollowing, 1e-12) + share*float64(theirs[i])/total
		agents[i] = float32(math.Pow(mixed, 1+sharpening*share))
	}
	vek32.MulNumber_Inplace(agents, float32(notFollowing)/max(vek32.Sum(agents), 1e-12))
}
