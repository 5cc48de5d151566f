package routing

import (
	"math"
	"slices"

	"github.com/viterin/vek/vek32"

	"github.com/usher/usher/knowledge/rank"
	"github.com/usher/usher/supervisor/turn"
)

// An agent is outnumbered if the default agent has many times its examples, as when one is added to the built-in team.
// The default agent's examples touch on every subject, so a classifier would be sure of it even for the other agent's messages.

// outnumbered returns 0 for an agent that is not outnumbered. Otherwise it grows with the logarithm of the ratio of the examples.
func (l *Local) outnumbered(class int) float32 {
	const harmlessRatio = 3
	if l.support[class] >= manyExamples || slices.Contains(l.roster.Documented, l.agents[class]) {
		return 0
	}
	ratio := float64(l.support[l.fallback()]) / float64(max(l.support[class], FewExamples))
	return float32(max(0, math.Log(ratio/harmlessRatio)))
}

// cluster is the centre of an outnumbered agent's examples, and how similar the default agent's examples are to it.
type cluster struct {
	centre []float32
	// mean and deviation are those of the similarities between the centre and the default agent's examples.
	mean, deviation float32
}

// clustersOf returns the clusters of the outnumbered agents by class, given the examples with their centred vectors.
func (l *Local) clustersOf(examples []example) map[int]cluster {
	clusters := map[int]cluster{}
	fallback := l.fallback()
	for class := range l.agents {
		if l.outnumbered(class) == 0 {
			continue
		}
		c := cluster{centre: make([]float32, len(examples[0].vector))}
		for _, e := range examples {
			if e.class == class {
				vek32.Add_Inplace(c.centre, e.vector)
			}
		}
		var similarities []float32
		for _, e := range examples {
			if e.class == fallback {
				similarities = append(similarities, vek32.Dot(c.centre, e.vector))
			}
		}
		c.mean, c.deviation = rank.Spread(similarities)
		clusters[class] = c
	}
	return clusters
}

// nearness says by how many standard deviations a message is nearer to the centre than the default agent's examples are.
func (c cluster) nearness(vector []float32) float32 {
	if c.centre == nil { // the agent is outnumbered only since the default agent has had lessons
		return 0
	}
	return (vek32.Dot(c.centre, vector) - c.mean) / max(c.deviation, 1e-6)
}

// allowForOutnumbered keeps a guess from being sure of the default agent for what may be an outnumbered
// agent's message. If the guess is unsure, it raises the score of each such agent.
func (l *Local) allowForOutnumbered(g Guess, r reading) Guess {
	if g.Sure && (g.followUp || g.Agent() != l.roster.Default) {
		return g
	}
	favour := map[string]float32{}
	for class, agent := range l.agents {
		if by := l.outnumbered(class); by > 0 {
			if evidence, possible := l.evidenceFor(class, r); possible {
				favour[agent] = by * evidence
			}
		}
	}
	if len(favour) == 0 {
		return g
	}
	g.Scores = rescored(g.Scores, func(s turn.Score) float64 { return math.Log(max(s.Confidence, 1e-12)) + float64(favour[s.Agent]) })
	if g.Sure || favour[g.Agent()] > 0 {
		g.Reason = "best guess: it may be for an agent that has far fewer examples than " + l.roster.Default
	}
	g.Sure = false
	return g
}

// evidenceFor says whether a message may be for an outnumbered agent, and how much speaks for that.
func (l *Local) evidenceFor(class int, r reading) (evidence float32, possible bool) {
	// Words alone cannot tell how near a message is to a subject.
	const byWords = 0.8
	// From this nearness on, a message may be on a subject. About one in ten of other messages is as near.
	const near = 1
	const nearnessWeight = 0.9
	// A follow-up need not be near the subject: "can I pay by card?" is not near bike repairs.
	const spokeLast = 1.5
	if r.vector == nil {
		return byWords, true
	}
	evidence = nearnessWeight * max(0, l.meaning.clusters[class].nearness(r.vector)-near)
	if r.last == l.agents[class] {
		evidence += spokeLast
	}
	// Very few examples do not show where a subject ends, so any message may be on it.
	return evidence, evidence > 0 || l.support[class] < FewExamples
}
