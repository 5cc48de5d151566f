// Package agents says what a specialist and a team are, and loads them from .prompt files.
package agents

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/usher/usher/internal/schema"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/tools"

	"github.com/usher/usher/models/model"
)

// NoHistory is the [Agent.History] of an agent that sees only the new message.
const NoHistory = -1

// Agent is a specialist. Description and Examples are for routing and the rest
// for answering, so tuning one leaves the other alone.
type Agent struct {
	Name        string
	Description string
	Examples    []string
	// Aliases are the names that the agent has had, oldest first. Sessions, lessons, tokens and cases that use one still mean this agent.
	Aliases []string

	// Instructions may read the session's state, as in {{@state.plan}}, and list the team, as {{@team}}.
	Instructions string
	// Template, if set, makes the instructions a whole Dotprompt template, with inputs, partials and roles.
	Template *Template
	// Extends names a member of the same team whose instructions come first. The agent's own then follow
	// the message, so that the two have one prompt up to there, which a provider needs to read only once.
	Extends string
	Tools   []ai.Tool
	// Toolsets are asked for their tools whenever the agent is.
	Toolsets []tools.Set
	// Knowledge lists the files and folders of the documents that the agent answers from. They route to it too.
	Knowledge []string
	// KnowledgeTokens is the most of them that one call is shown. Default 1,500.
	KnowledgeTokens int
	// Output, if set, is the JSON schema of its answers. One that comes with a message counts first.
	Output json.RawMessage
	// Model defaults to the supervisor's. Fallback takes over if it fails before it has shown anything.
	Model, Fallback string
	Settings        model.Settings
	// History is the most tokens of history that the agent gets. Default the supervisor's.
	History int
	// Steps is the most model calls that the agent makes for one message. Default all that the turn has left.
	Steps int
	// Summarizes makes the agent read a message that exceeds the window in
	// pieces, and wait for the conversation's summary to catch up.
	Summarizes bool

	// One of these, if set, answers in place of a model. Reply is a fixed text.
	Func   Func
	Team   *Team
	Reply  string
	Human  *Human
	Remote *Remote
}

// UsesModel reports whether the agent is a specialist whose answers a model of usher's writes.
func (a *Agent) UsesModel() bool {
	return a.Func == nil && a.Team == nil && a.Reply == "" && a.Human == nil && a.Remote == nil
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
	Settings model.Settings
	// Steps is the most model calls in one turn, not counting retries and pieces. Default 16.
	Steps int
	// Threshold is the confidence, up to 1, at which the local router is sure. Default 0.85.
	Threshold float64
	// Trust is the weight, from 0 to 1, with which the local router learns from the routing model. Default 1.
	Trust *float64
	// Encoder names the local router's sentence encoder, as the command's --encoder does. Only the top team's counts.
	Encoder string
	// Cases are routing examples beside the agents' own.
	Cases []Case
	// Approvals hold for nested teams too.
	Approvals tools.Approvals
	// Dir is the absolute path that the team was loaded from, if any.
	Dir string

	files fs.FS
	// given are the tools that it was loaded with.
	given []ai.Tool
	// folder is a nested team's, as its name is spelt on disk.
	folder string
	// sources has the file that each of its agents was read from.
	sources map[string]string
	servers map[string]tools.Server
	reach   []string
	notes   []string
}

// Validate reports what keeps the team from working.
func (t *Team) Validate() error {
	if len(t.Agents) == 0 {
		return errors.New("the team has no agents")
	}
	if err := t.Settings.Reasoning.Validate(); err != nil {
		return fmt.Errorf("the supervisor: %w", err)
	}
	if err := t.checkNames(); err != nil {
		return err
	}
	for _, a := range t.Agents {
		if base := t.Member(a.Extends); a.Extends != "" && (base == nil || base.Extends != "" || base.Team != nil) {
			return fmt.Errorf("%s extends %q, which must be an agent of the same team that extends none", a.Name, a.Extends)
		}
		if err := a.validate(); err != nil {
			return fmt.Errorf("%s: %w", a.Name, err)
		}
	}
	if t.Member(t.DefaultName()) != nil {
		return nil
	} else if t.Default == "" {
		return errors.New("no agent takes what fits nobody; add one named general, or name one as default: in supervisor.prompt")
	}
	return fmt.Errorf("default: unknown agent %q (%s)", t.Default, text.Hint(t.Default, t.Names()))
}

func (a *Agent) validate() error {
	names := tools.Names(a.Tools)
	for i, name := range names {
		if slices.Index(names, name) < i {
			return fmt.Errorf("two tools are named %q", name)
		}
	}
	if a.KnowledgeTokens < 0 {
		return errors.New("a number of tokens cannot be negative")
	}
	if a.Team != nil {
		return a.Team.Validate()
	}
	if a.Output != nil {
		if err := schema.Validate(a.Output); err != nil {
			return err
		}
	}
	_, err := a.Prompt(nil, new(Team))
	return cmp.Or(err, a.Settings.Reasoning.Validate())
}

// Notes lists what the team's files have for other programs, and usher has passed over.
func (t *Team) Notes() []string { return slices.Clone(t.notes) }

// fileOf names the file of one of the team's own agents.
func (t *Team) fileOf(agent string) string { return cmp.Or(t.sources[agent], agent+".prompt") }

// Close stops the MCP servers that the team's files declare.
func (t *Team) Close() {
	var all sync.WaitGroup
	for _, server := range t.servers {
		all.Go(server.Close)
	}
	for _, a := range t.Agents {
		if a.Team != nil {
			all.Go(a.Team.Close)
		}
	}
	all.Wait()
}

// Names lists the agents' names.
func (t *Team) Names() []string {
	names := make([]string, len(t.Agents))
	for i, a := range t.Agents {
		names[i] = a.Name
	}
	return names
}

// DefaultName names the agent that takes what fits nobody.
func (t *Team) DefaultName() string {
	if len(t.Agents) == 1 {
		return cmp.Or(t.Default, t.Agents[0].Name)
	}
	return t.Current(cmp.Or(t.Default, "general"))
}

// Mention splits "@name message". If no agent has the name, it is all message.
func (t *Team) Mention(typed string) (agent, message string) {
	rest, mentioned := strings.CutPrefix(strings.TrimLeft(typed, " "), "@")
	if !mentioned {
		return "", typed
	}
	end := strings.IndexFunc(rest+" ", unicode.IsSpace)
	if path, err := t.Path(strings.TrimRight(rest[:end], ":,：，")); err == nil {
		return path, strings.TrimSpace(rest[end:])
	}
	return "", typed
}

// Check makes sure that a routing case is whole and names agents of the team,
// and spells those names as the team does.
func (t *Team) Check(c *Case) error {
	if text.Blank(c.Input) {
		return errors.New("the case has no input")
	}
	if len(c.Agents) == 0 {
		return errors.New("the case names no agent")
	}
	for i, name := range c.Agents {
		path, err := t.Path(name)
		if err != nil {
			return err
		}
		c.Agents[i] = path
	}
	for i, m := range c.History {
		if path, err := t.Path(m.Agent); err == nil { // a history may be older than the team
			c.History[i].Agent = path
		}
	}
	for _, m := range c.History {
		if _, _, err := m.Parse(); err != nil {
			return fmt.Errorf("history: %w", err)
		}
	}
	return nil
}
