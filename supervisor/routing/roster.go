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
	// Documented names the members that have documents.
	Documented []string
	// Home tells the team from others in a cache.
	Home string
	// Temporary is set if nothing of the roster is worth a place in the cache.
	Temporary bool
	// Threshold is the confidence at which the local router is sure, and Trust
	// the weight of a lesson from the model beside an example's 1.
	Threshold, Trust float64

	// withoutTokens is set if the team is to have no [tokenModel].
	withoutTokens bool
}

// Member is an agent that can be routed to.
type Member struct{ Name, Description string }

// ScopeOf says which of a user's lessons hold for a team as it is now. Agents count by their first names, so renaming one retires no lesson.
func ScopeOf(team *agents.Team, owner string) turn.Scope {
	sum := func(parts ...any) string { return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", parts))) }
	prompt := team.Routing
	fallback := team.DefaultName()
	var members []Member
	for _, a := range team.Agents {
		members = append(members, Member{Name: a.FirstName(), Description: a.Description})
		prompt = agents.RenameTool(prompt, a.Name, a.FirstName())
		if a.Name == team.DefaultName() {
			fallback = a.FirstName()
		}
	}
	s := turn.Scope{Owner: owner, Team: team.Dir, Version: sum(prompt, fallback, members), Prompt: sum(prompt)}
	for _, a := range team.Agents {
		if a.Team == nil {
			continue
		}
		inner := ScopeOf(a.Team, owner)
		s.Version = sum(s.Version, inner.Version)
		if inner.Prompt != sum("") {
			s.Prompt = sum(s.Prompt, inner.Prompt)
		}
	}
	return s
}

// rosterOf describes the team at prefix. The cases are the top team's, and name agents by their whole paths.
func rosterOf(team *agents.Team, prefix string, cases []agents.Case) Roster {
	roster := Roster{Default: team.DefaultName(), Prompt: team.Routing, Home: team.Dir, Threshold: team.Threshold, Trust: *cmp.Or(team.Trust, new(1.0))}
	for _, a := range team.Agents {
		roster.Members = append(roster.Members, Member{Name: a.Name, Description: a.Description})
		if a.Documents() != nil {
			roster.Documented = append(roster.Documented, a.Name)
		}
	}
	roster.Cases = make([]agents.Case, 0, len(cases))
	for _, c := range cases {
		if within, ours := c.Within(prefix); ours {
			roster.Cases = append(roster.Cases, within)
		}
	}
	roster.withoutTokens = tooLongForTokens(roster)
	return roster
}
