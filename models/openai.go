package models

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/firebase/genkit/go/ai"
	"github.com/openai/openai-go"
	"github.com/openai/openai-go/option"
	"github.com/openai/openai-go/packages/ssestream"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/models/model"
)

// openAI speaks chat completions. It reads the stream itself, because the
// client fails on a keep-alive comment and takes a cut stream for a whole one.
type openAI struct {
	endpoint
	client openai.Client
	// noUsage is set once the server has refused to be asked for token counts.
	noUsage atomic.Bool
}

func openOpenAI(ctx context.Context, m *model.Model, e endpoint) error {
	options := []option.RequestOption{option.WithBaseURL(e.url + "/"), option.WithHTTPClient(e.http), option.WithMaxRetries(0)}
	if e.key != "" {
		options = append(options, option.WithAPIKey(e.key))
	}
	p := &openAI{endpoint: e, client: openai.Client{Options: options}}
	m.Server.Check = p.check
	m.Server.HidesWindow = e.official
	// A server of the user's own may run a small model. Those behind TLS are mostly gateways, whose lists are long and tell no size.
	if strings.HasPrefix(e.url, "http://") {
		if listed, err := p.describe(ctx); err == nil && listed.Meta.Parameters > 0 { // the call that follows will meet any real fault
			m.Parameters = listed.Meta.Parameters
			m.Schemas = true
		}
	}
	m.Define(p.generate)
	return nil
}

// listedModel has the window under the names that vLLM, OpenRouter, Groq and Mistral give it. Meta is llama.cpp's.
type listedModel struct {
	ID               string
	MaxModelLen      int `json:"max_model_len"`
	ContextLength    int `json:"context_length"`
	ContextWindow    int `json:"context_window"`
	MaxContextLength int `json:"max_context_length"`
	Meta             struct {
		Window     int   `json:"n_ctx"`
		Parameters int64 `json:"n_params"`
	}
}

func (p *openAI) check(ctx context.Context) (int, error) {
	m, err := p.describe(ctx)
	return cmp.Or(m.MaxModelLen, m.ContextLength, m.ContextWindow, m.MaxContextLength, m.Meta.Window), err
}

// describe finds the model in the server's list.
func (p *openAI) describe(ctx context.Context) (listedModel, error) {
	var list struct{ Data []listedModel }
	header := http.Header{}
	if p.key != "" {
		header.Set("Authorization", "Bearer "+p.key)
	}
	if err := getJSON(ctx, p.http, p.url+"/models", header, &list); err != nil {
		return listedModel{}, err
	}
	for _, m := range list.Data {
		if m.ID == p.model || len(list.Data) == 1 { // a server of one model takes any name
			return m, nil
		}
	}
	if p.official {
		return listedModel{}, &model.Error{Kind: model.Unknown, Message: "the server does not list this model"}
	}
	return listedModel{}, nil
}

func (p *openAI) generate(ctx context.Context, req *ai.ModelRequest, s model.Settings, stream ai.ModelStreamCallback) (*ai.ModelResponse, error) {
	params := p.params(req, s)
	var raw *http.Response
	post := func() error {
		return p.client.Post(ctx, "chat/completions", params, &raw, option.WithJSONSet("stream", true))
	}
	err := post()
	if e, ok := errors.AsType[*model.Error](err); ok && strings.Contains(e.Message, "stream_options") && !p.noUsage.Swap(true) {
		params = p.params(req, s)
		err = post()
	}
	if err != nil {
		return nil, err
	}
	events := ssestream.NewDecoder(raw)
	defer events.Close()
	reply := completion{draft: draft{stream: stream}}
	for events.Next() {
		if err := reply.take(ctx, bytes.TrimSpace(events.Event().Data)); err != nil {
			return nil, err
		}
	}
	if reply.finish == "" {
		return nil, cmp.Or(events.Err(), model.ErrCut())
	}
	return reply.response(), nil
}

func (p *openAI) params(req *ai.ModelRequest, s model.Settings) openai.ChatCompletionNewParams {
	params := openai.ChatCompletionNewParams{Model: p.model}
	params.Stop.OfStringArray = s.StopSequences
	if !p.noUsage.Load() {
		params.StreamOptions.IncludeUsage = openai.Bool(true)
	}
	if s.Temperature != nil {
		params.Temperature = openai.Float(*s.Temperature)
	}
	if s.TopP != nil {
		params.TopP = openai.Float(*s.TopP)
	}
	// OpenAI's newer models refuse the old name, and many other servers know no other.
	if limit := openai.Int(int64(s.MaxOutputTokens)); s.MaxOutputTokens > 0 && p.official {
		params.MaxCompletionTokens = limit
	} else if s.MaxOutputTokens > 0 {
		params.MaxTokens = limit
	}
	if schema := schemaOf(req); schema != nil {
		params.ResponseFormat.OfJSONSchema = &openai.ResponseFormatJSONSchemaParam{
			JSONSchema: openai.ResponseFormatJSONSchemaJSONSchemaParam{Name: "reply", Schema: schema},
		}
	}
	for _, t := range req.Tools {
		params.Tools = append(params.Tools, openai.ChatCompletionToolParam{
			Function: openai.FunctionDefinitionParam{Name: t.Name, Description: openai.String(t.Description), Parameters: t.InputSchema},
		})
	}
	for _, m := range req.Messages {
		switch m.Role {
		case ai.RoleSystem:
			params.Messages = append(params.Messages, openai.SystemMessage(m.Text()))
		case ai.RoleModel:
			params.Messages = append(params.Messages, openAIAssistant(m))
		case ai.RoleTool:
			for _, part := range m.Content {
				params.Messages = append(params.Messages, openai.ToolMessage(model.OutputOf(part.ToolResponse), part.ToolResponse.Ref))
			}
		default:
			params.Messages = append(params.Messages, openai.UserMessage(m.Text()))
		}
	}
	return params
}

// extraContent is where Gemini's compatible server puts a call's signature.
const extraContent = "extra_content"

func openAIAssistant(m *ai.Message) openai.ChatCompletionMessageParamUnion {
	var said openai.ChatCompletionAssistantMessageParam
	if text := textOf(m, (*ai.Part).IsText); text != "" {
		said.Content.OfString = openai.String(text)
	}
	if field, ok := m.Metadata["reasoningField"].(string); ok {
		// Some servers want their reasoning back with the calls that it led to.
		said.SetExtraFields(map[string]any{field: textOf(m, (*ai.Part).IsReasoning)})
	}
	for _, part := range m.Content {
		if r := part.ToolRequest; part.IsToolRequest() {
			call := openai.ChatCompletionMessageToolCallParam{ID: r.Ref}
			call.Function.Name = r.Name
			call.Function.Arguments = jsonvalue.String(r.Input)
			if extra, ok := part.Metadata[extraContent]; ok {
				call.SetExtraFields(map[string]any{extraContent: extra})
			}
			said.ToolCalls = append(said.ToolCalls, call)
		}
	}
	return openai.ChatCompletionMessageParamUnion{OfAssistant: &said}
}

type completionChunk struct {
	Choices []struct {
		Delta struct {
			Content, Refusal, Reasoning string
			ReasoningContent            string         `json:"reasoning_content"`
			ToolCalls                   []callFragment `json:"tool_calls"`
		}
		FinishReason string `json:"finish_reason"`
	}
	Usage *struct {
		PromptTokens     int `json:"prompt_tokens"`
		CompletionTokens int `json:"completion_tokens"`
		Details          struct {
			CachedTokens int `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	}
	// Timings is llama.cpp's.
	Timings struct {
		Read      int     `json:"prompt_n"`
		PerSecond float64 `json:"prompt_per_second"`
	}
	Error any
}

type callFragment struct {
	Index    int
	ID       string
	Function struct{ Name, Arguments string }
	Extra    any `json:"extra_content"`
}

// completion gathers the chunks of a reply.
type completion struct {
	draft
	calls    []callFragment
	finish   ai.FinishReason
	usage    ai.GenerationUsage
	metadata map[string]any
}

func (c *completion) take(ctx context.Context, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	if string(data) == "[DONE]" {
		c.finish = cmp.Or(c.finish, ai.FinishReasonStop)
		return nil
	}
	var chunk completionChunk
	if err := json.Unmarshal(data, &chunk); err != nil {
		return &model.Error{Kind: model.Transient, Message: "the reply is not a chat completion: " + err.Error()}
	}
	if chunk.Error != nil {
		return model.Classify(0, nil, string(data))
	}
	if u := chunk.Usage; u != nil {
		c.usage.InputTokens = u.PromptTokens
		c.usage.OutputTokens = u.CompletionTokens
		c.usage.CachedContentTokens = u.Details.CachedTokens
	}
	if chunk.Timings.Read >= timedTokens {
		c.usage.Custom = map[string]float64{model.ReadRateKey: chunk.Timings.PerSecond}
	}
	if len(chunk.Choices) == 0 {
		return nil
	}
	choice := chunk.Choices[0]
	for _, fragment := range choice.Delta.ToolCalls {
		c.addFragment(fragment)
	}
	if choice.Delta.ReasoningContent != "" && c.metadata == nil {
		c.metadata = map[string]any{"reasoningField": "reasoning_content"}
	}
	switch choice.FinishReason {
	case "":
	case "length":
		c.finish = ai.FinishReasonLength
	case "content_filter":
		c.finish = ai.FinishReasonBlocked
	case "error":
		return model.ErrCut()
	default:
		c.finish = ai.FinishReasonStop
	}
	return c.add(ctx, choice.Delta.Content+choice.Delta.Refusal, cmp.Or(choice.Delta.ReasoningContent, choice.Delta.Reasoning))
}

// addFragment continues the latest call with the fragment's index. Some servers
// give every call index 0, so another ID, or a name after whole arguments, starts a new one.
func (c *completion) addFragment(f callFragment) {
	for i := range slices.Backward(c.calls) {
		call := &c.calls[i]
		if call.Index != f.Index {
			continue
		}
		whole := call.Function.Arguments == "" || json.Valid([]byte(call.Function.Arguments))
		if f.Function.Name != "" && call.Function.Name != "" && (f.ID != call.ID || f.ID == "") && whole {
			break
		}
		call.ID = cmp.Or(call.ID, f.ID)
		call.Function.Name = cmp.Or(call.Function.Name, f.Function.Name)
		call.Function.Arguments += f.Function.Arguments
		return
	}
	c.calls = append(c.calls, f)
}

func (c *completion) response() *ai.ModelResponse {
	var calls []*ai.Part
	for _, call := range c.calls {
		part := ai.NewToolRequestPart(&ai.ToolRequest{Ref: cmp.Or(call.ID, model.NewRef()), Name: call.Function.Name, Input: call.Function.Arguments})
		if call.Extra != nil {
			part.Metadata = map[string]any{extraContent: call.Extra}
		}
		calls = append(calls, part)
	}
	message := c.message(calls)
	message.Metadata = c.metadata
	return &ai.ModelResponse{Message: message, FinishReason: c.finish, Usage: &c.usage}
}
