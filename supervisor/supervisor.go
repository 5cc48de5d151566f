// Package supervisor routes each turn of a conversation to a team's specialists. A turn comes
// in through [Supervisor.Send] or through the Genkit agent, and both lead to take in turn.go.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/usher/usher/supervisor/internal/handoff"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/genkit"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/background"
	"github.com/usher/usher/knowledge"
	"github.com/usher/usher/knowledge/document"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/internal/llm"
	"github.com/usher/usher/supervisor/internal/session"
	"github.com/usher/usher/supervisor/internal/specialist"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/models/model"
)

// Router says who may choose the agent.
type Router = routing.Mode

// The ways of routing.
const (
	// RouteAuto asks the model when the local router is unsure, unless the model is too small to route.
	RouteAuto = routing.ModeAuto
	// RouteModel always asks the model.
	RouteModel = routing.ModeModel
	// RouteLocal never asks the model, and takes the local router's best guess.
	RouteLocal = routing.ModeLocal
)

// Encoder says how to get the local router's sentence encoder.
type Encoder = routing.EncoderSource

// Models opens models by name. A *models.Set is one.
type Models interface {
	// Validate finds what is wrong with a name without asking any server.
	Validate(name string) error
	Open(ctx context.Context, name string) (*model.Model, error)
}

// HistoryMode says what becomes of turns that no longer fit.
type HistoryMode string

// The history modes. Recall works in both.
const (
	Summarize HistoryMode = "summarize"
	Trim      HistoryMode = "trim"
)

// DefaultMaxTurnTokens is the default of [Config.MaxTurnTokens].
const DefaultMaxTurnTokens = 200_000

// Config describes a supervisor. Team and Model are required.
type Config struct {
	Team *agents.Team
	// Model is for the routing call, the summary and every agent that names no other.
	Model string
	// Models opens models by name. Default those that Genkit has.
	Models Models
	// Store keeps sessions. usher's own adds turn records, recall, lessons
	// and lasting facts. Default none: the client keeps the state.
	Store aix.SessionStore[turn.State]
	// Router defaults to [RouteAuto].
	Router Router
	// HistoryMode defaults to [Summarize].
	HistoryMode HistoryMode
	// HistoryTokens is the most history that a call gets. Default 8,000, or less on a slow model.
	HistoryTokens int
	// ContextTokens is Model's window. Default what the server tells, or what its refusals show.
	ContextTokens int
	// SummaryModel defaults to Model.
	SummaryModel string
	// MaxTurnTokens is the most that one turn may spend. Default 200,000.
	MaxTurnTokens int
	// Encoder defaults to none, with which routing, documents and recall go by words alone.
	Encoder Encoder
	// CacheDir keeps what is computed from the team's files. Default none.
	CacheDir string
	// NoSpeculation keeps the likeliest specialist from starting beside a routing call.
	NoSpeculation bool
	// Warm lets a slow Ollama read the likeliest next prompt between turns.
	Warm bool

	// InitialState gives the host's state to a session that has none. The context has the caller.
	InitialState func(context.Context) any
	// Log gets a line for each failure of a webhook. Default none.
	Log *slog.Logger
	// Middleware wraps every model call and every tool call. Tools that it brings go to every specialist.
	Middleware []ai.Middleware
	// StateTransform and StreamTransform shape what the Genkit agent gives out, as Genkit's options of those names do.
	StateTransform  aix.StateTransform[turn.State]
	StreamTransform aix.StreamTransform
}

// Supervisor holds conversations. It is safe for concurrent use.
type Supervisor struct {
	config Config
	agent  *aix.Agent[turn.State]

	sessions    *session.Sessions
	router      atomic.Pointer[routing.Router]
	specialists *specialist.Runner
	summarizer  *history.Summarizer
	vectors     *history.Vectors
	reader      *document.Reader
	models      *llm.Client
	webhooks    *handoff.Sender
	// background has detached turns, and the work that is done between turns.
	background *background.Group
}

// New defines the Genkit agent "supervisor" on g, which must have been
// initialized with [genkit.WithExperimental].
func New(g *genkit.Genkit, c Config) (*Supervisor, error) {
	c = c.withDefaults(g)
	if err := c.validate(); err != nil {
		return nil, err
	}
	s := &Supervisor{config: c, background: background.NewGroup()}
	limits, _ := c.Store.(llm.LimitStore)
	s.models = llm.New(llm.Config{
		Models:        c.Models,
		Default:       c.Model,
		ContextTokens: c.ContextTokens,
		HistoryTokens: c.HistoryTokens,
		Limits:        limits,
		Middleware:    c.Middleware,
	})
	s.reader = newReader(c.CacheDir)
	s.vectors = history.NewVectors(func() *knowledge.Embedder { return s.router.Load().Library().Embedder() }, s.background)
	s.sessions = session.New(session.Config{
		Store:        c.Store,
		Summaries:    c.HistoryMode == Summarize,
		HistoryBytes: s.historyBytes,
		InitialState: c.InitialState,
		MaxTokens:    c.MaxTurnTokens,
		Reader:       s.reader,
		Vectors:      s.vectors,
	})
	s.summarizer = history.NewSummarizer(history.SummarizerConfig{
		Models:     s.models,
		Model:      c.SummaryModel,
		Budget:     func(ctx context.Context) (history.Budget, error) { return s.specialists.Budget(ctx, s.Team()) },
		MaxTokens:  c.MaxTurnTokens,
		Off:        c.HistoryMode == Trim,
		Background: s.background,
	})
	s.specialists = &specialist.Runner{Models: s.models, Summarizer: s.summarizer, Background: s.background, Warm: c.Warm, Speculate: !c.NoSpeculation}
	queue, _ := c.Store.(handoff.Queue)
	s.webhooks = &handoff.Sender{Queue: queue, Team: s.Team, Background: s.background, Log: c.Log}
	if err := s.SetTeam(c.Team); err != nil {
		return nil, err
	}
	if err := s.defineAgent(g); err != nil {
		return nil, err
	}
	return s, nil
}

func (c Config) withDefaults(g *genkit.Genkit) Config {
	if c.Models == nil {
		c.Models = model.Registered{Genkit: g}
	}
	c.Router = cmp.Or(c.Router, RouteAuto)
	c.HistoryMode = cmp.Or(c.HistoryMode, Summarize)
	c.MaxTurnTokens = cmp.Or(c.MaxTurnTokens, DefaultMaxTurnTokens)
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	c.Encoder = c.Encoder.Shared()
	return c
}

func (c Config) validate() error {
	switch {
	case c.Team == nil || c.Model == "":
		return errors.New("a supervisor needs a team and a model")
	case c.Router != RouteAuto && c.Router != RouteModel && c.Router != RouteLocal:
		return fmt.Errorf("the router is %q; want auto, model or local", c.Router)
	case c.HistoryMode != Summarize && c.HistoryMode != Trim:
		return fmt.Errorf("the history mode is %q; want summarize or trim", c.HistoryMode)
	case min(c.HistoryTokens, c.ContextTokens, c.MaxTurnTokens) < 0:
		return errors.New("a number of tokens cannot be negative")
	}
	return cmp.Or(c.Models.Validate(c.Model), c.Models.Validate(cmp.Or(c.SummaryModel, c.Model)))
}

// Model returns the name of the model for every call that names no other.
func (s *Supervisor) Model() string { return s.models.Name("") }

// SetModel puts another model in the place of [Config.Model], for all sessions. It opens the
// model first, which may download it. One that its server does not have changes nothing.
func (s *Supervisor) SetModel(ctx context.Context, name string) error {
	if err := s.config.Models.Validate(name); err != nil {
		return err
	}
	m, err := s.models.Open(ctx, name)
	if err == nil {
		_, err = m.Check(ctx)
	}
	if err == nil {
		s.models.SetDefault(name)
	}
	return err
}

// Close cancels detached turns, and abandons summaries for a later process to take up. It leaves the team and the store open.
func (s *Supervisor) Close() {
	s.background.Stop()
	s.reader.Close()
}
