package session

import (
	"fmt"
	"slices"
	"strings"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// resume makes the paused turn the one under way, with the verdicts written into its steps.
func (t *Turn) resume(verdicts []turn.Verdict) error {
	record := t.Paused
	decided, err := match(verdicts, record.Pending, t.Decider)
	if err != nil {
		return err
	}
	turn.Walk(record.Steps, func(step *turn.Step) {
		if step.Approval == nil || !step.Waiting {
			return
		}
		at := slices.IndexFunc(record.Pending, func(p turn.Pending) bool { return p.ID == step.Approval.ID })
		if at < 0 { // it was decided at an earlier pause, and waits behind another call
			return
		}
		pending := record.Pending[at]
		step.Approval.Shown = turn.DiffHash(pending.Diff)
		v, ok := decided[pending.ID]
		if !ok {
			return
		}
		if pending.Operator && v.Decision == turn.Always { // the user would otherwise run it unasked from then on
			v.Decision = turn.Yes
		}
		step.Approval.Decision = v.Decision
		step.Approval.Reason = text.Line(v.Reason, 500)
		step.Approval.By = t.Decider.User
		if v.Decision == turn.Always {
			t.allow(step.Name)
		}
	})
	record.Session = t.Record.Session
	record.Snapshot = t.Record.Snapshot
	t.Record = record
	t.Schema = record.Pause.Schema
	t.Meter.Resume(record)
	t.Conversation.Turns = t.Conversation.Through(record.Turn - 1)
	return nil
}

// allow approves a tool's calls for the rest of the session.
func (t *Turn) allow(tool string) {
	_ = t.Tools.Change(func(state *tools.SessionState) error { // the state's size has been checked
		state.Allowed = slices.Compact(slices.Sorted(slices.Values(append(state.Allowed, tool))))
		return nil
	})
}

// match returns the verdict on each pending call that has one.
func match(verdicts []turn.Verdict, pending []turn.Pending, decider tools.Caller) (map[string]turn.Verdict, error) {
	decided := map[string]turn.Verdict{}
	for _, v := range verdicts {
		meant := slices.DeleteFunc(slices.Clone(pending), func(p turn.Pending) bool { return !strings.HasPrefix(p.ID, v.Call) })
		switch {
		case !slices.Contains([]turn.Decision{turn.Yes, turn.No, turn.Always}, v.Decision):
			return nil, turn.Refusal("a decision is yes, no or always")
		case len(meant) == 0:
			return nil, turn.Refusal(fmt.Sprintf("no call %q is pending", text.Line(v.Call, 60)))
		case len(meant) > 1 && v.Call != "":
			return nil, turn.Refusal(fmt.Sprintf("%q starts several pending calls; give more of the ID", v.Call))
		}
		for _, p := range meant {
			switch {
			case v.Input != nil && !jsonvalue.Equal(v.Input, p.Input):
				return nil, turn.Refusal("a call can be approved only with the arguments that it has")
			case p.Operator && v.Decision != turn.No && !decider.Operator:
				return nil, turn.ErrNotOperator
			case decided[p.ID].Decision != turn.No: // of two verdicts, a no stands
				decided[p.ID] = v
			}
		}
	}
	return decided, nil
}
