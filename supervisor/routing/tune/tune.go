// Package tune improves a team's routing on labelled cases.
//
// The cases are split in three. A tuner model reads the misroutes of the first
// part, every change is chosen on the second, and the gain is measured on the third.
// The team that comes out then learns from all three.
package tune

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/routing/eval"
)

// Config is what tuning needs. All of it is required.
type Config struct {
	Team  *agents.Team
	Cases []agents.Case
	// Budget is the most model calls, not counting retries.
	Budget int
	Runner eval.Runner
	// Build returns the router of a team. It should cache the model's replies.
	Build func(context.Context, *agents.Team) (*routing.Router, error)
	// Write calls the tuner model.
	Write func(ctx context.Context, instructions, message string) (string, error)
	// Log is told what was tried and what came of it.
	Log func(string)
}

// Result is a tuned team, and how it did on held-out cases before it learned those too.
type Result struct {
	Team *agents.Team
	// Examples counts the cases that have become examples.
	Examples   int
	Comparison eval.Comparison
	// CoverageBefore and CoverageAfter are how often the local router is sure.
	CoverageBefore, CoverageAfter eval.Share
	Calls                         int
}

type tuner struct {
	Config
	usesModel bool
	calls     int
	// study is shown to the tuner and gives examples, choose picks changes, and check measures the outcome.
	study, choose, check []agents.Case
	// all has the three parts in the user's order, and examplesHelp is set if the first has made good examples.
	all          []agents.Case
	examplesHelp bool
}

// Run tunes a copy of the team.
func Run(ctx context.Context, c Config) (Result, error) {
	original, err := c.Build(ctx, c.Team)
	if err != nil {
		return Result{}, err
	}
	t := &tuner{Config: c, usesModel: original.UsesModel(ctx)}
	if err := t.split(original); err != nil {
		return Result{}, err
	}
	team := c.Team
	for _, improve := range []func(context.Context, *agents.Team) (*agents.Team, error){t.rewrite, t.addExamples, t.calibrate} {
		team, err = improve(ctx, team)
		if err != nil {
			return Result{}, err
		}
	}
	before, err := t.measure(ctx, c.Team, t.check, false)
	if err != nil {
		return Result{}, err
	}
	after, err := t.measure(ctx, team, t.check, false)
	if err != nil {
		return Result{}, err
	}
	final := t.fitOnAll(team)
	return Result{
		Team:           final,
		Examples:       len(final.Cases) - len(c.Team.Cases),
		Comparison:     eval.Compare(before.Results, after.Results),
		CoverageBefore: before.Coverage,
		CoverageAfter:  after.Coverage,
		Calls:          t.calls,
	}, nil
}

// fitOnAll makes examples of the cases that were held out too, now that they have done their measuring.
func (t *tuner) fitOnAll(tuned *agents.Team) *agents.Team {
	if !t.examplesHelp {
		return tuned
	}
	final := *tuned
	final.Cases = slices.Concat(t.Team.Cases, forOneAgent(t.all))
	return &final
}

// forOneAgent leaves out the cases that need several agents, which the local router cannot learn from.
func forOneAgent(cases []agents.Case) []agents.Case {
	return slices.DeleteFunc(slices.Clone(cases), func(c agents.Case) bool { return len(c.Agents) > 1 })
}

// split deals each agent's cases out in turn, so that every part has all agents.
// A message that stands twice, or is an example already, would leak between the parts.
func (t *tuner) split(original *routing.Router) error {
	const least = 15
	seen := map[string]bool{}
	cases := slices.DeleteFunc(slices.Clone(t.Cases), func(c agents.Case) bool {
		key := fmt.Sprint(words.Split(c.Input), c.History)
		again := seen[key]
		seen[key] = true
		return again || len(c.History) == 0 && original.HasExample(c.Input)
	})
	if len(cases) < least {
		return fmt.Errorf("only %d cases are distinct and not examples already, and tuning needs %d; a hundred or more work best", len(cases), least)
	}
	t.all = slices.Clone(cases)
	random := rand.New(rand.NewPCG(1, 1))
	shuffle := func(cases []agents.Case) {
		random.Shuffle(len(cases), func(i, j int) { cases[i], cases[j] = cases[j], cases[i] })
	}
	shuffle(cases)
	slices.SortStableFunc(cases, func(a, b agents.Case) int {
		return cmp.Compare(strings.Join(a.Agents, " "), strings.Join(b.Agents, " "))
	})
	parts := []*[]agents.Case{&t.study, &t.choose, &t.check}
	for i, c := range cases {
		*parts[i%3] = append(*parts[i%3], c)
	}
	for _, part := range parts {
		shuffle(*part)
	}
	if t.usesModel { // every case costs calls, and what the budget cannot score still makes examples
		if t.Budget < 50 {
			return fmt.Errorf("a budget of %d calls is too small to tell anything; give at least 50", t.Budget)
		}
		choose := min(len(t.choose), t.Budget/10)
		check := min(len(t.check), t.Budget/6)
		t.study = slices.Concat(t.study, t.choose[choose:], t.check[check:])
		t.choose = t.choose[:choose]
		t.check = t.check[:check]
	}
	t.Log(fmt.Sprintf("%d cases to study, %d to choose by, %d held out", len(t.study), len(t.choose), len(t.check)))
	return nil
}

// measure routes cases as a turn would, or with modelOnly by the routing model, if there is one.
func (t *tuner) measure(ctx context.Context, team *agents.Team, cases []agents.Case, modelOnly bool) (eval.Report, error) {
	router, err := t.Build(ctx, team)
	if err != nil {
		return eval.Report{}, err
	}
	if modelOnly && t.usesModel {
		router = router.In(routing.ModeModel)
	}
	results, err := t.Runner.Run(ctx, router.Preview, cases)
	if err != nil {
		return eval.Report{}, err
	}
	report := eval.Summarize(results, team.Names())
	t.calls += report.Usage.Calls
	return report, nil
}

// affords reports whether the budget has room for a tuner call and for routing n cases, beside the final measurement.
func (t *tuner) affords(n int) bool {
	if !t.usesModel {
		return t.calls < t.Budget
	}
	return t.calls+1+n+2*len(t.check) <= t.Budget
}

// addExamples makes examples of the studied cases, unless the team then does clearly worse.
func (t *tuner) addExamples(ctx context.Context, team *agents.Team) (*agents.Team, error) {
	next := team.With(forOneAgent(t.study))
	before, err := t.measure(ctx, team, t.choose, false)
	if err != nil {
		return nil, err
	}
	after, err := t.measure(ctx, next, t.choose, false)
	if err != nil {
		return nil, err
	}
	change := eval.Compare(before.Results, after.Results)
	// So few cases seldom show a gain, and labelled cases nearly always bring one.
	t.examplesHelp = change.Fixed >= change.Broken || change.Noise()
	t.Log(fmt.Sprintf("%d more examples: %d of %d right, against %d; %s", len(next.Cases)-len(team.Cases), after.Correct, after.Cases, before.Correct, verdict(t.examplesHelp)))
	if t.examplesHelp {
		return next, nil
	}
	return team, nil
}

func verdict(kept bool) string {
	if kept {
		return "kept"
	}
	return "dropped"
}

// calibrate sets the lowest threshold at which sure guesses are as good as the
// model, or 95% right, and trusts a model less that the local router beats.
func (t *tuner) calibrate(ctx context.Context, team *agents.Team) (*agents.Team, error) {
	next := *team
	target := 0.95
	if t.usesModel {
		asked, err := t.measure(ctx, team, t.choose, true)
		if err != nil {
			return nil, err
		}
		target = min(target, asked.Accuracy)
		if asked.Model.Broken > asked.Model.Fixed {
			next.Trust = new(min(*cmp.Or(team.Trust, new(1.0)), 0.25))
			t.Log(fmt.Sprintf("the model gets %d right and the local router %d, so the model is trusted less", asked.Correct, asked.Model.Before.Right))
		}
	}
	current := cmp.Or(team.Threshold, routing.DefaultThreshold)
	thresholds := []float64{0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, current}
	slices.Sort(thresholds)
	for _, next.Threshold = range slices.Compact(thresholds) {
		report, err := t.measure(ctx, &next, t.choose, false)
		if err != nil {
			return nil, err
		}
		// Few cases overpromise, so going lower takes the interval's low end, and going higher its high end.
		interval := report.Precision.Interval()
		if interval[0] >= target || next.Threshold >= current && interval[1] >= target {
			break
		}
	}
	if next.Threshold == current {
		next.Threshold = team.Threshold
	} else {
		t.Log(fmt.Sprintf("the threshold moves from %v to %v", current, next.Threshold))
	}
	return &next, nil
}
