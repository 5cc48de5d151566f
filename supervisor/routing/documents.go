package routing

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/usher/usher/knowledge"
	"github.com/usher/usher/supervisor/turn"
)

// QueryOf returns the search of documents for a message that follows c, and that came at a time.
func QueryOf(message string, c turn.Conversation, received time.Time) knowledge.Query {
	return knowledge.Query{Message: cmp.Or(Instruction(message), message), LastMessage: c.Last().Input, LastAnswer: c.Last().Text(), Received: received}
}

// weighDocuments returns a guess with the evidence of the members' documents added to that of their examples.
func (l *level) weighDocuments(ctx context.Context, g Guess, q knowledge.Query) (Guess, error) {
	matches, err := l.config.Library.Compare(ctx, l.documents, q)
	if err != nil {
		return g, err
	}
	// The default agent's examples cover every subject, so being sure of it is weak evidence against the documents.
	// A search by words alone misses paraphrases, so then it is not enough.
	catchAll := g.Sure && g.Agent() == l.team.DefaultName()
	if catchAll && slices.ContainsFunc(matches, func(m knowledge.Match) bool { return m.ByWordsAlone }) {
		g.Sure = false
		g.Reason = "best guess: the documents could be searched only by words"
	}
	return g.withDocuments(l.team.Names(), matches, catchAll, cmp.Or(l.team.Threshold, DefaultThreshold)), nil
}

// withDocuments rescores a guess, given each named agent's match. The best match's strength decides how much the
// documents count, and the scores decide between agents. CatchAll is set if the examples were sure of the default agent.
func (g Guess) withDocuments(names []string, matches []knowledge.Match, catchAll bool, threshold float64) Guess {
	// Below the strength slight, a match says nothing. From strong on, it can make the router sure.
	const slight = 0.3
	const strong = 0.6
	const strengthWeight = 15
	const scoreWeight = 2
	// An agent's own match may be weaker than the best by slack, since its score counts too.
	const slack = 0.2
	// Examples cannot rule out an agent that has documents in their place.
	const leastConfidence = 0.02

	matching := slices.DeleteFunc(slices.Clone(matches), func(m knowledge.Match) bool { return m.Strength <= slight })
	if len(matching) == 0 {
		return g
	}
	best := slices.MaxFunc(matching, func(a, b knowledge.Match) int { return cmp.Compare(a.Score, b.Score) })
	before := g.Agent()
	g.Scores = rescored(g.Scores, func(s turn.Score) float64 {
		m := matches[slices.Index(names, s.Agent)]
		evidence := max(0, strengthWeight*(min(best.Strength, m.Strength+slack)-slight)-scoreWeight*max(0, best.Score-m.Score))
		if evidence > 0 {
			s.Confidence = max(s.Confidence, leastConfidence)
		}
		return math.Log(max(s.Confidence, 1e-9)) + evidence
	})

	chosen := matches[slices.Index(names, g.Agent())]
	confident := g.Scores[0].Confidence >= threshold
	switch {
	case g.Several || g.Recheck:
	case confident && chosen.Strength >= strong && (!g.Sure || catchAll || g.Agent() == before):
		g.Sure = true
		g.Reason = "it matches the agent's document " + chosen.Best.File
	case g.Sure && (g.Agent() != before || !confident):
		g.Sure = false
		g.Reason = "best guess: the examples and the documents point to different agents"
	case !g.Sure && chosen.Strength > slight:
		g.Reason = "best guess: it is near the agent's document " + chosen.Best.File
	}
	return g
}
