package turn

import (
	"slices"

	"github.com/usher/usher/agents"
)

// Within returns the last n turns, with agents named as the team at prefix knows them.
func (c Conversation) Within(prefix string, n int) Conversation {
	turns := slices.Clone(c.Turns[max(0, len(c.Turns)-n):])
	for i := range turns {
		turns[i].Answers = slices.Clone(turns[i].Answers)
		for j, a := range turns[i].Answers {
			turns[i].Answers[j].Agent = agents.Member(prefix, a.Agent)
		}
	}
	return Conversation{Turns: turns}
}

// Renamed returns the last n turns, with each agent under the name that current gives it.
func (c Conversation) Renamed(current func(path string) string, n int) Conversation {
	c.Turns = slices.Clone(c.Turns[max(0, len(c.Turns)-n):])
	for i, e := range c.Turns {
		c.Turns[i].Answers = slices.Clone(e.Answers)
		for j, a := range e.Answers {
			c.Turns[i].Answers[j].Agent = current(a.Agent)
		}
	}
	return c
}
