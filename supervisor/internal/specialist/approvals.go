package specialist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"
	"github.com/google/uuid"

	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// mustAsk reports whether a call waits for someone's word. An error is why it is not run at all.
func (w *run) mustAsk(tool ai.Tool, step *turn.Step) (bool, error) {
	always := slices.Contains(w.turn.Session.State().Allowed, tool.Name())
	switch {
	case step.Approval != nil:
		if step.Approval.Decision == "" && always {
			step.Approval.Decision = turn.Always
			step.Approval.By = w.turn.Decider
		}
		return step.Approval.Decision == "", nil
	case always || !w.approvals.Needed(tool):
		return false, nil
	case w.turn.Unattended || w.turn.Claims == nil:
		w.refused = append(w.refused, tool.Name())
		return false, errors.New("not run: it needs the user's approval, which cannot be given here; tell the user so")
	}
	_, err := tools.Preview(tool, inputOf(step))
	return err == nil, err
}

// pause asks about the first of the calls, and at once about those after it that will need the same.
func (w *run) pause(steps []*turn.Step) error {
	for _, step := range steps {
		tool, err := tools.Find(w.tools, step.Name)
		if err != nil || w.sameCall(step) != nil {
			continue
		}
		// A later call may fail only because the earlier ones have yet to run. It is asked about when they have.
		if ask, _ := w.mustAsk(tool, step); !ask {
			continue
		}
		step.Approval = cmp.Or(step.Approval, &turn.Approval{ID: uuid.NewString()})
		diff, _ := tools.Preview(tool, inputOf(step))
		w.pending = append(w.pending, turn.Pending{ID: step.Approval.ID, Agent: w.Path, Tool: step.Name, Input: step.Input, Diff: diff, Operator: w.approvals.Reserved(tool)})
	}
	return errPaused
}

// callOnce makes a call. One that has an approval is carried out as decided, unless it has been decided before, here or in a fork.
func (w *run) callOnce(ctx context.Context, approval *turn.Approval, call func() turn.Result) (turn.Result, error) {
	if approval == nil {
		return call(), nil
	}
	claims := w.turn.Claims
	earlier, err := claims.Claim(ctx, w.turn.Session.ID, approval.ID)
	switch {
	case err != nil:
		return turn.Result{}, fmt.Errorf("the approval was not saved, and so the call was not made: %w", err)
	case earlier != nil && *earlier == turn.Unknown():
		w.notify("%s", earlier.Error)
		return *earlier, nil
	case earlier != nil:
		w.notify("the call had been decided before, and was not run again")
		return *earlier, nil
	}
	result := turn.Result{Error: strings.TrimSuffix("the user denied this call, so it was not run; do not try it again: "+approval.Reason, ": ")}
	if approval.Decision != turn.No {
		result = call()
	}
	_ = claims.Report(context.WithoutCancel(ctx), approval.ID, result) // otherwise a second resume is told that it is unknown
	return result, nil
}

// tellRefused makes sure that the user hears of calls that were not run, whatever the model has said.
func (w *run) tellRefused() {
	if names := slices.Compact(slices.Sorted(slices.Values(w.refused))); names != nil {
		w.sayApart(fmt.Sprintf("[Not run: %s. That needs approval, which cannot be given through this interface.]", strings.Join(names, ", ")))
	}
}

// unattendedTools are those that run without approval.
func (w *run) unattendedTools() []ai.Tool {
	return slices.DeleteFunc(slices.Clone(w.tools), w.approvals.Needed)
}
