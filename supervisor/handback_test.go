package supervisor_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"
	. "github.com/usher/usher/ushertest"
)

// misleading is a team whose local router is sure that a message about a charge is for billing.
func misleading() *agents.Team {
	team := teamOf("general", "billing", "devices", "sales")
	for thing := range strings.FieldsSeq("card account order invoice plan visa") {
		team.Agents[1].Examples = append(team.Agents[1].Examples, "why is there a charge on my "+thing)
	}
	return team
}

const battery = "why is there a charge on my battery"

// only has every agent but one hand back whenever it is offered the tool, and routes to the first that is offered.
func only(willing string) Script {
	return func(r Request) Reply {
		switch {
		case slices.Contains(r.Tools, "ask_"+willing):
			return Use("ask_"+willing, "")
		case r.Routing():
			return Use(r.Tools[0], "")
		case r.System() != willing && slices.Contains(r.Tools, "hand_back"):
			return Use("hand_back", "")
		}
		return Say("from " + r.System())
	}
}

func TestAHandBackRoutesAgainAndTeaches(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		b := newBench(t, supervisor.Config{Team: misleading(), Model: model, NoSpeculation: true}, only("devices"))
		r := b.say(battery)
		equal(t, "outcome", fmt.Sprint(r.Agents(), r.Route.HandedBack, r.Route.By, " ", r.Text(), " ", r.Usage.Calls), "[devices] [billing]model from devices 3")
		lacks(t, strings.Join(b.server.Requests()[1].Tools, " "), "ask_billing")
		equal(t, "stored", fmt.Sprint(b.records()[0].Route.HandedBack), "[billing]")
		equal(t, "the second event", fmt.Sprint(b.events[1].Kind, " ", b.events[1].Agent), "handed_back billing")

		b.session = supervisor.Session{}
		r = b.restart().say(battery)
		equal(t, "the next time", fmt.Sprint(r.Agent(), " ", r.Route.By, " ", r.Usage.Calls), "devices local 1")
	})
}

func TestAtMostTwoAgentsHandBack(t *testing.T) {
	b := newBench(t, supervisor.Config{Team: misleading(), Router: supervisor.RouteLocal}, only("nobody"))
	r := b.say(battery)
	equal(t, "outcome", fmt.Sprint(len(r.Route.HandedBack), r.Usage.Calls, slices.Contains(r.Route.HandedBack, r.Agent())), "2 3 false")
	equal(t, "lessons from an agent that had no choice", len(b.lessons()), 0)
}

func TestOnlyTheLocalRoutersChoiceHandsBack(t *testing.T) {
	b := newBench(t, supervisor.Config{Team: misleading(), NoSpeculation: true}, only("nobody"))
	for _, message := range []string{"@billing " + battery, "zxqv"} {
		r := b.say(message)
		equal(t, message, fmt.Sprint(r.Text(), r.Route.HandedBack), "from billing[]")
	}
	equal(t, "tools, which stay the same whoever chose", fmt.Sprint(b.server.Requests()[0].Tools), "[hand_back]")
}

func TestAnAgentThatHasSpokenCannotHandBack(t *testing.T) {
	spoken := Reply{Text: "Let me see.", Calls: []Call{{Name: "hand_back"}}}
	b := newBench(t, supervisor.Config{Team: misleading()}, inOrder(spoken, Say("It is mine after all.")))
	r := b.say(battery)
	equal(t, "outcome", fmt.Sprint(r.Agents(), r.Route.HandedBack), "[billing] []")
	contains(t, b.request().Last().Text, "cannot be handed back")
}

func TestHandBackIsLeftOutWhereItCannotWork(t *testing.T) {
	alone := newBench(t, supervisor.Config{Team: teamOf("general")}, inOrder(Say("ok")))
	alone.say("hello")
	noTools := newBench(t, supervisor.Config{Team: misleading()}, inOrder(Say("ok")))
	noTools.server.NoTools = true
	noTools.say(battery)
	lacks(t, alone.request().Body+noTools.request().Body, "hand_back")
}

func TestAHandBackLeavesANestedTeam(t *testing.T) {
	b := newBench(t, supervisor.Config{Team: company(), NoSpeculation: true}, only("desk"))
	r := b.say("refund my visa card")
	equal(t, "outcome", fmt.Sprint(r.Agents(), r.Route.HandedBack, r.Status), "[desk] [money/back/cards]"+string(turn.OK))
}
