package supervisor_test

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
	. "github.com/usher/usher/ushertest"
)

// bench is a supervisor on a real provider client, a strict server and a database on disk.
type bench struct {
	*supervisor.Supervisor
	tb      testing.TB
	server  *Server
	store   *store.Store
	path    string
	config  supervisor.Config
	timeout time.Duration
	prices  map[string]models.Price
	// elsewhere has the addresses of providers that are not on the server.
	elsewhere map[string]string
	session   supervisor.Session
	// events are those of the last turn.
	events []turn.Event
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newGenkit() *genkit.Genkit { return genkit.Init(context.Background(), genkit.WithExperimental()) }

// newBench defaults to OpenAI's protocol and the built-in team.
func newBench(tb testing.TB, c supervisor.Config, script Script) *bench {
	c.Model = cmp.Or(c.Model, "openai/test")
	c.Team = cmp.Or(c.Team, must(agents.Builtin()))
	b := &bench{tb: tb, server: NewServer(tb, script), config: c, path: filepath.Join(tb.TempDir(), "usher.db")}
	return b.restart()
}

// restart replaces all but the database and the server, as a new process would.
func (b *bench) restart() *bench {
	next := *b
	g := newGenkit()
	c := b.config
	next.store = must(store.Open(b.tb.Context(), b.path))
	c.Store = next.store
	c.Models = models.New(g, models.Config{BaseURLs: b.addresses(), Timeout: b.timeout, Prices: b.prices})
	next.Supervisor = must(supervisor.New(g, c))
	b.tb.Cleanup(func() {
		next.Close()
		next.store.Close()
	})
	return &next
}

// onResponses is the model that the bench reaches by the Responses API.
const onResponses = "openai/responses"

func (b *bench) addresses() map[string]string {
	addresses := map[string]string{"azure": strings.TrimSuffix(b.server.URL, "/v1")}
	for _, provider := range []string{"openai", "anthropic", "googleai", "ollama"} {
		addresses[provider] = b.server.URL
	}
	if b.config.Model == onResponses {
		addresses["openai"] += "/responses"
	}
	maps.Copy(addresses, b.elsewhere)
	return addresses
}

// try takes a turn. A leading @name names the agent.
func (b *bench) try(ctx context.Context, text string, watch ...func(turn.Event)) (*turn.Record, error) {
	var m supervisor.Message
	m.Agent, m.Text = b.Team().Mention(text)
	b.events = nil
	return b.Send(ctx, &b.session, m, func(e turn.Event) {
		if e.Kind == turn.Called {
			return
		}
		b.events = append(b.events, e)
		for _, w := range watch {
			w(e)
		}
	})
}

// say takes a turn that must succeed, and waits for any summary.
func (b *bench) say(text string) *turn.Record {
	b.tb.Helper()
	r, err := b.try(b.tb.Context(), text)
	if err != nil {
		b.tb.Fatalf("%.60q: %v", text, err)
	}
	_ = b.Wait(b.tb.Context()) // tests of failed summaries look at the store
	return r
}

func (b *bench) fail(text string, want ...string) *turn.Record {
	b.tb.Helper()
	r, err := b.try(b.tb.Context(), text)
	if err == nil || r.Status != turn.Failed {
		b.tb.Fatalf("%.60q did not fail: %+v", text, r)
	}
	contains(b.tb, r.Error, want...)
	return r
}

// shown joins the texts of the last turn's events of one kind.
func (b *bench) shown(kind turn.EventKind) (text string) {
	for _, e := range b.events {
		if e.Kind == kind {
			text += e.Text
		}
	}
	return text
}

// request returns the latest request that was not for a summary.
func (b *bench) request() (last Request) {
	for _, r := range b.server.Requests() {
		if !r.Summarizing() {
			last = r
		}
	}
	return last
}

func (b *bench) records() []turn.Record {
	return must(b.store.Records(b.tb.Context(), b.session.ID, 0))
}

func eachProvider(t *testing.T, test func(t *testing.T, model string)) {
	for _, model := range []string{"openai/test", onResponses, "anthropic/test", "googleai/test", "ollama/test"} {
		t.Run(model, func(t *testing.T) {
			t.Parallel()
			test(t, model)
		})
	}
}

// inOrder plays replies one by one, and then the last for ever.
func inOrder(replies ...Reply) Script {
	var next atomic.Int32
	return func(Request) Reply { return replies[min(int(next.Add(1)), len(replies))-1] }
}

// teamOf makes agents whose instructions are their names. The first is the default.
func teamOf(names ...string) *agents.Team {
	team := &agents.Team{Default: names[0]}
	for _, name := range names {
		team.Agents = append(team.Agents, agents.Agent{Name: name, Description: "About " + name, Instructions: name})
	}
	return team
}

type word struct {
	Word string `json:"word"`
}

func withTool(run func(word string) (string, error)) *agents.Team {
	team := teamOf("worker")
	team.Agents[0].Tools = []ai.Tool{tools.ReadOnly(ai.NewTool("look_up", "Looks a word up.", func(_ *ai.ToolContext, in word) (string, error) { return run(in.Word) }))}
	return team
}

func contains(tb testing.TB, got string, want ...string) {
	tb.Helper()
	for _, w := range want {
		if !strings.Contains(got, w) {
			tb.Errorf("%q is missing from %.1500q", w, got)
		}
	}
}

func lacks(tb testing.TB, got string, unwanted ...string) {
	tb.Helper()
	for _, w := range unwanted {
		if strings.Contains(got, w) {
			tb.Errorf("%q should not be in %.1500q", w, got)
		}
	}
}

func equal[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("%s = %v, want %v", what, got, want)
	}
}

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}
