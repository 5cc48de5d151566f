package supervisor_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
	. "github.com/usher/usher/ushertest"
)

// company has the agents desk, money/invoices and money/back/cards and money/back/cash.
func company() *agents.Team {
	team := teamOf("desk")
	money := teamOf("invoices")
	back := teamOf("cash", "cards")
	back.Routing = "The back office's own prompt."
	back.Agents[1].Examples = []string{"refund my visa card"}
	money.Agents = append(money.Agents, agents.Agent{Name: "back", Description: "Refunds", Team: back})
	team.Agents = append(team.Agents, agents.Agent{Name: "money", Description: "Money", Team: money})
	return team
}

func TestAnAnswerStreamsThroughEveryLevelUnderItsPath(t *testing.T) {
	b := newBench(t, supervisor.Config{Team: company()}, func(r Request) Reply {
		for _, way := range []string{"ask_money", "ask_back", "ask_cash"} {
			if slices.Contains(r.Tools, way) {
				return Use(way, "")
			}
		}
		return Say("from " + r.System())
	})
	for message, want := range map[string]string{
		"refund my visa card": "money/back/cards local 1", "@cards hello": "money/back/cards user 1", "@Money/Invoices hi": "money/invoices user 1",
	} {
		b.session = supervisor.Session{}
		r := b.say(message)
		equal(t, message, fmt.Sprint(r.Agent(), " ", r.Route.By, " ", r.Usage.Calls), want)
		for _, e := range b.events {
			equal(t, "the agent of a "+string(e.Kind), e.Agent == r.Agent() || e.Kind == turn.Done, true)
		}
		equal(t, "streamed", b.shown(turn.Text), r.Text())
	}

	b.config.NoSpeculation = true
	b.session = supervisor.Session{}
	b = b.restart()
	r := b.say("zorp blick")
	equal(t, "by the model at each level", fmt.Sprint(r.Agent(), " ", r.Usage.Calls), "money/back/cash 4")
	contains(t, b.server.Requests()[len(b.server.Requests())-2].System(), "own prompt")

	must(b.Send(t.Context(), &b.session, supervisor.Message{Text: "quux flarn", Agent: "cards", Corrects: true}, nil))
	b.session = supervisor.Session{}
	r = b.say("quux flarn")
	equal(t, "after a correction", fmt.Sprint(r.Agent(), " ", r.Usage.Calls), "money/back/cards 1")
}

func TestAUserReachesOnlyTheirAgents(t *testing.T) {
	b := newBench(t, supervisor.Config{Team: company(), NoSpeculation: true}, func(r Request) Reply {
		if r.Routing() {
			return Use("ask_back", "")
		}
		return Say("from " + r.System())
	})
	ctx := tools.WithCaller(t.Context(), tools.Caller{Agents: []string{"desk", "money/invoices"}})
	for _, message := range []string{"refund my visa card", "@money refund my visa card"} {
		lacks(t, must(b.try(ctx, message)).Agent(), "back")
	}
	for _, r := range b.server.Requests() {
		lacks(t, strings.Join(r.Tools, " "), "ask_back")
	}
	_, err := b.try(ctx, "@cards hello")
	contains(t, fmt.Sprint(err), "unknown agent")
	_, err = b.try(tools.WithCaller(ctx, tools.Caller{Agents: []string{}}), "hello")
	equal(t, "with none", err, turn.ErrNoAgents)
}

func TestAFallbackTakesOverUnlessTextWasShown(t *testing.T) {
	calls := 0
	team := withTool(func(string) (string, error) { calls++; return "found", nil })
	team.Agents[0].Fallback = "openai/spare"
	b := newBench(t, supervisor.Config{Team: team}, func(r Request) Reply {
		switch {
		case r.Model == "spare":
			return Say("spare saw " + r.Last().Text)
		case strings.Contains(r.Last().Text, "cut"):
			return Reply{Text: "half", Cut: true}
		case r.Last().Role == "tool":
			return Reply{Status: 401, Text: "no"}
		}
		return Use("look_up", `{"word": "a"}`)
	})
	equal(t, "answer and tool runs", fmt.Sprint(b.say("go").Text(), calls), "spare saw found1")
	equal(t, "after text", b.fail("cut", "broke off").Text(), "half")
}

func TestAnAgentHasItsOwnStepLimit(t *testing.T) {
	team := withTool(func(string) (string, error) { return "more", nil })
	n := 0
	team.Agents[0].Steps = 3
	b := newBench(t, supervisor.Config{Team: team}, func(Request) Reply { n++; return Use("look_up", fmt.Sprintf(`{"word": "%d"}`, n)) })
	r := b.fail("go", "worker stopped at its limit of 3 steps")
	equal(t, "calls and reason", fmt.Sprint(r.Usage.Calls, r.FinishReason), "3step_limit")
}

func TestAReadIsRepeatedAfterAChange(t *testing.T) {
	var box outbox
	team := withTool(func(string) (string, error) { return "box: " + box.String(), nil })
	team.Agents[0].Tools = append([]ai.Tool{box.tool()}, team.Agents[0].Tools...)
	team.Approvals.Allow = []string{"send"}
	read := Use("look_up", `{"word": "a"}`)
	b := newBench(t, supervisor.Config{Team: team}, inOrder(read, Use("send", `{"word": "x"}`), read, Say("done")))
	b.say("go")
	equal(t, "the second read", b.request().Last().Text, "box: x")
}

func TestAnAgentThatExtendsAnotherSharesItsPrompt(t *testing.T) {
	b := newBench(t, supervisor.Config{}, counting)
	b.say("@general one")
	b.say("@general two")
	before := b.request()
	b.say("@summarizer recap")
	equal(t, "the start", fmt.Sprint(b.request().Messages[:3]), fmt.Sprint(before.Messages[:3]))
	contains(t, b.request().Last().Text, "recap\n\nYou summarize")
	must(b.try(tools.WithCaller(t.Context(), tools.Caller{Agents: []string{"summarizer"}}), "recap"))
	contains(t, b.request().System(), "friendly assistant", "You summarize")
}
