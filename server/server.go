// Package server puts a supervisor behind Genkit's agent protocol, OpenAI's chat
// completions, A2A and a web page, as one [http.Handler], and offers it to MCP clients.
package server

import (
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/usher/usher/supervisor/turn"

	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/firebase/genkit/go/core/status"
	"github.com/rs/cors"

	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/tools"
)

// The defaults of [Config].
const (
	DefaultMaxBodyBytes = 32 << 20
	DefaultMaxTurns     = 1024
)

// Config describes a handler. Supervisor is required.
type Config struct {
	Supervisor *supervisor.Supervisor
	// Store is the supervisor's, if that is usher's own. The page lists its sessions, and /readyz asks it.
	Store *store.Store

	// Authenticate, if set, says who every request is from, and tokens are not looked at. Its error is a 401.
	Authenticate func(*http.Request) (tools.Caller, error)
	// Tokens holds the bearer tokens. Default Store. Until it has one, a request to loopback is from [Anonymous].
	Tokens *store.Store
	// NoAnonymous refuses that too.
	NoAnonymous bool
	// Origins are the other sites, such as https://app.example.com, whose pages may call it.
	Origins []string

	// MaxBodyBytes defaults to 32 MiB, which holds the largest file in base64, and MaxTurns, the most under way at once, to 1,024.
	MaxBodyBytes int64
	MaxTurns     int
	// Quota limits each user, where their token has no limit of its own. AtOnce defaults to 32 and PerMinute to 600,
	// but for [Anonymous] and those who came by a link. [turn.NoLimit] lifts one.
	Quota turn.Quota
	// KeepAlive is the longest that a stream stays silent. Default 15 seconds.
	KeepAlive time.Duration
	// Now is the clock that turns read, for a run that is to be repeated. Default [time.Now].
	Now func() time.Time
	// Log gets a line for each request and each turn, and never a message's text. Default none.
	Log *slog.Logger
	// RefreshTeam, if set, gives the supervisor its team's files as they now are. It lets an operator save to them from the page.
	RefreshTeam func() error
}

// Handler serves a supervisor. With [http.StripPrefix] it works under any prefix.
type Handler struct {
	config  Config
	routes  http.Handler
	metrics *metrics
	links   links
	quotas  *quotas
	zone    *time.Location
	// detached holds each *detachedTurn that is under way by its snapshot.
	detached sync.Map
	// saving is held while the team's files are compared and written.
	saving sync.Mutex

	// draining is closed by Drain, and idle once no turn is under way after that.
	draining, idle chan struct{}
	mu             sync.Mutex
	turns          int
}

// New returns a handler.
func New(c Config) (*Handler, error) {
	if c.Supervisor == nil || c.MaxBodyBytes < 0 || c.MaxTurns < 0 {
		return nil, errors.New("a server needs a supervisor, and no negative limit")
	}
	c.Tokens = cmp.Or(c.Tokens, c.Store)
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	c.MaxBodyBytes = cmp.Or(c.MaxBodyBytes, DefaultMaxBodyBytes)
	c.MaxTurns = cmp.Or(c.MaxTurns, DefaultMaxTurns)
	c.KeepAlive = cmp.Or(c.KeepAlive, 15*time.Second)
	var err error
	c.Origins, err = checkOrigins(c.Origins)
	if err != nil {
		return nil, err
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	h := &Handler{config: c, quotas: newQuotas(), zone: ownZone(), draining: make(chan struct{}), idle: make(chan struct{})}
	h.metrics = newMetrics(h.underWay)
	mux := http.NewServeMux()
	for _, r := range h.table() {
		mux.Handle(r.pattern, h.serve(r))
	}
	mux.Handle("/", h.serve(route{"unknown", anyone, func(c *call) error { return unrouted(mux, c) }}))
	h.routes = cors.New(cors.Options{
		AllowOriginFunc: h.listed, AllowedHeaders: []string{"*"}, ExposedHeaders: []string{"Retry-After", agentHeader}, MaxAge: 600,
	}).Handler(mux)
	return h, nil
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.routes.ServeHTTP(w, r) }

type route struct {
	pattern string
	access  access
	handle  func(*call) error
}

func (h *Handler) table() []route {
	const agent = "POST /agents/supervisor"
	const turn = " /api/sessions/{session}/turns/{turn}"
	return []route{
		{agent, users, h.withinQuota(h.limited(h.agentTurn))},
		{agent + "/getSnapshot", users, h.getSnapshot},
		{agent + "/waitForSnapshot", users, h.waitForSnapshot},
		{agent + "/abort", users, h.abort},

		{"POST /v1/chat/completions", users, h.withinQuota(h.limited(h.complete))},
		{"GET /v1/models", users, h.listModels},
		{"GET /v1/models/{model...}", users, h.getModel},

		{"GET " + a2asrv.WellKnownAgentCardPath, anyone, h.a2aCard},
		{"POST " + a2aPath, users, h.a2aRequest},

		{"GET /healthz", anyone, func(c *call) error { return c.reply(health{"ok"}) }},
		{"GET /readyz", anyone, h.ready},
		{"GET /metrics", users, h.metrics.serve},

		{"GET /{$}", anyone, servePage},
		{"GET /page/{file...}", anyone, servePage},
		{"POST /api/signin", anyone, h.signIn},
		{"POST /api/signout", users, h.signOut},
		{"GET /api/me", users, h.withFreshTeam(h.me)},
		{"GET /api/sessions", users, h.listSessions},
		{"GET /api/sessions/{session}", users, h.showSession},
		{"GET /api/sessions/{session}/export", users, h.exportSession},
		{"POST /api/sessions/{session}/title", users, h.renameSession},
		{"POST /api/sessions/{session}/delete", users, h.withinQuota(h.deleteSession)},
		{"POST /api/turns", users, h.withinQuota(h.limited(h.withFreshTeam(h.startTurn)))},
		{"GET /api/turns/{snapshot}", users, h.followTurn},
		{"POST" + turn + "/correct", users, h.withinQuota(h.correct)},
		{"GET" + turn, operators, h.showTurn},
		{"GET" + turn + "/calls/{call}", operators, h.showRequest},
		{"GET /api/handoffs", operators, h.listHandOffs},
		{"POST /api/sessions/{session}/reply", operators, h.replyAsPerson},
		{"GET /api/team", operators, h.showTeam},
		{"POST /api/team", operators, h.saveTeam},
		{"POST /api/bench", operators, h.limited(h.withFreshTeam(h.bench))},
		{"POST /api/cases", operators, h.readCases},
	}
}

type health struct {
	Status string `json:"status"`
}

var errDraining = refuse(status.Unavailable, "the server is shutting down; try again")

func (h *Handler) ready(c *call) error {
	if closed(h.draining) {
		return errDraining
	}
	ctx, cancel := context.WithTimeout(c.ctx, 2*time.Second)
	defer cancel()
	if s := h.config.Store; s != nil && s.Ping(ctx) != nil {
		return refuse(status.Unavailable, "the store cannot be reached")
	}
	return c.reply(health{"ready"})
}

// limited refuses a turn that there is no room for, before its body is read.
func (h *Handler) limited(handle func(*call) error) func(*call) error {
	return func(c *call) error {
		h.mu.Lock()
		draining := closed(h.draining)
		full := h.turns >= h.config.MaxTurns
		if !draining && !full {
			h.turns++
		}
		h.mu.Unlock()
		switch {
		case draining:
			return errDraining
		case full:
			return refuse(status.ResourceExhausted, "too many turns are under way; try again")
		}
		defer c.afterTurn(h.leave)
		return handle(c)
	}
}

func (h *Handler) leave() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.turns--
	if h.turns == 0 && closed(h.draining) {
		close(h.idle)
	}
}

func (h *Handler) underWay() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.turns
}

// Drain refuses new turns, and returns when those under way have ended, detached ones too, or ctx has.
func (h *Handler) Drain(ctx context.Context) error {
	h.mu.Lock()
	if !closed(h.draining) {
		close(h.draining)
		if h.turns == 0 {
			close(h.idle)
		}
	}
	h.mu.Unlock()
	select {
	case <-h.idle:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
