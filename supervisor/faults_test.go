package supervisor_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
	. "github.com/usher/usher/ushertest"
)

func alone(model string) supervisor.Config {
	return supervisor.Config{Model: model, Team: teamOf("general")}
}

func TestRetriesHonourRetryAfter(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		b := newBench(t, alone(model), inOrder(Reply{Status: 429, RetryAfter: "1"}, Reply{Status: 500}, Say("at last")))
		r := b.say("hi")
		equal(t, "outcome", fmt.Sprint(b.shown(turn.Text), " ", r.Usage.Calls, " ", len(b.server.Requests())), "at last 3 3")
		if r.TotalMS < 1000 {
			t.Errorf("it waited only %v ms", r.TotalMS)
		}
		b = newBench(t, alone(model), inOrder(Reply{Status: 429, RetryAfter: "3600"}))
		b.fail("hi", "429", "try again in 1h")
	})
}

func TestACutStreamKeepsItsTextAndNeverRepeatsIt(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		b := newBench(t, alone(model), inOrder(Reply{Cut: true}, Reply{Text: "The ans", Cut: true}, Say("whole")))
		b.fail("first", "broke off")
		equal(t, "streamed", b.shown(turn.Text), "The ans")
		b = b.restart()
		b.say("second")
		contains(t, b.request().Text(), "first", "The ans [interrupted]")
		equal(t, "stored", b.records()[0].Text(), "The ans")
	})
}

func TestAnEmptyReplyIsNoAnswer(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		b := newBench(t, alone(model), inOrder(Reply{}, Say(" \n "), Reply{Reasoning: "hm"}, Say("<think>hm</think>"), Say("there")))
		equal(t, "stored text", b.fail("first", "empty").Text(), "")
		equal(t, "after a retry", b.say("second").Text(), "there")
		contains(t, b.request().Text(), "first")
	})
}

func TestALengthStopIsTold(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		b := newBench(t, alone(model), inOrder(Reply{Text: "so far", Length: true}))
		equal(t, "finish", b.say("go").FinishReason, "length")
		contains(t, b.shown(turn.Notice), "length limit")
	})
}

func TestSilenceTimesOutAndLengthDoesNot(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		b := newBench(t, alone(model), inOrder(Reply{Hang: true}, Say("awake")))
		b.timeout = 500 * time.Millisecond
		equal(t, "text", b.restart().say("hi").Text(), "awake")
	})
}

func TestErrorsNameTheCauseAndTheWayOut(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "sk-wrong-secret")
	b := newBench(t, alone(""), inOrder(Reply{Status: 404, Text: "The model `test` does not exist"}))
	b.fail("one", "openai/test", "does not exist", "--model")
	b.server.Key = "right"
	t.Setenv("OPENAI_BASE_URL", b.server.URL)
	b = b.restart()
	lacks(t, b.fail("two", "401", "check OPENAI_API_KEY").Error, "sk-wrong-secret")
	equal(t, "messages kept", len(b.records()), 2)
}

func TestCancellingAtAnyEventLeavesAUsableSession(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		b := newBench(t, supervisor.Config{Model: model, Team: withTool(func(string) (string, error) { return "found", nil })}, func(r Request) Reply {
			switch {
			case strings.HasSuffix(r.Last().Text, "next"):
				return Say("fine")
			case r.Last().Role == "user":
				return Reply{Text: "Looking.", Calls: []Call{{Name: "look_up", Arguments: `{"word": "a"}`}}}
			}
			return Reply{Text: "partial", Hang: true}
		})
		for at := 1; at <= 5; at++ {
			ctx, cancel := context.WithCancel(t.Context())
			r, err := b.try(ctx, fmt.Sprint("stop at ", at), func(turn.Event) {
				if len(b.events) == at {
					cancel()
				}
			})
			cancel()
			if !errors.Is(err, context.Canceled) || r.Status != turn.Cancelled {
				t.Fatalf("at event %d: %v, %+v", at, err, r)
			}
			equal(t, "stored text", b.records()[r.Turn-1].Text(), b.shown(turn.Text))
			b.say("next")
			contains(t, b.request().Text(), r.Input)
		}
		equal(t, "partial answer", b.records()[8].Text(), "Looking.\n\npartial")
	})
}

func TestSignaturesGoBackAndToolTrafficStaysInItsTurn(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		call := Call{Name: "look_up", Arguments: `{"word": "cat"}`, Signature: "s1+/=="}
		if strings.HasPrefix(model, "ollama") {
			call.Signature = ""
		}
		team := withTool(func(w string) (string, error) { return "entry for " + w, nil })
		b := newBench(t, supervisor.Config{Model: model, Team: team}, inOrder(Reply{Reasoning: "hm", Calls: []Call{call}}, Say("a feline")))
		b.say("cat?")
		equal(t, "result", b.request().Last().Text, "entry for cat")
		b.say("thanks")
		lacks(t, b.request().Text(), "entry for cat")
	})
}

func TestMistakesGoBackToTheModel(t *testing.T) {
	team := withTool(func(w string) (string, error) {
		if w == "boom" {
			panic("kaboom")
		}
		return "", errors.New("the shelf is empty")
	})
	for want, call := range map[string]Call{
		`did you mean "look_up"`:  {Name: "lookup", Arguments: "{}"},
		"there is no tool":        {Name: "current_time"},
		"must be one JSON object": {Name: "look_up", Arguments: `{"word": `},
		"word is required":        {Name: "look_up"},
		"crashed: kaboom":         {Name: "look_up", Arguments: `{"word": "boom"}`},
		"the shelf is empty":      {Name: "look_up", Arguments: `{"word": "a"}`},
	} {
		for _, model := range []string{"openai/test", "anthropic/test"} {
			b := newBench(t, supervisor.Config{Model: model, Team: team}, inOrder(Reply{Calls: []Call{call}}, Say("sorry")))
			equal(t, "text", b.say("go").Text(), "sorry")
			contains(t, b.request().Last().Text, "Error: ", want)
		}
	}
}

func TestARepeatedCallRunsOnce(t *testing.T) {
	var runs atomic.Int32
	team := withTool(func(string) (string, error) { return fmt.Sprint("run ", runs.Add(1)), nil })
	b := newBench(t, supervisor.Config{Team: team}, inOrder(Use("look_up", `{"word": "a"}`)))
	b.fail("go", "repeated tool calls", "run 1")
	equal(t, "runs", runs.Load(), 1)
}

func TestAModelWithoutToolsGetsThePromptedFormat(t *testing.T) {
	for _, model := range []string{"openai/test", "ollama/test"} {
		team := withTool(func(w string) (string, error) { return "entry for " + w, nil })
		b := newBench(t, supervisor.Config{Model: model, Team: team},
			inOrder(Say(`<tool_call>[{"name": "look_up", "arguments": {"word": "cat"}}]</tool_call>`), Say("a feline")))
		b.server.NoTools = true
		b.say("cat?")
		equal(t, "streamed", b.shown(turn.Text), "a feline")
		contains(t, b.request().System(), "look_up", "<tool_call>")
		contains(t, b.request().Last().Text, "entry for cat")
	}
}

func TestTheClockIsReadEachTurnInTheUsersZone(t *testing.T) {
	b := newBench(t, supervisor.Config{}, inOrder(Say("ok")))
	now := time.Date(2027, 3, 13, 23, 59, 0, 0, must(time.LoadLocation("America/New_York")))
	ask := func(text string) string {
		must(b.try(tools.WithCaller(t.Context(), tools.Caller{Now: func() time.Time { return now }}), text))
		return b.request().Messages[0].Text + b.request().Last().Text
	}
	contains(t, ask("@general hi"), "Saturday 13 March 2027")
	contains(t, ask("what time is it?"), "23:59 on Saturday 13 March 2027", "UTC-05:00")
	now = now.Add(4 * time.Hour)
	contains(t, ask("@general hi"), "Sunday 14 March 2027")
	contains(t, ask("what time is it?"), "04:59 on Sunday 14 March 2027", "UTC-04:00")
}

func TestAResultThatOnlyNeedsRetellingComesWithOneTurnOfHistory(t *testing.T) {
	b := newBench(t, supervisor.Config{}, echoOK)
	b.say("@general the concert is on 9 May")
	b.say("@general and the party is in June")
	b.say("@time what time is it in Lima?")
	contains(t, b.request().Text(), "Result of current_time", "the party")
	lacks(t, b.request().Text(), "the concert")
	b.say("@time which weekday is the first of those?")
	contains(t, b.request().Text(), "the concert")
}

func TestMessagesThatAreTooLarge(t *testing.T) {
	b := newBench(t, supervisor.Config{ContextTokens: 2000, MaxTurnTokens: 20_000}, inOrder(Say("ok")))
	if _, err := b.try(t.Context(), strings.Repeat("x", turn.MaxMessageBytes+1)); !errors.Is(err, turn.ErrTooLong) {
		t.Errorf("over 8 MiB: %v", err)
	}
	b.fail("@general "+strings.Repeat("word ", 4000), "general must read", "about 5000 tokens", "window of 2000")
	b.fail("@summarizer "+strings.Repeat("word ", 40_000), "about 62", "limit is 20000", "--max-turn-tokens")
	equal(t, "calls", len(b.server.Requests()), 0)
	equal(t, "kept", len(b.records()[0].Input), 5*4000-1)
	b.say("@general and now?")
}

func TestTheSummarizerReadsALongTextInPieces(t *testing.T) {
	for _, vague := range []bool{false, true} {
		b := newBench(t, supervisor.Config{}, func(r Request) Reply {
			if strings.Contains(r.System(), "one part of a long text") {
				return Say(strings.Repeat("notes ", 100))
			}
			return Say("the summary")
		})
		b.server.Window = 2000
		b.server.Vague = vague
		var long strings.Builder
		for i := range 3000 {
			fmt.Fprintf(&long, "Sentence number %d is here. ", i)
		}
		r := b.say(long.String() + "\n\nSummarize the above for a child.")
		equal(t, "outcome", r.Agent()+": "+b.shown(turn.Text), "summarizer: the summary")
		contains(t, b.request().Last().Text, "notes notes", "for a child")
		var read strings.Builder
		for _, r := range b.server.Requests() {
			read.WriteString(r.Text())
		}
		for i := 0; i < 3000; i += 7 {
			contains(t, read.String(), fmt.Sprintf("Sentence number %d is here.", i))
		}
	}
}
