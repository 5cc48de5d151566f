package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
)

// handover is one specialist's work in a turn.
type handover struct {
	turn  *run
	agent *agents.Agent
	// task is the agent's part of the message, if it has only a part.
	task string
	// earlier are the answers that the turn had when the hand-over was decided.
	earlier []turn.Answer
	lane    *lane
	step    *turn.Step
	// gate is set in a speculation, and closed when that is confirmed.
	gate <-chan struct{}

	model *gauged
	text  strings.Builder
	// cut is why the answer ended early, if it did.
	cut ai.FinishReason
	err error
}

func (h *handover) emit(e turn.Event) {
	e.Agent = h.agent.Name
	h.lane.send(e)
}

func (h *handover) say(text string) {
	h.text.WriteString(text)
	h.emit(turn.Event{Kind: turn.Text, Text: text})
}

// answer calls the agent's model, and its tools, until it has answered.
func (h *handover) answer(ctx context.Context) (err error) {
	if h.model, err = h.turn.open(ctx, cmp.Or(h.agent.Model, h.turn.config.Model)); err != nil {
		return err
	}
	ahead := h.runAhead(ctx)
	if ahead.answer != "" {
		h.say(ahead.answer)
		return nil
	}
	c := h.prepare(ctx, ahead)
	for speculative := h.gate != nil; ; speculative = false {
		if !speculative { // a guess must not use up the turn's steps
			if err := h.turn.step(); err != nil {
				return err
			}
		}
		reply, err := h.ask(ctx, &c)
		if err = cmp.Or(h.confirmed(ctx), err); err != nil {
			return err
		}
		if h.notePrompt(); speculative {
			h.turn.steps.Add(1)
		}
		if len(reply.Calls) == 0 {
			h.noteCut(reply.Finish)
			return nil
		}
		results, err := h.runTools(ctx, reply.Calls)
		if err != nil {
			return err
		}
		c.request.Work = append(c.request.Work, reply.Message, results)
	}
}

// prepare gathers what the agent may be shown: the user's own words, the history and the clock.
func (h *handover) prepare(ctx context.Context, ahead foresight) call {
	r := h.turn
	c := call{model: h.model.Name, settings: h.agent.Settings, history: h.agent.History, emit: h.emit}
	c.permit = func(ctx context.Context, view turn.View, first bool) error {
		if first && h.uncached(view) <= mostWasted {
			return nil
		}
		return h.confirmed(ctx)
	}
	c.request = history.Request{Instructions: h.agent.Instructions, Facts: r.facts, Conversation: r.conversation, Message: r.record.Input}
	var after []string
	for _, a := range h.earlier {
		if a.Text != "" {
			after = append(after, fmt.Sprintf("[The %s specialist has answered already:\n%s]", a.Agent, h.budget().Clip(a.Text, h.budget().Room()/4/len(h.earlier))))
		}
	}
	if h.task != "" {
		after = append(after, "[Your part of the message above: "+h.task+"]")
	}
	for _, tool := range ahead.offered {
		c.request.Tools = append(c.request.Tools, models.Describe(tool))
	}
	c.request.After = strings.Join(append(after, ahead.notes...), "\n")
	today := r.caller.Now().Format("Today is Monday 2 January 2006.")
	switch {
	case ahead.notes != nil && h.model.Small && ahead.offered == nil:
		// All that is left to do is to repeat the results, and it would repeat earlier answers instead.
		// The usual penalty on repetition would change the digits.
		c.request.Conversation, c.settings.RepeatPenalty = turn.Conversation{}, cmp.Or(c.settings.RepeatPenalty, 1)
	case ahead.notes != nil || h.agent.Summarizes: // a reading holds the date, and a summary would take it in
	case h.model.Small: // it takes a note beside the message for the subject
		c.request.Instructions = today + " " + c.request.Instructions
	default:
		c.request.Before = "[" + today + "]"
	}
	h.lookBack(ctx, &c)
	return c
}

func (h *handover) budget() history.Budget {
	return h.turn.budget(h.model, h.agent.History, h.agent.Settings)
}

// ask makes one call and streams its text. A summarizer first condenses a message that does not fit.
func (h *handover) ask(ctx context.Context, c *call) (*models.Reply, error) {
	fresh := true
	c.stream = func(text string, reasoning bool) {
		if reasoning {
			h.emit(turn.Event{Kind: turn.Reasoning, Text: text})
			return
		}
		if fresh && h.text.Len() > 0 && !strings.HasSuffix(h.text.String(), "\n") {
			text = "\n\n" + text // after what it said before its tool calls
		}
		fresh = false
		h.say(text)
	}
	reply, err := h.turn.call(ctx, &h.turn.ledger, h.step, *c)
	// The window may turn out smaller still while the pieces are being read.
	for range mostOverflows {
		tooLarge, ok := errors.AsType[*history.TooLargeError](err)
		if !ok || !h.agent.Summarizes || tooLarge.Room < 100 {
			break
		}
		if err = h.condense(ctx, &c.request, min(tooLarge.Room, h.budget().Room())*9/10); err == nil {
			reply, err = h.turn.call(ctx, &h.turn.ledger, h.step, *c)
		}
	}
	if _, ok := errors.AsType[*history.TooLargeError](err); ok {
		err = fmt.Errorf("%s must read the message whole, but %w; shorten it, have it summarized, or use a larger window (--context-tokens)", h.agent.Name, err)
	}
	return reply, err
}

// condense replaces the request's message with notes of at most the given tokens.
func (h *handover) condense(ctx context.Context, request *history.Request, tokens int) error {
	b := h.budget()
	// Each piece brings its instructions and its notes, which are read once more.
	if err := cmp.Or(h.confirmed(ctx), h.turn.ledger.afford(b.Count(request.Message)*5/4)); err != nil {
		return err
	}
	condenser := history.Condenser{
		Budget: b, Request: routing.Instruction(h.turn.record.Input), Parallel: atOnce,
		Write: h.turn.writer(&h.turn.ledger, h.step, h.model, 0),
		Progress: func(piece, of int) {
			h.emit(turn.Event{Kind: turn.Progress, Text: fmt.Sprintf("reading part %d of %d", piece, of)})
		},
	}
	if h.model.Serial {
		condenser.Parallel = 1
	}
	notes, err := condenser.Condense(ctx, request.Message, tokens)
	if err == nil {
		request.Message = notes
	}
	return err
}

func (h *handover) noteCut(finish ai.FinishReason) {
	switch finish {
	case ai.FinishReasonLength:
		h.emit(turn.Event{Kind: turn.Notice, Text: "the answer was cut off by the length limit"})
	case ai.FinishReasonBlocked:
		h.emit(turn.Event{Kind: turn.Notice, Text: "the answer was cut off by the provider's content filter"})
	default:
		return
	}
	h.cut = finish
}
