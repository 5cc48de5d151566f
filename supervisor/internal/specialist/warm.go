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
	path, agent := likeliest(t.Team, append(slices.Clip(t.Conversation.Turns), record.Exchange))
	m := r.Models.Opened(ctx, agent.Model)
	if !agent.UsesModel() || agent.Toolsets != nil || agent.Extends != "" || m == nil || !m.Serial || m.ReadRate() == 0 {
		return
	}
	w := r.newRun(t, Assignment{Path: path, Agent: agent})
	w.model = m
	w.tools = slices.Clone(agent.Tools)
	w.offerSearch()
	summarized := r.Summarizer.Done(t.Past)
	stop := r.Background.Go(ctx, func(ctx context.Context) {
		if background.Sleep(ctx, idleFor) != nil {
			return
		}
		w.warm(ctx, record)
		if summarized == nil {
			return
		}
		select {
		case <-summarized: // the summary has changed the prompt, and taken its place on the server
			w.warm(ctx, record)
		case <-ctx.Done():
		}
	})
	r.replaceWarming(&stop)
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

// warm gives up at any fault, which costs only the time that it would have saved.
func (w *run) warm(ctx context.Context, last *turn.Record) {
	conversation, errRecent := w.turn.Past.Turns.Recent(ctx)
	call, errCall := w.newCall(ctx, nil)
	hooks, errHooks := w.runner.Models.NewHooks(ctx)
	call.Request.Conversation = conversation
	call.Request.Message = "Hello"
	call.Settings.MaxOutputTokens = 1
	prompt, view, errBuild := history.Build(call.Request, w.budget())
	if cmp.Or(errRecent, errCall, errHooks, errBuild) != nil || float64(view.Tokens.Total()) < worthWarming*w.model.ReadRate() {
		return
	}
	if calls := turn.Calls(last.Steps); len(calls) > 0 {
		held := calls[len(calls)-1].View
		if held.StartsLike(view) && held.Recalled == nil {
			return
		}
	}
	_, _ = w.model.Generate(ctx, model.Request{Messages: prompt.Messages(), Tools: call.Request.Tools, Settings: call.Settings, Hooks: hooks})
}
