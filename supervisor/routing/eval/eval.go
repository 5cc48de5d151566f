// Package eval measures routing on labelled cases.
package eval

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/agents"
)

// Route says who would answer a message that follows a conversation.
type Route func(ctx context.Context, message string, c turn.Conversation) (routing.Preview, error)

// Result is how one case was routed.
type Result struct {
	Input    string        `json:"input"`
	Source   string        `json:"source,omitempty"`
	Expected agents.Labels `json:"expected"`
	// Agent is the first of Agents.
	Agent  string       `json:"agent"`
	Agents []string     `json:"agents"`
	By     turn.Decider `json:"by"`
	// Confidence is the local router's in its own guess.
	Confidence float64 `json:"confidence"`
	// Right is set if the agents are the expected ones, all of them and no others.
	Right bool `json:"right"`
	// Sure is whether the local router would have decided alone, and LocalRight whether its guess was right.
	Sure       bool `json:"sure"`
	LocalRight bool `json:"local_right"`
	// Last is the agent that spoke last in the case's history.
	Last string `json:"last,omitempty"`
	// Trained is set if the case is also one of the team's examples. [Runner.RunUnseen] has then routed it without that.
	Trained bool `json:"trained,omitempty"`

	usage  turn.Usage
	cached bool
}

// Runner routes cases side by side.
type Runner struct {
	Parallel int
	// Progress, if set, is told of each case that is done.
	Progress func(done, total int)
}

// Run returns a result for each case, in order. It stops at the first error.
func (r Runner) Run(ctx context.Context, route Route, cases []agents.Case) ([]Result, error) {
	results := make([]Result, len(cases))
	var done atomic.Int32
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(r.Parallel, 1))
	for i, c := range cases {
		group.Go(func() (err error) {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			results[i], err = run(ctx, route, c)
			if err != nil {
				return fmt.Errorf("%s: %w", c.Source, err)
			}
			if r.Progress != nil {
				r.Progress(int(done.Add(1)), len(cases))
			}
			return nil
		})
	}
	return results, group.Wait()
}

func run(ctx context.Context, route Route, c agents.Case) (Result, error) {
	conversation, err := turn.ConversationOf(c)
	if err != nil {
		return Result{}, err
	}
	v, err := route(ctx, c.Input, conversation)
	if err != nil {
		return Result{}, err
	}
	return Result{
		Input: c.Input, Source: c.Source, Expected: c.Agents, Agent: v.Agents[0], Agents: v.Agents, By: v.Route.By, Confidence: v.Guess.Route().Confidence,
		Right: same(c.Agents, v.Agents), Sure: v.Sure, LocalRight: same(c.Agents, v.Local),
		Last: conversation.LastAnswer().Agent, Trained: v.Guess.Trained, usage: v.Usage, cached: v.Cached,
	}, nil
}

// same reports whether the chosen agents are the expected ones. A team is expected of any of its members.
func same(expected, chosen []string) bool {
	missed := func(label string) bool {
		return !slices.ContainsFunc(chosen, func(agent string) bool { return agents.Covers(label, agent) })
	}
	return !slices.ContainsFunc(expected, missed) && !slices.ContainsFunc(chosen, func(agent string) bool { return !expects(expected, agent) })
}

func expects(labels []string, agent string) bool {
	return slices.ContainsFunc(labels, func(label string) bool { return agents.Covers(label, agent) })
}
