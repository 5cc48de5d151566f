package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

func (s *Supervisor) recent(ctx context.Context, session string) (turn.Conversation, error) {
	return s.transcript.Conversation(ctx, session, s.historyBytes(), s.config.HistoryMode == Summarize)
}

// lookBack adds to a request what bears on it of the turns that it cannot show in order.
func (h *handover) lookBack(ctx context.Context, c *call) {
	r, request := h.run, &c.request
	if len(request.Conversation.Turns) == 0 || h.agent.History == agents.NoHistory {
		return
	}
	v := h.view(*request)
	if v.Tokens.Total() > h.budget().Room() { // the message itself does not fit
		return
	}
	outgrown, echoes := v.From != 1, h.model.Tiny() && !h.agent.Summarizes
	if outgrown && h.agent.Summarizes && !routing.Pasted(r.record.Input) {
		v = h.catchUp(ctx, request, v)
	}
	if outgrown && h.agent.History == 0 { // an agent that asks for little is expected to miss turns
		h.emit(turn.Event{Kind: turn.Compacted, Step: turn.Step{Kind: turn.ModelStep, View: v}})
	}
	if !r.remembers() || !outgrown && !echoes {
		return
	}
	r.recalled.Do(func() {
		var err error
		// The result serves all the turn's agents, so the end of one must not cut it short.
		if r.quotes, err = history.Recall(context.WithoutCancel(ctx), r.transcript, r.record.Session, r.record.Turn-1, r.record.Input, r.caller.Now()); err != nil {
			h.emit(turn.Event{Kind: turn.Notice, Text: "earlier turns could not be searched: " + err.Error()})
		}
	})
	if request.Quotes = r.quotes; echoes {
		echo(c)
	}
}

func (h *handover) view(request history.Request) turn.View {
	_, view, _ := history.Build(request, h.budget()) // the call will report a message that is too large
	return view
}

// catchUp closes the gap between the summary and the turns in view, so that a
// recap covers the whole conversation, or says what it leaves out.
func (h *handover) catchUp(ctx context.Context, request *history.Request, v turn.View) turn.View {
	r := h.run
	if v.From > v.Summary+1 && r.remembers() && r.config.HistoryMode == Summarize && h.confirmed(ctx) == nil {
		h.emit(turn.Event{Kind: turn.Progress, Text: "catching up on the conversation"})
		until := func(c turn.Conversation, b history.Budget) int { return max(history.Due(c, b), v.From-1) }
		_, _ = r.compactNow(ctx, &r.ledger, h.step, r.record.Session, until) // what is still missing is told below
		if c, err := r.recent(ctx, r.record.Session); err == nil {
			request.Conversation = turn.Conversation{Summary: c.Summary, Turns: request.Conversation.Turns}
			v = h.view(*request)
		}
	}
	if v.From > v.Summary+1 {
		h.emit(turn.Event{Kind: turn.Notice, Text: fmt.Sprintf("turns %d to %d are in no summary, so a recap may leave them out", v.Summary+1, v.From-1)})
	}
	return v
}

// mainBudget is the default agent's, by which the conversation is summarized.
func (s *Supervisor) mainBudget(ctx context.Context) (history.Budget, error) {
	a := s.crew.Load().fallback()
	m, err := s.open(ctx, cmp.Or(a.Model, s.config.Model))
	if err != nil {
		return history.Budget{}, err
	}
	return s.budget(m, max(a.History, 0), a.Settings), nil
}

// Context returns the default agent's budget, and how it would be spent on the
// session's next turn, before the message and what is recalled for it.
func (s *Supervisor) Context(ctx context.Context, session *Session) (history.Budget, turn.View, error) {
	a := s.crew.Load().fallback()
	request := history.Request{Instructions: a.Instructions}
	for _, tool := range a.Tools {
		request.Tools = append(request.Tools, models.Describe(tool))
	}
	b, err := s.mainBudget(ctx)
	if err == nil {
		request.Conversation, err = s.Conversation(ctx, session)
	}
	if err == nil && s.transcript != nil {
		request.Facts, err = s.transcript.Facts(ctx, tools.CallerOf(ctx).User)
	}
	if err != nil {
		return b, turn.View{}, err
	}
	_, view, err := history.Build(request, b)
	return b, view, err
}

// Conversation returns the summary and the latest turns that a session's next turn will start from.
func (s *Supervisor) Conversation(ctx context.Context, session *Session) (turn.Conversation, error) {
	if s.transcript == nil {
		state, _, err := s.stateOf(ctx, session)
		if err != nil {
			return turn.Conversation{}, err
		}
		return turn.FromMessages(state.Messages), nil
	}
	_, owner, err := s.transcript.Locate(ctx, session.ID, "")
	switch {
	case errors.Is(err, store.ErrNotFound):
		return turn.Conversation{}, nil
	case err != nil || !mayRead(ctx, owner):
		return turn.Conversation{}, cmp.Or(err, errNoSession)
	}
	return s.recent(ctx, session.ID)
}
