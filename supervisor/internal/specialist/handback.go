package specialist

import (
	"errors"
	"slices"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/models/model"
	"github.com/usher/usher/supervisor/internal/llm"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

const handBackTool = "hand_back"

// errCannotHandBack is what a model is told when its hand-back is refused.
var errCannotHandBack = errors.New("the message cannot be handed back now; answer it as well as you can")

func handBackDefinition() *ai.ToolDefinition {
	return model.Optional(&ai.ToolDefinition{
		Name:        handBackTool,
		Description: "Call this instead of answering if the message is another specialist's job.",
		InputSchema: map[string]any{"type": "object", "properties": map[string]any{}},
	})
}

func (w *run) offersHandBack() bool {
	if w.schema != nil && len(w.tools) == 0 && !w.model.TakesSchemas(true) { // the tool would cost the agent its server's own mode
		return false
	}
	return w.turn.OffersHandBack && !w.LastChoice && !w.model.Small() && !slices.Contains(tools.Names(w.tools), handBackTool)
}

// mayHandBack reports whether the agent is allowed to, and has neither said nor changed anything.
func (w *run) mayHandBack() bool {
	changed := slices.ContainsFunc(w.toolSteps(), func(step *turn.Step) bool { return !step.Waiting && w.changes(step) })
	return w.MayHandBack && w.answer.Len() == 0 && !changed
}

// planOrHandBack plans the calls of a reply, unless one of them hands the message back.
func (w *run) planOrHandBack(reply *model.Reply, call *llm.Call) error {
	handsBack := w.offersHandBack() && slices.ContainsFunc(reply.Calls, func(c *ai.ToolRequest) bool { return c.Name == handBackTool })
	offered := slices.IndexFunc(call.Request.Tools, func(t *ai.ToolDefinition) bool { return t.Name == handBackTool })
	switch {
	case handsBack && w.mayHandBack():
		return errHandedBack
	case handsBack && offered >= 0 && w.work == nil && w.answer.Len() == 0:
		// Nothing has come of the request yet, so it is made again without the tool.
		call.Request.Tools = slices.Delete(call.Request.Tools, offered, offered+1)
		w.Confirmed = nil
	default:
		w.plan(reply)
	}
	return nil
}
