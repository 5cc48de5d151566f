package supervisor

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

const (
	// mostMistakes is how many failed or repeated calls an agent may make in a row.
	mostMistakes = 5
	// mostKept bounds a tool's result in the record, and so what any model can be shown of it.
	mostKept = 256 << 10
)

// foresight is what came of the calls that an agent's tools could foresee.
type foresight struct {
	// notes give the results to the model.
	notes []string
	// offered are the tools that the model may still call.
	offered []ai.Tool
	// answer, if set, is given in place of a small model's retelling.
	answer string
}

func (h *handover) runAhead(ctx context.Context) (f foresight) {
	var foreseeing []ai.Tool
	var results []string
	verbatim := false
	for _, tool := range h.agent.Tools {
		a, ok := tool.(tools.Anticipator)
		if !ok {
			f.offered = append(f.offered, tool)
			continue
		}
		foreseeing = append(foreseeing, tool)
		for _, call := range a.Anticipate(ctx, h.turn.record.Input) {
			step := h.runTool(ctx, tool.Name(), call.Input, true)
			f.notes = append(f.notes, fmt.Sprintf("[Result of %s: %s]", step.Name, resultOf(step)))
			results, verbatim = append(results, step.Output+step.Error), verbatim || call.Verbatim || step.Error != ""
		}
	}
	switch {
	case !h.model.Small || f.notes == nil: // a small model with both a result and its tool calls the tool again, and wrongly
		f.offered = append(f.offered, foreseeing...)
	case verbatim && f.offered == nil:
		f.answer = strings.Join(results, "\n")
	}
	return f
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

// runTools returns one result for each call, in order.
func (h *handover) runTools(ctx context.Context, calls []*ai.ToolRequest) (*ai.Message, error) {
	results := &ai.Message{Role: ai.RoleTool}
	for _, c := range calls {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		output := resultOf(h.runTool(ctx, c.Name, c.Input, false))
		results.Content = append(results.Content, ai.NewToolResponsePart(&ai.ToolResponse{Name: c.Name, Ref: c.Ref, Output: output}))
	}
	made := h.toolSteps()
	if len(made) >= mostMistakes+len(calls)-1 && !slices.ContainsFunc(made[len(made)-mostMistakes-len(calls)+1:], func(s *turn.Step) bool { return s.Error == "" }) {
		last := made[len(made)-1]
		return nil, fmt.Errorf("%s was stopped after %d failed or repeated tool calls in a row; the last was %s: %s",
			h.agent.Name, mostMistakes, last.Name, text.Line(last.Error, 300))
	}
	return results, nil
}

// toolSteps lists the calls that the model has made.
func (h *handover) toolSteps() []*turn.Step {
	return slices.DeleteFunc(slices.Clone(h.step.Steps), func(s *turn.Step) bool { return s.Kind != turn.ToolStep || s.Ahead })
}

// runTool makes one call, unless it repeats an earlier one.
func (h *handover) runTool(ctx context.Context, name string, input any, ahead bool) *turn.Step {
	step := &turn.Step{Kind: turn.ToolStep, Name: name, Ahead: ahead}
	step.Input, _ = json.Marshal(input) // it came from JSON, or is a tool's own input type
	h.emit(turn.Event{Kind: turn.ToolCalled, Step: *step})
	start := time.Now()
	var err error
	if same := h.sameCall(step); same != nil {
		err = fmt.Errorf("not run, since it repeats an earlier call; answer from that one's result: %s", text.Clip(same.Output+same.Error, 1000))
	} else {
		step.Output, err = tools.Run(ctx, h.agent.Tools, name, input)
	}
	step.Output, step.MS = text.Clip(step.Output, mostKept), turn.Since(start)
	if err != nil {
		step.Error = err.Error()
	}
	h.step.Steps = append(h.step.Steps, step)
	h.emit(turn.Event{Kind: turn.ToolReturned, Step: *step})
	return step
}

// sameCall finds the model's earlier call with the same tool and arguments.
func (h *handover) sameCall(step *turn.Step) *turn.Step {
	for _, earlier := range h.toolSteps() {
		if earlier.Name == step.Name && slices.Equal(earlier.Input, step.Input) {
			return earlier
		}
	}
	return nil
}
