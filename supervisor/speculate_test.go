package supervisor_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"
	. "github.com/usher/usher/ushertest"
)

// guessing has a team whose worker is the local router's unsure guess for "about worker", and that
// gets its first reply before the routing model chooses.
func guessing(t *testing.T, choice Reply, runs *atomic.Int32) *bench {
	team := withTool(func(string) (string, error) { return fmt.Sprint(runs.Add(1)), nil })
	team.Agents = append(team.Agents, teamOf("other").Agents...)
	began := make(chan struct{}, 9)
	return newBench(t, supervisor.Config{Team: team}, func(r Request) Reply {
		switch {
		case r.Routing():
			<-began
			time.Sleep(50 * time.Millisecond) // for a guess to do what it should not
			equal(t, "runs before the route", runs.Load(), 0)
			return choice
		case r.System() == "other" || r.Last().Role == "tool" || strings.Contains(r.Last().Text, "Your part"):
			return Say("from " + r.System())
		}
		began <- struct{}{}
		return Reply{Text: "GUESSED", Reasoning: "GUESSED", Calls: []Call{{Name: "look_up", Arguments: `{"word": "GUESSED"}`}}}
	})
}

func TestARightGuessIsKept(t *testing.T) {
	var runs atomic.Int32
	b := guessing(t, Use("ask_worker", ""), &runs)
	r := b.say("tell me about worker things")
	equal(t, "first event", fmt.Sprint(b.events[0].Kind, " ", b.events[0].Route.By), "routed model")
	equal(t, "streamed", b.shown(turn.Text), "GUESSED\n\nfrom worker")
	equal(t, "runs, calls and waste", fmt.Sprint(runs.Load(), r.Usage.Calls, r.Usage.WastedCalls), "1 3 0")
}

func TestNothingOfAWrongGuessShowsRunsOrIsStored(t *testing.T) {
	for want, choice := range map[string]Reply{"from other": Use("ask_other", ""), "from worker": Use("ask_worker", `{"task": "only a part"}`)} {
		var runs atomic.Int32
		b := guessing(t, choice, &runs)
		r := b.say("tell me about worker things")
		equal(t, "text", r.Text(), want)
		lacks(t, string(must(json.Marshal([]any{b.events, b.records()}))), "GUESSED", "look_up")
		equal(t, "runs, calls and waste", fmt.Sprint(runs.Load(), r.Usage.Calls, r.Usage.WastedCalls), "0 3 1")
		equal(t, "wasted tokens", r.Usage.WastedTokens > 0, true)
	}
}

func TestWhenNotToGuess(t *testing.T) {
	for name, prepare := range map[string]func(c *supervisor.Config) (message string){
		"switched off": func(c *supervisor.Config) string { c.NoSpeculation = true; return "" },
		"on Ollama":    func(c *supervisor.Config) string { c.Model = "ollama/test"; return "" },
		"model only":   func(c *supervisor.Config) string { c.Router = supervisor.RouteModel; return "" },
		"large":        func(*supervisor.Config) string { return "\n" + strings.Repeat("word ", 4000) },
		"after a 429":  func(*supervisor.Config) string { return " after a limit" },
	} {
		t.Run(name, func(t *testing.T) {
			c := supervisor.Config{Team: teamOf("worker", "other")}
			message := "tell me about worker things" + prepare(&c)
			var limited atomic.Bool
			b := newBench(t, c, func(r Request) Reply {
				switch {
				case strings.HasSuffix(r.Last().Text, "limit me") && !limited.Swap(true):
					return Reply{Status: 429}
				case r.Routing():
					time.Sleep(50 * time.Millisecond)
					return Use("ask_other", "")
				}
				equal(t, "who was called", r.System(), "other")
				return Say("ok")
			})
			if name == "after a 429" {
				b.say("@other limit me")
				b.session = supervisor.Session{}
			}
			equal(t, "calls", b.say(message).Usage.Calls, 2)
		})
	}
}
