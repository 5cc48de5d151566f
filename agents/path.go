package agents

import "strings"

// Covers reports whether path names the agent, or a team that it is in.
func Covers(path, agent string) bool { return agent == path || strings.HasPrefix(agent, path+"/") }

// Member returns the name by which a team knows an agent at any depth below it,
// or "" for an outsider. The team's prefix is "" at the top, and otherwise ends in a slash.
func Member(prefix, agent string) string {
	rest, inside := strings.CutPrefix(agent, prefix)
	if !inside {
		return ""
	}
	name, _, _ := strings.Cut(rest, "/")
	return name
}
