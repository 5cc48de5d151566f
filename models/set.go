// Package models connects Genkit to Ollama, OpenAI, Azure and compatible servers,
// Anthropic, Gemini and a starter model, and makes them fail in the same ways.
package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/usher/usher/models/catalog"

	"github.com/firebase/genkit/go/genkit"
	"golang.org/x/sync/singleflight"

	"github.com/usher/usher/models/local"

	"github.com/usher/usher/models/model"
)

// Starter is the model that needs neither Ollama's library nor a key.
const Starter = "local/smollm3"

// Settings are an agent's choices for its model.
type Settings = model.Settings

// Price is what a model costs, in US dollars for a million tokens.
type Price = model.Price

// Config says how to reach models.
type Config struct {
	// BaseURLs maps a provider, such as "openai", to its server.
	BaseURLs map[string]string
	// KeyVariables maps a provider to the environment variable with its server's key. Default the provider's
	// usual variable, but only for the provider's own service.
	KeyVariables map[string]string
	// Prices maps a model, such as "openai/my-model", to what it costs. Default the catalogue's price, if it has one.
	Prices map[string]Price
	// ContextTokens is the window to ask Ollama for. Default 16,384, or the model's own if that is less.
	ContextTokens int
	// Timeout is how long a server may be silent. Default 5 minutes.
	Timeout time.Duration
	// CacheDir holds local/… models and the Ollama that runs them. Without it they are refused.
	CacheDir string
	// Progress is told of downloads. Total is 0 where it is unknown.
	Progress func(what string, done, total int64)
	// Notice is told what the user should know.
	Notice func(string)
}

// Set opens models by name, each once. It is safe for concurrent use.
type Set struct {
	g      *genkit.Genkit
	config Config

	// opening has one caller define a model while others wait for it, without holding up other models.
	opening singleflight.Group

	mu      sync.Mutex
	open    map[string]*model.Model
	servers []*local.Server
}

// New returns a set that defines models on g as they are asked for.
func New(g *genkit.Genkit, c Config) *Set {
	c.Timeout = cmp.Or(c.Timeout, 5*time.Minute)
	if c.Progress == nil {
		c.Progress = func(string, int64, int64) {}
	}
	if c.Notice == nil {
		c.Notice = func(string) {}
	}
	return &Set{g: g, config: c, open: map[string]*model.Model{}}
}

// Close stops the servers that the set has started.
func (s *Set) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, server := range s.servers {
		server.Close()
	}
	s.servers = nil
}

// Validate finds what is wrong with a model's name, address or key without asking any server.
func (s *Set) Validate(name string) error {
	if genkit.LookupModel(s.g, name) != nil {
		return nil
	}
	p, id, err := parse(name)
	if err == nil {
		_, err = s.endpoint(p, id)
	}
	return err
}

// Open returns the named model, after downloading or starting it if need be.
func (s *Set) Open(ctx context.Context, name string) (*model.Model, error) {
	for {
		if m := s.opened(name); m != nil {
			return m, nil
		}
		var ours atomic.Bool
		attempt := s.opening.DoChan(name, func() (any, error) {
			ours.Store(true)
			return nil, s.add(ctx, name)
		})
		select {
		case result := <-attempt:
			abandoned := errors.Is(result.Err, context.Canceled) || errors.Is(result.Err, context.DeadlineExceeded)
			if result.Err != nil && (ours.Load() || !abandoned) { // if another caller gave up, this one tries for itself
				return nil, result.Err
			}
		case <-ctx.Done():
			if ours.Load() {
				<-attempt // so that nothing that it has started outlives the call
			}
			return nil, ctx.Err()
		}
	}
}

func (s *Set) opened(name string) *model.Model {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open[name]
}

func (s *Set) add(ctx context.Context, name string) error {
	if s.opened(name) != nil {
		return nil
	}
	m, err := model.Registered{Genkit: s.g}.Open(ctx, name)
	if err != nil {
		m = model.New(s.g, name)
		if err := s.define(ctx, m); err != nil {
			return err
		}
	}
	if price, ok := s.config.Prices[name]; ok {
		m.Price = &price
		m.PriceIsUsers = true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[name] = m
	return nil
}

func (s *Set) define(ctx context.Context, m *model.Model) error {
	p, id, err := parse(m.Name)
	if err != nil {
		return err
	}
	e, err := s.endpoint(p, id)
	if err != nil {
		return err
	}
	m.Server.Secret = e.key
	m.Server.Advice = p.advice(e)
	m.Hosted = e.official && e.key != ""
	if p.name != "local" {
		server, _ := url.Parse(e.url) // endpoint has checked it
		m.Key += "@" + server.Host + server.Path
		describeFromCatalog(m, p, e)
		return p.open(ctx, m, e)
	}
	server, err := s.serve(ctx, id)
	if err != nil {
		return err
	}
	e.url = server.URL.String()
	if err := p.open(ctx, m, e); err != nil {
		server.Close()
		return err
	}
	m.Price = new(Price) // it runs on this machine
	if _, isStarter := local.Find(id); !isStarter {
		_ = s.runtime().MarkPulled(id) // without the mark, the next start asks the library again
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.servers = append(s.servers, server)
	return nil
}

// describeFromCatalog gives a model its price and window. A server that the catalogue does
// not know is taken for a gateway to the provider, if it has a model of the provider's name.
func describeFromCatalog(m *model.Model, p provider, e endpoint) {
	for _, host := range []string{e.host, p.listedUnder} {
		if entry, ok := catalog.Find(host, e.model); ok {
			m.Price = &entry.Price
			m.Server.ListedWindow = entry.Window
			return
		}
	}
}

func (s *Set) runtime() local.Runtime {
	return local.Runtime{Dir: s.config.CacheDir, Progress: s.config.Progress, Releases: os.Getenv("USHER_OLLAMA_RELEASES")}
}

// serve starts the private server for a local/… model.
func (s *Set) serve(ctx context.Context, name string) (*local.Server, error) {
	if s.config.CacheDir == "" {
		return nil, fmt.Errorf("local/%s needs a cache folder", name)
	}
	source, isStarter := local.Find(name)
	if !isStarter {
		return s.runtime().ServeLibrary(ctx)
	}
	first := !s.runtime().Has(source)
	server, err := s.runtime().Serve(ctx, source)
	if first && err == nil {
		s.config.Notice("The starter model is small, so check what matters. --model chooses a larger or a hosted one.")
	}
	return server, err
}
