package specialist

import (
	"cmp"

	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/models/model"

	"github.com/usher/usher/internal/crash"

	"context"
	"fmt"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/turn"
)

// handOff tells the user that a person takes over. The turn's ending makes that so.
func (w *run) handOff() error {
	if !w.turn.CanHandOff {
		return &turn.AnswerError{Status: status.FailedPrecondition, Message: "a person cannot take over here, since usher's store does not keep this conversation"}
	}
	message := cmp.Or(w.Agent.Human.Message, agents.DefaultHandOffMessage)
	w.say(message)
	if w.withheld { // the answer would have been JSON
		w.notify("%s", message)
	}
	return nil
}

// askRemote has an agent on another server answer.
func (w *run) askRemote(ctx context.Context) error {
	w.emit(turn.Event{Kind: turn.Progress, Text: "asking " + w.Path + "'s server"})
	err := w.callFunc(ctx, w.Agent.Remote.Ask)
	if err == nil || ctx.Err() != nil {
		return err
	}
	return &turn.AnswerError{Status: status.Unavailable, Message: "the remote agent " + w.Path + " failed", Cause: err}
}

// callFunc has a specialist that is written in Go answer.
func (w *run) callFunc(ctx context.Context, answer agents.Func) error {
	request, err := w.request()
	if err != nil {
		return err
	}
	if err := w.addMaterial(ctx, &request); err != nil {
		return err
	}
	w.lookBack(ctx, &request)
	prompt, view, _ := history.Build(request, w.budget()) // with no window, any message fits
	w.noteShown(view)
	asked := agents.Request{Message: request.Message, Task: w.Task, Messages: prompt.Messages()}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	most := w.turn.Meter.MostBytes()
	say := func(piece string) {
		if w.answer.Len() < most {
			w.say(text.Valid(piece))
			return
		}
		w.cut = ai.FinishReasonLength
		stop()
	}
	err = crash.Guard(w.Path, func() error { return answer(ctx, asked, say) })
	if w.cut != "" {
		w.noteCut(&model.Reply{Finish: w.cut})
		return nil
	}
	if err == nil && text.Blank(w.answer.String()) {
		return fmt.Errorf("%s gave no answer", w.Path)
	}
	return err
}
