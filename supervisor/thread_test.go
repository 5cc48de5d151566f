package supervisor_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/ai/exp/localstore"

	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
	. "github.com/usher/usher/ushertest"
)

// startsWith reports whether a request only adds messages to an earlier one.
func startsWith(later, earlier Request) bool {
	return slices.Equal(later.Tools, earlier.Tools) && len(later.Messages) > len(earlier.Messages) &&
		reflect.DeepEqual(later.Messages[:len(earlier.Messages)], earlier.Messages)
}

func TestWithinATurnRequestsOnlyAppend(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		var box outbox
		team := withTool(func(string) (string, error) { return strings.Repeat("entry ", 300), nil })
		team.Agents[0].Tools = slices.Concat(team.Agents[0].Tools, tools.Time(), []ai.Tool{box.tool()})
		script := inOrder(Use("look_up", `{"word": "a"}`), Use("send", `{"word": "b"}`), Use("look_up", `{"word": "c"}`), Say("done"))
		b := newBench(t, supervisor.Config{Model: model, Team: team}, script)
		b.server.Thinks = true
		now := time.Date(2027, 3, 13, 23, 59, 0, 0, time.UTC)
		ctx := tools.WithCaller(t.Context(), tools.Caller{Now: func() time.Time { return now }})
		equal(t, "status", must(b.try(ctx, "go")).Status, turn.AwaitingApproval)

		// The approval comes on another day, to another process, after the team has been edited.
		now = now.Add(time.Hour)
		team.Agents[0].Instructions = "edited"
		b = b.restart()
		equal(t, "text", must(b.decide(ctx, turn.Yes, "")).Text(), "done")
		requests := b.server.Requests()
		for i := 1; i < len(requests); i++ {
			equal(t, fmt.Sprint("request ", i, " adds to the last"), startsWith(requests[i], requests[i-1]), true)
		}
	})
}

func TestATurnThatOutgrowsTheWindowIsStillAccepted(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		team := withTool(func(w string) (string, error) { return w + strings.Repeat(" entry", 700), nil })
		b := newBench(t, supervisor.Config{Model: model, Team: team}, func(r Request) Reply {
			if made := strings.Count(r.Text(), "word-"); strings.Contains(r.Text(), "dig") && made < 6 {
				return Use("look_up", fmt.Sprintf(`{"word": "word-%d"}`, made))
			}
			return Say("done")
		})
		b.server.Thinks = true
		b.server.Window = 4000
		b.server.Announce = true
		for i := range 4 {
			b.say(fmt.Sprint(i, strings.Repeat(" padding", 200)))
		}
		equal(t, "text", b.say("dig").Text(), "done")
		equal(t, "overflows", b.server.Overflows(), 0)
		contains(t, b.request().Last().Text, strings.Repeat(" entry", 50))
	})
}

func TestAPauseInAGenkitStoreDropsOnlyBoundThinking(t *testing.T) {
	for _, name := range []string{"anthropic/test", "googleai/test"} {
		var box outbox
		server := NewServer(t, sender)
		server.Thinks = true
		g := newGenkit()
		provider, _, _ := strings.Cut(name, "/")
		s := must(supervisor.New(g, supervisor.Config{
			Team: box.team("mailer"), Model: name, Store: localstore.NewInMemorySessionStore[turn.State](),
			Models: models.New(g, models.Config{BaseURLs: map[string]string{provider: server.URL}}),
		}))
		defer s.Close()
		var session supervisor.Session
		must(s.Send(t.Context(), &session, supervisor.Message{Text: "send a"}, nil))
		tomorrow := tools.WithCaller(t.Context(), tools.Caller{Now: func() time.Time { return time.Now().Add(24 * time.Hour) }})
		must(s.Send(tomorrow, &session, supervisor.Message{Verdicts: []turn.Verdict{{Decision: turn.Yes}}}, nil))
		equal(t, name+" is signed", server.Requests()[1].Messages[2].Calls[0].Signature != "", provider == "googleai")
	}
}

func TestEachTurnFindsTheLastInThePromptCache(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		team := dictionary()
		team.Agents[0].Instructions = strings.Repeat("rule ", 900)
		b := newBench(t, supervisor.Config{Model: model, Team: team}, func(r Request) Reply {
			if r.Summarizing() {
				return Say("They talked.")
			}
			return Say("noted")
		})
		var last turn.View
		recalls := 0
		animals := strings.Fields("otter heron badger lynx walrus gecko bison falcon newt koala")
		for i := range 40 {
			said := "It rained. " + strings.Repeat("la ", 400)
			if i < 10 || i >= 30 {
				said = "What of the " + animals[i%10] + "? " + strings.Repeat("la ", 400)
			}
			record := b.say(said)
			request := b.request()
			view := turn.Calls(record.Steps)[0].View
			if i >= 3 && last.StartsLike(view) && view.To-view.From >= 2 {
				// Only the last two exchanges and the new message may be read afresh, whatever was recalled beside the last.
				stable := Request{Tools: request.Tools, Messages: request.Messages[:len(request.Messages)-4]}.Tokens()
				if request.Cached < stable {
					t.Errorf("turn %d: %d tokens were cached, want %d", i+1, request.Cached, stable)
				}
				recalls += min(1, len(last.Recalled))
			}
			if model != "ollama/test" {
				equal(t, "cached in the record", record.Usage.CachedTokens, request.Cached)
			}
			last = view
		}
		if recalls == 0 {
			t.Error("no turn followed one with recall")
		}
	})
}

// longConversation plays a support desk whose model fails between a call and its result when told to.
func longConversation(r Request) Reply {
	var said string
	for _, m := range r.Messages {
		if m.Role == "user" {
			said = m.Text[strings.LastIndex(m.Text, "\n")+1:]
		}
	}
	switch {
	case r.Summarizing():
		return Say("They have looked words up.")
	case r.Routing() && strings.HasPrefix(said, "send"):
		return Use("ask_mailer", "")
	case r.Routing():
		return Use("ask_worker", "")
	case r.Last().Role == "tool" && strings.HasPrefix(said, "outage"):
		return Reply{Status: 503, Text: "down", RetryAfter: "3600"}
	case r.Last().Role == "tool":
		return Say("Done: " + r.Last().Text)
	case strings.HasPrefix(said, "send"):
		return Use("send", `{"word": "post"}`)
	}
	return Reply{Text: "Looking.", Calls: []Call{{Name: "look_up", Arguments: `{"word": "a"}`}, {Name: "look_up", Arguments: `{"word": "b"}`}}}
}

func TestThirtyTurnsWithASummaryAnApprovalAndAFallback(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		for _, fallback := range []string{"openai", "anthropic", "googleai", "ollama"} {
			if strings.HasPrefix(model, fallback) {
				continue
			}
			var box outbox
			team := dictionary()
			team.Agents[0].Fallback = fallback + "/other"
			team.Agents = append(team.Agents, box.team("mailer").Agents...)
			b := newBench(t, supervisor.Config{Model: model, Team: team, Router: supervisor.RouteModel, HistoryTokens: 1200}, longConversation)
			other := NewServer(t, func(r Request) Reply { return Say("From the fallback: " + r.Last().Text) })
			b.server.Thinks = true
			other.Thinks = true
			b.elsewhere = map[string]string{fallback: other.URL}
			if model == "anthropic/test" && fallback == "openai" {
				b.elsewhere[fallback] += "/responses"
			}
			b = b.restart()
			for i := 1; i <= 30; i++ {
				switch i {
				case 12:
					equal(t, "status", b.say("send it").Status, turn.AwaitingApproval)
					b = b.restart()
					equal(t, "after the approval", must(b.decide(t.Context(), turn.Yes, "")).Text(), "Done: sent post")
				case 24:
					contains(t, b.say("outage").Text(), "From the fallback: entry for b")
				default:
					contains(t, b.say(fmt.Sprint("look up ", i, strings.Repeat(" please", 40))).Text(), "Done: entry for b")
				}
			}
			contains(t, b.request().System(), "They have looked words up.")
			equal(t, "turns and posts", fmt.Sprint(len(b.records()), " ", &box), "30 post")
			equal(t, "refused", len(b.server.Refusals())+len(other.Refusals())+b.server.Overflows(), 0)
		}
	})
}
