package cmd

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/routing/eval"
)

type evalOptions struct {
	minAccuracy string
	minRecall   []string
	against     string
	learned     bool
	parallel    int
	cases       casesOptions
}

func (a *app) evalCommand() *cobra.Command {
	var o evalOptions
	cmd := command("eval FILE", "Measure routing on labelled cases; runs no specialist", cobra.ExactArgs(1),
		func(ctx context.Context, args []string) error { return a.eval(ctx, args[0], o) })
	cmd.Long = "Measure routing on labelled cases. FILE is JSON Lines of {\"input\", \"agent\"}, or CSV with those columns.\nA case that is also one of the team's examples is routed without itself."
	cmd.Example = "  usher eval cases.csv --team support --min-accuracy 0.9\n  usher eval cases.jsonl --team new --against old"
	f := cmd.Flags()
	o.cases.register(f)
	f.StringVar(&o.minAccuracy, "min-accuracy", "0", "exit with 3 below this `share`, such as 0.9 or 90%")
	f.StringSliceVar(&o.minRecall, "min-recall", nil, "exit with 3 if an agent's recall is below this `share`; AGENT=0.9 sets one agent's")
	f.StringVar(&o.against, "against", "", "compare case by case with the team in this `folder`, or builtin")
	f.BoolVar(&o.learned, "learned", false, "also use what your turns have taught the router")
	f.IntVar(&o.parallel, "parallel", 4, "how many cases are routed at once")
	return cmd
}

// evaluation is what eval prints.
type evaluation struct {
	eval.Report
	Against *rivalry `json:"against,omitempty"`
	// Shortfalls are the minimums that were missed.
	Shortfalls []string `json:"shortfalls,omitempty"`
}

// rivalry compares another team (before) with ours (after).
type rivalry struct {
	Team string `json:"team"`
	eval.Comparison
	Chance  float64       `json:"chance"`
	Results []eval.Result `json:"results"`
}

func (a *app) eval(ctx context.Context, path string, o evalOptions) error {
	team, err := a.loadTeam(a.settings.team)
	if err != nil {
		return err
	}
	floors, err := parseFloors(o, team)
	if err != nil {
		return usage(err)
	}
	cases, err := a.readCases(path, team, o.cases)
	if err != nil {
		return err
	}
	s, err := a.routingSupervisor(ctx, team, o.learned)
	if err != nil {
		return err
	}
	results, err := a.routeAll(ctx, s, team, cases, o)
	if err != nil {
		return err
	}
	e := evaluation{Report: eval.Summarize(results, team.Specialists())}
	if o.against != "" {
		e.Against, err = a.rival(ctx, s, cases, results, o)
		if err != nil {
			return err
		}
	}
	e.Shortfalls = floors.missedBy(e.Report)
	if a.settings.json {
		err = jsonvalue.WriteLines(a.out, e)
	} else {
		err = printEvaluation(a.out, e)
	}
	if err == nil && e.Shortfalls != nil {
		return exitError{fmt.Errorf("%s", strings.Join(e.Shortfalls, "; ")), exitBelow}
	}
	return err
}

func (a *app) routeAll(ctx context.Context, s *supervisor.Supervisor, team *agents.Team, cases []agents.Case, o evalOptions) ([]eval.Result, error) {
	router, err := a.router(ctx, s, team, supervisor.RouterOptions{Learned: o.learned, CacheReplies: true})
	if err != nil {
		return nil, err
	}
	defer a.console.Status("")
	return eval.Runner{Parallel: o.parallel, Progress: a.counter("routing")}.RunUnseen(ctx, router, cases)
}

func (a *app) rival(ctx context.Context, s *supervisor.Supervisor, cases []agents.Case, ours []eval.Result, o evalOptions) (*rivalry, error) {
	team, err := a.loadTeam(o.against)
	if err == nil {
		err = a.readCards(ctx, team)
	}
	if err != nil {
		return nil, err
	}
	theirs, err := a.routeAll(ctx, s, team, cases, o)
	if err != nil {
		return nil, err
	}
	c := eval.Compare(theirs, ours)
	return &rivalry{o.against, c, c.Chance(), theirs}, nil
}

// floors are the least accuracy, and the least recall by agent.
type floors struct {
	accuracy float64
	recall   map[string]float64
}

func parseFloors(o evalOptions, team *agents.Team) (f floors, err error) {
	f.accuracy, err = parseShare(o.minAccuracy)
	if err != nil {
		return f, fmt.Errorf("--min-accuracy: %w", err)
	}
	f.recall = map[string]float64{}
	for _, setting := range o.minRecall {
		name, value, named := strings.Cut(setting, "=")
		if !named {
			name = ""
			value = setting
		} else if path, err := team.Path(name); err == nil {
			name = path
		} else {
			return f, fmt.Errorf("--min-recall: %w", err)
		}
		f.recall[name], err = parseShare(value)
		if err != nil {
			return f, fmt.Errorf("--min-recall: %w", err)
		}
	}
	return f, nil
}

// parseShare reads 0.9, 90% and 90 alike.
func parseShare(s string) (float64, error) {
	digits, percent := strings.CutSuffix(s, "%")
	share, err := strconv.ParseFloat(digits, 64)
	if percent || share > 1 {
		share /= 100
	}
	if err != nil || !(0 <= share && share <= 1) {
		return 0, fmt.Errorf("%q is not a share such as 0.9 or 90%%", s)
	}
	return share, nil
}

func (f floors) missedBy(r eval.Report) (missed []string) {
	const rounding = 1e-9
	if r.Accuracy < f.accuracy-rounding {
		missed = append(missed, fmt.Sprintf("the accuracy is %s, below %.4g%%", percent(r.All()), 100*f.accuracy))
	}
	for _, a := range r.Agents {
		floor, named := f.recall[a.Agent]
		if !named {
			floor = f.recall[""]
		}
		if (a.Recall.Of > 0 || named) && a.Recall.Rate() < floor-rounding {
			missed = append(missed, fmt.Sprintf("the recall of %s is %s, below %.4g%%", a.Agent, percent(a.Recall), 100*floor))
		}
	}
	return missed
}
