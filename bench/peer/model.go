package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"
)

// These make the model about as slow as a hosted one.
const (
	timeForCall          = 300 * time.Millisecond
	timeForUncachedToken = 50 * time.Microsecond
	bytesInToken         = 4
	cachedPrompts        = 8
)

// usage counts every call, even one that its caller has cancelled.
type usage struct{ calls, tokens, uncached int }

// model speaks OpenAI's chat completions, and never errs, since it is told who should answer.
type model struct {
	wait func(time.Duration)

	mu    sync.Mutex
	turn  turn
	usage usage
	cache []string
}

type request struct {
	Stream   bool            `json:"stream"`
	Tools    json.RawMessage `json:"tools"`
	Messages []struct {
		Role      string          `json:"role"`
		Content   json.RawMessage `json:"content"`
		ToolCalls json.RawMessage `json:"tool_calls"`
	} `json:"messages"`
}

type reply struct {
	Role      string     `json:"role"`
	Content   string     `json:"content,omitempty"`
	ToolCalls []toolCall `json:"tool_calls,omitempty"`
}

type toolCall struct {
	Index    int      `json:"index"`
	ID       string   `json:"id"`
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func (m *model) expect(t turn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.turn = t
}

func (m *model) used() usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.usage
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var asked request
	if !strings.HasSuffix(r.URL.Path, "/chat/completions") || json.NewDecoder(r.Body).Decode(&asked) != nil || asked.Messages == nil {
		http.NotFound(w, r)
		return
	}
	t, uncached := m.charge(asked.prompt())
	m.wait(timeForCall + time.Duration(uncached)*timeForUncachedToken)
	answer := asked.answer(t)
	finish := "stop"
	if answer.ToolCalls != nil {
		finish = "tool_calls"
	}
	message, _ := json.Marshal(answer) // it holds only strings and numbers
	if asked.Stream {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, `data: {"choices": [{"index": 0, "delta": %s, "finish_reason": %q}]}`+"\n\ndata: [DONE]\n\n", message, finish)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"choices": [{"index": 0, "message": %s, "finish_reason": %q}]}`, message, finish)
}

// charge counts a prompt. The start that it shares with a recent one is cached.
func (m *model) charge(prompt string) (current turn, uncached int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	cached := 0
	for _, earlier := range m.cache {
		shared := 0
		for shared < min(len(prompt), len(earlier)) && prompt[shared] == earlier[shared] {
			shared++
		}
		cached = max(cached, shared)
	}
	m.cache = append(m.cache, prompt)
	m.cache = m.cache[max(0, len(m.cache)-cachedPrompts):]
	uncached = (len(prompt) - cached) / bytesInToken
	m.usage.calls++
	m.usage.tokens += len(prompt) / bytesInToken
	m.usage.uncached += uncached
	return m.turn, uncached
}

// prompt is the request in the order in which a provider caches it.
func (r request) prompt() string {
	var prompt strings.Builder
	prompt.Write(r.Tools)
	for _, m := range r.Messages {
		fmt.Fprintf(&prompt, "%s%s%s", m.Role, m.Content, m.ToolCalls)
	}
	return prompt.String()
}

// answer hands the turn over if it can, reads the clock if it must, and otherwise says some words.
func (r request) answer(t turn) reply {
	offers := func(tool string) bool { return strings.Contains(string(r.Tools), `"name":"`+tool+`"`) }
	call := func(tool, arguments string) reply {
		id := fmt.Sprint("call_", len(r.Messages))
		return reply{Role: "assistant", ToolCalls: []toolCall{{ID: id, Type: "function", Function: function{tool, arguments}}}}
	}
	switch {
	case offers("ask_" + t.Agent):
		return call("ask_"+t.Agent, "{}")
	case offers("transfer_to_agent"):
		return call("transfer_to_agent", fmt.Sprintf(`{"agent_name": %q}`, t.Agent))
	case t.Agent != "time":
		return reply{Role: "assistant", Content: strings.Repeat("word ", 96)}
	case offers("current_time") && !r.hasClockReading(t):
		return call("current_time", "{}")
	}
	return reply{Role: "assistant", Content: strings.Repeat("word ", 16)}
}

// hasClockReading reports whether a tool has answered, or a time of day has been put beside the user's message.
func (r request) hasClockReading(t turn) bool {
	last := r.Messages[len(r.Messages)-1]
	beside := strings.Replace(string(last.Content), t.Input, "", 1)
	return last.Role == "tool" || regexp.MustCompile(`\d\d:\d\d`).MatchString(beside)
}
