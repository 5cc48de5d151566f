package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/usher/usher/internal/schema"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/status"
	"github.com/tidwall/gjson"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/knowledge"
	"github.com/usher/usher/models/model"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/agents"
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

	Temperature         *float64       `json:"temperature"`
	TopP                *float64       `json:"top_p"`
	MaxTokens           int            `json:"max_tokens"`
	MaxCompletionTokens int            `json:"max_completion_tokens"`
	Stop                agents.Labels  `json:"stop"`
	ReasoningEffort     string         `json:"reasoning_effort"`
	N                   int            `json:"n"`
	ResponseFormat      responseFormat `json:"response_format"`
}

type responseFormat struct {
	Type  string `json:"type"`
	Named struct {
		Schema json.RawMessage `json:"schema"`
	} `json:"json_schema"`
}

// schema returns what the answer must fit, or nil for text.
func (f responseFormat) schema() (json.RawMessage, error) {
	switch {
	case f.Type == "" || f.Type == "text":
		return nil, nil
	case f.Type == "json_object":
		return json.RawMessage(schema.AnyObject), nil
	case f.Type != "json_schema":
		return nil, invalid("response_format's type must be text, json_object or json_schema")
	case f.Named.Schema == nil:
		return nil, invalid("response_format needs json_schema.schema")
	}
	return f.Named.Schema, nil
}

// content is a text, or a list of parts.
type content []*ai.Part

type contentPart struct {
	Type, Text string
	// Image is an object with the URL, or from some clients the URL itself.
	Image json.RawMessage `json:"image_url"`
	File  struct {
		Name string `json:"filename"`
		Data string `json:"file_data"`
	}
}

// media returns a part that is not text as Genkit has it. One with no data, such as a file's ID, is refused when it is read.
func (p contentPart) media() *ai.Part {
	image := gjson.ParseBytes(p.Image)
	address := cmp.Or(image.Get("url").Str, image.Str, p.File.Data)
	if p.File.Data != "" && !strings.Contains(text.Head(address, 100), ":") { // some clients send bare base64
		address = "data:;base64," + address
	}
	part := ai.NewMediaPart("", address)
	part.Metadata = map[string]any{"name": p.File.Name}
	if address == "" {
		part.Metadata["name"] = cmp.Or(p.File.Name, "the "+p.Type+" part")
	}
	return part
}

func (c *content) UnmarshalJSON(data []byte) error {
	var whole string
	if json.Unmarshal(data, &whole) == nil {
		*c = content{ai.NewTextPart(whole)}
		return nil
	}
	var parts []contentPart
	if json.Unmarshal(data, &parts) != nil {
		return errors.New("content must be a text or a list of parts")
	}
	for i, part := range parts {
		switch {
		case part.Type != "text":
			*c = append(*c, part.media())
		case i > 0: // in this protocol each part starts a line
			*c = append(*c, ai.NewTextPart("\n"+part.Text))
		default:
			*c = append(*c, ai.NewTextPart(part.Text))
		}
	}
	return nil
}

// asText names the parts that are not text. A client sends its whole history again, with
// any file that was refused before, and that must not have every later message refused too.
func (c content) asText() (parts []*ai.Part) {
	for _, part := range c {
		if part.IsMedia() {
			part = ai.NewTextPart("\n[an attachment]\n")
		}
		parts = append(parts, part)
	}
	return parts
}

// files returns those of an earlier message that are within the limits.
func (c content) files() (files []turn.File) {
	for _, part := range c {
		one, _ := turn.Message{Parts: []*ai.Part{part}}.AllFiles() // it was refused at its time
		files = append(files, one...)
	}
	return files
}

// reasoningOf returns the amount that is nearest to one of OpenAI's efforts.
func reasoningOf(effort string) model.Reasoning {
	switch effort {
	case "none", "minimal":
		return model.ReasonNone
	case "low", "medium", "high":
		return model.Reasoning(effort)
	case "xhigh", "max":
		return model.ReasonHigh
	}
	return ""
}

func (r chatRequest) message() (m supervisor.Message, err error) {
	last := len(r.Messages) - 1
	for last >= 0 && (r.Messages[last].Role == "system" || r.Messages[last].Role == "developer") {
		last--
	}
	switch {
	case last < 0 || r.Messages[last].Role != agents.User:
		return m, invalid("the last message must be the user's")
	case r.N > 1:
		return m, invalid("n must be 1")
	}
	client := &turn.ClientHistory{Settings: model.Settings{Temperature: r.Temperature, TopP: r.TopP, MaxOutputTokens: max(0, cmp.Or(r.MaxCompletionTokens, r.MaxTokens))}}
	if len(r.Stop) > 0 && r.Stop[0] != "" {
		client.Settings.StopSequences = r.Stop
	}
	client.Files = map[int][]turn.File{}
	client.Settings.Reasoning = reasoningOf(r.ReasoningEffort)
	for i, said := range r.Messages {
		written, err := turn.Message{Parts: said.Content.asText()}.Input()
		if err != nil {
			return m, err
		}
		switch {
		case said.Role == "system" || said.Role == "developer":
			client.Instructions = strings.TrimSpace(client.Instructions + "\n\n" + written)
		case i == last || said.Role == "tool" || said.Role == "function" || text.Blank(written):
		default:
			client.Turns, err = turn.Append(client.Turns, agents.Message{Role: said.Role, Text: written, Agent: said.Name})
			if err != nil {
				return m, invalid("messages[%d]: %s", i, text.Line(err.Error(), 200))
			}
			if said.Role == agents.User {
				client.Files[len(client.Turns)] = said.Content.files()
			}
		}
	}
	m = supervisor.Message{Parts: r.Messages[last].Content, ClientHistory: client, Unattended: true}
	m.Schema, err = r.ResponseFormat.schema()
	return m, err
}

// completion is a whole reply, or one chunk of a streamed one. Agent, Agents and Sources are ours.
type completion struct {
	ID      string             `json:"id"`
	Object  string             `json:"object"`
	Created int64              `json:"created"`
	Model   string             `json:"model"`
	Agent   string             `json:"agent,omitempty"`
	Agents  []string           `json:"agents,omitempty"`
	Sources []knowledge.Source `json:"sources,omitempty"`
	Choices []choice           `json:"choices"`
	Usage   *usage             `json:"usage,omitempty"`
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

type listedModel struct {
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
	e.Error.Message = r.Message
	e.Error.Type = "invalid_request_error"
	switch {
	case r.Status == status.OutOfRange:
		r.kind = "context_length_exceeded"
	case r.code == http.StatusTooManyRequests:
		e.Error.Type = "rate_limit_error"
		r.kind = "rate_limit_exceeded"
	case r.code >= http.StatusInternalServerError:
		e.Error.Type = "server_error"
	}
	if r.kind != "" {
		e.Error.Code = &r.kind
	}
	return e
}
