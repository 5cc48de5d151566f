package supervisor_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor"
	. "github.com/usher/usher/ushertest"
)

// inSession returns the bench with a new session, whose imported turns hold a mark and are due a summary.
func (b *bench) inSession(mark string) *bench {
	other := *b
	other.importTurns(20, map[int]string{1: mark})
	return &other
}

func (b *bench) summarized() bool {
	return must(b.Conversation(b.tb.Context(), &b.session)).Summary.Through > 0
}

func TestASlowTurnLeavesOtherSessionsSummariesAlone(t *testing.T) {
	t.Parallel()
	c := alone("")
	c.HistoryTokens = 600
	summarizing := make(chan struct{}, 100)
	slowTurnEnded := make(chan struct{})
	b := newBench(t, c, func(r Request) Reply {
		switch {
		case r.Summarizing():
			summarizing <- struct{}{}
			<-slowTurnEnded
			return Say("a summary")
		case strings.HasSuffix(r.Last().Text, "slowly"):
			time.Sleep(1700 * time.Millisecond)
		}
		return Say(filler)
	})
	waiting := b.inSession("one")
	must(waiting.try(t.Context(), "hello"))
	<-summarizing
	must(b.try(t.Context(), "answer slowly"))
	close(slowTurnEnded)
	equal(t, "error", b.Wait(t.Context()), nil)
	equal(t, "summarized", waiting.summarized(), true)
}

func TestASummaryThatGaveWayToAnotherSessionStartsAgain(t *testing.T) {
	c := alone("ollama/test")
	c.HistoryTokens = 600
	summarizing := make(chan struct{})
	var tries atomic.Int32
	b := newBench(t, c, func(r Request) Reply {
		if r.Summarizing() && tries.Add(1) == 1 {
			close(summarizing)
			<-r.Context.Done()
		}
		return Say("short")
	})
	waiting := b.inSession("one")
	must(waiting.try(t.Context(), "hello"))
	<-summarizing
	b.say("another session's turn")
	equal(t, "summarized", waiting.summarized(), true)
}

func TestAFailedSummaryRestsOnlyItsOwnSession(t *testing.T) {
	c := alone("")
	c.HistoryTokens = 600
	b := newBench(t, c, func(r Request) Reply {
		if r.Summarizing() && strings.Contains(r.Text(), "REFUSED") {
			return Reply{Status: 400}
		}
		return Say("short")
	})
	failing := b.inSession("REFUSED")
	failing.say("hello")
	failing.say("hello again")
	equal(t, "tries in the failing session", b.summaries(), 1)
	healthy := b.inSession("fine")
	healthy.say("hello")
	equal(t, "summarized", healthy.summarized(), true)
}

func TestAGoFunctionGetsRecall(t *testing.T) {
	team := &agents.Team{Agents: []agents.Agent{{Name: "plain", Func: func(_ context.Context, r agents.Request, say func(string)) error {
		say(r.Messages[len(r.Messages)-1].Text())
		return nil
	}}}}
	b := newBench(t, supervisor.Config{Team: team, HistoryTokens: 1000, HistoryMode: supervisor.Trim}, nil)
	b.importTurns(80, map[int]string{3: "my locker number is 417"})
	contains(t, b.say("which locker is mine?").Text(), "Quoted from earlier", "my locker number is 417")
}
