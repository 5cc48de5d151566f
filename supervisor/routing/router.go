// Package routing decides who answers: a local classifier where it is sure, and otherwise a model
// that sees the specialists as tools. Turns, measurements and tuning all ask the same [Router].
package routing

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/firebase/genkit/go/ai"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/background"
	"github.com/usher/usher/knowledge"
	"github.com/usher/usher/supervisor/internal/llm"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// Mode says who may choose the agent.
type Mode string

// The ways of routing.
const (
	// ModeAuto asks the model when the local router is unsure, unless the model is too small to route.
	ModeAuto Mode = "auto"
	// ModeModel always asks the model.
	ModeModel Mode = "model"
	// ModeLocal never asks the model, and takes the local router's best guess.
	ModeLocal Mode = "local"
)

// Config is what a [Router] needs beside its team. A supervisor makes it.
type Config struct {
	Mode   Mode
	Models *llm.Client
	// MaxTokens is the most that work outside a turn may spend.
	MaxTokens int
	Encoder   EncoderSource
	// Cache keeps what is computed from the team's files. With CacheReplies it also keeps the routing model's choices.
	Cache        Cache
	CacheReplies bool
	// Lessons may be nil, and then the team's files are all that is learned from.
	Lessons LessonStore
	// Library has the documents of the team's agents.
	Library    *knowledge.Library
	Background *background.Group

	// hidden has the wording of the examples and lessons that a measurement leaves out.
	hidden map[string]bool
}

func (c *Config) hides(example agents.Case) bool {
	return c.hidden != nil && c.hidden[wordingOf(example.Input)]
}

// Router says who answers for one version of a team. It is safe for concurrent use.
type Router struct {
	mode Mode
	top  *level
	// narrowed holds the routers of users who reach only some agents.
	narrowed *lru.Cache[string, *Router]
}

// level routes among the members of one team: the top one, or a nested one.
type level struct {
	config *Config
	team   *agents.Team
	// prefix is what its members' paths start with.
	prefix string
	inner  map[string]*level
	// tools are the members as the routing model sees them.
	tools []*ai.ToolDefinition
	local *classifiers
	// documents lists each member's knowledge paths. It is nil if no member has any.
	documents [][]string
	// toldUnused is set once the user knows that the routing prompt has no effect.
	toldUnused *atomic.Bool
}

// New returns the router of a team, or what is wrong with the team. It trains nothing until it is asked.
func New(team *agents.Team, c Config) (*Router, error) {
	if c.Encoder.Larger != nil && !GainsFromLargerEncoder(team) {
		c.Encoder.Larger = nil
	}
	return newRouter(team, &c, "")
}

// newRouter takes a variant to tell its cached classifiers from those of other routers with the same folder.
func newRouter(team *agents.Team, c *Config, variant string) (*Router, error) {
	if err := team.Validate(); err != nil {
		return nil, err
	}
	top := team
	cases := team.Examples()
	scope := ScopeOf(team, "")
	toldUnused := new(atomic.Bool)
	var build func(team *agents.Team, prefix string) *level
	build = func(team *agents.Team, prefix string) *level {
		roster := rosterOf(team, prefix, cases)
		roster.Home = scope.Team + variant + prefix
		if c.hidden != nil {
			roster.Cases = slices.DeleteFunc(roster.Cases, c.hides)
			roster.Temporary = true
		}
		l := &level{config: c, team: team, prefix: prefix, inner: map[string]*level{}, tools: Tools(roster), toldUnused: toldUnused}
		l.local = newClassifiers(c, roster, top, scope, prefix)
		for _, a := range team.Agents {
			if roster.Documented != nil {
				l.documents = append(l.documents, a.Documents())
			}
			if a.Team != nil {
				l.inner[a.Name] = build(a.Team, prefix+a.Name+"/")
			}
		}
		return l
	}
	narrowed, _ := lru.New[string, *Router](64) // only a size of 0 fails
	return &Router{mode: c.Mode, top: build(team, ""), narrowed: narrowed}, nil
}

// Team returns the team that the router chooses from.
func (r *Router) Team() *agents.Team { return r.top.team }

// Library returns the one that has the team's documents.
func (r *Router) Library() *knowledge.Library { return r.top.config.Library }

// Scope says which of a user's lessons hold for the router.
func (r *Router) Scope(owner string) turn.Scope { return r.top.local.scopeOf(owner) }

// In returns the same router in another mode.
func (r *Router) In(mode Mode) *Router {
	other := *r
	other.mode = mode
	return &other
}

// For returns the router as a caller knows it. Agents out of their reach are not in its team, so no route can lead to one.
func (r *Router) For(caller tools.Caller) (*Router, error) {
	if caller.Agents == nil {
		return r, nil
	}
	team := r.Team().Only(caller.Agents)
	if team.Agents == nil {
		return nil, turn.ErrNoAgents
	}
	key := strings.Join(team.Specialists(), " ")
	if known, ok := r.narrowed.Get(key); ok {
		return known, nil
	}
	narrowed, err := newRouter(team, r.top.config, "\x00"+key)
	if err != nil {
		return nil, err
	}
	r.narrowed.Add(key, narrowed)
	return narrowed, nil
}

// all lists the level and those below it.
func (l *level) all() []*level {
	levels := []*level{l}
	for _, inner := range l.inner {
		levels = append(levels, inner.all()...)
	}
	return levels
}

// Prepare starts in the background what routing will need, so that a first message finds it ready.
func (r *Router) Prepare() {
	if paths := r.Team().Documents(); paths != nil {
		r.Library().Prepare(paths)
	}
	for _, l := range r.top.all() {
		if len(l.team.Agents) > 1 && r.mode != ModeModel {
			l.local.prepare()
		}
	}
}

// AwaitEncoder returns when the encoder has read the team's examples and documents, which a turn never waits for.
// Its error is why words work alone, or that of ctx. Progress, if set, is told of them as they are encoded.
func (r *Router) AwaitEncoder(ctx context.Context, progress func(done, total int)) error {
	var failure error
	for _, l := range r.top.all() {
		failure = cmp.Or(failure, l.local.awaitEncoder(ctx, progress))
	}
	if paths := r.Team().Documents(); paths != nil && failure == nil && r.Library().Embedder() != nil {
		return r.Library().Complete(ctx, paths, progress)
	}
	return failure
}

// RetrainLater trains on a committed turn's lesson in the background, and so not on the next turn's time.
func (r *Router) RetrainLater(ctx context.Context, record *turn.Record) {
	if record.Lesson != nil && r.mode != ModeModel {
		r.top.local.retrainLater(ctx)
	}
}

// Forget drops all lessons from memory. Those that are still stored are read again.
func (r *Router) Forget() {
	for _, l := range r.top.all() {
		l.local.personal.purge()
	}
	r.narrowed.Purge()
}
