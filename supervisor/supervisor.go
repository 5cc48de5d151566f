// Package supervisor routes each turn of a conversation to a team's
// specialists. It is a Genkit custom agent, and has one door of its own for
// front ends: [Supervisor.Send].
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/genkit"
	genkitx "github.com/firebase/genkit/go/genkit/exp"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
)

// Router says who may choose the agent.
type Router string

// The ways of routing.
const (
	// RouteAuto asks the model when the local router is unsure, unless the model is too small to route.
	RouteAuto Router = "auto"
	// RouteModel always asks the model.
	RouteModel Router = "model"
	// RouteLocal never asks the model, and takes the local router's best guess.
	RouteLocal Router = "local"
)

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
	Models *models.Set
	// Store keeps sessions. One that is a [Transcript] adds turn records, recall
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
	// Encoder defaults to none, with which the local router reads words alone.
	Encoder Encoder
	// CacheDir keeps what is computed from the team's files. Default none.
	CacheDir string
	// NoSpeculation keeps the likeliest specialist from starting beside a routing call.
	NoSpeculation bool
}

// Transcript is what usher's own store can do beyond a Genkit session store.
// The store package documents each method.
type Transcript interface {
	Lease(ctx context.Context, session, owner, team, holder string, message turn.Exchange) (release func(), err error)
	Commit(ctx context.Context, r *turn.Record, scope turn.Scope, parent, holder string) error
	MoveHead(ctx context.Context, session, from, to string) error
	Conversation(ctx context.Context, session string, size int, summarized bool) (turn.Conversation, error)
	history.Index

	Backlog(ctx context.Context, session string, through, size int) (turn.Conversation, []string, error)
	SaveSummary(ctx context.Context, snapshot, text string, usage turn.Usage) error

	Learning(ctx context.Context, scope turn.Scope) (turn.Learning, error)
	Lessons(ctx context.Context, scope turn.Scope) ([]turn.Lesson, error)

	Facts(ctx context.Context, owner string) ([]turn.Fact, error)
	Limits(ctx context.Context, model string) (turn.Limits, error)
	SaveLimits(ctx context.Context, model string, l turn.Limits) error
}

// Supervisor holds conversations. It is safe for concurrent use.
type Supervisor struct {
	config Config
	agent  *aix.Agent[turn.State]
	// transcript is nil with a plain store or none.
	transcript Transcript
	crew       atomic.Pointer[crew]
	compactor  compactor
	// held lists the sessions of a plain store that are in a turn.
	held sync.Map
	// rateLimited is when a provider last answered 429, in Unix seconds.
	rateLimited atomic.Int64
	encoder     func() (routing.Encoder, error)
	// background is the work that prepares routers. It ends with alive.
	background sync.WaitGroup
	alive      context.Context
	stop       context.CancelFunc

	mu     sync.Mutex
	gauged map[string]*gauged
}

// New defines the Genkit agent "supervisor" on g, which must have been
// initialized with [genkit.WithExperimental].
func New(g *genkit.Genkit, c Config) (*Supervisor, error) {
	if c.Models == nil {
		c.Models = models.Registered(g)
	}
	c.Router, c.HistoryMode = cmp.Or(c.Router, RouteAuto), cmp.Or(c.HistoryMode, Summarize)
	c.SummaryModel, c.MaxTurnTokens = cmp.Or(c.SummaryModel, c.Model), cmp.Or(c.MaxTurnTokens, DefaultMaxTurnTokens)
	if err := c.validate(); err != nil {
		return nil, err
	}
	s := &Supervisor{config: c, gauged: map[string]*gauged{}}
	s.alive, s.stop = context.WithCancel(context.Background())
	s.encoder = sync.OnceValues(func() (routing.Encoder, error) { return c.Encoder.Open(s.alive) })
	s.transcript, _ = c.Store.(Transcript)
	if err := s.SetTeam(c.Team); err != nil {
		return nil, err
	}
	options := []aix.AgentOption[turn.State]{aix.WithDescription[turn.State]("Shows each message to the right specialist.")}
	if c.Store != nil {
		options = append(options, aix.WithSessionStore(c.Store))
	}
	s.agent = genkitx.DefineCustomAgent(g, "supervisor", s.converse, options...)
	return s, nil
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
	return cmp.Or(c.Models.Validate(c.Model), c.Models.Validate(c.SummaryModel))
}

// Agent returns the supervisor as a Genkit agent. Its callers hold no lease, so
// of two turns at once on one session of a [Transcript], the later one fails.
func (s *Supervisor) Agent() *aix.Agent[turn.State] { return s.agent }

// Close abandons the work in the background. A later process takes it up again.
func (s *Supervisor) Close() {
	s.stop()
	s.compactor.cancel(func(*job) bool { return true })
	_ = s.Wait(context.Background())
	s.background.Wait()
}
