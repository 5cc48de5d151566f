package specialist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/usher/usher/models/model"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/internal/llm"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// readAtOnce bounds the pieces of a long message that are read side by side.
const readAtOnce = 4

// answerWithModel has the agent's model answer, or failing that its fallback.
func (w *run) answerWithModel(ctx context.Context) (err error) {
	if err := w.gatherTools(ctx); err != nil {
		return err
	}
	if w.work != nil {
		w.answer.WriteString(w.Paused.Answers[0].Text)
		w.noteOutdated(ctx)
	}
	defer func() { err = cmp.Or(err, w.tellRefused()) }()
	err = w.answerOn(ctx, w.Agent.Model)
	_, modelFailed := errors.AsType[*model.Error](err)
	if !modelFailed && w.model != nil || w.shown || w.Agent.Fallback == "" || w.awaitConfirmation(ctx) != nil || ctx.Err() != nil {
		return err
	}
	w.notify("%s falls back on %s: %v", w.Path, w.Agent.Fallback, err)
	return w.answerOn(ctx, w.Agent.Fallback)
}

func (w *run) answerOn(ctx context.Context, name string) (err error) {
	w.model, err = w.runner.Models.Open(ctx, name)
	if err != nil {
		return err
	}
	if w.workModel != w.model.Name {
		w.workModel = w.model.Name
		w.work = model.Unsigned(w.work)
	}
	ctx = tools.WithQuestion(ctx, w.question())
	ahead := w.callAhead(ctx)
	switch {
	case ahead != nil && w.model.Small(): // it would garble the result in retelling it
		w.say(clockAnswer(ahead))
		return nil
	case w.model.ForcesCalls() && tools.OnlyClocks(w.tools) && len(w.unattendedTools()) == len(w.tools):
		return w.answerByForcedCall(ctx)
	}
	w.offerSearch()
	call, err := w.newCall(ctx, ahead)
	if err != nil {
		return err
	}
	if err := w.addMaterial(ctx, &call.Request); err != nil {
		return err
	}
	if ahead != nil && w.Agent.History > 0 && tools.OnlyClocks(w.tools) {
		// The model only has to retell the result, and a short history moves too often for any of it to be cached.
		call.Request.Conversation = turn.Conversation{Turns: w.turn.Conversation.After(w.turn.Conversation.Last().Turn - 1)}
	} else {
		w.lookBack(ctx, &call.Request)
	}
	call.Sources = w.sources(call.Request.Conversation)
	call.Thread = new(history.Thread)
	if w.Paused.Work != nil && w.Paused.Model == w.model.Name {
		*call.Thread = history.ResumeThread(ctx, w.turn.Past, w.turn.Input, w.Step)
	}
	return w.loop(ctx, &call)
}

// loop calls the model, and the tools that it asks for, until it has answered.
func (w *run) loop(ctx context.Context, call *llm.Call) error {
	for {
		if err := w.runTools(ctx); err != nil {
			return err
		}
		reply, err := w.nextReply(ctx, call)
		if err != nil {
			return err
		}
		if len(reply.Calls) == 0 {
			w.noteCut(reply)
			return nil
		}
		if err := w.planOrHandBack(reply, call); err != nil {
			return err
		}
	}
}

// nextReply makes the agent's next model call, if the step limits allow one.
func (w *run) nextReply(ctx context.Context, call *llm.Call) (*model.Reply, error) {
	if most := w.Agent.Steps; most > 0 && len(w.work)/2 >= most {
		return nil, &turn.LimitError{Steps: true, Message: fmt.Sprintf("%s stopped at its limit of %d steps; raise steps: in its file if the work needs more", w.Path, most)}
	}
	speculative := w.Confirmed != nil && w.work == nil
	if !speculative { // a wrong guess must not use up the turn's steps
		if err := w.turn.Meter.TakeStep(); err != nil {
			return nil, err
		}
	}
	call.Request.Work = w.work
	call.Sources.Steps = slices.Clone(w.Step.Steps)
	if w.model.Small() {
		w.breakLoop(&call.Request)
	}
	w.holdToSchema(call)
	reply, err := w.ask(ctx, call)
	w.lastCall = *call
	if err := cmp.Or(w.awaitConfirmation(ctx), err); err != nil {
		return nil, err
	}
	w.model.NotePrompt(w.turn.Session.ID, w.Path, w.Step.Steps[len(w.Step.Steps)-1])
	w.tellCutResults(call.Thread.View)
	w.noteShown(call.Thread.View)
	if speculative {
		_ = w.turn.Meter.TakeStep() // the call has been made, so the limit can stop only the next
	}
	return reply, nil
}

// ask makes one call and streams its text. A summarizer first condenses a message that does not fit.
func (w *run) ask(ctx context.Context, call *llm.Call) (*model.Reply, error) {
	w.shown = false
	w.saidBefore = w.answer.Len()
	reply, err := w.runner.Models.Do(ctx, w.turn.Meter, w.Step, *call)
	// The window may turn out smaller still while the pieces are being read.
	for range history.MostOverflows {
		tooLarge, ok := errors.AsType[*history.TooLargeError](err)
		if !ok || !w.Agent.Summarizes || tooLarge.Room < 100 {
			break
		}
		err = w.condense(ctx, &call.Request, min(tooLarge.Room, w.budget().Room())*9/10)
		if err == nil {
			reply, err = w.runner.Models.Do(ctx, w.turn.Meter, w.Step, *call)
		}
	}
	if _, ok := errors.AsType[*history.TooLargeError](err); ok {
		return nil, fmt.Errorf("%s must read the message whole, but %w; shorten it, have it summarized, or use a larger window (--context-tokens)", w.Path, err)
	}
	return reply, err
}

// stream passes a piece of a reply to the user.
func (w *run) stream(piece string, reasoning bool) {
	switch {
	case reasoning:
		w.emit(turn.Event{Kind: turn.Reasoning, Text: piece})
	case w.shown:
		w.say(piece)
	default:
		w.shown = true
		w.sayApart(piece) // from what it said before its tool calls
	}
}

// retract takes back the text of the model call under way, which was its reasoning.
func (w *run) retract(string) {
	answer := w.answer.String()
	w.answer.Reset()
	w.answer.WriteString(answer[:w.saidBefore])
	w.shown = false
	w.emit(turn.Event{Kind: turn.Retracted, Text: answer[w.saidBefore:]})
}

// permit lets a speculation make one attempt, if little would be wasted on it. Anything else waits for the route.
func (w *run) permit(ctx context.Context, view turn.View, first bool) error {
	const mostWasted = 4000
	if first && w.model.Uncached(w.turn.Session.ID, w.Path, view) <= mostWasted {
		return nil
	}
	return w.awaitConfirmation(ctx)
}

// condense replaces the request's message with notes of at most the given tokens.
func (w *run) condense(ctx context.Context, request *history.Request, tokens int) error {
	budget := w.budget()
	// Each piece brings its instructions and its notes, which are read once more.
	if err := cmp.Or(w.awaitConfirmation(ctx), w.turn.Meter.Afford(budget.Count(request.Message)*5/4)); err != nil {
		return err
	}
	condenser := history.Condenser{
		Budget:   budget,
		Request:  routing.Instruction(w.turn.Input),
		Parallel: readAtOnce,
		Write:    w.runner.Models.Writer(w.model.Name, w.turn.Meter, w.Step, 0, history.Sources{Input: w.turn.Input, Attached: w.attached}),
		Progress: func(piece, of int) {
			w.emit(turn.Event{Kind: turn.Progress, Text: fmt.Sprintf("reading part %d of %d", piece, of)})
		},
	}
	if w.model.Serial {
		condenser.Parallel = 1
	}
	notes, err := condenser.Condense(ctx, request.Message, tokens)
	if err != nil {
		return err
	}
	request.Message = notes
	return nil
}

func (w *run) noteCut(reply *model.Reply) {
	if reason := reply.CutReason(); reason != "" {
		w.notify("%s", reason)
		w.cut = reply.Finish
	}
}

// tellCutResults tells the user of tools whose results the model has seen only a part of.
func (w *run) tellCutResults(view turn.View) {
	for _, tool := range view.CutResults {
		if !slices.Contains(w.toldCut, tool) {
			w.toldCut = append(w.toldCut, tool)
			w.notify("a result of %s was too long for the model to be shown whole, so it saw the start and the end", tool)
		}
	}
}
