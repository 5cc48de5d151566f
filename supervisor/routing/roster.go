package routing

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor/turn"
)

// Roster is what routing knows of a team.
type Roster struct {
	Members []Member
	// Default takes what fits nobody.
	Default string
	// Prompt is the team's own routing prompt, if it has one.
	Prompt string
	Cases  []agents.Case
	// Home tells the team from others in a cache.
	Home string
	// Threshold is the confidence at which the local router is sure, and Trust
	// the weight of a lesson from the model beside an example's 1.
	Threshold, Trust float64
	// Inner are the rosters of the members that are teams.
	Inner []Roster
}

// Member is an agent that can be routed to.
type Member struct{ Name, Description string }

// Scope says which lessons hold for the roster as it is now.
func (r Roster) Scope(owner string) turn.Scope {
	sum := func(parts ...any) string { return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", parts))) }
	s := turn.Scope{Owner: owner, Team: r.Home, Version: sum(r.Prompt, r.Default, r.Members), Prompt: sum(r.Prompt)}
	for _, roster := range r.Inner {
		inner := roster.Scope(owner)
		s.Version = sum(s.Version, inner.Version)
		if inner.Prompt != sum("") {
			s.Prompt = sum(s.Prompt, inner.Prompt)
		}
	}
	return s
}

// ScopeOf says which of a user's lessons hold for a team as it is now.
func ScopeOf(team *agents.Team, owner string) turn.Scope { return rosterOf(team, "", nil).Scope(owner) }

// rosterOf describes the team at prefix. The cases are the top team's, and name agents by their whole paths.
func rosterOf(team *agents.Team, prefix string, cases []agents.Case) Roster {
	roster := Roster{Default: team.DefaultName(), Prompt: team.Routing, Home: team.Dir, Threshold: team.Threshold, Trust: *cmp.Or(team.Trust, new(1.0))}
	for _, a := range team.Agents {
		roster.Members = append(roster.Members, Member{Name: a.Name, Description: a.Description})
		if a.Team != nil {
			roster.Inner = append(roster.Inner, rosterOf(a.Team, "", nil))
		}
	}
	for _, c := range cases {
		if within, ours := c.Within(prefix); ours {
			roster.Cases = append(roster.Cases, within)
		}
	}
	return roster
}
