// Package model is one chat model on Genkit, whoever provides it: its profile, its settings, a call and the ways
// in which that fails. It imports no provider.
package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
)

// Model is a Genkit model and what usher needs to know to use it well.
type Model struct {
	// Name is its name in Genkit.
	Name string
	// Key tells it from the same model on another server.
	Key string
	Profile
	// Quirks complete the profile with what only calls can show.
	Quirks Quirks

	Server Server

	g *genkit.Genkit
	// provider is nil for a Genkit plugin's model.
	provider Provider
}

// Server is what a provider tells of the server that a model is on.
type Server struct {
	// Check asks the server whether it has the model, and for its window if it tells.
	Check func(context.Context) (window int, err error)
	// HidesWindow is set where the server is known not to tell the window.
	HidesWindow bool
	// ListedWindow is the window that the catalogue gives the model, or 0.
	ListedWindow int
	// MayStartInThought is set if the model is likely to reason without an opening tag, until a reply has shown it.
	MayStartInThought bool
	// Provider is the provider's name in OpenTelemetry, where that is not the start of the model's.
	Provider string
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

// AskWindow returns the window if the server or the catalogue tells it, and otherwise 0.
func (m *Model) AskWindow(ctx context.Context) int {
	if m.Server.HidesWindow {
		return m.Server.ListedWindow
	}
	window, _ := m.Check(ctx) // the call that follows will meet any real fault
	return cmp.Or(window, m.Server.ListedWindow)
}

// Request is one call to a model.
type Request struct {
	Messages []*ai.Message
	Tools    []*ai.ToolDefinition
	Settings Settings
	// Schema, if set, is the JSON schema that the reply is held to. It needs [Model.TakesSchemas].
	Schema map[string]any
	// Instructions are the parts of the messages that are meant for the model alone, and UserText is the user's
	// own message. A small model's echo of the instructions is taken out of its answer.
	Instructions []string
	UserText     string
	// MostBytes, if set, ends a reply whose text and reasoning together pass it.
	MostBytes int
	// Hooks are a host's middleware, the outermost first.
	Hooks []*ai.Hooks
	// Stream, if set, gets the answer and the reasoning as they arrive.
	Stream func(text string, reasoning bool)
	// Retract, if set, is given the answer so far when that turns out to have been reasoning.
	Retract func(text string)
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
	prompted := m.Prompted()
	reply, err := m.generate(ctx, req, prompted)
	if e, ok := errors.AsType[*Error](err); ok && e.Kind == NoTools && !prompted {
		reply, err = m.generate(ctx, req, true)
		if err == nil { // until then, the error may only have quoted the words
			m.PromptTools()
		}
	}
	return reply, err
}

// TakesSchemas reports whether a request may have a schema for the reply. Beside tools, only a
// provider's own servers take one: others apply it to all that the model writes, so that it can call none.
func (m *Model) TakesSchemas(withTools bool) bool {
	return m.provider != nil && (!withTools || m.Hosted && !m.Prompted())
}

// PromptTools has tools described in the prompt from now on, for a model that cannot call them.
func (m *Model) PromptTools() { m.Quirks.add(cannotCallTools, "") }

// Prompted reports whether the model has turned out to need its tools described in the prompt.
func (m *Model) Prompted() bool { return m.Quirks.has(cannotCallTools) }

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
