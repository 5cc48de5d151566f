package supervisor

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/turn"
)

const (
	// idleFor tells a person who is reading from a program that has its next message ready.
	idleFor = 300 * time.Millisecond
	// worthWarming is the least reading, in seconds, that is done ahead.
	worthWarming = 1.0
)

// warmLater has a server that keeps only one prompt read the likeliest next one while the
// user reads and types. Otherwise every change of agent costs the whole history again.
func (r *run) warmLater(ctx context.Context) {
	path, agent := r.likeliest()
	if !r.config.Warm || !r.remembers() || r.record.Status != turn.OK || agent.Func != nil || agent.Toolsets != nil || agent.Extends != "" {
		return
	}
	m := r.opened(cmp.Or(agent.Model, r.config.Model))
	if m == nil || !m.Serial || m.Limits().ReadRate == 0 {
		return
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	r.stopWarming(&stop)
	r.background.Go(func() {
		defer stop()
		defer context.AfterFunc(r.alive, stop)()
		h, summarized := &handover{run: r, path: path, agent: agent, specialist: specialist{model: m, tools: agent.Tools}}, r.compactor.ended(r.record.Session)
		if sleep(ctx, idleFor) != nil {
			return
		}
		if r.warm(ctx, h); summarized == nil {
			return
		}
		select {
		case <-summarized: // which has changed the prompt, and taken its place
			r.warm(ctx, h)
		case <-ctx.Done():
		}
	})
}

// stopWarming cancels the reading ahead that is under way, and notes how to cancel the next.
func (s *Supervisor) stopWarming(next *context.CancelFunc) {
	if stop := s.warming.Swap(next); stop != nil {
		(*stop)()
	}
}

// likeliest is the latest agent to have answered among those that hold a conversation, or else the default.
func (r *run) likeliest() (string, *agents.Agent) {
	for _, e := range slices.Backward(r.conversation.After(r.conversation.Last().Turn - 4)) {
		if a, err := r.team.Agent(e.Agent()); err == nil && a.Team == nil && a.History == 0 && !a.Summarizes && a.Extends == "" {
			return e.Agent(), a
		}
	}
	return "", r.team.fallback()
}

// warm gives up at any fault, which costs only the time that it would have saved.
func (r *run) warm(ctx context.Context, h *handover) {
	conversation, err := r.recent(ctx, r.record.Session)
	c, errPrepare := h.prepare(ctx, nil)
	hooks, errHooks := r.newHooks(ctx)
	c.request.Conversation, c.request.Message, c.settings.MaxOutputTokens = conversation, "Hello", 1
	prompt, view, errBuild := history.Build(c.request, h.budget())
	if cmp.Or(err, errPrepare, errHooks, errBuild) != nil || float64(view.Tokens.Total()) < worthWarming*h.model.Limits().ReadRate {
		return
	}
	if calls := turn.Calls(r.record.Steps); len(calls) > 0 {
		last := calls[len(calls)-1].View
		if last.Instructions == view.Instructions && last.Summary == view.Summary && max(last.From, 1) == view.From && last.Recalled == nil {
			return // the server has it
		}
	}
	_, _ = h.model.Generate(ctx, models.Request{Messages: prompt.Messages(), Tools: c.request.Tools, Settings: c.settings, Hooks: hooks})
}
