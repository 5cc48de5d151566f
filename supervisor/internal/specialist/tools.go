package specialist

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/models/model"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

const (
	// mostMistakes is how many failed or repeated calls an agent may make in a row.
	mostMistakes = 5
	// mostKept bounds a tool's result in the record, and so what any model can be shown of it.
	mostKept = 256 << 10
)

// gatherTools collects the agent's own, the middleware's and its servers'. A server that is down takes only its own with it.
func (w *run) gatherTools(ctx context.Context) (err error) {
	w.hooks, err = w.runner.Models.NewHooks(ctx)
	if err != nil {
		return err
	}
	w.tools = slices.Clone(w.Agent.Tools)
	for _, hooks := range w.hooks {
		w.addTools(hooks.Tools)
	}
	var told []string
	for _, set := range w.Agent.Toolsets {
		w.emit(turn.Event{Kind: turn.Progress, Text: "asking for the tools " + set.Name()})
		more, err := set.Tools(ctx)
		w.addTools(more)
		if err != nil && ctx.Err() == nil && !slices.Contains(told, err.Error()) {
			told = append(told, err.Error())
			w.notify("%v", err)
		}
	}
	return ctx.Err()
}

// addTools adds those whose names are new.
func (w *run) addTools(more []ai.Tool) {
	taken := tools.Names(w.tools)
	for _, tool := range more {
		if !slices.Contains(taken, tool.Name()) {
			w.tools = append(w.tools, tool)
		}
	}
}

// resultOf is what the model is told of a call.
func resultOf(step *turn.Step) string {
	switch {
	case step.Error != "":
		return "Error: " + step.Error
	case text.Blank(step.Output):
		return "(no output)"
	}
	return step.Output
}

// clippedResult is a result as a note in the message, among so many.
func (w *run) clippedResult(step *turn.Step, among int) string {
	budget := w.budget()
	return budget.Clip(resultOf(step), min(budget.Room()/2/among, 2000))
}

func (w *run) addStep(call *ai.ToolRequest) *turn.Step {
	step := &turn.Step{Kind: turn.ToolStep, Name: call.Name, Input: json.RawMessage(jsonvalue.String(call.Input)), Waiting: true, Start: w.turn.Meter.Now()}
	w.Step.Steps = append(w.Step.Steps, step)
	return step
}

// plan notes a reply's calls as the work that comes next.
func (w *run) plan(reply *model.Reply) {
	w.work = append(w.work, reply.Message)
	for _, call := range reply.Calls {
		w.addStep(call)
	}
}

// runTools makes the planned calls in order, as far as they are allowed, and then adds their results to the work.
func (w *run) runTools(ctx context.Context) error {
	if len(w.work)%2 == 0 { // the work ends with results, so nothing is planned
		return nil
	}
	calls := slices.DeleteFunc(slices.Clone(w.work[len(w.work)-1].Content), func(p *ai.Part) bool { return !p.IsToolRequest() })
	made := w.toolSteps()
	planned := made[len(made)-len(calls):]
	results := &ai.Message{Role: ai.RoleTool}
	for i, part := range calls {
		call := part.ToolRequest
		mustAsk, err := w.callUnlessAsking(ctx, call.Ref, planned[i])
		if err != nil {
			return err
		}
		if mustAsk {
			return w.pause(ctx, planned[i:])
		}
		result := &ai.ToolResponse{Name: call.Name, Ref: call.Ref, Output: resultOf(planned[i])}
		for _, address := range w.images[planned[i]] {
			result.Content = append(result.Content, model.ImagePart(address))
		}
		results.Content = append(results.Content, ai.NewToolResponsePart(result))
	}
	w.work = append(w.work, results)
	return w.checkMistakes(made, len(calls))
}

// checkMistakes stops an agent whose latest calls have all failed. A reply's several calls count as one try.
func (w *run) checkMistakes(made []*turn.Step, inLastReply int) error {
	n := mostMistakes + inLastReply - 1
	if len(made) < n || slices.ContainsFunc(made[len(made)-n:], func(s *turn.Step) bool { return s.Error == "" }) {
		return nil
	}
	last := made[len(made)-1]
	return fmt.Errorf("%s was stopped after %d failed or repeated tool calls in a row; the last was %s: %s", w.Path, mostMistakes, last.Name, text.Line(last.Error, 300))
}

// inputOf returns a call's arguments from its step, so that what runs is what was recorded and shown.
func inputOf(step *turn.Step) (input any) {
	_ = jsonvalue.Decode(step.Input, &input) // we wrote it
	return input
}

// callUnlessAsking makes a call that is still waiting, unless someone must be asked first. Only a tool that the agent was given can run.
func (w *run) callUnlessAsking(ctx context.Context, ref string, step *turn.Step) (mustAsk bool, _ error) {
	if !step.Waiting {
		return false, nil
	}
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	call := &ai.ToolRequest{Name: step.Name, Ref: ref, Input: inputOf(step)}
	tool, mistake := tools.Find(w.tools, call.Name)
	if call.Name == handBackTool && w.offersHandBack() {
		mistake = errCannotHandBack
	}
	if same := w.sameCall(step); same != nil && step.Approval == nil {
		mistake = fmt.Errorf("not run, since it repeats an earlier call; answer from that one's result: %s", text.Clip(same.Output+same.Error, 1000))
	}
	if mistake == nil {
		mustAsk, mistake = w.mustAsk(ctx, tool, step)
	}
	if mustAsk {
		return true, nil
	}
	if withdrawn, err := w.withdrawOutdated(ctx, step); withdrawn || err != nil {
		return withdrawn, err
	}
	return false, w.showCall(ctx, step, func() turn.Result {
		if mistake != nil {
			return turn.Result{Error: mistake.Error()}
		}
		return w.invoke(ctx, tool, call, step)
	})
}

// showCall times a call, and shows it to the user. It fails only if the call's approval cannot be saved.
func (w *run) showCall(ctx context.Context, step *turn.Step, call func() turn.Result) error {
	step.Start = w.turn.Meter.Now()
	w.emit(turn.Event{Kind: turn.ToolCalled, Step: *step})
	result, err := w.callOnce(ctx, step.Approval, call)
	if err != nil {
		return err
	}
	step.Finish(result)
	w.turn.Meter.Finish(step)
	w.emit(turn.Event{Kind: turn.ToolReturned, Step: *step})
	return nil
}

func (w *run) invoke(ctx context.Context, tool ai.Tool, call *ai.ToolRequest, step *turn.Step) turn.Result {
	output, err := tools.Call(ctx, tool, *call, w.hooks...)
	if err != nil {
		return turn.Result{Error: text.Valid(text.Clip(err.Error(), mostKept))}
	}
	w.images[step] = output.Images
	return turn.Result{Output: text.Valid(text.Clip(output.Text, mostKept))}
}

// toolSteps lists the calls that the model has made.
func (w *run) toolSteps() []*turn.Step {
	return slices.DeleteFunc(slices.Clone(w.Step.Steps), func(s *turn.Step) bool { return s.Kind != turn.ToolStep || s.Ahead })
}

// changes reports whether a step is the call of a tool that changes something.
func (w *run) changes(step *turn.Step) bool {
	tool, err := tools.Find(w.tools, step.Name)
	return err == nil && tools.Changes(tool)
}

// sameCall finds the model's earlier call with the same tool and arguments, unless something has been changed since.
func (w *run) sameCall(step *turn.Step) (first *turn.Step) {
	made := w.toolSteps()
	for _, earlier := range slices.Backward(made[:slices.Index(made, step)]) {
		if earlier.Name == step.Name && slices.Equal(earlier.Input, step.Input) {
			first = earlier
		}
		if earlier.Error == "" && w.changes(earlier) {
			break
		}
	}
	return first
}

// breakLoop takes the tools from a small model that has begun to repeat a call, which it would
// do for ever, and gives it the results as notes, from which it does answer.
func (w *run) breakLoop(request *history.Request) {
	made := w.toolSteps()
	if len(made) == 0 || w.sameCall(made[len(made)-1]) == nil {
		return
	}
	w.resultsAsNotes(request)
}

// resultsAsNotes takes the tools out of a request, and puts the results of their calls beside the message.
func (w *run) resultsAsNotes(request *history.Request) {
	made := w.toolSteps()
	request.Tools = nil
	request.Work = nil
	for _, step := range made {
		if w.sameCall(step) == nil {
			// Without brackets, the note reads as an answer if the model copies it.
			request.After = strings.TrimSpace(fmt.Sprintf("%s\nThe result of %s: %s", request.After, step.Name, w.clippedResult(step, len(made))))
		}
	}
}
