package agents

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/tools"
)

// All yields every agent and nested team by its path, each team before its members.
func (t *Team) All() iter.Seq2[string, *Agent] {
	return func(yield func(string, *Agent) bool) { t.walk("", yield) }
}

func (t *Team) walk(prefix string, yield func(string, *Agent) bool) bool {
	for i := range t.Agents {
		a := &t.Agents[i]
		if !yield(prefix+a.Name, a) || a.Team != nil && !a.Team.walk(prefix+a.Name+"/", yield) {
			return false
		}
	}
	return true
}

// Specialists lists the paths of the agents, at any depth, that are not teams.
func (t *Team) Specialists() (paths []string) {
	for path, a := range t.All() {
		if a.Team == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// Member returns the team's own agent of exactly that name, or nil.
func (t *Team) Member(name string) *Agent {
	if at := slices.IndexFunc(t.Agents, func(a Agent) bool { return a.Name == name }); at >= 0 {
		return &t.Agents[at]
	}
	return nil
}

// Agent finds an agent or a nested team as [Team.Path] does.
func (t *Team) Agent(name string) (*Agent, error) {
	_, a, err := t.find(name)
	return a, err
}

// Path spells out an agent's path, given that or a name that only one agent has. Letter case and accents may differ, and an alias will do.
func (t *Team) Path(name string) (string, error) {
	for i := range t.Agents { // a file of examples asks this many thousand times
		if t.Agents[i].Name == name {
			return name, nil
		}
	}
	path, _, err := t.find(name)
	return path, err
}

func (t *Team) find(name string) (string, *Agent, error) {
	wanted := t.Current(NormalName(name))
	var all, namesakes []string
	var found *Agent
	for at, a := range t.All() {
		if at == wanted {
			return at, a, nil
		}
	}
	unaccented := words.Fold(wanted)
	for at, a := range t.All() {
		all = append(all, at)
		if words.Fold(at) == unaccented || words.Fold(a.Name) == unaccented || slices.Contains(a.Aliases, wanted) {
			namesakes = append(namesakes, at)
			found = a
		}
	}
	switch len(namesakes) {
	case 0:
		return "", nil, fmt.Errorf("unknown agent %q (%s)", name, text.Hint(name, all))
	case 1:
		return namesakes[0], found, nil
	}
	return "", nil, fmt.Errorf("several agents are named %q; write %s", name, strings.Join(namesakes, " or "))
}

// Copy returns a team that can be edited without changing t, at any depth.
func (t *Team) Copy() *Team {
	return t.only("", func(string) bool { return true })
}

// Only returns the team without the agents that no path covers. Where a default has gone, the first agent takes its place.
func (t *Team) Only(paths []string) *Team {
	return t.only("", func(agent string) bool {
		return slices.ContainsFunc(paths, func(path string) bool { return Covers(t.Current(NormalName(path)), agent) })
	})
}

func (t *Team) only(prefix string, keep func(string) bool) *Team {
	next := *t
	next.Agents = nil
	for _, a := range t.Agents {
		if a.Team != nil {
			a.Team = a.Team.only(prefix+a.Name+"/", keep)
		}
		if base := t.Member(a.Extends); base != nil && !keep(prefix+base.Name) {
			a.Instructions = base.Instructions + "\n\n" + a.Instructions
			a.Template = a.Template.with(base.Template)
			a.Extends = ""
		}
		if a.Team == nil && keep(prefix+a.Name) || a.Team != nil && a.Team.Agents != nil {
			next.Agents = append(next.Agents, a)
		}
	}
	if next.Agents != nil && next.Member(next.DefaultName()) == nil {
		next.Default = next.Agents[0].Name
	}
	return &next
}

// DefaultAgent returns the specialist that takes what fits nobody, at whatever depth that is.
func (t *Team) DefaultAgent() *Agent {
	a := t.Member(t.DefaultName())
	if a.Team != nil {
		return a.Team.DefaultAgent()
	}
	return a
}

// Holding returns the team, this one or a nested one, that has the agent at a whole path
// as a member. Its approvals are its own together with those of the teams above it.
func (t *Team) Holding(path string) (team *Team, approvals tools.Approvals) {
	name, rest, nested := strings.Cut(path, "/")
	a := t.Member(name)
	if !nested || a == nil || a.Team == nil {
		return t, t.Approvals
	}
	team, approvals = a.Team.Holding(rest)
	return team, t.Approvals.And(approvals)
}

// Examples returns all that routing is taught by the team's files, labelled with whole paths.
func (t *Team) Examples() (cases []Case) {
	for _, a := range t.Agents {
		for _, example := range a.Examples {
			cases = append(cases, Case{Input: example, Agents: Labels{a.Name}, Source: t.fileOf(a.Name)})
		}
		if a.Team == nil {
			continue
		}
		for _, inner := range a.Team.Agents { // what its members are for is what it is for
			cases = append(cases, Case{Input: inner.Description, Agents: Labels{a.Name}, Source: a.Name + "/" + inner.Name + "'s description"})
		}
		for _, c := range a.Team.Examples() {
			cases = append(cases, c.Under(a.Name+"/"))
		}
	}
	return append(cases, t.Cases...)
}

// With returns a copy of the team that has further examples.
func (t *Team) With(examples []Case) *Team {
	next := *t
	next.Cases = slices.Concat(t.Cases, examples)
	return &next
}
