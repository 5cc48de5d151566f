// Package llm makes one model call: it fits the request to the model's window, tries again
// when that is safe, counts what was spent, and learns the model's limits from the replies.
package llm

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/models/model"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/turn"
)

// Opener opens models by name.
type Opener interface {
	Open(ctx context.Context, name string) (*model.Model, error)
}

// LimitStore keeps what has been learned of models for later processes.
type LimitStore interface {
	Limits(ctx context.Context, key string) (turn.Limits, error)
	SaveLimits(ctx context.Context, key string, limits turn.Limits) error
}

// Config describes a [Client].
type Config struct {
	Models Opener
	// Default is the model that the name "" stands for, and ContextTokens its window if the user has stated that.
	Default       string
	ContextTokens int
	// HistoryTokens, if not 0, is the most history that a call gets.
	HistoryTokens int
	// Limits may be nil.
	Limits     LimitStore
	Middleware []ai.Middleware
}

// Client is the one way to a model. It is safe for concurrent use.
type Client struct {
	config Config
	// chosen, if set, has taken the place of the config's default.
	chosen atomic.Pointer[string]
	// rateLimited is when a provider last answered 429, in Unix seconds.
	rateLimited atomic.Int64
	// opened holds each *commonModel by its name.
	opened sync.Map
}

// New returns a client that opens models as they are asked for.
func New(c Config) *Client { return &Client{config: c} }

// Name returns the name of the model that a name, which may be "", stands for.
func (c *Client) Name(name string) string {
	return cmp.Or(name, *cmp.Or(c.chosen.Load(), &c.config.Default))
}

// SetDefault changes the model that the name "" stands for.
func (c *Client) SetDefault(name string) { c.chosen.Store(&name) }

// Open returns a model with what has been learned of its limits.
func (c *Client) Open(ctx context.Context, name string) (*Model, error) {
	name = c.Name(name)
	if m := c.Opened(ctx, name); m != nil {
		return m, nil
	}
	inner, err := c.config.Models.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	m := &commonModel{Model: inner, statedWindow: inner.Window, mostHistory: c.config.HistoryTokens, store: c.config.Limits}
	if name == c.config.Default {
		m.statedWindow = cmp.Or(inner.Window, c.config.ContextTokens)
	}
	if err := m.loadLimits(ctx); err != nil {
		return nil, err
	}
	first, _ := c.opened.LoadOrStore(name, m)
	return first.(*commonModel).forCaller(ctx), nil
}

// Opened returns a model if it has been opened, and otherwise nil.
func (c *Client) Opened(ctx context.Context, name string) *Model {
	value, ok := c.opened.Load(c.Name(name))
	if !ok {
		return nil
	}
	return value.(*commonModel).forCaller(ctx)
}

// Describe returns a model's profile and its default budget.
func (c *Client) Describe(ctx context.Context, name string) (model.Profile, history.Budget, error) {
	m, err := c.Open(ctx, name)
	if err != nil {
		return model.Profile{}, history.Budget{}, err
	}
	return m.Profile, m.gauge.Budget(0), nil
}

// BudgetWithoutModel is the room for an agent that is written in Go, and asks for so many tokens of history.
func (c *Client) BudgetWithoutModel(historyTokens int) history.Budget {
	return history.Budget{History: cmp.Or(historyTokens, c.config.HistoryTokens, history.DefaultTokens)}
}

// SideBySide reports whether a call to one model can run beside a call to another, which has been opened, at little risk:
// both are on one provider, which serves requests at once and has not been limiting them.
func (c *Client) SideBySide(ctx context.Context, name, other string) bool {
	const backOffFor = time.Minute
	m := c.Opened(ctx, other)
	if m == nil || m.Serial || time.Since(time.Unix(c.rateLimited.Load(), 0)) < backOffFor {
		return false
	}
	provider, _, _ := strings.Cut(c.Name(name), "/")
	return strings.HasPrefix(m.Name, provider+"/")
}

// NewHooks makes the host's middleware ready for one piece of work.
func (c *Client) NewHooks(ctx context.Context) ([]*ai.Hooks, error) {
	var all []*ai.Hooks
	for _, middleware := range c.config.Middleware {
		hooks, err := middleware.New(ctx)
		if err != nil {
			return nil, fmt.Errorf("middleware %s: %w", middleware.Name(), err)
		}
		all = append(all, cmp.Or(hooks, new(ai.Hooks)))
	}
	return all, nil
}
