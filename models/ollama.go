package models

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/firebase/genkit/go/ai"
	"github.com/ollama/ollama/api"
	ollamamodel "github.com/ollama/ollama/types/model"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/models/model"
)

// timedTokens is the least prompt whose reading time says much about a server's speed.
const timedTokens = 48

// ollama is on Ollama's own client, since Genkit's plugin loses errors and token counts.
type ollama struct {
	client  *api.Client
	model   string
	profile model.Profile
	thinks  bool

	mu sync.Mutex
	// cached is the last prompt and its reply, which the server has in its cache.
	cached string
}

func openOllama(ctx context.Context, m *model.Model, e endpoint) error {
	base, err := url.Parse(e.url)
	if err != nil {
		return err
	}
	p := &ollama{client: api.NewClient(base, e.http), model: e.model}
	shown, err := p.show(ctx, e.progress)
	if err != nil {
		return cmp.Or(ctx.Err(), error(m.Explain(err)))
	}
	p.profile = profileOf(shown, e.window)
	p.thinks = slices.Contains(shown.Capabilities, ollamamodel.CapabilityThinking)
	m.Profile = p.profile
	m.Server.Ollama = true
	if !slices.Contains(shown.Capabilities, ollamamodel.CapabilityTools) {
		m.PromptTools()
	}
	m.Define(p.generate)
	return nil
}

func (p *ollama) show(ctx context.Context, progress func(string, int64, int64)) (*api.ShowResponse, error) {
	shown, err := p.client.Show(ctx, &api.ShowRequest{Model: p.model})
	if err == nil || model.AsError(err).Kind != model.Unknown {
		return shown, err
	}
	library, err := findLibrary()
	if err != nil {
		return nil, err
	}
	if err := library.pull(ctx, p.client, p.model, progress); err != nil {
		return nil, err
	}
	return p.client.Show(ctx, &api.ShowRequest{Model: p.model})
}

// profileOf takes the window that the user has asked for, or 0.
func profileOf(shown *api.ShowResponse, window int) model.Profile {
	number := func(key string) int64 {
		n, _ := shown.ModelInfo[key].(float64)
		return int64(n)
	}
	p := model.Profile{Parameters: number("general.parameter_count"), Serial: shown.RemoteHost == "", Schemas: shown.RemoteHost == ""}
	if p.Parameters == 0 {
		p.Parameters = parameterCount(shown.Details.ParameterSize)
	}
	// A window costs memory whether it is used or not, so it is only as large as the model can make use of.
	switch {
	case window > 0:
		p.Window = window
	case p.Tiny():
		p.Window = 4096
	case p.Small():
		p.Window = 8192
	default:
		p.Window = 16384
	}
	if most := number(fmt.Sprint(shown.ModelInfo["general.architecture"], ".context_length")); most > 0 {
		p.Window = min(p.Window, int(most))
	}
	return p
}

// parameterCount reads a size as Ollama rounds it, such as 3.1B or 360M. Anything else is 0.
func parameterCount(size string) int64 {
	count, _, _ := humanize.ParseSI(strings.Replace(size, "B", "G", 1))
	return int64(count)
}

func (p *ollama) generate(ctx context.Context, req *ai.ModelRequest, s model.Settings, stream ai.ModelStreamCallback) (*ai.ModelResponse, error) {
	chat, err := p.request(req, s)
	if err != nil {
		return nil, err
	}
	reply := draft{stream: stream}
	var calls []*ai.Part
	var last api.ChatResponse
	err = p.client.Chat(ctx, chat, func(r api.ChatResponse) error {
		last = r
		for _, c := range r.Message.ToolCalls {
			calls = append(calls, ai.NewToolRequestPart(&ai.ToolRequest{Ref: c.ID, Name: c.Function.Name, Input: c.Function.Arguments.ToMap()}))
		}
		return reply.add(ctx, r.Message.Content, r.Message.Thinking)
	})
	if err != nil || !last.Done {
		return nil, cmp.Or(err, model.ErrCut())
	}
	resp := &ai.ModelResponse{
		Message: reply.message(calls), FinishReason: ai.FinishReasonStop,
		Usage: &ai.GenerationUsage{InputTokens: last.PromptEvalCount, OutputTokens: last.EvalCount},
	}
	if last.DoneReason == "length" {
		resp.FinishReason = ai.FinishReasonLength
	}
	read := p.freshShare(chat, reply.text.String()) * float64(last.PromptEvalCount)
	if cached := last.PromptEvalCachedCount; cached != nil { // only current versions tell
		resp.Usage.CachedContentTokens = *cached
		read = float64(last.PromptEvalCount - *cached)
	}
	if read >= timedTokens && last.PromptEvalDuration > 0 {
		resp.Usage.Custom = map[string]float64{model.ReadRateKey: read / last.PromptEvalDuration.Seconds()}
	}
	return resp, nil
}

// freshShare estimates how much of a prompt the server had to read, since it counts the cached part too.
func (p *ollama) freshShare(chat *api.ChatRequest, reply string) float64 {
	parts := []string{jsonvalue.String(chat.Tools)}
	for _, m := range chat.Messages {
		parts = append(parts, m.Content)
	}
	prompt := strings.Join(parts, "\n")
	p.mu.Lock()
	defer p.mu.Unlock()
	shared := 0
	for shared < min(len(prompt), len(p.cached)) && prompt[shared] == p.cached[shared] {
		shared++
	}
	p.cached = prompt + "\n" + reply
	return 1 - float64(shared)/float64(len(prompt))
}

func (p *ollama) request(req *ai.ModelRequest, s model.Settings) (*api.ChatRequest, error) {
	// Left to itself, the server silently drops what does not fit.
	chat := &api.ChatRequest{Model: p.model, Truncate: new(false), Shift: new(false), Options: p.options(s)}
	if p.profile.Small() { // on the machines that need a small model, its thinking takes minutes
		s.Think = cmp.Or(s.Think, new(false))
	}
	if s.Think != nil && p.thinks {
		chat.Think = &api.ThinkValue{Value: *s.Think}
	}
	if schema := schemaOf(req); schema != nil {
		chat.Format = json.RawMessage(jsonvalue.String(schema))
	}
	for _, t := range req.Tools {
		tool := api.Tool{Type: "function", Function: api.ToolFunction{Name: t.Name, Description: t.Description}}
		if err := jsonvalue.Convert(t.InputSchema, &tool.Function.Parameters); err != nil {
			return nil, err
		}
		chat.Tools = append(chat.Tools, tool)
	}
	for _, m := range req.Messages {
		message := api.Message{Role: string(m.Role), Content: textOf(m, (*ai.Part).IsText), Thinking: textOf(m, (*ai.Part).IsReasoning)}
		for _, part := range m.Content {
			if r := part.ToolResponse; part.IsToolResponse() {
				chat.Messages = append(chat.Messages, api.Message{Role: "tool", Content: model.OutputOf(r), ToolName: r.Name, ToolCallID: r.Ref})
			} else if r := part.ToolRequest; part.IsToolRequest() {
				call := api.ToolCall{ID: r.Ref, Function: api.ToolCallFunction{Index: len(message.ToolCalls), Name: r.Name}}
				if err := jsonvalue.Convert(r.Input, &call.Function.Arguments); err != nil {
					return nil, err
				}
				message.ToolCalls = append(message.ToolCalls, call)
			}
		}
		if m.Role == ai.RoleModel {
			message.Role = "assistant"
		}
		if m.Role != ai.RoleTool {
			chat.Messages = append(chat.Messages, message)
		}
	}
	return chat, nil
}

func (p *ollama) options(s model.Settings) map[string]any {
	options := map[string]any{"num_ctx": p.profile.Window}
	if p.profile.Small() {
		// It wanders at the usual temperature, and the usual penalty on repetition makes it change names and digits.
		options["temperature"] = 0.1
		options["repeat_penalty"] = 1
		// It is often run where reading is slow, and a cancelled call stops only between batches.
		options["num_batch"] = 32
	}
	if p.profile.Tiny() { // it may never stop
		options["num_predict"] = 600
	}
	set := func(name string, value any, given bool) {
		if given {
			options[name] = value
		}
	}
	set("temperature", s.Temperature, s.Temperature != nil)
	set("top_p", s.TopP, s.TopP != nil)
	set("top_k", s.TopK, s.TopK > 0)
	set("num_predict", s.MaxOutputTokens, s.MaxOutputTokens > 0)
	set("repeat_penalty", s.RepeatPenalty, s.RepeatPenalty > 0)
	set("stop", s.StopSequences, s.StopSequences != nil)
	return options
}
