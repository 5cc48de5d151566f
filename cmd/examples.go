package cmd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/cmd/terminal"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/routing/draft"
	"github.com/usher/usher/supervisor/routing/eval"
)

type examplesOptions struct {
	count, parallel int
	write           bool
}

const (
	defaultCount    = 30
	mostCount       = 300
	defaultParallel = 4
)

func (a *app) examplesCommand() *cobra.Command {
	var o examplesOptions
	cmd := command("examples", "Have a model write routing examples from the team's descriptions, and print them as a diff", cobra.NoArgs,
		func(ctx context.Context, _ []string) error { return a.examples(ctx, o) })
	cmd.Example = "  usher examples --team support\n  usher examples --team support --agent billing --write"
	f := cmd.Flags()
	f.IntVar(&o.count, "count", defaultCount, "how many messages each agent gets, beside a few hard negatives and follow-ups")
	f.IntVar(&o.parallel, "parallel", defaultParallel, "how many model calls are made at once")
	f.BoolVar(&o.write, "write", false, "add them to the team's examples.jsonl")
	return cmd
}

// drafting is what examples prints.
type drafting struct {
	Added   []agents.Case `json:"added"`
	Dropped []eval.Result `json:"dropped"`
	Diff    string        `json:"diff"`
	Written bool          `json:"written"`
}

func (a *app) examples(ctx context.Context, o examplesOptions) error {
	if o.count < 1 || o.count > mostCount {
		return usagef("--count is a number from 1 to %d", mostCount)
	}
	team, err := a.teamToEdit(o.write)
	if err != nil {
		return err
	}
	a.waitsForEncoder = true
	s, err := a.newSupervisor(ctx, team, false)
	if err != nil {
		return err
	}
	d, err := a.draftExamples(ctx, s, team, o)
	if err != nil {
		return err
	}
	if a.settings.json {
		return jsonvalue.WriteLines(a.out, d)
	}
	ending := "No file was changed; with --write, the examples of that run are saved."
	if d.Written {
		ending = "They are in " + text.Plain(team.CasesFile()) + "."
	}
	_, err = fmt.Fprintf(a.out, "%s\n%s\n%s\n", text.Plain(d.Diff), d.summary(), ending)
	return err
}

func (d drafting) summary() string {
	return fmt.Sprintf("The model wrote %s. A second look routed %d elsewhere, and %d are kept.",
		terminal.Plural(len(d.Added)+len(d.Dropped), "example"), len(d.Dropped), len(d.Added))
}

// teamToEdit loads the team of the settings, which must have a folder if it is to be written to.
func (a *app) teamToEdit(writes bool) (*agents.Team, error) {
	team, err := a.loadTeam(a.settings.team)
	if err == nil && writes && team.Dir == "" {
		return nil, usagef(`the built-in team cannot be changed; "usher init DIR" writes a copy for --team`)
	}
	return team, err
}

func (a *app) draftExamples(ctx context.Context, s *supervisor.Supervisor, team *agents.Team, o examplesOptions) (drafting, error) {
	paths, err := a.chosenSpecialists(team)
	if err != nil {
		return drafting{}, err
	}
	router, err := s.Router(team, supervisor.RouterOptions{})
	if err != nil {
		return drafting{}, err
	}
	if router.WritesInTurn(ctx) {
		o.parallel = 1
		a.console.Note("a model on this machine may take a minute or two for each agent")
	}
	defer a.console.Status("")
	result, err := draft.Examples(ctx, draft.Config{
		Team: team, Agents: paths, Count: o.count, Parallel: o.parallel, Write: router.WriteList, Progress: a.counter,
		Build: func(ctx context.Context, team *agents.Team) (*routing.Router, error) {
			return a.router(ctx, s, team, supervisor.RouterOptions{})
		},
	})
	if err != nil {
		return drafting{}, err
	}
	changes, err := team.Changes(result.Team)
	if err == nil && o.write {
		err = team.Save(changes)
	}
	return drafting{Added: result.Added, Dropped: result.Dropped, Diff: diffOf(changes), Written: o.write && changes != nil}, err
}

// chosenSpecialists returns the specialists that --agent covers, or else all.
func (a *app) chosenSpecialists(team *agents.Team) ([]string, error) {
	if strings.TrimSpace(a.settings.agent) == "" {
		return team.Specialists(), nil
	}
	chosen, err := team.Path(a.settings.agent)
	return slices.DeleteFunc(team.Specialists(), func(path string) bool { return !agents.Covers(chosen, path) }), usage(err)
}

// fewExamples says which agents have too few routing examples and what that costs, or returns "".
func fewExamples(team *agents.Team) string {
	const enough = 25
	counts := map[string]int{}
	for _, c := range team.Examples() {
		counts[c.Agents[0]]++
	}
	var few []string
	least := enough
	for _, path := range team.Specialists() {
		if a, _ := team.Agent(path); counts[path] < enough && a.Knowledge == nil {
			few = append(few, fmt.Sprintf("%s has %d", path, counts[path]))
			least = min(least, counts[path])
		}
	}
	if few == nil || len(team.Specialists()) == 1 {
		return ""
	}
	cost := "about half of an agent's messages or more"
	if least < routing.FewExamples {
		cost = fmt.Sprintf("nearly every message for an agent with fewer than %d", routing.FewExamples)
	}
	return fmt.Sprintf(`too few routing examples (%s): %s will need a routing call, or on a small model be a guess; %d an agent or more avoid most of that, and "usher examples --write" adds them`,
		text.Line(strings.Join(few, ", "), 200), cost, enough)
}
