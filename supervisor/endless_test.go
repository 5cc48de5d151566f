package supervisor_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/usher/usher/agents"
	. "github.com/usher/usher/ushertest"
)

// numberedWords is an answer that neither ends nor repeats itself.
func numberedWords(yield func(string) bool) {
	for n := 0; yield(fmt.Sprint("word", n, " ")); n++ {
		runtime.Gosched()
	}
}

func TestAnAnswerThatNeverEndsIsStopped(t *testing.T) {
	check := func(t *testing.T, b *bench) {
		r := b.say("go")
		equal(t, "finish", r.FinishReason, "length")
		if n := len(r.Text()); n < 15_000 || n > 21_000 {
			t.Errorf("the answer has %d bytes, for a limit of 5,000 tokens", n)
		}
	}
	eachProvider(t, func(t *testing.T, model string) {
		config := alone(model)
		config.MaxTurnTokens = 5000
		check(t, newBench(t, config, inOrder(Reply{More: numberedWords})))
		newBench(t, config, inOrder(Reply{Text: "<think>", More: numberedWords})).fail("go", "without coming to an answer")
	})
	config := alone("")
	config.MaxTurnTokens = 5000
	config.Team.Agents[0].Func = func(ctx context.Context, _ agents.Request, say func(string)) error {
		for piece := range numberedWords {
			if ctx.Err() != nil {
				break
			}
			say(piece)
		}
		return ctx.Err()
	}
	check(t, newBench(t, config, nil))
}

// Copying the arguments again for each piece would move 80 GB here, and so would not end in a test's time.
func TestArgumentsThatNeverEndAreStopped(t *testing.T) {
	piece := strings.Repeat("x", 100)
	for address, events := range map[string][]string{
		"openai/v1":           {`{"choices": [{"delta": {"tool_calls": [{"function": {"name": "f", "arguments": "` + piece + `"}}]}}]}`},
		"openai/v1/responses": {`{"type": "response.function_call_arguments.delta", "delta": "` + piece + `"}`},
		"googleai/":           {`{"candidates": [{"content": {"parts": [{"functionCall": {"name": "` + piece + `"}}]}}]}`},
		"anthropic/": {
			`{"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "name": "f"}}`,
			`{"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": "` + piece + `"}}`,
		},
	} {
		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			for i := 0; r.Method == http.MethodPost && r.Context().Err() == nil; i++ {
				fmt.Fprintf(w, "data: %s\n\n", events[min(i, len(events)-1)])
			}
		}))
		provider, path, _ := strings.Cut(address, "/")
		b := newBench(t, alone(provider+"/test"), nil)
		b.elsewhere = map[string]string{provider: web.URL + "/" + path}
		b.restart().fail("go", "tool calls went past 4 MiB")
		web.Close()
	}
}
