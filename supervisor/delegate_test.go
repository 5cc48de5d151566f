package supervisor_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"
	. "github.com/usher/usher/ushertest"
)

func byModel(names ...string) supervisor.Config {
	return supervisor.Config{Team: teamOf(names...), Router: supervisor.RouteModel}
}

func TestClearTurnsCostOneCall(t *testing.T) {
	b := newBench(t, supervisor.Config{}, inOrder(Say("an answer")))
	for _, c := range [][2]string{
		{"my name is Xavi", "general"}, {"what is my name?", "general"}, {"what time is it in Tokyo?", "time"},
		{"and in Oslo?", "time"}, {"how long do I roast a chicken?", "general"}, {"summarize our chat", "summarizer"},
	} {
		r := b.say(c[0])
		equal(t, c[0], fmt.Sprint(r.Agent(), " ", r.Route.By, " ", r.Usage.Calls), c[1]+" local 1")
	}
}

func TestTheAnswerIsTheSpecialistsOwn(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		const answer = "  indented, {\"name\": \"x\"} and <b>unchanged</b>\n"
		c := byModel("general", "travel")
		c.Model = model
		b := newBench(t, c, func(r Request) Reply {
			if r.Routing() {
				return Reply{Text: "done", Calls: []Call{{Name: "ask_travel"}}}
			}
			return Reply{Reasoning: "let me think", Text: answer}
		})
		r := b.say("Where to?")
		equal(t, "text", r.Text(), answer)
		equal(t, "streamed", b.shown(turn.Text), answer)
		equal(t, "reasoning", b.shown(turn.Reasoning), "let me think")
		equal(t, "route", fmt.Sprint(r.Agent(), " ", r.Route.By, " ", r.Steps[1].Name), "travel model ask_travel")
		equal(t, "calls", r.Usage.Calls, 2)
		equal(t, "input tokens", r.Usage.InputTokens, b.server.Requests()[0].Tokens()+b.request().Tokens())
		equal(t, "stored", b.records()[0].Text(), answer)
		equal(t, "last event", b.events[len(b.events)-1].Kind, turn.Done)
	})
}

func TestRoutingSeesAShortTailAndTheSpecialistAll(t *testing.T) {
	b := newBench(t, byModel("general", "travel"), func(r Request) Reply {
		if r.Routing() {
			return Use("ask_travel", "")
		}
		return Say(strings.Repeat("long ", 200) + "Where to?")
	})
	for i := range 6 {
		b.say(fmt.Sprint("message ", i))
	}
	b.say("Lisbon")
	requests := b.server.Requests()
	routing := requests[len(requests)-2]
	contains(t, routing.Text(), "message 5", "[travel] long", "Where to?")
	lacks(t, routing.Text(), "message 2", strings.Repeat("long ", 60))
	equal(t, "tools", strings.Join(routing.Tools, " "), "ask_general ask_travel")
	contains(t, b.request().Text(), "message 0", "message 5")
	contains(t, b.request().Last().Text, "Lisbon")
}

func TestNoChoiceOrAnUnknownOneFallsBack(t *testing.T) {
	for want, routing := range map[string]Reply{
		"chose no agent": Say("I will answer myself"),
		"ask_nobody":     Use("ask_nobody", "{}"),
		"was empty":      {},
	} {
		b := newBench(t, byModel("desk", "travel"), func(r Request) Reply {
			if r.Routing() {
				return routing
			}
			return Say("from " + r.System())
		})
		r := b.say("hm")
		equal(t, "text", r.Text(), "from desk")
		equal(t, "by", r.Route.By, turn.ByFallback)
		contains(t, b.events[slices.IndexFunc(b.events, func(e turn.Event) bool { return e.Kind == turn.Routed })].Route.Reason, want)
	}
}

func TestDelegationsRunAtOnceAndAppearInOrder(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		fastIsDone := make(chan struct{})
		c := byModel("slow", "broken", "fast")
		c.Model = model
		b := newBench(t, c, func(r Request) Reply {
			switch r.System() {
			case "slow":
				<-fastIsDone
				return Say("first in order")
			case "broken":
				return Reply{Status: 400, Text: "no such luck"}
			case "fast":
				defer close(fastIsDone)
				contains(t, r.Last().Text, "three things", "the last thing")
				return Say("last in order")
			}
			return Reply{Calls: []Call{{Name: "ask_slow"}, {Name: "ask_broken"}, {Name: "ask_fast", Arguments: `{"task": "the last thing"}`}, {Name: "ask_slow"}}}
		})
		r := b.say("three things")
		equal(t, "text", r.Text(), "first in order\n\nlast in order")
		equal(t, "agents", strings.Join(r.Agents(), " "), "slow broken fast")
		equal(t, "streamed", b.shown(turn.Text), "first in orderlast in order")
		contains(t, b.shown(turn.Notice), "broken failed", "no such luck")
	})
}

func TestControlComesBackToPassOnAResult(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		c := byModel("finder", "writer")
		c.Model = model
		b := newBench(t, c, func(r Request) Reply {
			switch {
			case r.System() == "finder":
				return Say("the figure is 42")
			case r.System() == "writer":
				contains(t, r.Last().Text, "find it and write it up", "the figure is 42")
				return Say("a report")
			case r.Last().Role == "user":
				return Use("ask_finder", `{"report_back": true}`)
			case r.Last().Text == "the figure is 42":
				return Use("ask_writer", `{"report_back": true}`)
			}
			return Say("done")
		})
		equal(t, "text", b.say("find it and write it up").Text(), "the figure is 42\n\na report")
	})
}

func TestALoopOfDelegationsEndsWithWhatThereIs(t *testing.T) {
	var answers atomic.Int32
	c := byModel("general", "other")
	c.Team.Steps = 5
	b := newBench(t, c, func(r Request) Reply {
		if r.Routing() {
			return Use("ask_other", `{"report_back": true}`)
		}
		answers.Add(1)
		return Say("once")
	})
	r := b.say("go")
	equal(t, "answers", answers.Load(), 1)
	equal(t, "calls", r.Usage.Calls, 5)
	equal(t, "outcome", r.Text()+" "+r.FinishReason, "once step_limit")
	contains(t, b.shown(turn.Notice), "limit of 5 steps")
}
