package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/tracing"

	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/turn"
)

// mostOverflows lets a guessed window shrink from the largest turn to a small model's.
const mostOverflows = 12

// call is one request to a model, however many attempts it takes.
type call struct {
	model    string
	settings models.Settings
	// history is the most tokens of history, or 0 for the default.
	history int
	request history.Request
	// schema, if set, is what the reply is held to.
	schema map[string]any
	// sources are the stored texts by which the request is recorded.
	sources history.Sources
	// hooks are made for the call, unless it shares them with others.
	hooks []*ai.Hooks
	// stream and emit may be nil.
	stream func(text string, reasoning bool)
	emit   func(turn.Event)
	// permit, if set, may hold back or refuse each attempt.
	permit func(ctx context.Context, view turn.View, first bool) error
}

// call is the one way to a model. It fits the request to the model's window,
// learns from the reply, and tries again when that is safe.
func (s *Supervisor) call(ctx context.Context, l *ledger, parent *turn.Step, c call) (*models.Reply, error) {
	m, err := s.open(ctx, c.model)
	if err == nil && c.hooks == nil {
		c.hooks, err = s.newHooks(ctx)
	}
	if err != nil {
		return nil, err
	}
	shown := false
	stream := func(text string, reasoning bool) {
		if c.stream != nil {
			shown = shown || !reasoning
			c.stream(text, reasoning)
		}
	}
	for failures, overflows := 0, 0; ; {
		reply, err := s.attempt(ctx, l, parent, m, c, stream, failures+overflows == 0)
		if err == nil || shown { // another attempt would repeat what the user has read
			return reply, err
		}
		if e, ok := errors.AsType[*models.Error](err); ok && e.Kind == models.Overflow && overflows < mostOverflows {
			overflows++
			continue
		}
		failures++
		wait, again := models.Backoff(err, failures)
		if !again {
			return nil, err
		}
		if c.emit != nil {
			c.emit(turn.Event{Kind: turn.Progress, Text: fmt.Sprintf("trying again in %s: %v", wait.Round(100*time.Millisecond), err)})
		}
		if err := sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}

func (s *Supervisor) attempt(ctx context.Context, l *ledger, parent *turn.Step, m *gauged, c call, stream func(string, bool), first bool) (*models.Reply, error) {
	budget := s.budget(m, c.history, c.settings)
	prompt, view, err := history.Build(c.request, budget)
	if err == nil && m.learnWindow(ctx, view.Tokens.Total()) {
		return s.attempt(ctx, l, parent, m, c, stream, first)
	} else if err != nil {
		return nil, err
	}
	estimate := view.Tokens.Total()
	if c.permit != nil {
		err = c.permit(ctx, view, first)
	}
	if err := cmp.Or(err, l.afford(estimate)); err != nil {
		return nil, err
	}

	step := &turn.Step{Kind: turn.ModelStep, Name: m.Name, View: view, Usage: turn.Usage{Calls: 1}, Start: l.now()}
	reply, err := m.Generate(ctx, models.Request{
		Messages: prompt.Messages(), Tools: c.request.Tools, Schema: c.schema, Settings: c.settings, Hooks: c.hooks, Stream: stream,
		Instructions: c.request.ForModelAlone(), UserText: c.request.Message,
	})
	if step.MS = l.since(step.Start); l.stored {
		step.View.Layout = layOut(c, prompt, m.Prompted(), &l.blobs)
	}
	if e, ok := errors.AsType[*models.Error](err); ok && e.Kind == models.Overflow {
		m.Refused(budget, estimate, e.Window, e.Counted)
	} else if ok && e.RateLimited {
		s.rateLimited.Store(time.Now().Unix())
	}
	if err != nil {
		step.Error = err.Error()
	} else {
		m.Observe(budget, estimate, reply.Usage.InputTokens, reply.ReadRate())
		step.Usage.InputTokens = cmp.Or(reply.Usage.InputTokens, estimate) // not every server counts
		step.Usage.OutputTokens = cmp.Or(reply.Usage.OutputTokens, budget.Count(reply.Text))
		step.Usage.CachedTokens = reply.Usage.CachedContentTokens
	}
	if l.enter(parent, step); c.emit != nil {
		c.emit(turn.Event{Kind: turn.Called, Step: *step})
	}
	s.remember(ctx, m)
	return reply, err
}

// writer returns the way to make calls that no user sees. With a limit, a reply
// that was cut is an error; without one it is as good as it is.
func (s *Supervisor) writer(l *ledger, parent *turn.Step, m *gauged, limit int, sources history.Sources) history.Writer {
	return func(ctx context.Context, instructions, message string) (string, error) {
		c := call{model: m.Name, sources: sources, settings: models.Settings{Think: new(false)}, request: history.Request{Instructions: instructions, Message: message}}
		if m.Small() { // it may ramble, and larger models may count their thinking against a limit
			c.settings.MaxOutputTokens = cmp.Or(limit, 300)
		}
		reply, err := s.call(ctx, l, parent, c)
		switch {
		case err != nil:
			return "", err
		case turn.Blank(reply.Text):
			return "", errors.New("the reply had no text")
		case limit > 0 && (reply.Finish == ai.FinishReasonLength || reply.Finish == models.FinishLoop || reply.Finish == ai.FinishReasonBlocked):
			return "", errors.New("the reply was cut off")
		}
		return reply.Text, nil
	}
}

// newHooks makes the host's middleware ready for one piece of work.
func (s *Supervisor) newHooks(ctx context.Context) (all []*ai.Hooks, _ error) {
	for _, m := range s.config.Middleware {
		hooks, err := m.New(ctx)
		if err != nil {
			return nil, fmt.Errorf("middleware %s: %w", m.Name(), err)
		}
		all = append(all, cmp.Or(hooks, new(ai.Hooks)))
	}
	return all, nil
}

// traced runs work in a span, to which a pause is no failure.
func traced(ctx context.Context, name string, work func(context.Context) error) (err error) {
	_, _ = tracing.RunInNewSpan(ctx, &tracing.SpanMetadata{Name: name, Type: "flowStep"}, any(nil), func(ctx context.Context, _ any) (any, error) {
		if err = work(ctx); errors.Is(err, errPaused) || errors.Is(err, errHandedBack) {
			return nil, nil
		}
		return nil, err
	})
	return err
}
