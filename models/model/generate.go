package model

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"strings"

	"go.opentelemetry.io/otel/trace"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/tracing"
	"github.com/firebase/genkit/go/genkit"

	"github.com/usher/usher/internal/crash"
	"github.com/usher/usher/internal/jsonvalue"
)

func (m *Model) generate(ctx context.Context, req Request, prompted bool) (*Reply, error) {
	var reply *Reply
	err := crash.Guard("the call", func() (err error) {
		reply, err = m.stream(ctx, req, prompted)
		return err
	})
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, m.Explain(err)
}

// stream calls the model, and reads the reply as it arrives.
func (m *Model) stream(ctx context.Context, req Request, prompted bool) (*Reply, error) {
	reader := m.readerFor(req)
	// Not every plugin stops at an error from the stream's callback.
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	resp, err := m.call(ctx, req, prompted, func(_ context.Context, chunk *ai.ModelResponseChunk) error {
		reader.read(chunk.Content)
		if reader.stopped != "" {
			stop()
			return ctx.Err()
		}
		return nil
	})
	switch {
	case reader.stopped != "":
		return reader.cutShort()
	case err != nil:
		return nil, err
	}
	reply, err := reader.finish(resp)
	if err == nil {
		m.learnStart(reader, req.Settings)
	}
	return reply, err
}

// call goes through Genkit, unless that would add nothing: the provider is ours, no middleware
// is set, and the call is part of a trace that is not kept. Genkit's spans copy the request as JSON even then.
func (m *Model) call(ctx context.Context, req Request, prompted bool, stream ai.ModelStreamCallback) (*ai.ModelResponse, error) {
	span := trace.SpanFromContext(ctx)
	untraced := span.SpanContext().IsValid() && !span.SpanContext().IsSampled()
	if m.provider != nil && len(req.Hooks) == 0 && untraced {
		request := &ai.ModelRequest{Output: req.output()}
		request.Messages, request.Tools = AsSent(req.Messages, req.Tools, prompted)
		return m.send(ctx, &Call{ModelRequest: request, Settings: req.Settings, Stream: stream, quirks: &m.Quirks})
	}
	options, err := m.options(req, prompted)
	if err != nil {
		return nil, err
	}
	return genkit.Generate(ctx, m.g, append(options, ai.WithStreaming(stream))...)
}

// output is how a provider is told of the request's schema. It is nil without one.
func (req Request) output() *ai.ModelOutputConfig {
	if req.Schema == nil {
		return nil
	}
	return &ai.ModelOutputConfig{Format: "json", Constrained: true, Schema: req.Schema}
}

func (m *Model) options(req Request, prompted bool) ([]ai.GenerateOption, error) {
	messages, offered := AsSent(req.Messages, req.Tools, prompted)
	use := []ai.Middleware{m.offer(offered, req)}
	for _, h := range req.Hooks {
		use = append(use, built{&ai.Hooks{WrapGenerate: h.WrapGenerate, WrapModel: h.WrapModel}})
	}
	if m.provider != nil && len(req.Hooks) == 0 {
		use = append(use, m.skipValidation(req.Settings))
	}
	options := []ai.GenerateOption{ai.WithModelName(m.Name), ai.WithMessages(messages...), ai.WithUse(use...), ai.WithReturnToolRequests(true)}
	if m.provider == nil {
		req.Settings = req.Settings.common()
	}
	if reflect.ValueOf(req.Settings).IsZero() {
		return options, nil
	}
	// Each plugin has a config type of its own, and a map is what they all take.
	var config map[string]any
	err := json.Unmarshal([]byte(jsonvalue.String(req.Settings)), &config)
	return append(options, ai.WithConfig(config)), err
}

func (m *Model) readerFor(req Request) *reader {
	r := newReader(req.Tools, req.Stream)
	r.mostBytes = req.MostBytes
	prompt := lastText(req.Messages)
	r.answerLoop = loopGuard{prompt: prompt, userText: req.UserText, large: !m.Small()}
	r.reasoningLoop = r.answerLoop
	if m.Small() && req.Schema == nil {
		r.echo = newEchoFilter(req.Instructions, req.UserText)
	}
	// A hosted model's reasoning is always marked, and a message about the tag may get it back in the answer.
	r.mayBeThought = !m.Hosted && !strings.Contains(prompt+req.UserText, "think>")
	if req.Retract != nil {
		r.retract = req.Retract
	}
	if m.expectsThought() {
		r.state = unopened
	}
	return r
}

// offer puts tools in a request without registering them, so that Genkit can never run one.
// The schema goes the same way, so that Genkit adds no instructions of its own for it.
func (m *Model) offer(tools []*ai.ToolDefinition, req Request) built {
	return built{&ai.Hooks{WrapModel: func(ctx context.Context, p *ai.ModelParams, next ai.ModelNext) (*ai.ModelResponse, error) {
		p.Request.Tools = tools
		p.Request.Output = cmp.Or(req.output(), p.Request.Output)
		resp, err := next(ctx, p)
		m.describeSpan(ctx, req.Settings, resp)
		return resp, err
	}}}
}

// skipValidation calls the provider in place of its Genkit action, in a span like that action's. The action checks the whole
// request and reply against JSON schemas, which is a fifth of a turn's work, and needless if no middleware has touched them.
func (m *Model) skipValidation(settings Settings) built {
	return built{&ai.Hooks{WrapModel: func(ctx context.Context, p *ai.ModelParams, _ ai.ModelNext) (*ai.ModelResponse, error) {
		span := &tracing.SpanMetadata{Name: m.Name, Type: "action", Subtype: "model", TelemetryLabels: tracing.TelemetryLabelsFromContext(ctx)}
		return tracing.RunInNewSpan(ctx, span, p.Request, func(ctx context.Context, req *ai.ModelRequest) (*ai.ModelResponse, error) {
			return m.send(ctx, &Call{ModelRequest: req, Settings: settings, Stream: p.Callback, quirks: &m.Quirks})
		})
	}}}
}

// built is middleware whose hooks have been made already.
type built struct{ hooks *ai.Hooks }

func (built) Name() string                             { return "usher" }
func (b built) New(context.Context) (*ai.Hooks, error) { return b.hooks, nil }
