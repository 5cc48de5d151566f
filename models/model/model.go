// Package model is one chat model on Genkit, whoever provides it: its profile, its settings, a call and the ways
// in which that fails. It imports no provider.
package model

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"

	"github.com/usher/usher/internal/jsonvalue"
)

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

	Server Server

	g        *genkit.Genkit
	prompted atomic.Bool
}

// Server is what a provider tells of the server that a model is on.
type Server struct {
	// Check asks the server whether it has the model, and for its window if it tells.
	Check func(context.Context) (window int, err error)
	// HidesWindow is set where the server is known not to tell the window.
	HidesWindow bool
	// Ollama is set where the server takes the settings that are Ollama's alone.
	Ollama bool
	// Advice is the way out of each kind of error.
	Advice map[Kind]string
	// Secret is the key, which is kept out of errors.
	Secret string
}

// New returns the model that has, or will be given, the name on g.
func New(g *genkit.Genkit, name string) *Model { return &Model{Name: name, Key: name, g: g} }

// Check asks the server about the model. The window is 0 if the server does not tell.
func (m *Model) Check(ctx context.Context) (window int, err error) {
	if m.Server.Check == nil {
		return m.Window, nil
	}
	window, err = m.Server.Check(ctx)
	if err != nil {
		return 0, m.Explain(err)
	}
	return window, nil
}

// AskWindow returns the window if the server tells it, and otherwise 0.
func (m *Model) AskWindow(ctx context.Context) int {
	if m.Server.HidesWindow {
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

// ReadRateKey is the custom usage in which a provider reports uncached prompt tokens a second.
const ReadRateKey = "readRate"

// ReadRate is how many prompt tokens the server read a second, or 0 if it did not say.
func (r *Reply) ReadRate() float64 { return r.Usage.Custom[ReadRateKey] }

// CutReason says what ended the reply before the model had finished, or is "".
func (r *Reply) CutReason() string {
	switch r.Finish {
	case ai.FinishReasonLength:
		return "the answer was cut off by the length limit"
	case FinishLoop:
		return "the answer was cut short, because the model kept repeating itself"
	case ai.FinishReasonBlocked:
		return "the answer was cut off by the provider's content filter"
	default:
		return ""
	}
}

// Generate makes one attempt. Its error is the context's, or an [*Error].
// It runs no tools, and a reply that is cut or blank is an error.
func (m *Model) Generate(ctx context.Context, req Request) (*Reply, error) {
	prompted := m.prompted.Load()
	reply, err := m.generate(ctx, req, prompted)
	if e, ok := errors.AsType[*Error](err); ok && e.Kind == NoTools && !prompted {
		m.PromptTools()
		return m.generate(ctx, req, true)
	}
	return reply, err
}

// PromptTools has tools described in the prompt from now on, for a model that cannot call them.
func (m *Model) PromptTools() { m.prompted.Store(true) }

// Prompted reports whether the model has turned out to need its tools described in the prompt.
func (m *Model) Prompted() bool { return m.prompted.Load() }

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
			reader.read(chunk.Content)
			if reader.looping {
				stop()
				return callCtx.Err()
			}
			return nil
		}),
	}
	if !m.Server.Ollama { // Genkit's plugins refuse settings that they do not know
		req.Settings.Think = nil
		req.Settings.RepeatPenalty = 0
	}
	if !reflect.ValueOf(req.Settings).IsZero() {
		// Each plugin has a config type of its own, and a map is what they all take.
		var config map[string]any
		if err := jsonvalue.Convert(req.Settings, &config); err != nil {
			return nil, m.Explain(err)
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
	return nil, m.Explain(err)
}

// Explain makes err one line with the model, the cause and the way out.
func (m *Model) Explain(err error) *Error {
	e := AsError(err)
	if len(m.Server.Secret) > 3 {
		e.Message = strings.ReplaceAll(e.Message, m.Server.Secret, "[key]")
	}
	advice := m.Server.Advice[e.Kind]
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

// Define registers a provider's function as the Genkit model behind m.
func (m *Model) Define(generate ai.ModelActionFunc[Settings]) {
	supports := &ai.ModelSupports{Multiturn: true, SystemRole: true, Tools: true, Constrained: ai.ConstrainedSupportAll}
	genkit.DefineModelAction(m.g, m.Name, &ai.ModelOptions{Supports: supports},
		func(ctx context.Context, req *ai.ModelRequest, s Settings, stream ai.ModelStreamCallback) (*ai.ModelResponse, error) {
			if stream == nil {
				stream = func(context.Context, *ai.ModelResponseChunk) error { return nil }
			}
			return generate(ctx, req, s, stream)
		})
}
