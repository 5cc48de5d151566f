package tools

import (
	"context"
	"path"

	"github.com/usher/usher/internal/jsonvalue"

	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"
)

// ReadOnly marks a tool as one that changes nothing, and so runs without approval.
func ReadOnly(tool ai.Tool) ai.Tool { return readOnly{tool} }

type readOnly struct{ ai.Tool }

// contained is a tool that changes only the session, and so needs no approval either.
type contained struct{ ai.Tool }

// Changes reports whether a tool may change what another reads.
func Changes(tool ai.Tool) bool {
	switch tool.(type) {
	case readOnly, *clockTool:
		return false
	}
	return true
}

// Approvals name the tools that are treated otherwise than by default, which is
// to ask before any that is not read-only. An MCP server's or an API's are server/tool or server/*.
type Approvals struct {
	// Allow runs without asking.
	Allow []string
	// Confirm always asks, and Operators asks an operator. Both beat Allow.
	Confirm, Operators []string
}

// And returns the rules of both.
func (a Approvals) And(b Approvals) Approvals {
	return Approvals{slices.Concat(a.Allow, b.Allow), slices.Concat(a.Confirm, b.Confirm), slices.Concat(a.Operators, b.Operators)}
}

// Needed reports whether a tool's calls wait for approval.
func (a Approvals) Needed(tool ai.Tool) bool {
	_, harmless := tool.(contained)
	return a.Reserved(tool) || listed(a.Confirm, tool) || Changes(tool) && !harmless && !listed(a.Allow, tool)
}

// Reserved reports whether only an operator may approve a tool's calls.
func (a Approvals) Reserved(tool ai.Tool) bool { return listed(a.Operators, tool) }

func listed(patterns []string, tool ai.Tool) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, tool.Name()) })
}

// matches reports whether a name or a pattern, as a team's file writes it, stands for the named tool.
func matches(pattern, name string) bool {
	server, tool, qualified := strings.Cut(pattern, "/")
	switch {
	case !qualified:
		return pattern == name
	case strings.Contains(tool, "*"):
		matched, _ := path.Match(qualify(server, "")+tool, name) // a bad pattern matches nothing, which is reported
		return matched
	}
	return name == qualify(server, tool)
}

// previewed is a tool that can show what a call would change.
type previewed struct {
	ai.Tool
	diff func(ctx context.Context, input []byte) (string, error)
}

// Preview says why a call would fail, so that nobody is asked about it, or else what it would change, if the tool can tell.
func Preview(ctx context.Context, tool ai.Tool, input any) (diff string, err error) {
	input, err = argumentsFor(tool, input)
	if err == nil {
		err = checkArguments(tool.Definition().InputSchema, input)
	}
	if err != nil {
		return "", err
	}
	if p, ok := tool.(previewed); ok {
		return p.diff(ctx, []byte(jsonvalue.String(input)))
	}
	return "", nil
}
