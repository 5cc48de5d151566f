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
	// Thread, if set, is the request that this one adds to. A reply makes it this one.
	Thread *history.Thread
	// Schema, if set, is what the reply is held to.
	Schema map[string]any
	// SchemaOptional has the call made again without the schema if the server refuses that.
	SchemaOptional bool
	// Sources are the stored texts by which the request is recorded.
	Sources history.Sources
	// Hooks are made for the call, unless it shares them with others.
	Hooks []*ai.Hooks
	// Stream, if set, gets the reply as it arrives. Emit, if set, is told of each attempt.
	Stream func(piece string, reasoning bool)
	Emit   func(turn.Event)
	// Retract, if set, is given the streamed text when that turns out to have been reasoning.
	Retract func(text string)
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
	} else {
		defer m.tellQuirks(call.Emit)
	}
	call.Thread = cmp.Or(call.Thread, new(history.Thread))
	a := &attempts{client: c, model: m, meter: meter, parent: parent, call: call, textOnly: m.TextOnly}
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

	tries, failures, overflows int
	// shown is set once the user has seen some of the reply.
	shown bool
	// textOnly is set if the model is known, or has turned out, not to see images. hadImages is set if the latest attempt had any.
	textOnly, hadImages bool
	// sent are the latest attempt's settings.
	sent model.Settings
	// written counts the bytes of the latest attempt's text and reasoning.
	written int
	// allowance, if set, is a rate limit that the whole request has exceeded. It bounds this call, and is no lesson about the window.
	allowance int
	// replyLimit, if set, is the longest reply that may be asked for, and statedWindow the window that a refusal has named.
	replyLimit, statedWindow int
}

// backOff waits until a failed attempt may be repeated. It returns an error if it may not.
func (a *attempts) backOff(ctx context.Context, cause error) error {
	if e, ok := errors.AsType[*model.Error](cause); ok && e.Kind == model.Overflow && a.overflows < history.MostOverflows {
		a.overflows++
		return nil
	}
	if a.hadImages && model.RefusesImages(cause) {
		a.textOnly = true
		return nil
	}
	// That is not remembered, since the server may take the next client's schema.
	if a.call.Schema != nil && a.call.SchemaOptional && model.MayRefuseSchema(cause) {
		a.call.Schema = nil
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
	budget.Reply = min(budget.Reply, cmp.Or(a.replyLimit, budget.Reply))
	if a.allowance > 0 {
		budget.Window = min(cmp.Or(budget.Window, a.allowance), a.allowance)
	}
	thread, err := a.thread(budget)
	if err != nil {
		return nil, err
	}
	view := thread.View
	if a.model.learnWindow(ctx, view.Tokens.Total()) {
		return a.next(ctx)
	}
	if call.Permit != nil {
		if err := call.Permit(ctx, view, a.tries == 0); err != nil {
			return nil, err
		}
	}
	if err := a.meter.Afford(view.Tokens.Total()); err != nil {
		return nil, err
	}

	a.tries++
	step := &turn.Step{Kind: turn.ModelStep, Name: a.model.Name, View: view, Usage: turn.Usage{Calls: 1}, Start: a.meter.Now()}
	a.written = 0
	a.sent = a.settings(budget, view.Tokens.Total())
	reply, err := a.model.Generate(ctx, model.Request{
		Messages:     thread.Prompt.Messages(),
		Tools:        thread.Tools,
		Schema:       call.Schema,
		Settings:     a.sent,
		MostBytes:    a.meter.MostBytes(),
		Hooks:        call.Hooks,
		Stream:       a.stream,
		Retract:      a.retract,
		Instructions: call.Request.ForModelAlone(),
		UserText:     call.Request.Message,
	})
	a.meter.Finish(step)
	a.model.NoteSent(view, err == nil || a.written > 0)
	if err != nil {
		a.noteFailure(ctx, step, budget, err)
	} else {
		a.noteReply(step, budget, reply)
		*call.Thread = thread
	}
	a.saveRequest(step, thread)
	a.meter.Record(a.parent, step)
	call.Emit(turn.Event{Kind: turn.Called, Step: *step})
	a.model.saveLimits(ctx)
	return reply, err
}

// thread returns the next request. A model that cannot see goes without images, unless the message itself came with one.
func (a *attempts) thread(budget history.Budget) (history.Thread, error) {
	a.hadImages = false
	if a.textOnly && a.call.Request.Material.HasNewImages() {
		return history.Thread{}, model.ErrNoImages(a.model.Name)
	}
	thread, err := a.call.Thread.Next(a.model.Name, a.call.Request, budget)
	if a.textOnly {
		thread.Prompt = thread.Prompt.WithoutImages()
	}
	a.hadImages = thread.Prompt.HasImages()
	return thread, err
}

func (a *attempts) stream(piece string, reasoning bool) {
	a.written += len(piece)
	if a.call.Stream != nil {
		a.shown = a.shown || !reasoning
		a.call.Stream(piece, reasoning)
	}
}

func (a *attempts) retract(text string) {
	if a.call.Retract != nil {
		a.call.Retract(text)
	}
}

func (a *attempts) noteFailure(ctx context.Context, step *turn.Step, budget history.Budget, err error) {
	const bytesAToken = 4
	step.Error = err.Error()
	// A refused call is free. One that is cut short reports nothing and is paid for all the same, so its cost is an estimate.
	var paidFor ai.GenerationUsage
	if a.written > 0 || ctx.Err() != nil {
		paidFor = ai.GenerationUsage{InputTokens: step.View.Tokens.Total(), OutputTokens: a.written / bytesAToken}
	}
	step.Usage.CostUSD = a.model.Cost(paidFor)
	e, ok := errors.AsType[*model.Error](err)
	switch {
	case ok && e.Kind == model.Overflow:
		a.noteOverflow(e, budget, a.sent, step.View.Tokens.Total())
	case ok && e.RateLimited:
		a.client.rateLimited.Store(time.Now().Unix())
		a.allowance = cmp.Or(e.Allowance, a.allowance)
	}
}

func (a *attempts) noteReply(step *turn.Step, budget history.Budget, reply *model.Reply) {
	estimate := step.View.Tokens.Total()
	if !a.hadImages { // what an image counts for says nothing about text
		a.model.gauge.Observe(budget, estimate, reply.Usage.InputTokens, reply.ReadRate())
	}
	a.proveWindow(cmp.Or(reply.Usage.InputTokens, estimate))
	usage := reply.Usage
	usage.InputTokens = cmp.Or(usage.InputTokens, estimate) // not every server counts
	usage.OutputTokens = cmp.Or(usage.OutputTokens, budget.Count(reply.Text))
	step.Usage.InputTokens = usage.InputTokens
	step.Usage.OutputTokens = usage.OutputTokens
	step.Usage.CachedTokens = usage.CachedContentTokens
	step.Usage.CostUSD = a.model.Cost(usage)
}

// saveRequest lets the request be rebuilt, if the step is going to be stored.
func (a *attempts) saveRequest(step *turn.Step, thread history.Thread) {
	if a.meter.Blobs == nil {
		return
	}
	setup := history.Setup{Settings: a.sent, Tools: thread.Tools, Prompted: a.model.Prompted()}
	if a.call.Schema != nil {
		setup.Schema = json.RawMessage(jsonvalue.String(a.call.Schema))
	}
	sources := a.call.Sources
	sources.Quotes = a.call.Request.Quotes
	step.View.Layout = history.Save(setup, thread.Prompt, sources, a.meter.Blobs)
}
