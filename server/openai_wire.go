package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"
)

// chatRequest is what counts of a request for a chat completion. The rest, such as the client's own tools, is ignored.
type chatRequest struct {
	Model    string `json:"model"`
	Messages []struct {
		Role    string  `json:"role"`
		Name    string  `json:"name"`
		Content content `json:"content"`
	} `json:"messages"`
	Stream        bool `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`

	Temperature         *float64    `json:"temperature"`
	TopP                *float64    `json:"top_p"`
	MaxTokens           int         `json:"max_tokens"`
	MaxCompletionTokens int         `json:"max_completion_tokens"`
	Stop                turn.Labels `json:"stop"`
	N                   int         `json:"n"`
	ResponseFormat      struct {
		Type string `json:"type"`
	} `json:"response_format"`
}

// content is a text, or a list of parts that are all text.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(c)) == nil {
		return nil
	}
	var parts []struct{ Type, Text string }
	if json.Unmarshal(data, &parts) != nil {
		return errors.New("content must be a text or a list of parts")
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		if texts[i] = part.Text; part.Type != "text" {
			return fmt.Errorf("a message has a part of the type %q, and only text is taken", text.Line(part.Type, 40))
		}
	}
	*c = content(strings.Join(texts, "\n"))
	return nil
}

func (r chatRequest) message() (m supervisor.Message, err error) {
	last := len(r.Messages) - 1
	for last >= 0 && (r.Messages[last].Role == "system" || r.Messages[last].Role == "developer") {
		last--
	}
	switch {
	case last < 0 || r.Messages[last].Role != turn.User:
		return m, invalid("the last message must be the user's")
	case r.N > 1:
		return m, invalid("n must be 1")
	case cmp.Or(r.ResponseFormat.Type, "text") != "text":
		return m, invalid("response_format must be text")
	}
	b := &supervisor.Brought{Settings: models.Settings{Temperature: r.Temperature, TopP: r.TopP, MaxOutputTokens: max(0, cmp.Or(r.MaxCompletionTokens, r.MaxTokens))}}
	if len(r.Stop) > 0 && r.Stop[0] != "" {
		b.Settings.StopSequences = r.Stop
	}
	for i, said := range r.Messages {
		switch {
		case said.Role == "system" || said.Role == "developer":
			b.Instructions = strings.TrimSpace(b.Instructions + "\n\n" + string(said.Content))
		case i == last || said.Role == "tool" || said.Role == "function" || turn.Blank(string(said.Content)):
		default:
			if b.Turns, err = turn.Append(b.Turns, turn.Message{Role: said.Role, Text: string(said.Content), Agent: said.Name}); err != nil {
				return m, invalid("messages[%d]: %s", i, text.Line(err.Error(), 200))
			}
		}
	}
	return supervisor.Message{Text: string(r.Messages[last].Content), Brought: b, Unattended: true}, nil
}

// completion is a whole reply, or one chunk of a streamed one. Agent and Agents are ours.
type completion struct {
	ID      string   `json:"id"`
	Object  string   `json:"object"`
	Created int64    `json:"created"`
	Model   string   `json:"model"`
	Agent   string   `json:"agent,omitempty"`
	Agents  []string `json:"agents,omitempty"`
	Choices []choice `json:"choices"`
	Usage   *usage   `json:"usage,omitempty"`
}

type choice struct {
	Index        int     `json:"index"`
	Message      *said   `json:"message,omitempty"`
	Delta        *said   `json:"delta,omitempty"`
	FinishReason *string `json:"finish_reason"`
}

type said struct {
	Role    string `json:"role,omitempty"`
	Content string `json:"content,omitempty"`
}

type usage struct {
	PromptTokens     int `json:"prompt_tokens"`
	CompletionTokens int `json:"completion_tokens"`
	TotalTokens      int `json:"total_tokens"`
	Details          struct {
		CachedTokens int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

func usageOf(u turn.Usage) *usage {
	total := &usage{PromptTokens: u.InputTokens, CompletionTokens: u.OutputTokens, TotalTokens: u.InputTokens + u.OutputTokens}
	total.Details.CachedTokens = u.CachedTokens
	return total
}

func finishReasonOf(r *turn.Record) *string {
	return new(cmp.Or(map[string]string{"length": "length", turn.StepLimit: "length", turn.Loop: "length", "blocked": "content_filter"}[r.FinishReason], "stop"))
}

type model struct {
	ID          string `json:"id"`
	Object      string `json:"object"`
	Created     int64  `json:"created"`
	OwnedBy     string `json:"owned_by"`
	Description string `json:"description"`
}

type openAIError struct {
	Error struct {
		Message string  `json:"message"`
		Type    string  `json:"type"`
		Param   *string `json:"param"`
		Code    *string `json:"code"`
	} `json:"error"`
}

func openAIErrorOf(r refusal) (e openAIError) {
	e.Error.Message, e.Error.Type = r.Message, "invalid_request_error"
	switch {
	case r.Status == status.OutOfRange:
		r.kind = "context_length_exceeded"
	case r.code == http.StatusTooManyRequests:
		e.Error.Type, r.kind = "rate_limit_error", "rate_limit_exceeded"
	case r.code >= http.StatusInternalServerError:
		e.Error.Type = "server_error"
	}
	if r.kind != "" {
		e.Error.Code = &r.kind
	}
	return e
}
