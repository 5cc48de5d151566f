package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/usher/usher/models"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/tools"
	. "github.com/usher/usher/ushertest"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// site is a handler under a prefix, with the built-in team and an agent that sends mail.
type site struct {
	*Handler
	t     testing.TB
	url   string
	store *store.Store
	sent  atomic.Int32
	// down makes every request break off, as if usher had stopped.
	down atomic.Bool
	// hanging gets the context of each model call that hangs.
	hanging chan context.Context

	mu       sync.Mutex
	requests []Request
	log      bytes.Buffer
}

func (s *site) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(p)
}

func (s *site) play(r Request) Reply {
	s.mu.Lock()
	s.requests = append(s.requests, r)
	s.mu.Unlock()
	said := r.Last().Text[strings.LastIndex(r.Last().Text, "\n\n")+1:]
	said = strings.TrimSpace(said)
	switch {
	case r.Summarizing():
		return Say("THE SUMMARY")
	case r.Last().Role == "tool":
		return Say("The tool is done.")
	case said == "hang":
		s.hanging <- r.Context
		return Reply{Text: "so far", Hang: true}
	case said == "fail":
		return Reply{Status: 400, Text: "see /etc/LEAK at postgres://LEAK"}
	case said == "go on and on":
		return Reply{Text: "and on", Length: true}
	case said == "break off":
		return Reply{Text: "half", Cut: true}
	case strings.HasPrefix(said, "mail "):
		return Use(strings.Fields(said)[1], `{"to": "a"}`)
	}
	return Say(fmt.Sprintf("saw %d: %s", len(r.Messages), said))
}

type siteOption func(*supervisor.Config, *Config)

func unstored(s *supervisor.Config, c *Config) {
	s.Store = nil
	c.Store = nil
}

func newSite(t testing.TB, options ...siteOption) *site {
	return newSiteIn(t, genkit.Init(context.Background(), genkit.WithExperimental()), options...)
}

// newSiteOn has the model openai/test, through its real client.
func newSiteOn(t testing.TB, config models.Config) *site {
	g := genkit.Init(context.Background(), genkit.WithExperimental())
	return newSiteIn(t, g, func(c *supervisor.Config, _ *Config) {
		c.Model = "openai/test"
		c.Models = models.New(g, config)
	})
}

func newSiteIn(t testing.TB, g *genkit.Genkit, options ...siteOption) *site {
	s := &site{t: t, store: must(store.Open(t.Context(), store.Memory)), hanging: make(chan context.Context, 8)}
	team := must(agents.Builtin())
	Define(g, "test/model", s.play)
	mail := agents.Agent{Name: "mail", Description: "Sends mail.", Instructions: "PROMPT", Tools: tools.Memory(s.store)}
	for _, name := range []string{"send", "wire"} {
		mail.Tools = append(mail.Tools, ai.NewTool(name, "", func(*ai.ToolContext, struct {
			To string `json:"to"`
		}) (string, error) {
			s.sent.Add(1)
			return "TRAFFIC", nil
		}))
	}
	team.Agents = append(team.Agents, mail)
	team.Approvals.Operators = []string{"wire"}
	inner := supervisor.Config{Team: team, Model: "test/model", Store: s.store, Router: supervisor.RouteLocal}
	outer := Config{Store: s.store, Log: slog.New(slog.NewJSONHandler(s, nil))}
	for _, o := range options {
		o(&inner, &outer)
	}
	outer.Supervisor = must(supervisor.New(g, inner))
	s.Handler = must(New(outer))
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.down.Load() {
			panic(http.ErrAbortHandler)
		}
		http.StripPrefix("/under", s).ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		web.CloseClientConnections()
		web.Close()
		outer.Supervisor.Close()
		s.store.Close()
	})
	s.url = web.URL + "/under"
	return s
}

// token returns the header of a new user.
func (s *site) token(user string, operator bool) string {
	_, secret, err := s.store.CreateToken(s.t.Context(), user, operator)
	return "Authorization: Bearer " + must(secret, err)
}

type reply struct {
	*http.Response
	t    testing.TB
	body string
}

// open sends "METHOD /path", or with only a path a POST.
func (s *site) open(ctx context.Context, target, body string, headers ...string) *http.Response {
	method, path, named := strings.Cut(target, " ")
	if !named {
		method = http.MethodPost
		path = target
	}
	r := must(http.NewRequestWithContext(ctx, method, s.url+path, io.MultiReader(strings.NewReader(body)))) // of no known length
	r.Header.Set("Content-Type", "application/json")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	r.Host = cmp.Or(r.Header.Get("Host"), r.Host)
	return must(http.DefaultClient.Do(r))
}

func (s *site) do(target, body string, headers ...string) reply {
	response := s.open(s.t.Context(), target, body, headers...)
	defer response.Body.Close()
	return reply{response, s.t, string(must(io.ReadAll(response.Body)))}
}

const agentPath = "/agents/supervisor"

// turnOf writes a request for a turn. A leading @name names the agent.
func turnOf(text, init string, more ...string) string {
	agent := "general"
	if rest, ok := strings.CutPrefix(text, "@"); ok {
		agent, text, _ = strings.Cut(rest, " ")
	}
	return fmt.Sprintf(`{"data": {%s"message": {"role": "user", "metadata": {"agent": %q}, "content": [{"text": %q}]}}, "init": {%s}}`, strings.Join(more, ""), agent, text, init)
}

const detached = `"detach": true, `

func restartOf(paused output) string {
	return fmt.Sprintf(`{"data": {"resume": {"restart": [%s]}}, "init": {"sessionId": %q}}`, must(json.Marshal(paused.Message.Content[0])), paused.SessionID)
}

func about(snapshot string) string { return fmt.Sprintf(`{"data": {"snapshotId": %q}}`, snapshot) }

func (r reply) is(code int, want ...string) reply {
	r.t.Helper()
	if r.StatusCode != code {
		r.t.Errorf("%s: status %d, want %d: %.500s", r.Request.URL.Path, r.StatusCode, code, r.body)
	}
	for _, w := range want {
		if !strings.Contains(r.body, w) {
			r.t.Errorf("%s: %q is missing from %.1500s", r.Request.URL.Path, w, r.body)
		}
	}
	return r
}

func (r reply) lacks(unwanted ...string) reply {
	r.t.Helper()
	for _, w := range unwanted {
		if strings.Contains(r.body, w) {
			r.t.Errorf("%s: %q should not be in %.1500s", r.Request.URL.Path, w, r.body)
		}
	}
	return r
}

func (r reply) output() output {
	r.t.Helper()
	var envelope struct{ Result output }
	last := strings.TrimSpace(r.body)
	if err := json.Unmarshal([]byte(strings.TrimPrefix(last[strings.LastIndex(last, "\n")+1:], "data: ")), &envelope); err != nil || r.StatusCode != http.StatusOK {
		r.t.Fatalf("%v: %s", err, r.body)
	}
	return envelope.Result
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func (s *site) modelRequests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > 30*time.Second {
			t.Fatal("it never came to hold")
		}
	}
}
