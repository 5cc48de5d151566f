package supervisor_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"
	. "github.com/usher/usher/ushertest"
)

// newSlow has a small model that reads so slowly that its history budget is the least there is.
func newSlow(t *testing.T, c supervisor.Config) *bench {
	c.HistoryMode = supervisor.Trim
	b := newSized(t, smallSize, c, func(r Request) Reply {
		if r.Schema != "" {
			return Say(`{"tool": "current_time", "place": "Nairobi"}`)
		}
		return Say(fmt.Sprint(len(r.Text()), " letters. ", strings.Join(strings.Fields(prose)[len(r.Messages)%7:], " ")))
	})
	b.server.ReadRate = 20
	return b
}

const prose = `Start with the bed nearest the house, since that is the one you will look at most often. Take out whatever has died,
loosen the soil with a fork, and work in two buckets of compost. Water it well, wait a week, and only then decide what to plant there.`

func (b *bench) chat(turns int) (last *turn.Record) {
	for n := range turns {
		last = b.say(fmt.Sprint("@general question ", n))
	}
	return last
}

func firstShown(r *turn.Record) int { return turn.Calls(r.Steps)[0].View.From }

func TestASlowServerIsNeverMadeToReadTheHistoryAgain(t *testing.T) {
	b := newSlow(t, supervisor.Config{})
	b.chat(20)
	held := b.request().Messages
	for _, message := range []string{"@summarizer recap", "@time Is it a nice time to call Nairobi?", "@general and then?"} {
		r := b.say(message)
		equal(t, message, fmt.Sprint(r.Status, " from ", firstShown(r), " in ", r.Usage.Calls), "ok from 1 in 1")
		same := func(a, b Message) bool { return a.Role == b.Role && a.Text == b.Text }
		if !slices.EqualFunc(b.request().Messages[:len(held)], held, same) {
			t.Errorf("%q changed the start of the prompt:\n%s", message, b.request().Text())
		}
	}
	_, view, err := b.Context(t.Context(), &b.session)
	equal(t, "the first turn in /context", fmt.Sprint(view.From, err), "1 <nil>")
}

func TestASlowServerThatHoldsAnotherPromptGetsLittleHistory(t *testing.T) {
	for name, replace := range map[string]func(*bench){
		"another agent": func(b *bench) { b.say("@billing hello") },
		"another session": func(b *bench) {
			other := b.session
			b.session = supervisor.Session{}
			b.say("@general something else")
			b.say("@general and more")
			b.session = other
		},
		"a restart": func(b *bench) { *b = *b.restart() },
	} {
		team := teamOf("general", "billing")
		team.Agents[0].Instructions = prose
		b := newSlow(t, supervisor.Config{Team: team})
		equal(t, "before "+name, firstShown(b.chat(20)), 1)
		replace(b)
		start := firstShown(b.chat(1))
		if start < 12 {
			t.Errorf("after %s the view starts at turn %d", name, start)
		}
		equal(t, "the start, ten turns after "+name, firstShown(b.chat(10)), start)
	}
}

func TestAStatedHistoryBudgetHoldsOnASlowServer(t *testing.T) {
	r := newSlow(t, supervisor.Config{HistoryTokens: 600}).chat(20)
	if tokens := turn.Calls(r.Steps)[0].View.Tokens.Turns; tokens > 600 {
		t.Errorf("the turns took %d tokens", tokens)
	}
}

func TestWarmingUpReadsTheStartOfTheFirstRequest(t *testing.T) {
	b := newSlow(t, supervisor.Config{Warm: true})
	b.WarmUp(t.Context(), &b.session)
	// The budget shrinks once the model's speed is known.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		budget, _, err := b.Context(t.Context(), &b.session)
		if budget.History == 512 {
			break
		}
		if err != nil || time.Now().After(deadline) {
			t.Fatalf("the history budget is %d after warming up: %v", budget.History, err)
		}
	}
	warmed := b.request().System()
	b.chat(1)
	equal(t, "the instructions", b.request().System(), warmed)
}
