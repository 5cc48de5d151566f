package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
	"github.com/usher/usher/tools/clock"
)

const (
	// mostMistakes is how many failed or repeated calls an agent may make in a row.
	mostMistakes = 5
	// mostKept bounds a tool's result in the record, and so what any model can be shown of it.
	mostKept = 256 << 10
)

// equip gathers the agent's tools. A server that is down takes only its own with it.
func (h *handover) equip(ctx context.Context) (err error) {
	if h.hooks, err = h.run.newHooks(ctx); err != nil {
		return err
	}
	h.tools = slices.Clone(h.agent.Tools)
	add := func(more []ai.Tool) {
		h.tools = append(h.tools, slices.DeleteFunc(slices.Clone(more), func(t ai.Tool) bool { return slices.Contains(tools.Names(h.tools), t.Name()) })...)
	}
	for _, hooks := range h.hooks {
		add(hooks.Tools)
	}
	var told []string
	for _, set := range h.agent.Toolsets {
		h.emit(turn.Event{Kind: turn.Progress, Text: "asking for the tools " + set.Name()})
		more, err := set.Tools(ctx)
		if add(more); err != nil && ctx.Err() == nil && !slices.Contains(told, err.Error()) {
			told = append(told, err.Error())
			h.emit(turn.Event{Kind: turn.Notice, Text: err.Error()})
		}
	}
	return ctx.Err()
}

// question is the agent's part of the message, with what the clock needs of the conversation.
func (h *handover) question() clock.Question {
	r := h.run
	q := clock.Question{Message: cmp.Or(h.task, r.record.Input), LastAnswer: r.conversation.LastAnswer().Text, Place: r.kept.Kept().Place}
	for _, e := range r.conversation.Turns {
		q.Earlier = append(q.Earlier, e.Input)
	}
	for _, f := range r.facts {
		q.Facts = append(q.Facts, f.Text)
	}
	return q
}

// unattendedTools are those that run without approval.
func (h *handover) unattendedTools() []ai.Tool {
	return slices.DeleteFunc(slices.Clone(h.tools), h.desk.team.approvals.Needed)
}

// runAhead makes the call that answers the whole message, if a tool can tell which that is. Otherwise it returns nil.
func (h *handover) runAhead(ctx context.Context) *turn.Step {
	call, ok := tools.ReadAhead(ctx, h.unattendedTools())
	if !ok {
		return nil
	}
	return h.runNow(ctx, call, true)
}

// runNow makes a call of one of the agent's tools that needs no approval.
func (h *handover) runNow(ctx context.Context, call *ai.ToolRequest, ahead bool) *turn.Step {
	tool, _ := tools.Find(h.tools, call.Name) // the call was made from them
	step := h.addStep(call)
	step.Ahead = ahead
	_ = h.runTool(ctx, step, func() turn.Result { return h.invoke(ctx, tool, call) }) // only an approval can fail
	return step
}

// resultOf is what the model is told of a call.
func resultOf(step *turn.Step) string {
	switch {
	case step.Error != "":
		return "Error: " + step.Error
	case turn.Blank(step.Output):
		return "(no output)"
	}
	return step.Output
}

func (h *handover) addStep(call *ai.ToolRequest) *turn.Step {
	step := &turn.Step{Kind: turn.ToolStep, Name: call.Name, Waiting: true, Start: h.run.ledger.now()}
	step.Input, _ = json.Marshal(call.Input) // it came from JSON, or is a tool's own input type
	h.step.Steps = append(h.step.Steps, step)
	return step
}

// plan notes a reply's calls as the work that comes next.
func (h *handover) plan(reply *models.Reply) {
	h.saved.Work = append(h.saved.Work, reply.Message)
	for _, call := range reply.Calls {
		h.addStep(call)
	}
}

// runTools makes the planned calls in order, as far as they are allowed, and then adds their results to the work.
func (h *handover) runTools(ctx context.Context) error {
	if len(h.saved.Work)%2 == 0 {
		return nil
	}
	calls, results := slices.DeleteFunc(slices.Clone(h.saved.Work[len(h.saved.Work)-1].Content), notACall), &ai.Message{Role: ai.RoleTool}
	made := h.toolSteps()
	steps := made[len(made)-len(calls):]
	for i, part := range calls {
		call := part.ToolRequest
		if steps[i].Waiting {
			if ask, err := h.try(ctx, call.Ref, steps[i]); err != nil {
				return err
			} else if ask {
				return h.pause(steps[i:])
			}
		}
		results.Content = append(results.Content, ai.NewToolResponsePart(&ai.ToolResponse{Name: call.Name, Ref: call.Ref, Output: resultOf(steps[i])}))
	}
	h.saved.Work = append(h.saved.Work, results)
	if n := mostMistakes + len(calls) - 1; len(made) >= n && !slices.ContainsFunc(made[len(made)-n:], func(s *turn.Step) bool { return s.Error == "" }) {
		last := made[len(made)-1]
		return fmt.Errorf("%s was stopped after %d failed or repeated tool calls in a row; the last was %s: %s", h.path, mostMistakes, last.Name, text.Line(last.Error, 300))
	}
	return nil
}

func notACall(p *ai.Part) bool { return !p.IsToolRequest() }

// inputOf returns a call's arguments from its step, so that what runs is what was recorded and shown.
func inputOf(step *turn.Step) (input any) {
	_ = json.Unmarshal(step.Input, &input) // we wrote it
	return input
}

// try makes one call, unless someone must be asked first. Only a tool that the agent was given can run.
func (h *handover) try(ctx context.Context, ref string, step *turn.Step) (ask bool, _ error) {
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	call := &ai.ToolRequest{Name: step.Name, Ref: ref, Input: inputOf(step)}
	tool, mistake := tools.Find(h.tools, call.Name)
	if call.Name == handBackTool && h.offersHandBack() {
		mistake = errNotHandedBack
	}
	if same := h.sameCall(step); same != nil && step.Approval == nil {
		mistake = fmt.Errorf("not run, since it repeats an earlier call; answer from that one's result: %s", text.Clip(same.Output+same.Error, 1000))
	}
	if mistake == nil {
		if ask, mistake = h.mustAsk(tool, step); ask {
			return true, nil
		}
	}
	run := func() turn.Result { return h.invoke(ctx, tool, call) }
	if mistake != nil {
		run = func() turn.Result { return turn.Result{Error: mistake.Error()} }
	}
	return false, h.runTool(ctx, step, run)
}

// runTool times a call, and shows it.
func (h *handover) runTool(ctx context.Context, step *turn.Step, run func() turn.Result) (err error) {
	step.Start = h.run.ledger.now()
	h.emit(turn.Event{Kind: turn.ToolCalled, Step: *step})
	var result turn.Result
	if step.Approval == nil {
		result = run()
	} else if result, err = h.once(ctx, step.Approval, run); err != nil {
		return err
	}
	step.Finish(result)
	step.MS = h.run.ledger.since(step.Start)
	h.emit(turn.Event{Kind: turn.ToolReturned, Step: *step})
	return nil
}

func (h *handover) invoke(ctx context.Context, tool ai.Tool, call *ai.ToolRequest) turn.Result {
	output, err := tools.Run(ctx, tool, *call, h.hooks...)
	if err != nil {
		return turn.Result{Error: text.Valid(text.Clip(err.Error(), mostKept))}
	}
	return turn.Result{Output: text.Valid(text.Clip(output, mostKept))}
}

// toolSteps lists the calls that the model has made.
func (h *handover) toolSteps() []*turn.Step {
	return slices.DeleteFunc(slices.Clone(h.step.Steps), func(s *turn.Step) bool { return s.Kind != turn.ToolStep || s.Ahead })
}

// sameCall finds the model's earlier call with the same tool and arguments, unless something has been changed since.
func (h *handover) sameCall(step *turn.Step) (first *turn.Step) {
	made := h.toolSteps()
	for _, earlier := range slices.Backward(made[:slices.Index(made, step)]) {
		if earlier.Name == step.Name && slices.Equal(earlier.Input, step.Input) {
			first = earlier
		}
		if tool, err := tools.Find(h.tools, earlier.Name); err == nil && earlier.Error == "" && tools.Changes(tool) {
			break
		}
	}
	return first
}
