package supervisor

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
)

// crew is a team with what routing derives from it.
type crew struct {
	*agents.Team
	asks []*ai.ToolDefinition
	// local is trained on first use, which a turn for a named agent never is.
	local func() *routing.Local
	// unusedPrompt tells the user, once, that the routing prompt has no effect.
	unusedPrompt sync.Once
}

// Team returns the team that answers.
func (s *Supervisor) Team() *agents.Team { return s.crew.Load().Team }

// SetTeam changes the team, from the next turn on. A team that cannot work changes nothing.
func (s *Supervisor) SetTeam(team *agents.Team) error {
	if err := team.Validate(); err != nil {
		return err
	}
	if err := s.config.Models.Validate(cmp.Or(team.Model, s.config.Model)); err != nil {
		return fmt.Errorf("the routing model: %w", err)
	}
	for _, a := range team.Agents {
		if err := s.config.Models.Validate(cmp.Or(a.Model, s.config.Model)); err != nil {
			return fmt.Errorf("agent %s: %w", a.Name, err)
		}
	}
	roster := RosterOf(team)
	s.crew.Store(&crew{Team: team, asks: routing.Tools(roster), local: sync.OnceValue(func() *routing.Local { return routing.Train(roster) })})
	return nil
}

// RosterOf returns what routing knows of a team.
func RosterOf(team *agents.Team) routing.Roster {
	roster := routing.Roster{Default: team.DefaultName(), Prompt: team.Routing}
	for _, a := range team.Agents {
		roster.Members = append(roster.Members, routing.Member{Name: a.Name, Description: a.Description})
		for _, example := range a.Examples {
			roster.Cases = append(roster.Cases, turn.Case{Input: example, Agents: turn.Labels{a.Name}, Source: a.Name + ".prompt"})
		}
	}
	roster.Cases = append(roster.Cases, team.Cases...)
	return roster
}

// fallback returns the agent that takes what fits nobody.
func (c *crew) fallback() *agents.Agent {
	a, _ := c.Agent(c.DefaultName()) // Validate has found it
	return a
}
