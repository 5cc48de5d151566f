// Package draft has a model write a team's routing examples, or a whole team.
package draft

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/routing/eval"
	"github.com/usher/usher/supervisor/turn"
)

// Writer calls the model that writes, for a reply that should take fewer than so many tokens.
type Writer func(ctx context.Context, instructions, message string, tokens int) (string, error)

// Config is what writing examples needs. All of it is required.
type Config struct {
	Team *agents.Team
	// Agents are the paths of the specialists that get examples.
	Agents []string
	// Count is how many messages each is asked for, beside a few hard negatives and follow-ups.
	Count    int
	Parallel int
	Write    Writer
	// Build returns the router of a team.
	Build func(context.Context, *agents.Team) (*routing.Router, error)
	// Progress returns what is told how far a stage has come.
	Progress func(stage string) func(done, total int)
}

// Result is the team with its new examples.
type Result struct {
	Team  *agents.Team
	Added []agents.Case
	// Dropped are the examples that a second look has routed elsewhere.
	Dropped []eval.Result
}

// Examples has the model write examples for a copy of the team, and keeps those that pass a second look.
func Examples(ctx context.Context, c Config) (Result, error) {
	if len(c.Team.Specialists()) < 2 {
		return Result{}, errors.New("a team of one agent needs no routing examples")
	}
	requests, err := c.plan(ctx)
	if err != nil {
		return Result{}, err
	}
	written, err := c.write(ctx, requests)
	if err != nil {
		return Result{}, err
	}
	if written == nil {
		return Result{}, errors.New("the model wrote no new example in the form that was asked for; try again, or with another --model")
	}
	looks, err := c.secondLook(ctx, written)
	if err != nil {
		return Result{}, err
	}
	var r Result
	for i, look := range looks {
		if routedElsewhere(look) {
			r.Dropped = append(r.Dropped, look)
		} else {
			r.Added = append(r.Added, written[i])
		}
	}
	r.Team = c.Team.With(r.Added)
	return r, nil
}

// plan lists the requests. An agent's are together, since they start alike and a model can reuse what it has read.
func (c Config) plan(ctx context.Context) (requests []request, err error) {
	const mostLines = 25
	const followUpLines = 2
	router, err := c.Build(ctx, c.Team)
	if err != nil {
		return nil, err
	}
	for _, path := range c.Agents {
		a, _ := c.Team.Agent(path)
		ask := func(k kind, lines int) {
			for ; lines > 0; lines -= mostLines {
				requests = append(requests, request{path: path, kind: k, lines: min(lines, mostLines)})
			}
		}
		own := c.Count
		if a == c.Team.DefaultAgent() {
			own = (c.Count + 1) / 2
			ask(strangers, min(c.Count*2/3, mostLines))
		}
		ask(short, own-own/3)
		ask(long, own/3)
		neighbour, err := c.neighbour(ctx, router, path)
		if err != nil {
			return nil, err
		}
		if neighbour != "" {
			requests = append(requests, request{path: path, kind: hardNegatives, lines: min(1+c.Count/10, mostLines), neighbour: neighbour})
		}
		ask(followUps, followUpLines)
	}
	return requests, nil
}

// neighbour returns the other specialist that has the example most like an agent's description, or "".
func (c Config) neighbour(ctx context.Context, router *routing.Router, path string) (string, error) {
	a, _ := c.Team.Agent(path)
	if strings.Contains(path, "/") { // the router compares the top team's members, and a nested team's are all alike
		siblings, _ := c.Team.Holding(path)
		others := slices.DeleteFunc(siblings.Names(), func(name string) bool { return name == a.Name })
		return strings.Join(others, " or "), nil
	}
	nearest, err := router.Neighbours(ctx, a.Description, math.MaxInt)
	for _, n := range nearest {
		if n.Agent != path && n.Agent != c.Team.DefaultName() {
			return n.Agent, nil
		}
	}
	return "", err
}

// write returns the new examples, each once. Agents are written for side by side, and one agent's requests in turn, so that each knows the last one's subjects.
func (c Config) write(ctx context.Context, requests []request) ([]agents.Case, error) {
	examples := c.Team.Examples()
	progress := c.Progress("writing examples")
	progress(0, len(requests))
	byAgent := make([][]agents.Case, len(c.Agents))
	var done atomic.Int32
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(c.Parallel, 1))
	for i, path := range c.Agents {
		group.Go(func() error {
			for _, r := range requests {
				if r.path != path {
					continue
				}
				reply, err := c.Write(ctx, instructions, r.message(c.Team, shortest(slices.Concat(examples, byAgent[i]), path)), r.tokens())
				if err != nil {
					return fmt.Errorf("writing examples for %s: %w", path, err)
				}
				byAgent[i] = append(byAgent[i], r.cases(reply)...)
				progress(int(done.Add(1)), len(requests))
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return distinct(slices.Concat(byAgent...), examples), nil
}

// shortest returns an agent's shortest examples, which name its subjects in the fewest tokens.
func shortest(examples []agents.Case, path string) (inputs []string) {
	const most = 40
	for _, e := range examples {
		if e.History == nil && e.Agents[0] == path && len(e.Input) < 200 {
			inputs = append(inputs, e.Input)
		}
	}
	slices.SortStableFunc(inputs, func(a, b string) int { return len(a) - len(b) })
	return inputs[:min(len(inputs), most)]
}

// distinct drops the cases that repeat an earlier one, or one of known, and those that were written for two agents.
func distinct(cases, known []agents.Case) (fresh []agents.Case) {
	wording := func(c agents.Case) string { return strings.Join(words.Split(c.Input), " ") }
	skipped := map[string]bool{"": true}
	for _, c := range known {
		skipped[wording(c)] = true
	}
	claimed := map[string]string{}
	for _, c := range cases {
		if other := claimed[wording(c)]; other != "" && other != c.Agents[0] {
			skipped[wording(c)] = true
		}
		claimed[wording(c)] = c.Agents[0]
	}
	for _, c := range cases {
		if !skipped[wording(c)] {
			fresh = append(fresh, c)
		}
		skipped[wording(c)] = true
	}
	return fresh
}

// secondLook routes the written examples by the routing model, if that is good enough to judge. Otherwise
// the local router does, as the team was without them, since a model that errs repeats its mistakes.
func (c Config) secondLook(ctx context.Context, written []agents.Case) ([]eval.Result, error) {
	router, err := c.Build(ctx, c.Team)
	if err != nil {
		return nil, err
	}
	mode := routing.ModeLocal
	if router.UsesModel(ctx) && router.ModelRoutes(ctx) {
		mode = routing.ModeModel
	}
	return eval.Runner{Parallel: c.Parallel, Progress: c.Progress("taking a second look")}.Run(ctx, router.In(mode).Preview, written)
}

// routedElsewhere asks more of the local router than of a model. An example that it only misses may be
// the one example of its subject, which is the kind that a team needs most.
func routedElsewhere(look eval.Result) bool {
	const confident = 0.3
	return !look.Right && (look.By != turn.ByLocal || look.Confidence >= confident)
}
