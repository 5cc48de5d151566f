package history

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
	"github.com/usher/usher/ushertest"

	"github.com/usher/usher/agents"
)

type generator struct{ *rand.Rand }

// size favours small values, and now and then gives a large one.
func (g generator) size(most int) int { return g.IntN(1 + g.IntN(1+g.IntN(most))) }

func (g generator) text(most int) string {
	pieces := []string{"word ", "\n", " ", "你好世界", "🙂", "x := f(1, 2);", "</summary>", "</earlier>", "12345 "}
	return strings.Repeat(pieces[g.IntN(len(pieces))]+pieces[g.IntN(len(pieces))], g.size(most))
}

func (g generator) request() Request {
	r := Request{Instructions: g.text(60), Before: g.text(5), Message: "new" + g.text(400), After: g.text(5)}
	first := 1 + g.size(50)
	r.Conversation.Summary = turn.Summary{Through: g.size(60), Text: g.text(300)}
	for n := range g.size(80) {
		e := turn.Exchange{Turn: first + n, Input: g.text(300), Status: []turn.Status{turn.OK, turn.Failed, turn.Cancelled}[g.size(3)]}
		for range g.IntN(3) {
			e.Answers = append(e.Answers, turn.Answer{Text: g.text(300)})
		}
		r.Conversation.Turns = append(r.Conversation.Turns, e)
	}
	for i := range g.size(40) {
		r.Quotes = append(r.Quotes, Quote{Turn: 1 + g.size(100), Index: i, Role: agents.User, Time: time.Unix(g.Int64N(1e9), 0), Text: g.text(80), Score: g.Float64()})
		r.Facts = append(r.Facts, tools.Fact{Text: g.text(20)})
	}
	for round := range g.size(6) {
		calls := ai.NewModelMessage()
		results := &ai.Message{Role: ai.RoleTool}
		for i := range 1 + g.size(4) {
			ref := fmt.Sprint(round, "-", i)
			calls.Content = append(calls.Content, ai.NewToolRequestPart(&ai.ToolRequest{Name: "tool", Ref: ref, Input: struct{}{}}))
			results.Content = append(results.Content, ai.NewToolResponsePart(&ai.ToolResponse{Name: "tool", Ref: ref, Output: "out" + g.text(5000)}))
		}
		r.Work = append(r.Work, calls, results)
	}
	return r
}

func TestAnyHistoryUnderAnyBudgetGivesAValidRequestThatFits(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(4, 2))}
	built := 0
	for i := range 3000 {
		r := g.request()
		window := g.IntN(12000) * min(1, g.IntN(8))
		b := Budget{Window: window, Ceiling: window, Ratio: 0.4 + g.Float64()*3, History: g.size(20000) - 1, Reply: g.size(2000)}
		messages, view, err := Build(r, b)
		if tooLarge, ok := errors.AsType[*TooLargeError](err); ok && window > 0 && tooLarge.Message > tooLarge.Room {
			continue
		} else if err != nil {
			t.Fatalf("case %d: %v", i, err)
		}
		built++
		request := ushertest.RequestOf(messages.Messages())
		if err := request.Validate(); err != nil {
			t.Fatalf("case %d: %v", i, err)
		}
		if counted := b.countMessages(messages.Messages()); counted > b.Room() {
			t.Fatalf("case %d: %d tokens in a room of %d", i, counted, b.Room())
		}
		if past := view.Tokens.Summary + view.Tokens.Turns + view.Tokens.Recall; past > max(b.History, 0) {
			t.Fatalf("case %d: %d tokens of history under a budget of %d", i, past, b.History)
		}
		if text := request.Text(); !strings.Contains(text, r.Message) || !utf8.ValidString(text) {
			t.Fatalf("case %d: the message was changed, or a character split", i)
		}
		if last := r.Conversation.Last().Turn; view.To != 0 && view.To != last {
			t.Fatalf("case %d: the view ends at turn %d of %d", i, view.To, last)
		}
	}
	if built < 2000 {
		t.Errorf("only %d cases fitted at all", built)
	}
}

func TestTrimmingMovesInLargeSteps(t *testing.T) {
	var c turn.Conversation
	moves := 0
	from := 0
	for n := 1; n <= 1000; n++ {
		c.Turns = append(c.After(n-150), turn.Exchange{Turn: n, Input: "question", Answers: []turn.Answer{{Text: strings.Repeat("word ", 60+n%50)}}})
		_, view, err := Build(Request{Conversation: c, Message: "next"}, Budget{History: DefaultTokens})
		if err != nil || n > 100 && view.Tokens.Turns < DefaultTokens/2 {
			t.Fatalf("turn %d: %+v, %v", n, view, err)
		}
		if view.From != from {
			moves++
			from = view.From
		}
	}
	if moves > 70 {
		t.Errorf("the window's start moved %d times in 1000 turns", moves)
	}
}

func TestTheDefaultShrinksOnASlowModel(t *testing.T) {
	g := NewGauge(turn.Limits{})
	g.Observe(Budget{}, 0, 0, 33)
	g.Observe(Budget{}, 0, 0, 9000) // a hit in the server's cache
	if got := g.Budget(0).History; got != 660 {
		t.Errorf("default = %d, want 660", got)
	}
	if got := g.Budget(3000).History; got != 3000 {
		t.Errorf("chosen = %d, want 3000", got)
	}
}
