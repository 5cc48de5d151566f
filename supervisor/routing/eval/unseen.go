package eval

import (
	"context"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor/routing"
)

// folds is the number of parts that the cases which are also examples are left out in. With
// more the routers would be nearer the real one, and each is one more training.
const folds = 10

// RunUnseen is [Runner.Run], but routes each case that is also an example by a router that has not learned it.
//
// Leaving such cases out would flatter too, since the hard cases are the ones that people make examples of.
func (r Runner) RunUnseen(ctx context.Context, router *routing.Router, cases []agents.Case) ([]Result, error) {
	// The first part has the places of the cases that are no examples.
	parts := make([][]int, 1+folds)
	trained := 0
	for i, c := range cases {
		part := 0
		if router.HasExample(c.Input) {
			part = 1 + trained%folds
			trained++
		}
		parts[part] = append(parts[part], i)
	}
	results := make([]Result, len(cases))
	done := 0
	for n, places := range parts {
		var part []agents.Case
		for _, i := range places {
			part = append(part, cases[i])
		}
		routed, err := r.after(done, len(cases)).runPart(ctx, router, part, n > 0)
		if err != nil {
			return nil, err
		}
		for j, i := range places {
			results[i] = routed[j]
			results[i].Trained = n > 0
		}
		done += len(part)
	}
	return results, nil
}

// after returns a runner whose progress goes on from done of total.
func (r Runner) after(done, total int) Runner {
	if report := r.Progress; report != nil {
		r.Progress = func(more, _ int) { report(done+more, total) }
	}
	return r
}

func (r Runner) runPart(ctx context.Context, router *routing.Router, part []agents.Case, areExamples bool) ([]Result, error) {
	if !areExamples || part == nil {
		return r.Run(ctx, router.Preview, part)
	}
	var messages []string
	for _, c := range part {
		messages = append(messages, c.Input)
	}
	without, err := router.Without(messages)
	if err != nil {
		return nil, err
	}
	_ = without.AwaitEncoder(ctx, nil) // words work alone here just if they do in the whole router
	return r.Run(ctx, without.Preview, part)
}
