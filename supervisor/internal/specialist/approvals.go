package specialist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/core/status"

	"github.com/google/uuid"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// mustAsk reports whether a call waits for someone's word. An error is why it is not run at all.
func (w *run) mustAsk(ctx context.Context, tool ai.Tool, step *turn.Step) (bool, error) {
	always := slices.Contains(w.turn.Session.State().Allowed, tool.Name()) && !w.approvals.Reserved(tool)
	switch {
	case step.Approval != nil:
		if step.Approval.Decision == "" && always && !step.Approval.Again {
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
	_, err := tools.Preview(ctx, tool, inputOf(step))
	return err == nil, err
}

// pause asks about the first of the calls, and at once about those after it that will need the same.
func (w *run) pause(ctx context.Context, steps []*turn.Step) error {
	for _, step := range steps {
		tool, err := tools.Find(w.tools, step.Name)
		if err != nil || w.sameCall(step) != nil {
			continue
		}
		// A later call may fail only because the earlier ones have yet to run. It is asked about when they have.
		if ask, _ := w.mustAsk(ctx, tool, step); !ask {
			continue
		}
		step.Approval = cmp.Or(step.Approval, &turn.Approval{ID: uuid.NewString()})
		diff, _ := tools.Preview(ctx, tool, inputOf(step))
		w.pending = append(w.pending, turn.Pending{ID: step.Approval.ID, Agent: w.Path, Tool: step.Name, Input: step.Input, Diff: diff, Operator: w.approvals.Reserved(tool)})
	}
	return errPaused
}

// outdatedResult is that of an approved call that would no longer make the change that was shown.
const outdatedResult = "not run: the file has changed since the user was shown the change"

// noteOutdated finds the approvals that were given for another diff than their calls would now
// make. It runs before any of those calls, so that their own changes do not count against each other.
func (w *run) noteOutdated(ctx context.Context) {
	for _, step := range w.toolSteps() {
		tool, err := tools.Find(w.tools, step.Name)
		if err != nil || !step.Waiting || step.Approval == nil || step.Approval.Shown == "" {
			continue
		}
		// A call that can no longer be made at all will tell the model so.
		if diff, err := tools.Preview(ctx, tool, inputOf(step)); err == nil && turn.DiffHash(diff) != step.Approval.Shown {
			w.outdated = append(w.outdated, step.Approval)
		}
	}
}

// withdrawOutdated puts a new question in the place of an outdated approval, and reports whether it
// has. A call that has been made already, in a fork say, has changed the file itself, and keeps its result.
func (w *run) withdrawOutdated(ctx context.Context, step *turn.Step) (withdrawn bool, _ error) {
	if !slices.Contains(w.outdated, step.Approval) || step.Approval.Decision == turn.No {
		return false, nil
	}
	id := step.Approval.ID
	earlier, err := w.turn.Claims.Claim(ctx, w.turn.Session.ID, id)
	if err != nil || earlier != nil && earlier.Error != outdatedResult {
		return false, err
	}
	step.Approval = &turn.Approval{ID: uuid.NewString(), Again: true}
	w.notify("the file has changed since that change was shown, so it was not made; here is what it would be now")
	return true, w.turn.Claims.Report(ctx, id, turn.Result{Error: outdatedResult})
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
func (w *run) tellRefused() error {
	names := slices.Compact(slices.Sorted(slices.Values(w.refused)))
	refusal := fmt.Sprintf("Not run: %s. That needs approval, which cannot be given through this interface.", strings.Join(names, ", "))
	switch {
	case names == nil:
	case w.schema != nil: // JSON has no place for it, and might pass for a report of success
		return &turn.AnswerError{Status: status.FailedPrecondition, Message: refusal}
	default:
		w.sayApart("[" + refusal + "]")
	}
	return nil
}

// unattendedTools are those that run without approval.
func (w *run) unattendedTools() []ai.Tool {
	return slices.DeleteFunc(slices.Clone(w.tools), w.approvals.Needed)
}
