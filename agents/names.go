package agents

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/words"
)

const longestName = 60

var validName = lazy.Regexp(`^[\pL\pN][\pL\pM\pN_-]*$`)

const nameRule = "a name has up to 60 letters, digits, _ and -, in lower case"

// NormalName returns a name as a team spells it: in lower case, and with its accents
// composed, since macOS keeps those of a file's name apart from their letters.
func NormalName(name string) string {
	return norm.NFC.String(strings.ToLower(strings.TrimSpace(name)))
}

// CheckName fails if no agent can have the name.
func CheckName(name string) error {
	if !validName().MatchString(name) || utf8.RuneCountInString(name) > longestName || name != NormalName(name) {
		return fmt.Errorf("%q cannot be an agent's name: %s", name, nameRule)
	}
	return nil
}

var notForTools = lazy.Regexp(`[^a-z0-9_-]+`)

// ToolName is the name under which an agent is offered as a tool. Providers take only 64 ASCII characters,
// so any other name loses its accents and gains a hash, which keeps two such names apart.
func ToolName(agent string) string {
	if !notForTools().MatchString(agent) {
		return "ask_" + agent
	}
	const longest = 53
	plain := notForTools().ReplaceAllString(words.Fold(agent), "")
	return fmt.Sprintf("ask_%.*s_%.3x", longest, plain, sha256.Sum256([]byte(agent)))
}

// FirstName is the name that the agent had before it was ever renamed.
func (a *Agent) FirstName() string {
	if len(a.Aliases) > 0 {
		return a.Aliases[0]
	}
	return a.Name
}

// Current returns the path that an agent has now, given one that it had before it or its teams were renamed.
// It returns any other path as it is.
func (t *Team) Current(path string) string {
	name, rest, nested := strings.Cut(path, "/")
	at := slices.IndexFunc(t.Agents, func(a Agent) bool { return a.Name == name || slices.Contains(a.Aliases, name) })
	if at < 0 {
		return path
	}
	a := &t.Agents[at]
	switch {
	case !nested:
		return a.Name
	case a.Team != nil:
		rest = a.Team.Current(rest)
	}
	return a.Name + "/" + rest
}

// checkNames fails unless each name and each alias is valid, and stands for one member.
func (t *Team) checkNames() error {
	owners := map[string]string{}
	for _, a := range t.Agents {
		for _, name := range append([]string{a.Name}, a.Aliases...) {
			owner, taken := owners[name]
			invalid := CheckName(name)
			switch {
			case invalid != nil:
				return invalid
			case taken && name == a.Name && name == owner && !slices.Contains(a.Aliases, name):
				return fmt.Errorf("two agents are named %q", name)
			case taken && owner != a.Name:
				return fmt.Errorf("%q stands for both %s and %s; take it out of the aliases", name, owner, a.Name)
			}
			owners[name] = a.Name
		}
	}
	return nil
}

func normalNames(names []string) (normal []string) {
	for _, name := range names {
		normal = append(normal, NormalName(name))
	}
	return normal
}

// keepOrder puts renamed members where their first names would stand among the team's files.
// The order is part of the routing call, and of the version that lessons are kept for.
func (t *Team) keepOrder() {
	if !slices.ContainsFunc(t.Agents, func(a Agent) bool { return a.Aliases != nil }) {
		return
	}
	file := func(a Agent) string {
		if a.Team != nil {
			return a.FirstName()
		}
		return a.FirstName() + ".prompt"
	}
	slices.SortStableFunc(t.Agents, func(a, b Agent) int { return strings.Compare(file(a), file(b)) })
}

// Spellings returns every path that the agent at a path has had, that one too.
func (t *Team) Spellings(path string) (all []string) {
	name, rest, nested := strings.Cut(path, "/")
	a := t.Member(name)
	if a == nil || nested && a.Team == nil {
		return []string{path}
	}
	names := append([]string{name}, a.Aliases...)
	if !nested {
		return names
	}
	for _, own := range names {
		for _, inner := range a.Team.Spellings(rest) {
			all = append(all, own+"/"+inner)
		}
	}
	return all
}

// Renamed returns a case with its agents under the names that they have now.
func (t *Team) Renamed(c Case) Case {
	c.Agents = slices.Clone(c.Agents)
	c.History = slices.Clone(c.History)
	for i, path := range c.Agents {
		c.Agents[i] = t.Current(path)
	}
	for i, m := range c.History {
		c.History[i].Agent = t.Current(m.Agent)
	}
	return c
}
