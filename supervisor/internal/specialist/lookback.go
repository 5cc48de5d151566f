package specialist

import (
	"context"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// lookBack adds to a request what bears on it of the turns that it cannot show in order.
func (w *run) lookBack(ctx context.Context, request *history.Request) {
	if len(request.Conversation.Turns) == 0 || w.Agent.History == agents.NoHistory {
		return
	}
	view := w.view(*request)
	if view.Tokens.Total() > w.budget().Room() { // the message itself does not fit
		return
	}
	outgrown := view.From != 1
	if outgrown && w.Agent.Summarizes && !routing.Pasted(request.Message) {
		view = w.catchUp(ctx, request, view)
	}
	if outgrown && w.Agent.History == 0 { // an agent that asks for little is expected to miss turns
		w.emit(turn.Event{Kind: turn.Compacted, Step: turn.Step{Kind: turn.ModelStep, View: view}})
	}
	// A tiny model overlooks what the user has stated, so that is quoted beside the question even while it is in view.
	overlooks := w.profile().Tiny() && !w.Agent.Summarizes
	if !outgrown && !overlooks {
		return
	}
	request.Quotes = w.recall(ctx)
	if !overlooks {
		return
	}
	if stated := history.Statements(request.Quotes); stated != nil {
		request.Quotes = stated
	}
}

// recall searches the transcript for the message, once for all the turn's agents.
func (w *run) recall(ctx context.Context) []history.Quote {
	t := w.turn
	if !t.Past.Stored() {
		return nil
	}
	t.recall.Do(func() {
		// The end of one agent's work must not cut the search short for the others.
		quotes, err := t.Past.Recall(context.WithoutCancel(ctx), t.Conversation.Last().Turn, t.Input, tools.CallerOf(ctx).Now())
		if err != nil {
			w.notify("earlier turns could not be searched: %v", err)
		}
		t.quotes = quotes
	})
	return t.quotes
}

func (w *run) view(request history.Request) turn.View {
	_, view, _ := history.Build(request, w.budget()) // the call will report a message that is too large
	return view
}

// catchUp closes the gap between the summary and the turns in view, so that a
// recap covers the whole conversation, or says what it leaves out.
func (w *run) catchUp(ctx context.Context, request *history.Request, view turn.View) turn.View {
	t := w.turn
	summarizer := w.runner.Summarizer
	if view.From > view.Summary+1 && t.Past.Stored() && !summarizer.Off() && w.awaitConfirmation(ctx) == nil {
		w.emit(turn.Event{Kind: turn.Progress, Text: "catching up on the conversation"})
		summary, _ := summarizer.Through(ctx, t.Past, view.From-1, t.Meter, w.Step) // what is still missing is told below
		if summary.Through > request.Conversation.Summary.Through {
			request.Conversation.Summary = summary
			view = w.view(*request)
		}
	}
	if view.From > view.Summary+1 {
		w.notify("turns %d to %d are in no summary, so a recap may leave them out", view.Summary+1, view.From-1)
	}
	return view
}
