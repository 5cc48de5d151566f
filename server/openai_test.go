package server

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/usher/usher/models"
	. "github.com/usher/usher/ushertest"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"

	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/tools"
)

// chatOf writes a request whose messages alternate, from the user's.
func chatOf(model string, texts ...string) string {
	var messages []said
	for i, text := range texts {
		messages = append(messages, said{[]string{"user", "assistant"}[i%2], text})
	}
	return fmt.Sprintf(`{"model": %q, "messages": %s}`, model, must(json.Marshal(messages)))
}

const chatPath = "/v1/chat/completions"

func TestOpenAIsGoClient(t *testing.T) {
	s := newSite(t)
	client := openai.NewClient(option.WithBaseURL(s.url+"/v1"), option.WithAPIKey("any"), option.WithUnsafeAllowHTTP())
	ctx := t.Context()
	equal(t, "models", len(must(client.Models.List(ctx)).Data), 5)
	params := openai.ChatCompletionNewParams{Model: "usher", Messages: []openai.ChatCompletionMessageParamUnion{
		openai.SystemMessage("Speak French."), openai.UserMessage("what time is it in Oslo?"), openai.AssistantMessage("Noon."), openai.UserMessage("yes please"),
	}}
	whole := must(client.Chat.Completions.New(ctx, params))
	equal(t, "who answered a follow-up", whole.JSON.ExtraFields["agent"].Raw(), `"time"`)
	equal(t, "the client's instructions", strings.HasSuffix(s.requests[0].System(), "Speak French."), true)

	params.StreamOptions.IncludeUsage = openai.Bool(true)
	var streamed openai.ChatCompletionAccumulator
	for stream := client.Chat.Completions.NewStreaming(ctx, params); stream.Next(); {
		streamed.AddChunk(stream.Current())
	}
	for _, c := range []*openai.ChatCompletion{whole, &streamed.ChatCompletion} {
		equal(t, "the reply", fmt.Sprint(c.Choices[0].Message.Content[:6], c.Choices[0].FinishReason, c.Usage.PromptTokens > 0), "saw 4:stoptrue")
	}
}

func TestOpenAIsErrors(t *testing.T) {
	s := newSite(t)
	s.do(chatPath, chatOf("gpt", "hi")).is(404, `"code":"model_not_found"`, `"param":null`)
	s.do(chatPath, chatOf("usher", "hi", "there")).is(400, `"type":"invalid_request_error"`, "must be the user's")
	s.do(chatPath, `{"model": "usher", "messages": [{"role": "user", "content": [{"type": "image_url"}]}]}`).is(400, "the image_url part cannot be attached")
	s.do(chatPath, `{"model": "General", "stop": null, "messages": [{"role": "user", "content": [{"type": "text", "text": "parts"}]}]}`).is(200, "saw 2: parts")
	streaming := func(body string) string { return `{"stream": true, ` + body[1:] }
	s.do(chatPath, streaming(chatOf("general", "fail"))).is(400, `"type":"invalid_request_error"`, "the model refused").lacks("LEAK")
	s.do(chatPath, streaming(chatOf("general", "break off"))).is(200, "half", `data: {"error":{`).lacks("[DONE]")
	s.do(chatPath, chatOf("mail", "mail send")).is(200, "Not run: send", "needs approval")
	equal(t, "sent", s.sent.Load(), 0)
}

func TestAClientsHistoryIsBudgetedAndNotKept(t *testing.T) {
	s := newSite(t, func(c *supervisor.Config, _ *Config) { c.HistoryTokens = 600 })
	first := s.token("a", false)
	second := s.token("b", false)
	must(s.store.Remember(t.Context(), "a", "FACT"))
	var texts []string
	for i := range 40 {
		texts = append(texts, fmt.Sprint("HISTORY ", i, strings.Repeat(" and more", 20)))
	}
	// seen returns the specialist's request.
	seen := func(token string, texts ...string) (text string) {
		before := len(s.requests)
		s.do(chatPath, chatOf("general", texts...), token).is(200)
		equal(t, "summarizing", s.config.Supervisor.Wait(t.Context()), nil)
		return s.requests[before].Text()
	}
	if text := seen(first, append(texts, "new")...); strings.Contains(text, "HISTORY 0 ") || strings.Contains(text, "FACT") || !strings.Contains(text, "HISTORY 39") {
		t.Errorf("the first request: %s", text)
	}
	calls := len(s.requests)
	equal(t, "the summary is found", strings.Contains(seen(first, append(texts, "new", "ok", "newer")...), "THE SUMMARY"), true)
	equal(t, "calls since", len(s.requests)-calls, 1)
	equal(t, "by another user", strings.Contains(seen(second, append(texts, "new")...), "THE SUMMARY"), false)
	texts[0] = "edited"
	equal(t, "after an edit", strings.Contains(seen(first, append(texts, "new")...), "THE SUMMARY"), false)

	session := must(s.store.Sessions(t.Context(), store.Whose{Everyone: true}, 1))[0]
	equal(t, "the stored turn", fmt.Sprint(session.Turns, session.Title), "1new")
	s.do("GET /api/sessions/"+session.ID+"/turns/1/calls/1", "", s.token("op", true)).is(200, "client's history").lacks("HISTORY")
}

func TestTheTeamOverMCP(t *testing.T) {
	for _, options := range [][]siteOption{nil, {unstored}} {
		s := newSite(t, options...)
		ctx := t.Context()
		ours, theirs := mcp.NewInMemoryTransports()
		must(MCP(s.config.Supervisor, tools.Caller{User: "u"}, "1").Connect(ctx, ours, nil))
		client := must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(ctx, theirs, nil))
		ask := func(tool string, q question) (a answer) {
			result := must(client.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: q}))
			if json.Unmarshal(must(json.Marshal(result.StructuredContent)), &a) != nil || result.IsError {
				a.Text = "Error: " + result.Content[0].(*mcp.TextContent).Text
			}
			return a
		}
		first := ask("ask", question{Message: "write a haiku about rain"})
		equal(t, "the agent", first.Agent, "general")
		equal(t, "going on", ask("ask_general", question{"more", first.Session}).Text, "saw 4: more")
		equal(t, "an unknown session", strings.Contains(ask("ask", question{"more", "garbled"}).Text, "Error: there is no such session"), true)
		equal(t, "an approval", strings.Contains(ask("ask_mail", question{Message: "mail send"}).Text, "Not run: send"), true)
		equal(t, "closing", client.Close(), nil)
	}
}

func TestAnImageInTheHistoryDoesNotEndTheChat(t *testing.T) {
	s := newSite(t)
	s.do(chatPath, `{"model": "general", "messages": [
		{"role": "user", "content": [{"type": "text", "text": "see this"}, {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]},
		{"role": "user", "content": "never mind"}]}`).is(200, "never mind")
	if seen := s.requests[0].Text(); !strings.Contains(seen, "see this\n[an attachment") || strings.Contains(seen, "AAAA") {
		t.Errorf("the model saw %q", seen)
	}
}

func TestAHostedModelsRefusalsReachAClientByTheirMeaning(t *testing.T) {
	server := NewServer(t, func(r Request) Reply {
		if r.Last().Text == "busy" {
			return Reply{Status: 429, RetryAfter: "3600"}
		}
		return Say("fine")
	})
	server.Refuses = []string{"temperature", "stop"}
	s := newSiteOn(t, models.Config{BaseURLs: map[string]string{"openai": server.URL}, Prices: map[string]models.Price{"openai/test": {Output: 1e6}}})
	s.do(chatPath, `{"temperature": 0.2, "stop": "x", "reasoning_effort": "minimal", `+chatOf("general", "hi")[1:]).is(200, "fine")
	equal(t, "the effort", server.Requests()[0].Parameter("reasoning_effort"), "none")
	s.do(chatPath, chatOf("general", "busy")).is(429, "rate_limit_exceeded")
	s.do("GET /metrics", "").is(200, `usher_cost_usd_total{agent="general"} 7`, "usher_unpriced_turns_total 0")
}
