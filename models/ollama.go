package models

import (
	"errors"
	"io"

	"github.com/usher/usher/internal/dataurl"
	"github.com/usher/usher/internal/fetch"

	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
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
	base    *url.URL
	http    *http.Client
	client  *api.Client
	model   string
	profile model.Profile
	thinks  bool
	// thinking lists the amounts of thinking that the model has. Only current servers tell it.
	thinking *ollamamodel.Thinking

	mu sync.Mutex
	// cached is the last prompt and its reply, which the server has in its cache.
	cached string
}

func openOllama(ctx context.Context, m *model.Model, e endpoint) error {
	base, err := url.Parse(e.url)
	if err != nil {
		return err
	}
	p := &ollama{base: base, http: e.http, client: api.NewClient(base, e.http), model: e.model}
	shown, err := p.show(ctx, e.progress)
	if err != nil {
		return cmp.Or(ctx.Err(), error(m.Explain(err)))
	}
	p.profile = profileOf(shown, e.window)
	p.thinks = slices.Contains(shown.Capabilities, ollamamodel.CapabilityThinking)
	p.thinking = shown.Thinking
	p.profile.TextOnly = !slices.Contains(shown.Capabilities, ollamamodel.CapabilityVision)
	m.Profile = p.profile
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

func (p *ollama) generate(ctx context.Context, call *model.Call) (*ai.ModelResponse, error) {
	chat := p.request(call)
	reply := draft{stream: call.Stream}
	recorder := &replyRecorder{next: p.http.Transport}
	var last api.ChatResponse
	err := api.NewClient(p.base, fetch.SameHostClient(recorder)).Chat(ctx, chat, func(r api.ChatResponse) error {
		last = r
		if len(r.Message.ToolCalls) > 0 {
			if err := reply.hold(len(jsonvalue.String(r.Message.ToolCalls))); err != nil {
				return err
			}
		}
		return reply.add(ctx, r.Message.Content, r.Message.Thinking)
	})
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, model.ErrCut()
	} else if err != nil {
		return nil, err
	}
	resp := &ai.ModelResponse{
		Message: reply.message(recorder.calls()), FinishReason: ai.FinishReasonStop,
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

func (p *ollama) request(call *model.Call) *api.ChatRequest {
	// Left to itself, the server silently drops what does not fit.
	chat := &api.ChatRequest{Model: p.model, Truncate: new(false), Shift: new(false), Options: p.options(call.Settings), Think: p.think(call)}
	if schema := call.Schema(); schema != nil {
		chat.Format = json.RawMessage(jsonvalue.String(schema))
	}
	for _, t := range call.Tools {
		chat.Tools = append(chat.Tools, ollamaTool(t))
	}
	for _, m := range call.Messages {
		message := api.Message{Role: string(m.Role), Content: textOf(m, (*ai.Part).IsText), Thinking: textOf(m, (*ai.Part).IsReasoning), Images: ollamaImages(m.Content...)}
		for _, part := range m.Content {
			if r := part.ToolResponse; part.IsToolResponse() {
				chat.Messages = append(chat.Messages, api.Message{Role: "tool", Content: model.OutputOf(r), ToolName: r.Name, ToolCallID: r.Ref, Images: ollamaImages(part)})
			} else if r := part.ToolRequest; part.IsToolRequest() {
				message.ToolCalls = append(message.ToolCalls, ollamaCall(r, len(message.ToolCalls)))
			}
		}
		if m.Role == ai.RoleModel {
			message.Role = "assistant"
		}
		if m.Role != ai.RoleTool {
			chat.Messages = append(chat.Messages, message)
		}
	}
	return chat
}

func ollamaImages(parts ...*ai.Part) (images []api.ImageData) {
	for _, address := range model.ImagesIn(parts...) {
		_, data, _ := dataurl.Decode(address) // usher has written it
		images = append(images, data)
	}
	return images
}

// think returns the amount of thinking to ask for, or nil to leave it to the model. Most models have only on and off, and some only levels.
func (p *ollama) think(call *model.Call) *api.ThinkValue {
	s := call.Settings
	// On the machines that need a small model, its thinking takes minutes.
	off := s.Reasoning.Off() || s.Reasoning == "" && p.profile.Small()
	switch {
	case !p.thinks:
		return nil
	case s.Think != nil:
		return &api.ThinkValue{Value: *s.Think}
	case off && !p.thinking.Supports(false) && p.thinking.Supports("low"):
		return &api.ThinkValue{Value: "low"}
	case off:
		return &api.ThinkValue{Value: false}
	case s.Reasoning == "":
		return nil
	case p.thinking.Supports(string(s.Reasoning)) || p.thinking == nil && call.Use(model.Option{Name: "think levels", Parameters: []string{"think"}}):
		return &api.ThinkValue{Value: string(s.Reasoning)}
	}
	return &api.ThinkValue{Value: true}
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
