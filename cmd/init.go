package cmd

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/routing/draft"
)

func (a *app) initCommand() *cobra.Command {
	var about string
	cmd := command("init DIR", "Write a team to edit and tune: the built-in one, or one that a model drafts", cobra.MaximumNArgs(1), nil)
	cmd.Example = "  usher init team\n  usher init bikes --about \"a bike shop's support desk\""
	cmd.Flags().StringVar(&about, "about", "", "have the model draft agents and examples for this `purpose`; DIR is then \"team\" unless given")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir := strings.Join(args, "")
		switch {
		case cmd.Flags().Changed("about"):
			return a.draftTeam(cmd.Context(), filepath.Clean(cmp.Or(dir, "team")), about)
		case dir == "":
			return usagef("name a new folder for the team, as in: usher init team")
		}
		return a.copyBuiltin(filepath.Clean(dir))
	}
	return cmd
}

func (a *app) copyBuiltin(dir string) error {
	if err := agents.WriteBuiltin(dir); err != nil {
		return usage(err)
	}
	a.console.Note(fmt.Sprintf("wrote the team; talk to it with --team %s, and measure it with: usher eval --team %[1]s %s", dir, filepath.Join(dir, "cases.jsonl")))
	return nil
}

// draftTeam writes the agents before their examples, which take much longer, so that an interruption loses little.
func (a *app) draftTeam(ctx context.Context, dir, about string) error {
	if text.Blank(about) {
		return usagef(`--about says what the team is for, as in "a bike shop's support desk"`)
	}
	if err := agents.CheckEmpty(dir); err != nil {
		return usage(err)
	}
	builtin, err := agents.Builtin()
	if err != nil {
		return err
	}
	a.waitsForEncoder = true
	s, err := a.newSupervisor(ctx, builtin, false)
	if err != nil {
		return err
	}
	drafted, err := a.draftAgents(ctx, s, about)
	if err != nil {
		return err
	}
	if err := agents.WriteDraft(dir, drafted); err != nil {
		return err
	}
	team, err := a.loadTeam(dir)
	if err != nil {
		return err
	}
	a.console.Note("wrote the agents " + strings.Join(team.Names(), ", "))
	examples, err := a.draftExamples(ctx, s, team, examplesOptions{count: defaultCount, parallel: defaultParallel, write: true})
	if err != nil {
		return fmt.Errorf(`the agents are in %s, without examples, which "usher examples --team %[1]s --write" adds: %w`, dir, err)
	}
	a.console.Note(examples.summary())
	a.console.Note("the team is model-written, so read its files; talk to it with --team " + dir)
	return nil
}

func (a *app) draftAgents(ctx context.Context, s *supervisor.Supervisor, about string) ([]agents.Agent, error) {
	router, err := s.Router(s.Team(), supervisor.RouterOptions{})
	if err != nil {
		return nil, err
	}
	a.console.Status("drafting the agents")
	defer a.console.Status("")
	return draft.Team(ctx, router.WriteList, about)
}
