// Package agents says what a specialist and a team are, and loads them from .prompt files.
package agents

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor/turn"
)

// NoHistory is the [Agent.History] of an agent that sees only the new message.
const NoHistory = -1

// Agent is a specialist. Description and Examples are for routing and
// Instructions for answering, so tuning one leaves the other alone.
type Agent struct {
	Name        string
	Description string
	Examples    []string

	Instructions string
	Tools        []ai.Tool
	// Model defaults to the supervisor's.
	Model    string
	Settings models.Settings
	// History is the most tokens of history that the agent gets. Default the supervisor's.
	History int
	// Summarizes makes the agent read a message that exceeds the window in
	// pieces, and wait for the conversation's summary to catch up.
	Summarizes bool
}

// Team is the specialists of one supervisor.
type Team struct {
	Agents []Agent
	// Default takes what fits nobody. If unset it is general, or else the only agent.
	Default string
	// Routing is the routing prompt. Default a built-in one.
	Routing string
	// Model and Settings are for the routing call. Default the supervisor's model.
	Model    string
	Settings models.Settings
	// Steps is the most model calls in one turn, not counting retries and pieces. Default 16.
	Steps int
	// Threshold is the confidence, up to 1, at which the local router is sure. Default 0.85.
	Threshold float64
	// Trust is the weight, from 0 to 1, with which the local router learns from the routing model. Default 1.
	Trust *float64
	// Cases are routing examples beside the agents' own.
	Cases []turn.Case
	// Dir is the absolute path that the team was loaded from, if any.
	Dir string

	files fs.FS
}

// With "ask_" before it, a name must be a tool's name for every provider.
var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,59}$`)

const nameRule = "a name has up to 60 of a-z, 0-9, _ and -"

// Validate reports what keeps the team from working.
func (t *Team) Validate() error {
	if len(t.Agents) == 0 {
		return errors.New("the team has no agents")
	}
	for i, a := range t.Agents {
		switch {
		case !validName.MatchString(a.Name):
			return fmt.Errorf("%q cannot be an agent's name: %s", a.Name, nameRule)
		case slices.Index(t.Names(), a.Name) < i:
			return fmt.Errorf("two agents are named %q", a.Name)
		}
	}
	if _, err := t.Agent(t.DefaultName()); err != nil && t.Default == "" {
		return errors.New("no agent takes what fits nobody; add one named general, or name one as default: in supervisor.prompt")
	} else if err != nil {
		return fmt.Errorf("default: %w", err)
	}
	return nil
}

// Names lists the agents' names.
func (t *Team) Names() []string {
	names := make([]string, len(t.Agents))
	for i, a := range t.Agents {
		names[i] = a.Name
	}
	return names
}

// Agent finds an agent by name, in any letter case.
func (t *Team) Agent(name string) (*Agent, error) {
	for i, a := range t.Agents {
		if strings.EqualFold(a.Name, strings.TrimSpace(name)) {
			return &t.Agents[i], nil
		}
	}
	return nil, fmt.Errorf("unknown agent %q (%s)", name, text.Hint(name, t.Names()))
}

// DefaultName names the agent that takes what fits nobody.
func (t *Team) DefaultName() string {
	if len(t.Agents) == 1 {
		return cmp.Or(t.Default, t.Agents[0].Name)
	}
	return cmp.Or(t.Default, "general")
}

// Mention splits "@name message". If no agent has the name, it is all message.
func (t *Team) Mention(typed string) (agent, message string) {
	rest, mentioned := strings.CutPrefix(strings.TrimLeft(typed, " "), "@")
	end := strings.IndexFunc(rest+" ", unicode.IsSpace)
	if a, err := t.Agent(strings.TrimRight(rest[:end], ":,")); mentioned && err == nil {
		return a.Name, strings.TrimSpace(rest[end:])
	}
	return "", typed
}

// Check makes sure that a routing case is whole and names agents of the team,
// and spells those names as the team does.
func (t *Team) Check(c *turn.Case) error {
	if turn.Blank(c.Input) {
		return errors.New("the case has no input")
	}
	if len(c.Agents) == 0 {
		return errors.New("the case names no agent")
	}
	for i, name := range c.Agents {
		a, err := t.Agent(name)
		if err != nil {
			return err
		}
		c.Agents[i] = a.Name
	}
	for i, m := range c.History {
		if a, err := t.Agent(m.Agent); err == nil { // a history may be older than the team
			c.History[i].Agent = a.Name
		}
	}
	_, err := c.Conversation()
	return err
}
