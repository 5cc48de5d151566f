package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/background"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/models/model"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/turn"
)

// Call is one request to a model, however many attempts it takes.
type Call struct {
	// Model may be "" for the default.
	Model    string
	Settings model.Settings
	// HistoryTokens is the most history, or 0 for the default.
	HistoryTokens int
	Request       history.Request
	// Schema, if set, is what the reply is held to.
	Schema map[string]any
	// Sources are the stored texts by which the request is recorded.
	Sources history.Sources
	// Hooks are made for the call, unless it shares them with others.
	Hooks []*ai.Hooks
	// Stream, if set, gets the reply as it arrives. Emit, if set, is told of each attempt.
	Stream func(piece string, reasoning bool)
	Emit   func(turn.Event)
	// Permit, if set, may hold back or refuse each attempt.
	Permit func(ctx context.Context, view turn.View, first bool) error
}

// Do makes a call. The meter counts each attempt, which becomes a step of parent.
func (c *Client) Do(ctx context.Context, meter *turn.Meter, parent *turn.Step, call Call) (*model.Reply, error) {
	m, err := c.Open(ctx, call.Model)
	if err == nil && call.Hooks == nil {
		call.Hooks, err = c.NewHooks(ctx)
	}
	if err != nil {
		return nil, err
	}
	if call.Emit == nil {
		call.Emit = func(turn.Event) {}
	}
	a := &attempts{client: c, model: m, meter: meter, parent: parent, call: call}
	for {
		reply, err := a.next(ctx)
		if err == nil || a.shown { // another attempt would repeat what the user has read
			return reply, err
		}
		if err := a.backOff(ctx, err); err != nil {
			return nil, err
		}
	}
}

// attempts is a call under way.
type attempts struct {
	client *Client
	model  *Model
	meter  *turn.Meter
	parent *turn.Step
	call   Call

	failures, overflows int
	// shown is set once the user has seen some of the reply.
	shown bool
}

// backOff waits until a failed attempt may be repeated. It returns an error if it may not.
func (a *attempts) backOff(ctx context.Context, cause error) error {
	if e, ok := errors.AsType[*model.Error](cause); ok && e.Kind == model.Overflow && a.overflows < history.MostOverflows {
		a.overflows++
		return nil
	}
	a.failures++
	wait, again := model.Backoff(cause, a.failures)
	if !again {
		return cause
	}
	a.call.Emit(turn.Event{Kind: turn.Progress, Text: fmt.Sprintf("trying again in %s: %v", wait.Round(100*time.Millisecond), cause)})
	return background.Sleep(ctx, wait)
}

func (a *attempts) next(ctx context.Context) (*model.Reply, error) {
	call := a.call
	budget := a.model.Budget(call.HistoryTokens, call.Settings)
	prompt, view, err := history.Build(call.Request, budget)
	if err != nil {
		return nil, err
	}
	if a.model.learnWindow(ctx, view.Tokens.Total()) {
		return a.next(ctx)
	}
	if call.Permit != nil {
		if err := call.Permit(ctx, view, a.failures+a.overflows == 0); err != nil {
			return nil, err
		}
	}
	if err := a.meter.Afford(view.Tokens.Total()); err != nil {
		return nil, err
	}

	step := &turn.Step{Kind: turn.ModelStep, Name: a.model.Name, View: view, Usage: turn.Usage{Calls: 1}, Start: a.meter.Now()}
	reply, err := a.model.Generate(ctx, model.Request{
		Messages:     prompt.Messages(),
		Tools:        call.Request.Tools,
		Schema:       call.Schema,
		Settings:     call.Settings,
		Hooks:        call.Hooks,
		Stream:       a.stream,
		Instructions: call.Request.ForModelAlone(),
		UserText:     call.Request.Message,
	})
	a.meter.Finish(step)
	if err != nil {
		a.noteFailure(step, budget, err)
	} else {
		a.noteReply(step, budget, reply)
	}
	a.saveRequest(step, prompt)
	a.meter.Record(a.parent, step)
	call.Emit(turn.Event{Kind: turn.Called, Step: *step})
	a.model.saveLimits(ctx)
	return reply, err
}

func (a *attempts) stream(piece string, reasoning bool) {
	if a.call.Stream != nil {
		a.shown = a.shown || !reasoning
		a.call.Stream(piece, reasoning)
	}
}

func (a *attempts) noteFailure(step *turn.Step, budget history.Budget, err error) {
	step.Error = err.Error()
	e, ok := errors.AsType[*model.Error](err)
	switch {
	case ok && e.Kind == model.Overflow:
		a.model.gauge.Refused(budget, step.View.Tokens.Total(), e.Window, e.Counted)
	case ok && e.RateLimited:
		a.client.rateLimited.Store(time.Now().Unix())
	}
}

func (a *attempts) noteReply(step *turn.Step, budget history.Budget, reply *model.Reply) {
	estimate := step.View.Tokens.Total()
	a.model.gauge.Observe(budget, estimate, reply.Usage.InputTokens, reply.ReadRate())
	step.Usage.InputTokens = cmp.Or(reply.Usage.InputTokens, estimate) // not every server counts
	step.Usage.OutputTokens = cmp.Or(reply.Usage.OutputTokens, budget.Count(reply.Text))
	step.Usage.CachedTokens = reply.Usage.CachedContentTokens
}

// saveRequest lets the request be rebuilt, if the step is going to be stored.
func (a *attempts) saveRequest(step *turn.Step, prompt history.Prompt) {
	if a.meter.Blobs == nil {
		return
	}
	setup := history.Setup{Settings: a.call.Settings, Tools: a.call.Request.Tools, Prompted: a.model.Prompted()}
	if a.call.Schema != nil {
		setup.Schema = json.RawMessage(jsonvalue.String(a.call.Schema))
	}
	sources := a.call.Sources
	sources.Quotes = a.call.Request.Quotes
	step.View.Layout = history.Save(setup, prompt, sources, a.meter.Blobs)
}
