package supervisor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// What a specialist needs so that a small model gets it right.

// forcedTries is how often a model may write a forced call. The second time, it is told why the first was refused.
const forcedTries = 2

// answerByForcedCall has the model write one call of the clock, whose result is
// the answer. So no time or date in the answer is the model's own.
func (h *handover) answerByForcedCall(ctx context.Context) error {
	guide := tools.ClockGuide(ctx, h.tools)
	c := guidedCall(h.model.Name, guide)
	c.hooks = h.hooks
	c.emit = h.emit
	c.sources = h.run.sources(turn.Conversation{})
	// A small model's word does not outweigh a sure route for a message with a date in it, since the next agent would make an answer up.
	mayHandBack := h.model.HandsBack() && h.mayHandBack() && (!h.step.Route.Sure || !h.question().Dated())
	for range forcedTries {
		if err := h.run.step(); err != nil {
			return err
		}
		reply, err := h.run.call(ctx, &h.run.ledger, h.step, c)
		if err != nil {
			return err
		}
		call, refusal := guide.Read(reply.Text)
		switch {
		case errors.Is(refusal, tools.ErrNoTool) && mayHandBack:
			return errHandedBack
		case call == nil:
			h.say(notWorkedOut + ".")
			return nil
		case refusal == nil:
			h.say(answerOf(h.runNow(ctx, call, false)))
			return nil
		}
		step := h.addStep(call)
		_ = h.runTool(ctx, step, func() turn.Result { return turn.Result{Error: "not run: " + refusal.Error()} }) // only an approval can fail
		c.request.Examples = append(c.request.Examples, history.Example{Message: c.request.Message, Reply: reply.Text})
		c.request.Message = fmt.Sprintf("Wrong: %v. Write the call again.", refusal)
	}
	h.say(notWorkedOut + ". Try asking it in other words, with the date, the time and the places written out.")
	return nil
}

const notWorkedOut = "I could not work that out"

// answerOf is a clock's result as the user reads it.
func answerOf(step *turn.Step) string {
	if step.Error == "" {
		return step.Output
	}
	answer := notWorkedOut + ": " + step.Error
	if !strings.HasSuffix(answer, "?") {
		answer += "."
	}
	return answer
}

// guidedCall asks for one tool call as JSON, after worked examples.
func guidedCall(model string, guide tools.Guide) call {
	const longestCall = 120
	c := call{model: model, schema: guide.Schema(), settings: models.Settings{Temperature: new(0.0), MaxOutputTokens: longestCall, Think: new(false)}}
	c.request = history.Request{Instructions: guide.Instructions, Message: guide.Message}
	for _, e := range guide.Examples {
		c.request.Examples = append(c.request.Examples, history.Example(e))
	}
	return c
}

// guidedChoice reads a routing model's guided reply as the tool call that it stands for.
func guidedChoice(reply *models.Reply) {
	if call, err := (tools.Guide{}).Read(reply.Text); err == nil {
		reply.Calls = []*ai.ToolRequest{call}
	}
}

// echo quotes what the user has stated beside the question, even while it is in view.
func echo(c *call) {
	if stated := history.Statements(c.request.Quotes); stated != nil {
		c.request.Quotes = stated
	}
}

// breakLoop takes the tools from a model that has begun to repeat a call, which it would do for
// ever, and gives it the results as notes, from which it does answer.
func (h *handover) breakLoop(c *call) {
	made := h.toolSteps()
	if len(made) == 0 || h.sameCall(made[len(made)-1]) == nil {
		return
	}
	c.request.Tools, c.request.Work = nil, nil
	for _, step := range made {
		if h.sameCall(step) == nil {
			// Without brackets, the note reads as an answer if the model copies it.
			c.request.After = strings.TrimSpace(fmt.Sprintf("%s\nThe result of %s: %s", c.request.After, step.Name, clipResult(step, h.budget(), len(made))))
		}
	}
}

func clipResult(step *turn.Step, b history.Budget, among int) string {
	return b.Clip(resultOf(step), min(b.Room()/2/among, 2000))
}
