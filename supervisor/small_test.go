package supervisor_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/turn"
	. "github.com/usher/usher/ushertest"
)

const smallSize, tinySize = 3_000_000_000, 1_700_000_000

// newSized has a server that reports the model's size, and nothing in the model's name that tells it.
func newSized(t *testing.T, parameters int64, c supervisor.Config, script Script) *bench {
	if c.Model == "" {
		c.Model = "ollama/test"
	}
	b := newBench(t, c, script)
	b.server.Parameters = parameters
	return b
}

func TestASmallModelNeverRoutesUnasked(t *testing.T) {
	team := teamOf("general", "billing")
	team.Routing = "Send money matters to billing."
	b := newSized(t, tinySize, supervisor.Config{Team: team}, inOrder(Say("fine")))
	r := b.say("zxqv wrtp")
	equal(t, "route", fmt.Sprint(r.Route.By, " ", r.Usage.Calls), "local 1")
	contains(t, b.shown(turn.Notice), "routing prompt is unused")
	b.say("again")
	equal(t, "second notice", b.shown(turn.Notice), "")
}

func TestASmallModelTeachesNothing(t *testing.T) {
	c := desk()
	c.Router = supervisor.RouteModel
	c.Team.Agents[1].Examples = []string{"refund my order"}
	b := newSized(t, tinySize, c, inOrder(Say(`{"tool": "ask_billing"}`), Say("ok")))
	b.routes("a refund please", "billing by model")
	equal(t, "lessons", len(b.lessons()), 0)
	routing := b.server.Requests()[0]
	contains(t, routing.Schema, `"const":"ask_billing"`)
	contains(t, routing.Text(), "refund my order\n"+`{"tool":"ask_billing"}`)
}

func TestATinyModelIsNotLeftToRetellASum(t *testing.T) {
	b := newSized(t, tinySize, supervisor.Config{}, inOrder(Say("retold")))
	r := b.say("what day of the week was 4 July 1976?")
	contains(t, r.Text(), "Sunday 4 July 1976")
	equal(t, "calls", r.Usage.Calls, 0)
	contains(t, b.say("what time is it in Tokyo?").Text(), "in Tokyo, Japan")
	contains(t, b.say("@time and Oslo?").Text(), "in Oslo, Norway")
	equal(t, "requests", len(b.server.Requests()), 0)

	b.say("@summarizer recap")
	contains(t, b.request().System(), "You summarize")
	equal(t, "tools", len(b.request().Tools), 0)

	b.say("@general my dog is called Rex")
	b.say("@general what is my dog called?")
	contains(t, b.request().Last().Text, "user: my dog is called Rex")
}

func TestASmallModelsTimesAreNeverItsOwn(t *testing.T) {
	const (
		question = "@time the ferry leaves Tallinn at 7:30am on 3 May 2031, what is that for Dublin?"
		right    = `{"tool": "convert_time", "time": "3 May 2031 7:30am", "from": "Tallinn", "to": "Dublin"}`
		invented = `{"tool": "convert_time", "time": "3 May 2031 7:30am", "from": "Tallinn", "to": "Paris"}`
	)
	for _, model := range []string{"ollama/test", "openai/test"} {
		for want, replies := range map[string][]Reply{
			"It is 05:30 on Saturday 3 May 2031 in Dublin": {Say(right)},
			"It is 05:30 on Saturday 3 May 2031":           {Say(invented), Say(right)},
			"I could not work that out. Try":               {Say(invented)},
			"I could not work that out.":                   {Say("It is 9 o'clock.")},
		} {
			b := newSized(t, smallSize, supervisor.Config{Model: model}, inOrder(replies...))
			r := b.say(question)
			equal(t, "the start of "+r.Text(), strings.HasPrefix(r.Text(), want), true)
			equal(t, "streamed", b.shown(turn.Text), r.Text())
			contains(t, b.request().Schema, `"tool":{"const":"convert_time"},"time":{"type":"string"},"from"`)
			lacks(t, b.request().Schema, "current_time")
			rebuilt := must(history.Rebuild(t.Context(), b.store, r, turn.Calls(r.Steps)[r.Usage.Calls-1]))
			equal(t, "the rebuilt request", RequestOf(rebuilt.Messages).Text(), b.request().Text())
		}
	}
}

func TestASmallModelHandsBackWhatIsNoTimeQuestion(t *testing.T) {
	script := func(r Request) Reply {
		if r.Schema != "" {
			return Say(`{"tool": "none"}`)
		}
		return Say("Here you are.")
	}
	for _, c := range []struct {
		parameters    int64
		message, want string
	}{
		{smallSize, "what time is it in Middle-earth", "general [time]"},
		{smallSize, "what time is it 20 minutes after moonrise", "time []"},
		{tinySize, "what time is it in Middle-earth", "time []"},
	} {
		r := newSized(t, c.parameters, supervisor.Config{}, script).say(c.message)
		equal(t, c.message, fmt.Sprint(r.Agent(), " ", r.Route.HandedBack), c.want)
	}
}

func TestASmallModelsEchoIsNotShown(t *testing.T) {
	team := teamOf("general")
	team.Agents[0].Instructions = "You are the shop's assistant. Keep it short."
	b := newSized(t, smallSize, supervisor.Config{Team: team}, inOrder(Say("You are the shop's assistant. Keep it short. Hello!")))
	equal(t, "stored", b.say("hi").Text(), "Hello!")
	equal(t, "streamed", b.shown(turn.Text), "Hello!")
}

func TestALoopIsCutShortOnAnyModel(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		b := newBench(t, supervisor.Config{Model: model}, inOrder(Reply{Text: strings.Repeat("I am glad to help. ", 1000), Hang: true}))
		r := b.say("@general hello")
		equal(t, "outcome", fmt.Sprint(r.Status, " ", r.FinishReason, " ", r.Usage.Calls, " ", len(r.Text()) < 2200), "ok loop 1 true")
		contains(t, b.shown(turn.Notice), "kept repeating itself")
	})
}

func TestTheUsersPlaceOutlastsTheHistory(t *testing.T) {
	b := newBench(t, supervisor.Config{HistoryTokens: 100}, inOrder(Say("Noted, and here is a reply of some length to push the old turns out.")))
	b.say("@general I live in Chicago")
	for range 20 {
		b.say("@general tell me more about anything")
	}
	b = b.restart()
	b.say("what time is it?")
	contains(t, b.request().Last().Text, "in Chicago, Illinois")
}

func TestTheGeneralAgentKnowsTheTeam(t *testing.T) {
	b := newBench(t, supervisor.Config{}, inOrder(Say("ok")))
	b.say("what can you do?")
	contains(t, b.request().System(), "You are usher", "- time: The current time", "- summarizer: Summaries")
}

func TestASmallModelIsToldWhenThereIsATextToSummarize(t *testing.T) {
	b := newSized(t, smallSize, supervisor.Config{}, inOrder(Say("in short")))
	for message, told := range map[string]bool{
		"tl;dr: The pool shuts on Monday for repairs, and opens again in the spring.": true,
		"summarize our chat: focus on the money and on the dates that we agreed on":   false,
		"recap: in three bullets, please":                                             false,
	} {
		b.say("@summarizer " + message)
		equal(t, message, strings.Contains(b.request().Text(), "Summarize only that text"), told)
	}
}
