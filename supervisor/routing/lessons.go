package routing

import (
	"slices"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/agents"
)

// agreements is how often in a row the model must confirm sure guesses of an
// agent, after the routing prompt has changed, before they stand alone again.
const agreements = 5

// Personal is a local router with one user's lessons.
type Personal struct {
	*Local
	// unconfirmed are the agents whose sure guesses the model is to recheck.
	unconfirmed []string
}

// Personal teaches l lessons, which are oldest first. The examples know nothing of
// an edited routing prompt, so after one they are not trusted until the model agrees with them.
func (l *Local) Personal(lessons []turn.Lesson, promptEdited bool) Personal {
	p := Personal{Local: l.taught(lessons)}
	if !promptEdited {
		return p
	}
	streaks := map[string]int{}
	for _, lesson := range lessons {
		if lesson.By == turn.ByModel && lesson.Sure != "" {
			streaks[lesson.Sure]++
			if lesson.Overrules() {
				streaks[lesson.Sure] = 0
			}
		}
	}
	p.unconfirmed = slices.DeleteFunc(slices.Clone(l.agents), func(agent string) bool { return streaks[agent] >= agreements })
	return p
}

// Route is [Local.Route], with sure guesses held back that are to be rechecked.
func (p Personal) Route(message string, c turn.Conversation) Guess {
	g := p.Local.Route(message, c)
	if g.Sure && !g.corrected && slices.Contains(p.unconfirmed, g.Agent()) {
		g.Sure = false
		g.Recheck = true
		g.Reason = "best guess: the routing prompt has changed, and the model has yet to confirm such guesses"
	}
	return g
}

// CaseOf returns a turn as a routing case, with no more of its text than routing reads.
func CaseOf(message string, c turn.Conversation, labels ...string) agents.Case {
	result := agents.Case{Input: text.Clip(message, 3*reach), Agents: labels}
	for _, e := range c.After(c.Last().Turn - 1) {
		for _, m := range e.Messages() {
			result.History = append(result.History, agents.Message{Role: m.Role, Text: text.Clip(m.Text, 240), Agent: m.Agent})
		}
	}
	return result
}

// Lesson returns what a turn teaches, given that by chose agent where the local router had guessed g.
func (g Guess) Lesson(message string, c turn.Conversation, agent string, by turn.Decider) *turn.Lesson {
	lesson := &turn.Lesson{Case: CaseOf(message, c, agent), By: by, Vector: g.vector, Encoder: g.encoder}
	if by == turn.ByUser {
		lesson.Sure = g.written
	} else if g.Recheck {
		lesson.Sure = g.Agent()
	}
	return lesson
}
