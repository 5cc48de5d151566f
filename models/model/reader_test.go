package model

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/jsonvalue"
)

// readSplit streams a reply in two pieces, and describes what came of it.
func readSplit(reply string, at int) string {
	var said, thought strings.Builder
	r := newReader([]*ai.ToolDefinition{{Name: "clock"}}, func(text string, reasoning bool) {
		if reasoning {
			thought.WriteString(text)
		} else {
			said.WriteString(text)
		}
	})
	r.mayBeThought = true
	r.retract = func(text string) {
		thought.WriteString(text)
		said.Reset()
	}
	r.read([]*ai.Part{ai.NewTextPart(reply[:at])})
	r.read([]*ai.Part{ai.NewTextPart(reply[at:])})
	result, err := r.finish(&ai.ModelResponse{Message: ai.NewModelTextMessage(reply)})
	if err != nil {
		return "error"
	}
	if result.Text != said.String() {
		return "the text is not what was streamed"
	}
	thought.WriteString("|" + said.String() + "|")
	for _, c := range result.Calls {
		thought.WriteString(c.Name + jsonvalue.String(c.Input))
	}
	return thought.String()
}

func TestEveryShapeSplitAtEveryByte(t *testing.T) {
	const call = `{"name": "clock", "arguments": {"place": "Köln"}}`
	const parsed = `clock{"place":"Köln"}`
	for reply, want := range map[string]string{
		"plain < text":                   "|plain < text|",
		"\n\n  indented":                 "|  indented|",
		"<think>a < b</think>\n\nanswer": "a < b|answer|",
		"a < b\n</think>\n\nanswer":      "a < b\n|answer|",
		"so it is 4 </think>answer":      "so it is 4 |answer|",
		"</think>answer":                 "|answer|",
		"hm</think><tool_call>" + call:   "hm||" + parsed,
		"hm</think>":                     "error",
		"The tag </think> ends it.":      "|The tag </think> ends it.|",
		"Write `x</think>` there":        "|Write `x</think>` there|",
		"A pair: <think>a</think>b":      "|A pair: <think>a</think>b|",
		"<think>a</think>b</think>c":     "a|b</think>c|",
		`{"name": "clock", "arguments": {"id": 9007199254740993}}`: `||clock{"id":9007199254740993}`,
		"<thin ice":                                     "|<thin ice|",
		"use <think> tags":                              "|use <think> tags|",
		"<think>never ends":                             "error",
		" \n":                                           "error",
		"<tool_call>" + call + "</tool_call>":           "||" + parsed,
		"<tool_call>[" + call + "," + call + "]":        "||" + parsed + parsed,
		"<think>x</think><tool_call>\n" + call:          "x||" + parsed,
		"Looking.<tool_call>" + call + "</tool_call>":   "|Looking.|" + parsed,
		"<tool_call>[]</tool_call>":                     "error",
		`<tool_call>{"name": "clock", oops`:             `||clock"{\"name\": \"clock\", oops"`,
		"The tag <tool_call> opens a call.":             "|The tag <tool_call> opens a call.|",
		call:                                            "||" + parsed,
		"```json\n" + call + "\n```":                    "||" + parsed,
		"[TOOL_CALLS] [" + call + "]":                   "||" + parsed,
		`{"name": "clock", "parameters": {"place": 1}}`: `||clock{"place":1}`,
		`{"name": "Ada", "age": 36}`:                    `|{"name": "Ada", "age": 36}|`,
		call + " is how to call it":                     "|" + call + " is how to call it|",
		"For example: " + call:                          "|For example: " + call + "|",
		"```go\nfunc main() {}\n```":                    "|```go\nfunc main() {}\n```|",
		"[]":                                            "|[]|",
	} {
		for at := range len(reply) + 1 {
			if got := readSplit(reply, at); got != want {
				t.Errorf("%q split at %d\n got %q\nwant %q", reply, at, got, want)
				break
			}
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add(`<think>a</think><tool_call>[{"name": "clock"}]`, 9)
	f.Fuzz(func(t *testing.T, reply string, at int) {
		at = min(max(at, 0), len(reply))
		if got := readSplit(reply, at); strings.HasPrefix(got, "the text is not") {
			t.Error(got)
		}
	})
}

func TestClassify(t *testing.T) {
	for _, c := range []struct {
		code int
		body string
		want Error
	}{
		{400, `{"error":{"code":400,"message":"the request exceeds the available context size, try increasing it","n_prompt_tokens":5210,"n_ctx":4096}}`, Error{Kind: Overflow, Window: 4096, Counted: 5210}},
		{400, `{"object":"error","message":"Prompt contains 40000 tokens, too large for model with 32768 maximum context length"}`, Error{Kind: Overflow, Window: 32768, Counted: 40000}},
		{400, `{"message":"This model's maximum context length is 8192 tokens. However, your request has 9001 input tokens."}`, Error{Kind: Overflow, Window: 8192, Counted: 9001}},
		{500, `{"error":"the input length exceeds the context length"}`, Error{Kind: Overflow}},
		{413, `<html>too large</html>`, Error{Kind: Overflow}},
		{429, `{"error":{"code":"insufficient_quota","message":"check your plan"}}`, Error{Kind: OutOfCredit}},
		{400, `{"error":{"message":"Your credit balance is too low to access the Anthropic API."}}`, Error{Kind: OutOfCredit}},
		{413, `{"error":{"message":"Request too large for model m on tokens per minute (TPM): Limit 6000, Requested 15041, please reduce your message size and try again.","code":"rate_limit_exceeded"}}`, Error{Kind: Transient, RateLimited: true, Allowance: 6000}},
		{429, `{"error":{"message":"Rate limit reached on tokens per minute (TPM): Limit 6000, Used 5000, Requested 2000. Please try again in 1m2.5s."}}`, Error{Kind: Transient, RateLimited: true, RetryAfter: 62500 * time.Millisecond}},
		{400, `{"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"message\":\"prompt is too long: 9000 tokens \\u003e 8000 maximum\"}}"}}}`, Error{Kind: Overflow, Window: 8000, Counted: 9000}},
		{0, `{"error":{"code":502,"message":"Upstream hung up"}}`, Error{Kind: Transient}},
		{400, `{"error":{"message":"Input tokens exceed the configured limit of 272000 tokens. Your messages resulted in 300000 tokens."}}`, Error{Kind: Overflow, Window: 272000, Counted: 300000}},
		{429, `{"error":{"details":[{"retryDelay":"7s"}]}}`, Error{Kind: Transient, RateLimited: true, RetryAfter: 7 * time.Second}},
		{400, `{"error":{"message":"API key not valid. Please pass a valid API key."}}`, Error{Kind: Auth}},
		{400, `{"error":{"message":"\"auto\" tool choice requires --enable-auto-tool-choice"}}`, Error{Kind: NoTools}},
		{529, `{"error":{"type":"overloaded_error"}}`, Error{Kind: Transient}},
		{0, `received error while streaming: {"error":{"type":"overloaded_error","message":"Overloaded"}}`, Error{Kind: Transient}},
	} {
		got := *Classify(c.code, http.Header{}, c.body)
		got.Message = ""
		got.code = 0
		got.body = ""
		if got != c.want {
			t.Errorf("%d %s\n got %+v\nwant %+v", c.code, c.body, got, c.want)
		}
	}
}
