package llm

import (
	"github.com/usher/usher/tools"

	"cmp"
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/usher/usher/models/model"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/turn"
)

// Model is a model with what has been learned of its limits, for one user.
type Model struct {
	*commonModel
	gauge *history.Gauge
}

// commonModel is what all users of a model share.
type commonModel struct {
	*model.Model
	// common is the local user's gauge too, and the one that is stored.
	common *history.Gauge
	gauges *lru.Cache[string, *history.Gauge]
	// statedWindow is the window that needs no learning, or 0.
	statedWindow int
	// mostHistory, if not 0, caps every budget's history.
	mostHistory int
	askWindow   sync.Once
	// prompts holds each agent's lastPrompt.
	prompts sync.Map
	// latest is the last request that the server has read, whoever sent it. It is nil if that is unknown.
	latest atomic.Pointer[lastPrompt]

	store LimitStore
	mu    sync.Mutex
	saved turn.Limits
}

// forCaller returns the model as the context's caller knows it.
func (m *commonModel) forCaller(ctx context.Context) *Model {
	caller := tools.CallerOf(ctx)
	if caller.Local() {
		return &Model{commonModel: m, gauge: m.common}
	}
	gauge, known := m.gauges.Get(caller.Owner())
	if !known {
		gauge = m.common.ForUser()
		m.gauges.Add(caller.Owner(), gauge)
	}
	return &Model{commonModel: m, gauge: gauge}
}

// Budget returns the room in a call by an agent that asks for so many tokens of history, or with 0 for the default.
func (m *Model) Budget(historyTokens int, settings model.Settings) history.Budget {
	if m.mostHistory > 0 {
		historyTokens = min(cmp.Or(historyTokens, m.mostHistory), m.mostHistory)
	}
	budget := m.gauge.Budget(historyTokens)
	budget.Reply = settings.MaxOutputTokens
	slow := historyTokens == 0 && budget.History < history.DefaultTokens
	if last := m.latest.Load(); slow && last != nil && time.Since(last.at) < history.CacheLasts {
		budget.Cached = last.view
	}
	return budget
}

// ReadRate is how many uncached prompt tokens the model reads a second, or 0 if that is unknown.
func (m *Model) ReadRate() float64 { return m.gauge.Limits().ReadRate }

// NoteReadRate learns from a request that was made outside a turn. A rate of 0 is unknown.
func (m *Model) NoteReadRate(rate float64) { m.gauge.Observe(history.Budget{}, 0, 0, rate) }

func (m *commonModel) loadLimits(ctx context.Context) error {
	if m.store != nil {
		saved, err := m.store.Limits(ctx, m.Key)
		if err != nil {
			return err
		}
		m.saved = saved
	}
	m.Quirks.Restore(m.saved.Quirks)
	const mostUsers = 10_000
	m.gauges, _ = lru.New[string, *history.Gauge](mostUsers) // only a size of 0 fails
	m.common = history.NewGauge(m.saved)
	if m.statedWindow > 0 {
		m.common.SetWindow(m.statedWindow)
	}
	return nil
}

// learnWindow asks the server for an unknown window, once, and reports whether
// that told anything. Small requests fit any model, and need not wait for it.
func (m *Model) learnWindow(ctx context.Context, tokens int) (learned bool) {
	const fitsAnyModel = 700
	if tokens <= fitsAnyModel || m.gauge.Limits().Window > 0 {
		return false
	}
	m.askWindow.Do(func() {
		if window := m.AskWindow(ctx); window > 0 {
			m.gauge.SetWindow(window)
		}
	})
	return m.gauge.Limits().Window > 0
}

// saveLimits stores the model's limits for later processes, when they have changed by enough to matter.
func (m *Model) saveLimits(ctx context.Context) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.common.Limits()
	now.Quirks = m.Quirks.String()
	if now.Window == m.statedWindow { // a setting must not outlast the run that had it
		now.Window = m.saved.Window
		now.Ceiling = m.saved.Ceiling
	}
	near := func(a, b float64) bool { return math.Abs(a-b) <= b/10 }
	if m.store == nil || now.Window == m.saved.Window && now.Quirks == m.saved.Quirks && near(now.Ratio, m.saved.Ratio) && near(now.ReadRate, m.saved.ReadRate) {
		return
	}
	if m.store.SaveLimits(ctx, m.Key, now) == nil { // otherwise it is learned again
		m.saved = now
	}
}

// tellQuirks tells the user of the settings that the model has turned out to refuse.
func (m *Model) tellQuirks(emit func(turn.Event)) {
	for _, notice := range m.Quirks.TakeNotices() {
		emit(turn.Event{Kind: turn.Notice, Text: notice})
	}
}

// lastPrompt is an agent's latest call on a model, whose start a prompt cache may still hold.
type lastPrompt struct {
	session string
	view    turn.View
	at      time.Time
}

// NoteSent remembers what the server holds after a request. One that it has not read to
// the end has still taken the place of the request before it, unless they start alike.
func (m *Model) NoteSent(view turn.View, read bool) {
	switch last := m.latest.Load(); {
	case read:
		view.Passages = nil // only the hashes are needed, and this outlives the turn
		m.latest.Store(&lastPrompt{view: view, at: time.Now()})
	case last != nil && (last.view.OpeningHash != view.OpeningHash || !last.view.StartsLike(view)):
		m.latest.Store(nil)
	}
}

// NotePrompt remembers an agent's call, if the provider showed that it has a cache.
func (m *Model) NotePrompt(session, agent string, call *turn.Step) {
	if call.Usage.CachedTokens > 0 {
		m.prompts.Store(agent, lastPrompt{session: session, view: call.View, at: time.Now()})
	}
}

// Uncached estimates how many tokens of an agent's request the provider must read afresh.
func (m *Model) Uncached(session, agent string, view turn.View) int {
	value, _ := m.prompts.Load(agent)
	last, ok := value.(lastPrompt)
	if !ok || last.session != session || time.Since(last.at) > history.CacheLasts || !last.view.StartsLike(view) {
		return view.Tokens.Total()
	}
	cached := last.view.Tokens
	return view.Tokens.Total() - cached.Tools - cached.Instructions - cached.Summary - cached.Turns
}
