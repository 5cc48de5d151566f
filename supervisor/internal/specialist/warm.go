package specialist

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/background"
	"github.com/usher/usher/models/model"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/turn"
)

const (
	// idleFor tells a person who is reading from a program that has its next message ready.
	idleFor = 300 * time.Millisecond
	// worthWarming is the least reading, in seconds, that is done ahead.
	worthWarming = 1.0
)

// WarmLater has a server that keeps only one prompt read the likeliest next one while the user reads
// and types. Otherwise every change of agent costs the whole history again. The record is that of t.
func (r *Runner) WarmLater(ctx context.Context, t *Turn, record *turn.Record) {
	if !r.Warm || !t.Past.Stored() || record.Status != turn.OK {
		return
	}
	w := r.likeliestRun(ctx, t, append(slices.Clip(t.Conversation.Turns), record.Exchange))
	if w == nil || w.model.ReadRate() == 0 {
		return
	}
	summarized := r.Summarizer.Done(t.Past)
	stop := r.Background.Go(ctx, func(ctx context.Context) {
		if background.Sleep(ctx, idleFor) != nil {
			return
		}
		w.warmAfter(ctx, record)
		if summarized == nil {
			return
		}
		select {
		case <-summarized: // the summary has changed the prompt, and taken its place on the server
			w.warmAfter(ctx, record)
		case <-ctx.Done():
		}
	})
	r.replaceWarming(&stop)
}

// WarmFirst is [Runner.WarmLater] before a chat's first message. It also has the server load the model. Of t, only the team, the facts and the conversation count.
func (r *Runner) WarmFirst(ctx context.Context, t *Turn) {
	w := r.likeliestRun(ctx, t, t.Conversation.Turns)
	if !r.Warm || w == nil {
		return
	}
	stop := r.Background.Go(ctx, func(ctx context.Context) { w.warm(ctx, t.Conversation, new(turn.Record)) })
	r.replaceWarming(&stop)
}

// likeliestRun returns the agent that will probably answer after some turns, ready to build its
// request. It is nil unless that agent's server keeps only one prompt.
func (r *Runner) likeliestRun(ctx context.Context, t *Turn, turns []turn.Exchange) *run {
	path, agent := likeliest(t.Team, turns)
	m := r.Models.Opened(ctx, agent.Model)
	if !agent.UsesModel() || agent.Toolsets != nil || agent.Extends != "" || m == nil || !m.Serial {
		return nil
	}
	w := r.newRun(t, Assignment{Path: path, Agent: agent})
	w.model = m
	w.tools = slices.Clone(agent.Tools)
	w.offerSearch()
	return w
}

// StopWarming frees the server for a turn.
func (r *Runner) StopWarming() { r.replaceWarming(nil) }

func (r *Runner) replaceWarming(next *context.CancelFunc) {
	if stop := r.stopWarming.Swap(next); stop != nil {
		(*stop)()
	}
}

// likeliest is the latest agent to have answered among those that hold a conversation, or else the default.
func likeliest(team *agents.Team, turns []turn.Exchange) (path string, agent *agents.Agent) {
	const lookBack = 4
	for _, e := range slices.Backward(turns[max(0, len(turns)-lookBack):]) {
		a, err := team.Agent(e.Agent())
		if err == nil && a.Team == nil && a.History == 0 && !a.Summarizes && a.Extends == "" {
			return e.Agent(), a
		}
	}
	return "", team.DefaultAgent()
}

func (w *run) warmAfter(ctx context.Context, last *turn.Record) {
	if conversation, err := w.turn.Past.Turns.Recent(ctx); err == nil {
		w.warm(ctx, conversation, last)
	}
}

// warm gives up at any fault, which costs only the time that it would have saved.
func (w *run) warm(ctx context.Context, conversation turn.Conversation, last *turn.Record) {
	call, errCall := w.newCall(ctx, nil)
	hooks, errHooks := w.runner.Models.NewHooks(ctx)
	call.Request.Conversation = conversation
	call.Request.Message = "Hello"
	call.Settings.MaxOutputTokens = 1
	prompt, view, errBuild := history.Build(call.Request, w.budget())
	if cmp.Or(errCall, errHooks, errBuild) != nil || float64(view.Tokens.Total()) < worthWarming*w.model.ReadRate() {
		return
	}
	// After the agent's own answer the server holds all of it, unless something stood beside the message.
	if calls := turn.Calls(last.Steps); len(calls) > 0 && last.Agent() == cmp.Or(w.Path, w.Agent.Name) {
		held := calls[len(calls)-1].View
		if held.StartsLike(view) && held.Recalled == nil {
			return
		}
	}
	reply, err := w.model.Generate(ctx, model.Request{Messages: prompt.Messages(), Tools: call.Request.Tools, Settings: call.Settings, Hooks: hooks})
	w.model.NoteSent(view, err == nil)
	if err == nil { // the turns that follow may each read too little to show the model's speed
		w.model.NoteReadRate(reply.ReadRate())
	}
}
