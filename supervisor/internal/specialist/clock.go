package specialist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/internal/llm"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
	"github.com/usher/usher/tools/clock"
)

// forcedTries is how often a model may write a forced call. The second time, it is told why the first was refused.
const forcedTries = 2

const notWorkedOut = "I could not work that out"

// question is the agent's part of the message, with what the clock needs of the conversation.
func (w *run) question() clock.Question {
	t := w.turn
	q := clock.Question{Message: cmp.Or(w.Task, t.Input), LastAnswer: t.Conversation.LastAnswer().Text, Place: t.Session.State().Place}
	for _, e := range t.Conversation.Turns {
		q.Earlier = append(q.Earlier, e.Input)
	}
	for _, fact := range t.Facts {
		q.Facts = append(q.Facts, fact.Text)
	}
	return q
}

// callAhead makes the call that answers the whole message, if the clock can tell which that is. Otherwise it returns nil.
func (w *run) callAhead(ctx context.Context) *turn.Step {
	call, ok := tools.ReadAhead(ctx, w.unattendedTools())
	if !ok {
		return nil
	}
	step := w.addStep(call)
	step.Ahead = true
	w.callClock(ctx, step, call)
	return step
}

// callClock makes a call of one of the agent's clock tools that needs no approval.
func (w *run) callClock(ctx context.Context, step *turn.Step, call *ai.ToolRequest) {
	tool, _ := tools.Find(w.tools, call.Name)                                                // the call was made from them
	_ = w.showCall(ctx, step, func() turn.Result { return w.invoke(ctx, tool, call, step) }) // only an approval can fail
}

// answerByForcedCall has a small model write one call of the clock, whose result
// is the answer. So no time or date in the answer is the model's own.
func (w *run) answerByForcedCall(ctx context.Context) error {
	guide := tools.ClockGuide(ctx, w.tools)
	forced := llm.Guided(w.model.Name, guide)
	forced.Hooks = w.hooks
	forced.Emit = w.emit
	if behind, ok := w.behindConversation(ctx, forced.Request); ok {
		forced.Request = behind
	}
	forced.Sources = w.sources(forced.Request.Conversation)
	// A small model's word does not outweigh a sure route for a message with a date in it, since the next agent would make an answer up.
	mayHandBack := w.model.HandsBack() && w.mayHandBack() && (!w.SureRoute || !w.question().Dated())
	for range forcedTries {
		if err := w.turn.Meter.TakeStep(); err != nil {
			return err
		}
		reply, err := w.runner.Models.Do(ctx, w.turn.Meter, w.Step, forced)
		if err != nil {
			return err
		}
		call, refusal := guide.Read(reply.Text)
		if errors.Is(refusal, tools.ErrNoTool) && mayHandBack {
			return errHandedBack
		}
		if call == nil {
			w.say(notWorkedOut + ".")
			return nil
		}
		step := w.addStep(call)
		if refusal == nil {
			w.callClock(ctx, step, call)
			w.say(clockAnswer(step))
			return nil
		}
		_ = w.showCall(ctx, step, func() turn.Result { return turn.Result{Error: "not run: " + refusal.Error()} }) // only an approval can fail
		forced.Request.LateExamples = append(forced.Request.LateExamples, history.Example{Message: forced.Request.Message, Reply: reply.Text})
		forced.Request.Message = fmt.Sprintf("Wrong: %v. Write the call again.", refusal)
	}
	w.say(notWorkedOut + ". Try asking it in other words, with the date, the time and the places written out.")
	return nil
}

// behindConversation returns a guided request as a continuation of the conversation that a slow server holds, if it holds
// this one. A prompt of its own would take that one's place, and the next turn would have to read the history again.
func (w *run) behindConversation(ctx context.Context, guided history.Request) (_ history.Request, ok bool) {
	speaker := w.runner.likeliestRun(ctx, w.turn, w.turn.Conversation.Turns)
	if speaker == nil || speaker.model.Name != w.model.Name || w.profile().Tiny() || w.Agent.History == agents.NoHistory {
		return guided, false
	}
	call, err := speaker.newCall(ctx, nil)
	if err != nil || len(call.Request.Tools) > 0 || len(guided.Examples) == 0 {
		return guided, false
	}
	request := call.Request
	request.Before = ""
	request.After = ""
	request.Message = guided.Message
	request.LateExamples = slices.Clone(guided.Examples)
	request.LateExamples[0].Message = guided.Instructions + "\n\n" + guided.Examples[0].Message
	view := speaker.view(request)
	cached := speaker.budget().Cached
	return request, view.OpeningHash == cached.OpeningHash && view.StartsLike(cached)
}

// clockAnswer is a clock's result as the user reads it.
func clockAnswer(step *turn.Step) string {
	if step.Error == "" {
		return step.Output
	}
	answer := notWorkedOut + ": " + step.Error
	if !strings.HasSuffix(answer, "?") {
		answer += "."
	}
	return answer
}
