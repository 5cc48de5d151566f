package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/firebase/genkit/go/ai"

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
	messages, view, err := history.Build(c.request, budget)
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

	start := time.Now()
	reply, err := m.Generate(ctx, models.Request{Messages: messages, Tools: c.request.Tools, Settings: c.settings, Stream: stream})
	step := &turn.Step{Kind: turn.ModelStep, Name: m.Name, View: view, Usage: turn.Usage{Calls: 1}, MS: turn.Since(start)}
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
	l.enter(parent, step)
	s.remember(ctx, m)
	return reply, err
}

// writer returns the way to make calls that no user sees. With a limit, a reply
// that was cut is an error; without one it is as good as it is.
func (s *Supervisor) writer(l *ledger, parent *turn.Step, m *gauged, limit int) history.Writer {
	return func(ctx context.Context, instructions, message string) (string, error) {
		c := call{model: m.Name, settings: models.Settings{Think: new(false)}, request: history.Request{Instructions: instructions, Message: message}}
		if m.Small { // it may ramble, and larger models may count their thinking against a limit
			c.settings.MaxOutputTokens = cmp.Or(limit, 300)
		}
		reply, err := s.call(ctx, l, parent, c)
		switch {
		case err != nil:
			return "", err
		case turn.Blank(reply.Text):
			return "", errors.New("the reply had no text")
		case limit > 0 && (reply.Finish == ai.FinishReasonLength || reply.Finish == ai.FinishReasonBlocked):
			return "", errors.New("the reply was cut off")
		}
		return reply.Text, nil
	}
}

// ledger counts what a turn or a summary spends.
type ledger struct {
	limit int

	mu    sync.Mutex
	usage turn.Usage
}

func (l *ledger) total() turn.Usage {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.usage
}

// afford fails if so many more tokens would pass the limit.
func (l *ledger) afford(tokens int) error {
	spent := l.total()
	if total := spent.InputTokens + spent.OutputTokens + tokens; total > l.limit {
		return fmt.Errorf("the turn would spend about %d tokens, and the limit is %d; shorten the message or raise --max-turn-tokens", total, l.limit)
	}
	return nil
}

func (l *ledger) enter(parent, step *turn.Step) {
	l.mu.Lock()
	defer l.mu.Unlock()
	parent.Steps = append(parent.Steps, step)
	l.usage.Add(step.Usage)
}
