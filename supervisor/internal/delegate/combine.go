package delegate

import (
	"context"
	"slices"

	"github.com/usher/usher/supervisor/internal/specialist"
)

// combine makes one answer of the client's schema, if the turn has gone to several agents. It stands
// as the first agent's. The others' answers are emptied, and stay in their steps.
func (d *Delegation) combine(ctx context.Context, top *teamRun) {
	if d.turn.Schema == nil || !top.wasShared || top.pending != nil || len(top.answers) == 0 || d.handedTo(top) != "" {
		return
	}
	result := specialist.Result{}
	if top.failures != nil { // JSON from a part of the answers would pass for the whole
		result.Err = top.failures[0]
	} else {
		result = d.specialists.Combine(ctx, d.turn, specialist.Assignment{
			Path: top.answers[0].Agent, Earlier: top.answers, Step: top.step, Emit: top.emit, LastChoice: true,
		})
	}
	top.answers = slices.Clone(top.answers)
	for i := range top.answers {
		top.answers[i].Text = ""
		if result.Err != nil {
			top.answers[i].Error = result.Err.Error()
		}
	}
	top.answers[0].Text = result.Text
	top.output = result.Text
	if result.Err != nil {
		top.failures = append(top.failures, result.Err)
	}
}
