package supervisor_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
	. "github.com/usher/usher/ushertest"
)

// teacher sends refunds to billing, unless its prompt says otherwise.
func teacher(r Request) Reply {
	switch {
	case !r.Routing():
		return Say("ok")
	case strings.Contains(r.Last().Text, "refund") && !strings.Contains(r.System(), "Refunds go to general"):
		return Use("ask_billing", "")
	}
	return Use("ask_general", "")
}

func desk() supervisor.Config {
	return supervisor.Config{Team: teamOf("general", "billing"), NoSpeculation: true}
}

func (b *bench) school() {
	for thing := range strings.FieldsSeq("shoes tickets lamps books chairs plants phones hats maps pens cups bags") {
		b.say("I want a refund for the " + thing)
		b.say("tell me a story about " + thing)
	}
}

func (b *bench) lessons() []turn.Lesson {
	return must(b.store.Lessons(b.tb.Context(), routing.ScopeOf(b.Team(), "")))
}

func (b *bench) routes(text, want string) {
	b.tb.Helper()
	r := b.say(text)
	equal(b.tb, text, fmt.Sprint(r.Agent(), " by ", r.Route.By), want)
}

func (b *bench) edit(change func(*agents.Team)) {
	team := *b.Team()
	team.Agents = slices.Clone(team.Agents)
	change(&team)
	must(0, b.SetTeam(&team))
}

func TestATeamGetsFasterWithUse(t *testing.T) {
	c := desk()
	c.CacheDir = t.TempDir()
	b := newBench(t, c, teacher)
	b.routes("I want a refund for the zqxjk", "billing by model")
	b.school()
	b = b.restart()
	learned := len(b.lessons())
	b.routes("I want a refund for the kettle", "billing by local")
	equal(t, "lessons after its own decision", len(b.lessons()), learned)

	other := must(b.Send(tools.WithCaller(t.Context(), tools.Caller{User: "other"}), new(supervisor.Session), supervisor.Message{Text: "I want a refund for the kettle"}, nil))
	equal(t, "another user's route", other.Route.By, turn.ByModel)

	cached := func() (all string) {
		for _, entry := range must(os.ReadDir(c.CacheDir)) {
			all += string(must(os.ReadFile(filepath.Join(c.CacheDir, entry.Name()))))
		}
		return all
	}
	fresh := desk()
	fresh.CacheDir = t.TempDir()
	taught := cached()
	newBench(t, fresh, teacher).say("hello")
	c = fresh
	if cached() != taught || taught == "" {
		t.Error("the cache depends on what was said")
	}

	must(0, b.restart().store.Delete(t.Context(), b.session.ID))
	b.session = supervisor.Session{}
	b.routes("I want a refund for the kettle", "billing by model")
}

func TestUndoingATurnUnlearnsIt(t *testing.T) {
	b := newBench(t, desk(), teacher)
	b.say("a refund please")
	equal(t, "lessons", len(b.lessons()), 1)
	must(b.store.Undo(t.Context(), b.session.ID))
	equal(t, "lessons after undo", len(b.lessons()), 0)
}

func TestAnEditRetiresDecisionsAndKeepsCorrections(t *testing.T) {
	for name, change := range map[string]func(*agents.Team){
		"description": func(team *agents.Team) { team.Agents[1].Description = "Money" },
		"roster": func(team *agents.Team) {
			team.Agents = append(team.Agents, agents.Agent{Name: "sales", Description: "Sales"})
		},
		"prompt": func(team *agents.Team) { team.Routing = "Be careful." },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, desk(), teacher)
			b.school()
			must(b.Send(t.Context(), &b.session, supervisor.Message{Text: "where is my voucher", Agent: "billing", Corrects: true}, nil))
			b.edit(func(team *agents.Team) { team.Agents[1].Instructions = "This is for answering alone." })
			b.routes("I want a refund for the kettle", "billing by local")
			b.edit(change)
			equal(t, "lessons", len(b.lessons()), 1)
			b.routes("I want a refund for the kettle", "billing by model")
			b.routes("Where is my voucher?", "billing by local")
		})
	}
}

func TestAfterAPromptEditTheModelRechecksUntilTheyAgree(t *testing.T) {
	c := desk()
	for thing := range strings.FieldsSeq("shoes tickets lamps books chairs plants phones hats") {
		c.Team.Agents[0].Examples = append(c.Team.Agents[0].Examples, "tell me a story about "+thing)
		c.Team.Agents[1].Examples = append(c.Team.Agents[1].Examples, "I want a refund for the "+thing)
	}
	b := newBench(t, c, teacher)
	b.routes("I want a refund for the shoes", "billing by local")
	b.edit(func(team *agents.Team) { team.Routing = "Refunds go to general." })
	for thing := range strings.FieldsSeq("maps pens cups bags keys") {
		b.routes("tell me a story about "+thing, "general by model")
	}
	b.routes("tell me a story about owls", "general by local")
	for thing := range strings.FieldsSeq("shoes maps pens cups bags keys lamps hats jars socks") {
		equal(t, thing, b.say("I want a refund for the "+thing).Agent(), "general")
	}
	b.routes("I want a refund for the shoes", "general by local")
}

func TestACorrectionHoldsFromTheNextTurnOn(t *testing.T) {
	b := newBench(t, supervisor.Config{Router: supervisor.RouteLocal}, teacher)
	b.routes("what time is it in Tokyo?", "time by local")
	must(b.Send(t.Context(), &b.session, supervisor.Message{Text: "what time is it in Tokyo?", Agent: "general", Corrects: true}, nil))
	b.routes("What time is it in Tokyo", "general by local")
	b.routes("summarize our chat", "summarizer by local")
	b.routes("what is the date today?", "time by local")

	correct := func(text, agent string) {
		must(b.Send(t.Context(), &b.session, supervisor.Message{Text: text, Agent: agent, Corrects: true}, nil))
		b.routes(text, agent+" by local")
	}
	correct("catch me up", "time") // which is one of the summarizer's examples
	correct("catch me up", "general")
	correct("catch me up", "summarizer")
	b.edit(func(team *agents.Team) { team.Agents[1].Examples = []string{"what time is it in Tokyo?"} })
	b.routes("what time is it in Tokyo?", "summarizer by local")
}

func TestAChatNeverWaitsForTheEncoderAndADispatcherDoes(t *testing.T) {
	offline := make(chan struct{})
	c := desk()
	c.Encoder.Open = func(context.Context) (routing.Encoder, error) {
		<-offline
		return nil, errors.New("offline")
	}
	b := newBench(t, c, teacher)
	b.routes("a refund please", "billing by model")
	close(offline)
	router := must(b.Router(b.Team(), supervisor.RouterOptions{}))
	equal(t, "error", fmt.Sprint(router.AwaitEncoder(t.Context(), nil)), "offline")
	equal(t, "agent", must(router.Preview(t.Context(), "a refund please", turn.Conversation{})).Agents[0], "billing")
}

func TestARenamedAgentKeepsItsLessonsAndItsFollowUps(t *testing.T) {
	c := desk()
	c.Team.Routing = "Money goes to ask_billing."
	b := newBench(t, c, teacher)
	b.school()
	b.routes("I want a refund for the kettle", "billing by local")
	learned := len(b.lessons())
	b.edit(func(team *agents.Team) {
		team.Agents[1].Name = "payments"
		team.Agents[1].Aliases = []string{"billing"}
		team.Routing = "Money goes to ask_payments."
	})
	equal(t, "a follow-up", must(must(b.Router(b.Team(), supervisor.RouterOptions{Learned: true})).In(routing.ModeLocal).
		Preview(t.Context(), "are you sure?", must(b.Conversation(t.Context(), &b.session)))).Agents[0], "payments")
	b.routes("I want a refund for the toaster", "payments by local")
	equal(t, "lessons", len(b.lessons()), learned)
}
