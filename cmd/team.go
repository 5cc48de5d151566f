package cmd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/models"
	"github.com/usher/usher/tools"

	"github.com/usher/usher/cmd/terminal"
)

func (a *app) agentsCommand() *cobra.Command {
	var connect bool
	cmd := command("agents", "Show the team with its models and tools, and check its files", cobra.NoArgs,
		func(ctx context.Context, _ []string) error { return a.listAgents(ctx, connect) })
	cmd.Example = "  usher agents --team support\n  usher agents --team support --connect"
	cmd.AddCommand(a.renameAgentCommand())
	cmd.Flags().BoolVar(&connect, "connect", false, "start the MCP servers and read the APIs' documents, and list their tools")
	return cmd
}

// member is what agents prints of one.
type member struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Aliases     []string `json:"aliases,omitempty"`
	Default     bool     `json:"default,omitempty"`
	Team        bool     `json:"team,omitempty"`
	// Kind is reply, human or a2a, for an agent that is not a model.
	Kind      string          `json:"kind,omitempty"`
	Output    json.RawMessage `json:"output,omitempty"`
	Model     string          `json:"model,omitempty"`
	Fallback  string          `json:"fallback,omitempty"`
	Tools     []toolInfo      `json:"tools,omitempty"`
	Knowledge []string        `json:"knowledge,omitempty"`
}

type toolInfo struct {
	Name string `json:"name"`
	// Approval is user or operator, for a tool whose calls wait for one.
	Approval string `json:"approval,omitempty"`
}

// survey is what agents finds.
type survey struct {
	Agents   []member `json:"agents"`
	Overlaps []string `json:"overlaps,omitempty"`
	// FewExamples says which agents have too few routing examples, and what that costs.
	FewExamples string `json:"few_examples,omitempty"`
	// Notes say what the team's files have for other programs, and usher has passed over.
	Notes []string `json:"notes,omitempty"`
	// Reach is what the team runs and reads outside its folder.
	Reach  []string `json:"reach,omitempty"`
	Faults []string `json:"faults,omitempty"`
}

func (a *app) listAgents(ctx context.Context, connect bool) error {
	var s survey
	team, err := a.loadTeam(a.settings.team)
	if faults, ok := errors.AsType[agents.Faults](err); ok {
		for _, fault := range faults {
			s.Faults = append(s.Faults, oneLine(fault))
		}
	} else if err != nil {
		return err
	} else {
		if connect {
			if err := a.confirmTrust(ctx, team); err != nil {
				return err
			}
		}
		if a.trusts(team) {
			team.ReadCards(ctx, a.teamCache())
		}
		a.survey(ctx, &s, team, "", tools.Approvals{}, connect)
		s.Notes = team.Notes()
		s.Reach = team.Reach()
		s.FewExamples = fewExamples(team)
		s.Overlaps = team.Overlaps()
	}
	if a.settings.json {
		err = jsonvalue.WriteLines(a.out, s)
	} else {
		err = nil
		printTeam(a.out, terminal.StyleFor(a.out.File), s.Agents)
		if s.Reach != nil {
			fmt.Fprintf(a.out, "\n%s\n", describeReach(team))
		}
	}
	for _, note := range slices.Concat(s.Notes, s.Overlaps) {
		a.console.Note(note)
	}
	if s.FewExamples != "" {
		a.console.Note(s.FewExamples)
	}
	for _, fault := range s.Faults {
		fmt.Fprintln(a.err, "usher:", fault)
		err = usage(errReported)
	}
	return err
}

func (a *app) survey(ctx context.Context, s *survey, team *agents.Team, prefix string, rules tools.Approvals, connect bool) {
	rules = rules.And(team.Approvals)
	fault := func(who string, err error) {
		if err != nil {
			s.Faults = append(s.Faults, who+": "+oneLine(err))
		}
	}
	for _, agent := range team.Agents {
		m := member{Name: prefix + agent.Name, Description: agent.Description, Aliases: agent.Aliases, Default: agent.Name == team.DefaultName(), Fallback: agent.Fallback}
		m.Kind = kindOf(agent)
		m.Output = agent.Output
		if m.Kind == "" {
			m.Model = cmp.Or(agent.Model, a.settings.model)
		}
		for _, path := range agent.Knowledge {
			if inside, err := filepath.Rel(team.Dir, path); err == nil && filepath.IsLocal(inside) {
				path = inside
			}
			m.Knowledge = append(m.Knowledge, path)
		}
		if agent.Team != nil {
			m.Team = true
			m.Model = agent.Team.Model
		}
		offered := slices.Clone(agent.Tools)
		for _, set := range agent.Toolsets {
			if !connect {
				m.Tools = append(m.Tools, toolInfo{Name: set.Name()})
				continue
			}
			more, err := set.Tools(ctx)
			offered = append(offered, more...)
			fault(m.Name, err)
		}
		for _, tool := range offered {
			info := toolInfo{Name: tool.Name()}
			if rules.Reserved(tool) {
				info.Approval = "operator"
			} else if rules.Needed(tool) {
				info.Approval = "user"
			}
			m.Tools = append(m.Tools, info)
		}
		for _, name := range []string{agent.Model, agent.Fallback} {
			if name != "" {
				fault(m.Name, models.CheckName(name))
			}
		}
		s.Agents = append(s.Agents, m)
		if agent.Team != nil {
			a.survey(ctx, s, agent.Team, m.Name+"/", rules, connect)
		}
	}
}

func kindOf(agent agents.Agent) string {
	switch {
	case agent.Reply != "":
		return "reply"
	case agent.Human != nil:
		return "human"
	case agent.Remote != nil:
		return "a2a"
	}
	return ""
}

func printTeam(w io.Writer, st terminal.Style, members []member) {
	for _, m := range members {
		indent := strings.Repeat("    ", strings.Count(m.Name, "/"))
		var marks []string
		if m.Team {
			marks = append(marks, "team")
		}
		if m.Kind != "" {
			marks = append(marks, map[string]string{"reply": "a fixed reply", "human": "a person", "a2a": "a remote agent"}[m.Kind])
		}
		if m.Output != nil {
			marks = append(marks, "answers in JSON")
		}
		if m.Default {
			marks = append(marks, "default")
		}
		if m.Aliases != nil {
			marks = append(marks, "also "+strings.Join(m.Aliases, ", "))
		}
		if m.Model != "" {
			marks = append(marks, m.Model)
		}
		if m.Fallback != "" {
			marks = append(marks, "falls back on "+m.Fallback)
		}
		fmt.Fprintf(w, "%s%s  %s\n%[1]s  %[4]s\n", indent, st.Agent(m.Name), st.Faint(text.Plain(strings.Join(marks, " · "))), text.Line(m.Description, 300))
		var names []string
		for _, t := range m.Tools {
			names = append(names, t.Name+map[string]string{"user": " (asks)", "operator": " (asks an operator)"}[t.Approval])
		}
		if m.Knowledge != nil {
			fmt.Fprintf(w, "%s  %s\n", indent, st.Faint("knowledge: "+text.Plain(strings.Join(m.Knowledge, ", "))))
		}
		if names != nil {
			fmt.Fprintf(w, "%s  %s\n", indent, st.Faint("tools: "+text.Plain(strings.Join(names, ", "))))
		}
	}
}
