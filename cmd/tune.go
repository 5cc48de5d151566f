package cmd

import (
	"context"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/routing/eval"
	"github.com/usher/usher/supervisor/routing/tune"

	"github.com/usher/usher/cmd/terminal"
)

type tuneOptions struct {
	model            string
	budget, parallel int
	write            bool
	cases            casesOptions
}

func (a *app) tuneCommand() *cobra.Command {
	var o tuneOptions
	cmd := command("tune FILE", "Improve routing on labelled cases, and print the changes as a diff", cobra.ExactArgs(1),
		func(ctx context.Context, args []string) error { return a.tune(ctx, args[0], o) })
	cmd.Example = "  usher tune cases.jsonl --team support\n  usher tune cases.jsonl --team support --tuner-model anthropic/claude-sonnet-5 --write"
	f := cmd.Flags()
	o.cases.register(f)
	f.StringVar(&o.model, "tuner-model", "", "the model that rewrites the texts (default --model)")
	f.IntVar(&o.budget, "budget", 600, "the most model calls")
	f.IntVar(&o.parallel, "parallel", 4, "how many cases are routed at once")
	f.BoolVar(&o.write, "write", false, "change the team's files")
	return cmd
}

// tuning is what tune prints.
type tuning struct {
	eval.Comparison
	Chance         float64    `json:"chance"`
	Noise          bool       `json:"within_noise"`
	CoverageBefore eval.Share `json:"coverage_before"`
	CoverageAfter  eval.Share `json:"coverage_after"`
	Calls          int        `json:"calls"`
	// Examples counts the cases that become examples, the held-out ones too.
	Examples int    `json:"examples"`
	Diff     string `json:"diff"`
	Written  bool   `json:"written"`
}

func (a *app) tune(ctx context.Context, path string, o tuneOptions) error {
	team, err := a.teamToEdit(o.write)
	if err != nil {
		return err
	}
	result, err := a.runTuner(ctx, team, path, o)
	if err != nil {
		return err
	}
	changes, err := team.Changes(result.Team)
	if err != nil {
		return err
	}
	c := result.Comparison
	t := tuning{
		Comparison:     c,
		Chance:         c.Chance(),
		Noise:          c.Noise(),
		CoverageBefore: result.CoverageBefore,
		CoverageAfter:  result.CoverageAfter,
		Calls:          result.Calls,
		Examples:       result.Examples,
		Diff:           diffOf(changes),
		Written:        o.write && changes != nil && c.Fixed >= c.Broken,
	}
	if t.Written {
		if err := team.Save(changes); err != nil {
			return err
		}
	}
	if a.settings.json {
		return jsonvalue.WriteLines(a.out, t)
	}
	ending := "No file was changed; --write applies the diff."
	switch {
	case changes == nil:
		ending = "Nothing that was tried did better, so there is nothing to change."
	case t.Written:
		ending = "The changes are written."
	case c.Fixed < c.Broken:
		ending = "No file was changed, since the tuned team does worse on the held-out cases."
	}
	if t.Examples > 0 && c.Fixed >= c.Broken {
		ending = fmt.Sprintf("The diff makes examples of %s, the held-out ones too, which should do better still.\n%s", terminal.Plural(t.Examples, "case"), ending)
	}
	_, err = fmt.Fprintf(a.out, "%s\nOn held-out cases: %s before, %s after.\n%s.\nThe local router is sure of %s before, %s after. Tuning took %s.\n%s\n",
		text.Plain(t.Diff), ofAll(c.Before), ofAll(c.After), judgement(c), percent(t.CoverageBefore), percent(t.CoverageAfter), terminal.Plural(t.Calls, "model call"), ending)
	return err
}

func (a *app) runTuner(ctx context.Context, team *agents.Team, path string, o tuneOptions) (tune.Result, error) {
	cases, err := a.readCases(path, team, o.cases)
	if err != nil {
		return tune.Result{}, err
	}
	if a.settings.model == "" {
		a.settings.model = o.model
	}
	a.waitsForEncoder = true
	s, err := a.newSupervisor(ctx, team, false)
	if err != nil {
		return tune.Result{}, err
	}
	if err := a.models.Validate(o.model); o.model != "" && err != nil {
		return tune.Result{}, usage(err)
	}
	router, err := s.Router(team, supervisor.RouterOptions{})
	if err != nil {
		return tune.Result{}, err
	}
	defer a.console.Status("")
	return tune.Run(ctx, tune.Config{
		Team: team, Cases: cases, Budget: o.budget, Log: a.console.Note,
		Runner: eval.Runner{Parallel: o.parallel, Progress: a.counter("routing")},
		Build: func(ctx context.Context, team *agents.Team) (*routing.Router, error) {
			return a.router(ctx, s, team, supervisor.RouterOptions{CacheReplies: true})
		},
		Write: func(ctx context.Context, instructions, message string) (string, error) {
			a.console.Status("the tuner is reading the misroutes")
			return router.Write(ctx, o.model, instructions, message)
		},
	})
}

func diffOf(changes []agents.Change) string {
	var diff strings.Builder
	for _, c := range changes {
		diff.WriteString(udiff.Unified("a/"+c.Name, "b/"+c.Name, c.Old, c.New))
	}
	return diff.String()
}
