package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
)

// Settings are an agent's choices for its model. Each provider takes those that it has.
type Settings struct {
	Temperature     *float64 `json:"temperature,omitempty" yaml:"temperature"`
	TopP            *float64 `json:"topP,omitempty" yaml:"topP"`
	TopK            int      `json:"topK,omitempty" yaml:"topK"`
	MaxOutputTokens int      `json:"maxOutputTokens,omitempty" yaml:"maxOutputTokens"`
	StopSequences   []string `json:"stopSequences,omitempty" yaml:"stopSequences"`
	// Think switches reasoning on or off. It and RepeatPenalty are Ollama's alone.
	Think         *bool   `json:"think,omitempty" yaml:"think"`
	RepeatPenalty float64 `json:"repeatPenalty,omitempty" yaml:"repeatPenalty"`
}

// Or fills in what s leaves unset.
func (s Settings) Or(other Settings) Settings {
	s.Temperature, s.TopP, s.MaxOutputTokens = cmp.Or(s.Temperature, other.Temperature), cmp.Or(s.TopP, other.TopP), cmp.Or(s.MaxOutputTokens, other.MaxOutputTokens)
	if s.StopSequences == nil {
		s.StopSequences = other.StopSequences
	}
	return s
}

// Unsigned returns messages without one model's reasoning and signatures, which another would refuse.
func Unsigned(messages []*ai.Message) (plain []*ai.Message) {
	for _, m := range messages {
		next := &ai.Message{Role: m.Role}
		for _, p := range m.Content {
			if part := *p; !p.IsReasoning() {
				part.Metadata = nil
				next.Content = append(next.Content, &part)
			}
		}
		plain = append(plain, next)
	}
	return plain
}

// Model is a Genkit model and what usher needs to know to use it well.
type Model struct {
	// Name is its name in Genkit.
	Name string
	// Key tells it from the same model on another server.
	Key string
	Profile

	g        *genkit.Genkit
	onOllama bool
	prompted atomic.Bool
	// check asks the server whether it has the model, and for its window if it tells.
	check func(context.Context) (int, error)
	// untold is set where the server is known not to tell the window.
	untold bool
	// advice is the way out of each kind of error.
	advice map[Kind]string
	secret string
}

// Check asks the server about the model. The window is 0 if the server does not tell.
func (m *Model) Check(ctx context.Context) (window int, err error) {
	if m.check == nil {
		return m.Window, nil
	}
	if window, err = m.check(ctx); err != nil {
		return 0, m.explain(err)
	}
	return window, nil
}

// AskWindow returns the window if the server tells it, and otherwise 0.
func (m *Model) AskWindow(ctx context.Context) int {
	if m.untold {
		return 0
	}
	window, _ := m.Check(ctx) // the call that follows will meet any real fault
	return window
}

// Request is one call to a model.
type Request struct {
	Messages []*ai.Message
	Tools    []*ai.ToolDefinition
	Settings Settings
	// Schema, if set, is the JSON schema that the reply is held to. It needs [Profile.Schemas].
	Schema map[string]any
	// Instructions are the parts of the messages that are meant for the model alone, and UserText is the user's
	// own message. A small model's echo of the instructions is taken out of its answer.
	Instructions []string
	UserText     string
	// Hooks are a host's middleware, the outermost first.
	Hooks []*ai.Hooks
	// Stream, if set, gets the answer and the reasoning as they arrive.
	Stream func(text string, reasoning bool)
}

// Reply is a whole reply that has text or tool calls.
type Reply struct {
	// Message is to be sent back as it is with the calls' results: it holds the provider's signatures.
	Message *ai.Message
	Text    string
	// Calls have distinct refs. An input that was no JSON object is a string.
	Calls  []*ai.ToolRequest
	Finish ai.FinishReason
	Usage  ai.GenerationUsage
}

// readRateKey is the custom usage in which a provider reports uncached prompt tokens a second.
const readRateKey = "readRate"

// ReadRate is how many prompt tokens the server read a second, or 0 if it did not say.
func (r *Reply) ReadRate() float64 { return r.Usage.Custom[readRateKey] }

// Generate makes one attempt. Its error is the context's, or an [*Error].
// It runs no tools, and a reply that is cut or blank is an error.
func (m *Model) Generate(ctx context.Context, req Request) (*Reply, error) {
	prompted := m.prompted.Load()
	reply, err := m.generate(ctx, req, prompted)
	if e, ok := errors.AsType[*Error](err); ok && e.Kind == noTools && !prompted {
		m.prompted.Store(true)
		return m.generate(ctx, req, true)
	}
	return reply, err
}

// Prompted reports whether the model has turned out to need its tools described in the prompt.
func (m *Model) Prompted() bool { return m.prompted.Load() }

const optionalKey = "optional"

// Optional marks a tool that is not worth describing in the prompt, and so is left out for a model that cannot call tools.
func Optional(tool *ai.ToolDefinition) *ai.ToolDefinition {
	tool.Metadata = map[string]any{optionalKey: true}
	return tool
}

func required(tools []*ai.ToolDefinition) []*ai.ToolDefinition {
	return slices.DeleteFunc(slices.Clone(tools), func(t *ai.ToolDefinition) bool { return t.Metadata[optionalKey] == true })
}

// AsSent returns a request's messages and tools as a provider gets them.
func AsSent(messages []*ai.Message, tools []*ai.ToolDefinition, prompted bool) ([]*ai.Message, []*ai.ToolDefinition) {
	if prompted {
		tools = required(tools)
	}
	if prompted && len(tools) > 0 {
		return promptTools(messages, tools), nil
	}
	// A prompt cache needs a fixed order.
	return messages, slices.SortedFunc(slices.Values(tools), func(a, b *ai.ToolDefinition) int { return cmp.Compare(a.Name, b.Name) })
}

func (m *Model) generate(ctx context.Context, req Request, prompted bool) (*Reply, error) {
	messages, offered := AsSent(req.Messages, req.Tools, prompted)
	use := []ai.Middleware{offer(offered, req.Schema)}
	for _, h := range req.Hooks {
		use = append(use, built{&ai.Hooks{WrapGenerate: h.WrapGenerate, WrapModel: h.WrapModel}})
	}
	reader := newReader(req.Tools, req.Stream)
	reader.answerLoop = loopGuard{prompt: lastText(req.Messages), userText: req.UserText, large: !m.Small()}
	reader.reasoningLoop = reader.answerLoop
	if m.Small() && req.Schema == nil {
		reader.echo = newEchoFilter(req.Instructions, req.UserText)
	}
	// Not every plugin stops at an error from the stream's callback.
	callCtx, stop := context.WithCancel(ctx)
	defer stop()
	options := []ai.GenerateOption{
		ai.WithModelName(m.Name), ai.WithMessages(messages...), ai.WithUse(use...), ai.WithReturnToolRequests(true),
		ai.WithStreaming(func(_ context.Context, chunk *ai.ModelResponseChunk) error {
			if reader.read(chunk.Content); reader.looping {
				stop()
				return callCtx.Err()
			}
			return nil
		}),
	}
	if !m.onOllama { // Genkit's plugins refuse settings that they do not know
		req.Settings.Think, req.Settings.RepeatPenalty = nil, 0
	}
	if !reflect.ValueOf(req.Settings).IsZero() {
		// Each plugin has a config type of its own, and a map is what they all take.
		var config map[string]any
		if err := convert(req.Settings, &config); err != nil {
			return nil, m.explain(err)
		}
		options = append(options, ai.WithConfig(config))
	}
	resp, err := genkit.Generate(callCtx, m.g, options...)
	var reply *Reply
	if reader.looping {
		reply, err = reader.cutShort()
	} else if err == nil {
		reply, err = reader.finish(resp)
	}
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, m.explain(err)
}

// explain makes err one line with the model, the cause and the way out.
func (m *Model) explain(err error) *Error {
	e := asError(err)
	if len(m.secret) > 3 {
		e.Message = strings.ReplaceAll(e.Message, m.secret, "[key]")
	}
	advice := m.advice[e.Kind]
	if e.Kind == Transient && e.RetryAfter > 0 {
		advice = fmt.Sprintf("try again in %s", e.RetryAfter.Round(1e9))
	}
	e.Message = m.Name + ": " + e.Message
	if advice != "" {
		e.Message = strings.TrimSuffix(e.Message, ".") + "; " + advice
	}
	return e
}

// offer puts tools in a request without registering them, so that Genkit can never run one.
// The schema goes the same way, so that Genkit adds no instructions of its own for it.
func offer(tools []*ai.ToolDefinition, schema map[string]any) built {
	return built{&ai.Hooks{WrapModel: func(ctx context.Context, p *ai.ModelParams, next ai.ModelNext) (*ai.ModelResponse, error) {
		p.Request.Tools = tools
		if schema != nil {
			p.Request.Output = &ai.ModelOutputConfig{Format: "json", Constrained: true, Schema: schema}
		}
		return next(ctx, p)
	}}}
}

// built is middleware whose hooks have been made already.
type built struct{ hooks *ai.Hooks }

func (built) Name() string                             { return "usher" }
func (b built) New(context.Context) (*ai.Hooks, error) { return b.hooks, nil }

// Describe returns what a model is told of a tool: no more than it needs, since every call pays for it.
func Describe(tool ai.Tool) *ai.ToolDefinition {
	full := tool.Definition()
	schema := map[string]any{"type": "object", "properties": map[string]any{}}
	for key, value := range full.InputSchema {
		if key != "$schema" && key != "$id" && (key != "additionalProperties" || value != false) {
			schema[key] = value
		}
	}
	return &ai.ToolDefinition{Name: full.Name, Description: full.Description, InputSchema: schema}
}

// define registers a provider's function as the Genkit model behind m.
func (m *Model) define(generate ai.ModelActionFunc[Settings]) {
	supports := &ai.ModelSupports{Multiturn: true, SystemRole: true, Tools: true, Constrained: ai.ConstrainedSupportAll}
	genkit.DefineModelAction(m.g, m.Name, &ai.ModelOptions{Supports: supports},
		func(ctx context.Context, req *ai.ModelRequest, s Settings, stream ai.ModelStreamCallback) (*ai.ModelResponse, error) {
			if stream == nil {
				stream = func(context.Context, *ai.ModelResponseChunk) error { return nil }
			}
			return generate(ctx, req, s, stream)
		})
}

// schemaOf returns the schema that a request's reply is held to, or nil.
func schemaOf(req *ai.ModelRequest) map[string]any {
	if req.Output == nil {
		return nil
	}
	return req.Output.Schema
}

// draft collects a reply as a provider streams it.
type draft struct {
	stream          ai.ModelStreamCallback
	text, reasoning strings.Builder
}

func (d *draft) add(ctx context.Context, text, reasoning string) error {
	var parts []*ai.Part
	if reasoning != "" {
		d.reasoning.WriteString(reasoning)
		parts = append(parts, ai.NewReasoningPart(reasoning, nil))
	}
	if text != "" {
		d.text.WriteString(text)
		parts = append(parts, ai.NewTextPart(text))
	}
	if parts == nil {
		return nil
	}
	return d.stream(ctx, &ai.ModelResponseChunk{Content: parts})
}

func (d *draft) message(calls []*ai.Part) *ai.Message {
	var parts []*ai.Part
	if d.reasoning.Len() > 0 {
		parts = append(parts, ai.NewReasoningPart(d.reasoning.String(), nil))
	}
	if d.text.Len() > 0 {
		parts = append(parts, ai.NewTextPart(d.text.String()))
	}
	return ai.NewModelMessage(append(parts, calls...)...)
}

// textOf joins the parts of m that are wanted.
func textOf(m *ai.Message, wanted func(*ai.Part) bool) string {
	var s strings.Builder
	for _, p := range m.Content {
		if wanted(p) {
			s.WriteString(p.Text)
		}
	}
	return s.String()
}
