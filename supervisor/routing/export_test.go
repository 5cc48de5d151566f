package routing

import "github.com/usher/usher/agents"

// RosterOf returns what routing knows of a team.
func RosterOf(team *agents.Team) Roster { return rosterOf(team, "", team.Examples()) }

// AgentsOf lists the agents of choices, each once.
func AgentsOf(choices []Choice) []string {
	return (&Decision{level: new(level), Choices: choices}).Agents()
}
