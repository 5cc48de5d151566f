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
	asks    []*ai.ToolDefinition
	learner *learner
	// unusedPrompt tells the user, once, that the routing prompt has no effect.
	unusedPrompt sync.Once
}

// Team returns the team that answers.
func (s *Supervisor) Team() *agents.Team { return s.crew.Load().Team }

// SetTeam changes the team, from the next turn on. A team that cannot work changes nothing.
func (s *Supervisor) SetTeam(team *agents.Team) error {
	c, err := s.newCrew(team)
	if err == nil {
		s.crew.Store(c)
	}
	return err
}

func (s *Supervisor) newCrew(team *agents.Team) (*crew, error) {
	if err := team.Validate(); err != nil {
		return nil, err
	}
	if err := s.config.Models.Validate(cmp.Or(team.Model, s.config.Model)); err != nil {
		return nil, fmt.Errorf("the routing model: %w", err)
	}
	for _, a := range team.Agents {
		if err := s.config.Models.Validate(cmp.Or(a.Model, s.config.Model)); err != nil {
			return nil, fmt.Errorf("agent %s: %w", a.Name, err)
		}
	}
	roster := RosterOf(team)
	return &crew{Team: team, asks: routing.Tools(roster), learner: s.newLearner(roster)}, nil
}

// RosterOf returns what routing knows of a team.
func RosterOf(team *agents.Team) routing.Roster {
	roster := routing.Roster{Default: team.DefaultName(), Prompt: team.Routing, Home: team.Dir, Threshold: team.Threshold, Trust: *cmp.Or(team.Trust, new(1.0))}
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
