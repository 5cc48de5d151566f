package examples_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/genkit"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/routing/eval"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
	"github.com/usher/usher/ushertest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// scene is a message, the call that the model then makes, and who must answer what.
type scene struct{ message, tool, arguments, agent, answer string }

// play runs a copy of a team, approving what it asks for, and returns its supervisor and the tools that asked.
func play(t *testing.T, name string, scenes ...scene) (s *supervisor.Supervisor, asked []string) {
	return playIn(t, copyOf(t, name), scenes...)
}

func copyOf(t *testing.T, name string) string {
	dir := filepath.Join(t.TempDir(), name)
	return must(dir, os.CopyFS(dir, os.DirFS(name)))
}

func playIn(t *testing.T, dir string, scenes ...scene) (s *supervisor.Supervisor, asked []string) {
	ctx := tools.WithCaller(t.Context(), tools.Caller{Operator: true})
	var now scene
	g := genkit.Init(ctx, genkit.WithExperimental())
	ushertest.Define(g, "test/model", func(r ushertest.Request) ushertest.Reply {
		if r.Last().Role == "tool" || now.tool == "" {
			return ushertest.Say(r.Last().Text)
		}
		return ushertest.Use(now.tool, now.arguments)
	})
	kept := must(store.Open(ctx, store.Memory))
	s = must(supervisor.New(g, supervisor.Config{Team: must(agents.Load(dir)), Model: "test/model", Store: kept, Router: supervisor.RouteLocal}))
	t.Cleanup(func() { s.Close(); kept.Close() })
	if overlaps := s.Team().Overlaps(); overlaps != nil {
		t.Error(overlaps)
	}
	var session supervisor.Session
	for _, now = range scenes {
		r := must(s.Send(ctx, &session, supervisor.Message{Text: now.message}, nil))
		if r.Pending != nil {
			asked = append(asked, fmt.Sprint(r.Pending[0].Tool, " ", r.Pending[0].Operator))
			r = must(s.Send(ctx, &session, supervisor.Message{Verdicts: []turn.Verdict{{Decision: turn.Yes}}}, nil))
		}
		if r.Agent() != now.agent || !strings.Contains(r.Text(), now.answer) {
			t.Errorf("%q: %s said %q", now.message, r.Agent(), r.Text())
		}
	}
	return s, asked
}

func TestTravel(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{
			"/v1/search":   `{"results": [{"name": "Lisbon", "country": "Portugal"}]}`,
			"/v1/forecast": `{"current": {"temperature_2m": 14, "weather_code": 2}}`,
			"/search":      `{"results": [{"title": "The castle", "url": "https://castle.example"}]}`,
		}[r.URL.Path])
	}))
	defer web.Close()
	t.Setenv("SEARXNG_URL", web.URL)
	t.Setenv("OPEN_METEO_URL", web.URL)
	_, asked := play(t, "travel",
		scene{"what's the weather in Lisbon?", "weather", `{"place": "Lisbon"}`, "forecaster", "partly cloudy, 14 °C"},
		scene{"what should I see there?", "web_search", `{"query": "Lisbon sights"}`, "guide", "castle.example"},
		scene{"what do four nights at 79.90 euros come to?", "calculate", `{"expression": "4 * 79.90"}`, "planner", "= 319.6"},
		scene{"save a packing list", "save_artifact", `{"name": "list.md", "content": "hat"}`, "planner", "Saved list.md"})
	if asked != nil {
		t.Errorf("%v asked for approval", asked)
	}
}

func TestCoding(t *testing.T) {
	t.Setenv("PROJECT", "")
	_, asked := play(t, "coding",
		scene{"fix the bug in greet.py", "edit_file", `{"path": "greet.py", "old": "Helo", "new": "Hello"}`, "editor", "Wrote greet.py"},
		scene{"show me greet.py", "read_file", `{"path": "greet.py"}`, "reader", "Hello, "},
		scene{"write a commit message", "use_skill", `{"name": "commit-message"}`, "reviewer", "imperative"})
	if fmt.Sprint(asked) != "[edit_file false]" {
		t.Errorf("%v asked for approval", asked)
	}
}

func TestSupport(t *testing.T) {
	handOffs := make(chan string, 1)
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/handoffs" {
			handOffs <- string(must(io.ReadAll(r.Body)))
		}
		fmt.Fprint(w, r.Method, " ", r.URL.Path)
	}))
	defer backend.Close()
	dir := copyOf(t, "support")
	for _, name := range []string{"person.prompt", "billing/supervisor.prompt"} {
		path := filepath.Join(dir, name)
		must(0, os.WriteFile(path, []byte(strings.ReplaceAll(string(must(os.ReadFile(path))), "http://127.0.0.1:8099", backend.URL)), 0o600))
	}
	s, asked := playIn(t, dir,
		scene{"I forgot my password again", "", "", "technical/accounts", ""},
		scene{"I was charged twice for order 7", "write_file", `{"path": "refunds/order-7.txt", "content": "twice"}`, "billing/refunds", "Wrote refunds/order-7.txt"},
		scene{"when does subscription 1002 renew?", "backend__get_subscription", `{"number": 1002}`, "billing/subscriptions", "GET /subscriptions/1002"},
		scene{"cancel subscription 1002", "backend__cancel_subscription", `{"number": 1002}`, "billing/subscriptions", "DELETE /subscriptions/1002"},
		scene{"could I sue you in court?", "", "", "legal", "cannot give legal advice"},
		scene{"I want to talk to a human", "", "", "person", "asked a colleague"})
	if fmt.Sprint(asked) != "[write_file true backend__cancel_subscription false]" {
		t.Errorf("%v asked for approval", asked)
	}
	if told := <-handOffs; !strings.Contains(told, "sue you in court") {
		t.Errorf("the webhook was told %s", told)
	}
	f := must(os.Open("support/cases.jsonl"))
	defer f.Close()
	router := must(s.Router(s.Team(), supervisor.RouterOptions{}))
	results := must(eval.Runner{}.Run(t.Context(), router.Preview, must(eval.Format{}.Read(f.Name(), f, s.Team()))))
	if report := eval.Summarize(results, s.Team().Specialists()); report.Accuracy < 0.75 {
		t.Errorf("by words alone, %d of %d are right", report.Correct, report.Cases)
	}
}

func TestHandbook(t *testing.T) {
	play(t, "handbook",
		scene{message: "how many days of annual leave do I get?", agent: "people", answer: "27 days"},
		scene{message: "and part-time staff?", agent: "people", answer: "16.5 days"},
		scene{message: "are you sure?", agent: "people"},
		scene{message: "my laptop was stolen", agent: "it", answer: "[it/equipment.html › Lost or stolen devices]"},
		scene{message: "what is the limit for a hotel?", agent: "office", answer: "Expense: Hotel; Limit: 140 euros a night"},
		scene{message: "tell me a joke", agent: "general", answer: "tell me a joke"})
}
