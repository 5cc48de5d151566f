// Package models connects Genkit to Ollama, OpenAI and compatible servers,
// Anthropic, Gemini and a starter model, and makes them fail in the same ways.
package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firebase/genkit/go/genkit"
	"github.com/ollama/ollama/envconfig"
	"golang.org/x/sync/singleflight"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/models/local"

	"github.com/usher/usher/models/model"
)

// Starter is the model that needs neither Ollama's library nor a key.
const Starter = "local/smollm3"

// Settings are an agent's choices for its model.
type Settings = model.Settings

// Config says how to reach models. Keys come from each provider's usual environment variable.
type Config struct {
	// BaseURLs maps a provider, such as "openai", to its server.
	BaseURLs map[string]string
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

// endpoint is where one model is served.
type endpoint struct {
	model, url, key string
	// official is whether url is the provider's own.
	official bool
	window   int
	http     *http.Client
	progress func(what string, done, total int64)
}

type provider struct {
	name, url string
	// urlVariable and keyVariables are the provider's usual environment variables.
	urlVariable  string
	keyVariables []string
	// suggested is a fast model to offer when a key is found.
	suggested string
	open      func(context.Context, *model.Model, endpoint) error
}

func providers() []provider {
	return []provider{
		{name: "local", open: openOllama},
		{name: "ollama", url: envconfig.ConnectableHost().String(), open: openOllama},
		{"openai", "https://api.openai.com/v1", "OPENAI_BASE_URL", []string{"OPENAI_API_KEY"}, "gpt-5.4-mini", openOpenAI},
		{"anthropic", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", []string{"ANTHROPIC_API_KEY"}, "claude-haiku-4-5", openAnthropic},
		{"googleai", "https://generativelanguage.googleapis.com", "GOOGLE_GEMINI_BASE_URL", []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}, "gemini-flash-latest", openGemini},
	}
}

// key returns the first of the provider's variables that is set, and its value.
func (p provider) key() (variable, key string) {
	for _, variable := range p.keyVariables {
		if key := strings.TrimSpace(os.Getenv(variable)); key != "" {
			return variable, key
		}
	}
	return "", ""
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

// CheckName finds what is wrong with a model's name alone.
func CheckName(name string) error {
	_, _, err := parse(name)
	return err
}

func parse(name string) (provider, string, error) {
	prefix, id, _ := strings.Cut(name, "/")
	var names []string
	for _, p := range providers() {
		if p.name == prefix && id != "" {
			return p, id, nil
		}
		names = append(names, p.name)
	}
	if id == "" {
		return provider{}, "", fmt.Errorf("the model %q needs a provider and a name, as in ollama/qwen3.5:4b; the providers are %s", name, strings.Join(names, ", "))
	}
	return provider{}, "", fmt.Errorf("the model %q has an unknown provider (%s)", name, text.Hint(prefix, names))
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
	m.Server.Advice = p.advice()
	m.Hosted = e.official && e.key != ""
	if p.name != "local" {
		server, _ := url.Parse(e.url) // endpoint has checked it
		m.Key += "@" + server.Host + server.Path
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
	if _, isStarter := local.Find(id); !isStarter {
		_ = s.runtime().MarkPulled(id) // without the mark, the next start asks the library again
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.servers = append(s.servers, server)
	return nil
}

func (s *Set) endpoint(p provider, id string) (endpoint, error) {
	e := endpoint{model: id, window: s.config.ContextTokens, http: newHTTPClient(s.config.Timeout), progress: s.config.Progress}
	e.url = strings.TrimSuffix(cmp.Or(s.config.BaseURLs[p.name], os.Getenv(p.urlVariable), p.url), "/")
	if p.name != "openai" { // the other clients add the version themselves
		e.url = strings.TrimSuffix(strings.TrimSuffix(e.url, "/v1"), "/v1beta")
	}
	e.official = e.url == p.url
	if u, err := url.Parse(e.url); p.name != "local" && (err != nil || u.Host == "" || !slices.Contains([]string{"http", "https"}, u.Scheme)) {
		return e, fmt.Errorf("the base URL of %s is not an address such as http://localhost:8080/v1", p.name)
	}
	_, e.key = p.key()
	if e.key == "" && e.official && p.keyVariables != nil {
		return e, &model.Error{Kind: model.Auth, Message: fmt.Sprintf("%s/%s needs a key; set %s", p.name, id, p.keyVariables[0])}
	}
	return e, nil
}

func (p provider) advice() map[model.Kind]string {
	advice := map[model.Kind]string{
		model.Unreachable: "check that the server is running, and --base-url",
		model.Unknown:     "check the name in --model, and --base-url",
		model.Transient:   "try again",
	}
	switch p.name {
	case "ollama":
		advice[model.Unreachable] = `start it with "ollama serve", or check --base-url`
		advice[model.Unknown] = `check the name with "ollama list", or at ollama.com/library`
	case "local":
		advice[model.Unreachable] = "the model's server has stopped; start usher again with --continue"
		advice[model.Unknown] = "use " + Starter + ", or a name from ollama.com/library"
	default:
		variable, _ := p.key()
		advice[model.Auth] = "check " + cmp.Or(variable, p.keyVariables[0])
	}
	return advice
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
