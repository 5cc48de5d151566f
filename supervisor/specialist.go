package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// specialist is the part of a hand-over that an agent has and a team has not.
type specialist struct {
	model *gauged
	tools []ai.Tool
	hooks []*ai.Hooks
	text  strings.Builder
	// shown is set once the call under way has text.
	shown bool
	// refused are the tools whose calls nobody could be asked about.
	refused []string
}

func (h *handover) say(piece string) {
	piece = strings.ReplaceAll(piece, "\x00", "\uFFFD")
	h.text.WriteString(piece)
	h.emit(turn.Event{Kind: turn.Text, Text: piece})
}

// sayApart starts a new paragraph, if the agent has spoken before.
func (h *handover) sayApart(piece string) {
	if h.text.Len() > 0 && !strings.HasSuffix(h.text.String(), "\n") {
		piece = "\n\n" + piece
	}
	h.say(piece)
}

// answer has the agent's model answer, or failing that its fallback.
func (h *handover) answer(ctx context.Context) error {
	if h.agent.Func != nil {
		return h.callFunc(ctx)
	}
	if err := h.equip(ctx); err != nil {
		return err
	}
	if h.saved.Work != nil {
		h.text.WriteString(h.saved.Answers[0].Text)
	}
	defer h.tellRefused()
	name := cmp.Or(h.agent.Model, h.run.config.Model)
	err := h.answerOn(ctx, name)
	if _, failed := errors.AsType[*models.Error](err); (failed || h.model == nil) && !h.shown && h.agent.Fallback != "" && h.confirmed(ctx) == nil && ctx.Err() == nil {
		h.emit(turn.Event{Kind: turn.Notice, Text: fmt.Sprintf("%s falls back on %s: %v", h.path, h.agent.Fallback, err)})
		err = h.answerOn(ctx, h.agent.Fallback)
	}
	return err
}

// answerOn calls a model, and the tools that it asks for, until it has answered.
func (h *handover) answerOn(ctx context.Context, name string) (err error) {
	if h.model, err = h.run.open(ctx, name); err != nil {
		return err
	}
	if h.saved.Model != name {
		h.saved.Model, h.saved.Work = name, models.Unsigned(h.saved.Work)
	}
	ctx = tools.WithQuestion(ctx, h.question())
	ahead := h.runAhead(ctx)
	switch {
	case ahead != nil && h.model.Small(): // it would garble the result in retelling it
		h.say(answerOf(ahead))
		return nil
	case h.model.ForcesCalls() && tools.OnlyClocks(h.tools) && len(h.unattendedTools()) == len(h.tools):
		return h.answerByForcedCall(ctx)
	}
	c, err := h.prepare(ctx, ahead)
	h.lookBack(ctx, &c)
	c.sources = h.run.sources(c.request.Conversation)
	for err == nil {
		if err = h.runTools(ctx); err != nil {
			break
		}
		var reply *models.Reply
		if reply, err = h.next(ctx, &c); err == nil && len(reply.Calls) == 0 {
			h.noteCut(reply.Finish)
			break
		} else if err == nil {
			err = h.follow(reply, &c)
		}
	}
	return err
}

// follow plans the calls of a reply, unless one of them hands the message back.
func (h *handover) follow(reply *models.Reply, c *call) error {
	handsBack := h.offersHandBack() && slices.ContainsFunc(reply.Calls, func(c *ai.ToolRequest) bool { return c.Name == handBackTool })
	offered := slices.IndexFunc(c.request.Tools, func(t *ai.ToolDefinition) bool { return t.Name == handBackTool })
	switch {
	case handsBack && h.mayHandBack():
		return errHandedBack
	case handsBack && offered >= 0 && h.saved.Work == nil && h.text.Len() == 0:
		// Nothing has come of the request yet, so it is made again without the tool.
		c.request.Tools = slices.Delete(c.request.Tools, offered, offered+1)
		h.gate = nil
	default:
		h.plan(reply)
	}
	return nil
}

// next makes the agent's next call, if the step limits allow one.
func (h *handover) next(ctx context.Context, c *call) (*models.Reply, error) {
	if most := h.agent.Steps; most > 0 && len(h.saved.Work)/2 >= most {
		return nil, stepLimit("%s stopped at its limit of %d steps; raise steps: in its file if the work needs more", h.path, most)
	}
	speculative := h.gate != nil && h.saved.Work == nil
	if !speculative { // a guess must not use up the turn's steps
		if err := h.run.step(); err != nil {
			return nil, err
		}
	}
	c.request.Work, c.sources.Steps = h.saved.Work, slices.Clone(h.step.Steps)
	if h.model.Small() {
		h.breakLoop(c)
	}
	reply, err := h.ask(ctx, c)
	if err = cmp.Or(h.confirmed(ctx), err); err != nil {
		return nil, err
	}
	if h.notePrompt(); speculative {
		h.run.steps.Add(1)
	}
	return reply, nil
}

// request gathers what the agent may be shown: the user's own words and the history.
func (h *handover) request(b history.Budget) (history.Request, error) {
	r := h.run
	instructions, err := h.agent.Prompt(r.kept.Kept().Data, r.team.Team)
	tiny := h.model != nil && h.model.Tiny()
	var after []string
	if h.agent.Extends != "" && (!tiny || !h.agent.Summarizes) { // given both prompts, a tiny model chats on
		base, _ := h.desk.team.Agent(h.agent.Extends) // Validate has found it
		shared, errShared := base.Prompt(r.kept.Kept().Data, r.team.Team)
		if err = cmp.Or(err, errShared); tiny { // it ignores instructions that follow the message
			instructions = shared + "\n\n" + instructions
		} else {
			instructions, after = shared, []string{instructions}
		}
	}
	if brought := r.message.Brought; brought != nil && brought.Instructions != "" {
		instructions += "\n\n" + b.Clip(brought.Instructions, b.Room()/3)
	}
	for _, a := range h.earlier {
		if a.Text != "" {
			after = append(after, fmt.Sprintf("[The %s specialist has answered already:\n%s]", a.Agent, b.Clip(a.Text, b.Room()/4/len(h.earlier))))
		}
	}
	if h.agent.Summarizes && h.model != nil && h.model.Small() && routing.BringsText(r.record.Input) {
		after = append(after, "The message has a text. Summarize only that text, and not the conversation.")
	}
	if h.task != "" {
		after = append(after, "[Your part of the message above: "+h.task+"]")
	}
	return history.Request{Instructions: instructions, Facts: r.facts, Conversation: r.conversation, Message: r.record.Input, After: strings.Join(after, "\n")}, err
}

// prepare adds the tools and the clock.
func (h *handover) prepare(ctx context.Context, ahead *turn.Step) (c call, err error) {
	c = call{model: h.model.Name, settings: h.settings(), history: h.agent.History, hooks: h.hooks, emit: h.emit}
	c.permit = func(ctx context.Context, view turn.View, first bool) error {
		if first && h.uncached(view) <= mostWasted {
			return nil
		}
		return h.confirmed(ctx)
	}
	if c.request, err = h.request(h.budget()); err != nil {
		return c, err
	}
	for _, tool := range h.tools {
		c.request.Tools = append(c.request.Tools, models.Describe(tool))
	}
	if h.offersHandBack() {
		c.request.Tools = append(c.request.Tools, handBackDefinition())
	}
	switch {
	case ahead != nil:
		c.request.After = strings.TrimSpace(fmt.Sprintf("%s\n[Result of %s: %s]", c.request.After, ahead.Name, clipResult(ahead, h.budget(), 1)))
	case h.model.Small(): // it would take a note beside the message for the subject
		c.request.Instructions = strings.TrimSpace(tools.ClockNote(ctx, nil) + " " + c.request.Instructions)
	case !h.agent.Summarizes: // a summary would take the note in
		c.request.Before = "[" + tools.ClockNote(ctx, h.unattendedTools()) + "]"
	}
	return c, nil
}

func (h *handover) settings() models.Settings {
	if brought := h.run.message.Brought; brought != nil {
		return h.agent.Settings.Or(brought.Settings)
	}
	return h.agent.Settings
}

func (h *handover) budget() history.Budget {
	return h.run.budget(h.model, h.agent.History, h.settings())
}

// ask makes one call and streams its text. A summarizer first condenses a message that does not fit.
func (h *handover) ask(ctx context.Context, c *call) (*models.Reply, error) {
	h.shown = false
	c.stream = func(piece string, reasoning bool) {
		switch {
		case reasoning:
			h.emit(turn.Event{Kind: turn.Reasoning, Text: piece})
		case h.shown:
			h.say(piece)
		default:
			h.shown = true
			h.sayApart(piece) // from what it said before its tool calls
		}
	}
	reply, err := h.run.call(ctx, &h.run.ledger, h.step, *c)
	// The window may turn out smaller still while the pieces are being read.
	for range mostOverflows {
		tooLarge, ok := errors.AsType[*history.TooLargeError](err)
		if !ok || !h.agent.Summarizes || tooLarge.Room < 100 {
			break
		}
		if err = h.condense(ctx, &c.request, min(tooLarge.Room, h.budget().Room())*9/10); err == nil {
			reply, err = h.run.call(ctx, &h.run.ledger, h.step, *c)
		}
	}
	if _, ok := errors.AsType[*history.TooLargeError](err); ok {
		err = fmt.Errorf("%s must read the message whole, but %w; shorten it, have it summarized, or use a larger window (--context-tokens)", h.path, err)
	}
	return reply, err
}

// condense replaces the request's message with notes of at most the given tokens.
func (h *handover) condense(ctx context.Context, request *history.Request, tokens int) error {
	r, b := h.run, h.budget()
	// Each piece brings its instructions and its notes, which are read once more.
	if err := cmp.Or(h.confirmed(ctx), r.ledger.afford(b.Count(request.Message)*5/4)); err != nil {
		return err
	}
	condenser := history.Condenser{
		Budget: b, Request: routing.Instruction(r.record.Input), Parallel: atOnce,
		Write: r.writer(&r.ledger, h.step, h.model, 0, history.Sources{Input: r.record.Input}),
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
	case models.FinishLoop:
		h.emit(turn.Event{Kind: turn.Notice, Text: "the answer was cut short, because the model kept repeating itself"})
	case ai.FinishReasonBlocked:
		h.emit(turn.Event{Kind: turn.Notice, Text: "the answer was cut off by the provider's content filter"})
	default:
		return
	}
	h.cut = finish
}

// callFunc has a specialist that is written in Go answer.
func (h *handover) callFunc(ctx context.Context) (err error) {
	b := history.Budget{History: cmp.Or(h.agent.History, h.run.config.HistoryTokens, history.DefaultTokens)}
	request, err := h.request(b)
	if err != nil {
		return err
	}
	prompt, _, _ := history.Build(request, b) // with no window, any message fits
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%s crashed: %v", h.path, r)
		}
	}()
	err = h.agent.Func(ctx, agents.Request{Message: request.Message, Task: h.task, Messages: prompt.Messages()}, func(s string) { h.say(text.Valid(s)) })
	if err == nil && turn.Blank(h.text.String()) {
		err = fmt.Errorf("%s gave no answer", h.path)
	}
	return err
}
