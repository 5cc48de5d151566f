package specialist

import (
	"context"
	"fmt"
	"strings"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/models/model"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/internal/llm"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

func (w *run) profile() model.Profile {
	if w.model == nil {
		return model.Profile{}
	}
	return w.model.Profile
}

func (w *run) settings() model.Settings {
	if client := w.turn.Client; client != nil {
		return w.Agent.Settings.Or(client.Settings)
	}
	return w.Agent.Settings
}

func (w *run) budget() history.Budget {
	if w.model == nil {
		return w.runner.Models.BudgetWithoutModel(w.Agent.History)
	}
	return w.model.Budget(w.Agent.History, w.settings())
}

// sources are the stored texts by which a request that shows c is recorded.
func (w *run) sources(c turn.Conversation) history.Sources {
	return history.Sources{Input: w.turn.Input, Turns: c.Turns, Attached: w.attached, Withheld: w.turn.Client != nil}
}

// request gathers what the agent may be shown: its instructions, the history, and the user's own words.
func (w *run) request() (history.Request, error) {
	prompt, err := w.prompt()
	if err != nil {
		return history.Request{}, err
	}
	instructions := prompt.System
	var notes []string
	if prompt.After != "" {
		notes = append(notes, prompt.After)
	}
	budget := w.budget()
	if client := w.turn.Client; client != nil && client.Instructions != "" {
		instructions += "\n\n" + budget.Clip(client.Instructions, budget.Room()/3)
	}
	for _, a := range w.Earlier {
		if a.Text != "" {
			notes = append(notes, fmt.Sprintf("[The %s specialist has answered already:\n%s]", a.Agent, budget.Clip(a.Text, budget.Room()/4/len(w.Earlier))))
		}
	}
	if w.Agent.Summarizes && w.profile().Small() && routing.BringsText(w.turn.Input) {
		notes = append(notes, "The message has a text. Summarize only that text, and not the conversation.")
	}
	if w.Task != "" {
		notes = append(notes, "[Your part of the message above: "+w.Task+"]")
	}
	if w.schema != nil {
		notes = append(notes, w.schemaNote())
	}
	return history.Request{
		Instructions: instructions,
		Examples:     prompt.Examples,
		Before:       prompt.Before,
		Facts:        w.turn.Facts,
		Conversation: w.turn.Conversation,
		Message:      w.turn.Input,
		After:        strings.Join(notes, "\n"),
	}, nil
}

// prompt returns the agent's instructions. An agent that extends another has that one's
// as its system text and its own after the message, so that the two share a prompt cache.
func (w *run) prompt() (agents.Prompt, error) {
	state := w.turn.Session.State().Data
	own, err := w.Agent.Prompt(state, w.turn.Team)
	tiny := w.profile().Tiny()
	if err != nil || w.Agent.Extends == "" || tiny && w.Agent.Summarizes { // given both prompts, a tiny model chats on
		return own, err
	}
	base, _ := w.team.Agent(w.Agent.Extends) // Validate has found it
	shared, err := base.Prompt(state, w.turn.Team)
	own.Examples = append(shared.Examples, own.Examples...)
	if tiny { // it ignores instructions that follow the message
		own.System = shared.System + "\n\n" + own.System
		return own, err
	}
	own.After = strings.TrimSpace(own.After + "\n" + own.System)
	own.System = shared.System
	return own, err
}

// newCall adds the tools and the clock to the agent's request. Ahead is the call that was made for it, or nil.
func (w *run) newCall(ctx context.Context, ahead *turn.Step) (llm.Call, error) {
	request, err := w.request()
	if err != nil {
		return llm.Call{}, err
	}
	request.Tools = w.offeredTools()
	if w.offersHandBack() {
		request.Tools = append(request.Tools, handBackDefinition())
	}
	w.tellTime(ctx, &request, ahead)
	return llm.Call{
		Model:         w.model.Name,
		Settings:      w.settings(),
		HistoryTokens: w.Agent.History,
		Request:       request,
		Hooks:         w.hooks,
		Stream:        w.stream,
		Retract:       w.retract,
		Emit:          w.emit,
		Permit:        w.permit,
	}, nil
}

// tellTime adds what the model should know of the present. The date goes with the instructions, so that a later
// turn repeats the message as it was sent, and the prompt cache holds. The time changes too often for that.
func (w *run) tellTime(ctx context.Context, request *history.Request, ahead *turn.Step) {
	if w.model.Small() { // it would take a note beside the message for the subject
		request.Instructions = strings.TrimSpace(tools.DateNote(ctx) + " " + request.Instructions)
		return
	}
	request.Instructions = strings.TrimSpace(request.Instructions + "\n\n" + tools.DateNote(ctx))
	switch readings := tools.ClockNote(ctx, w.unattendedTools()); {
	case ahead != nil:
		request.After = strings.TrimSpace(fmt.Sprintf("%s\n[Result of %s: %s]", request.After, ahead.Name, w.clippedResult(ahead, 1)))
	case readings != "" && !w.Agent.Summarizes: // a summary would take the note in
		request.Before = strings.TrimSpace("[" + readings + "]\n" + request.Before)
	}
}

// Budget returns that of a team's default agent, by which conversations are summarized.
func (r *Runner) Budget(ctx context.Context, team *agents.Team) (history.Budget, error) {
	a := team.DefaultAgent()
	m, err := r.Models.Open(ctx, a.Model)
	if err != nil {
		return history.Budget{}, err
	}
	return m.Budget(max(a.History, 0), a.Settings), nil
}

// NextView returns the default agent's budget, and how it would be spent on the turn after c, before the message and what is recalled for it.
func (r *Runner) NextView(ctx context.Context, team *agents.Team, c turn.Conversation, facts []tools.Fact) (history.Budget, turn.View, error) {
	budget, err := r.Budget(ctx, team)
	if err != nil {
		return budget, turn.View{}, err
	}
	a := team.DefaultAgent()
	request := history.Request{Instructions: a.Instructions, Conversation: c, Facts: facts, Estimate: true}
	for _, tool := range a.Tools {
		request.Tools = append(request.Tools, model.Describe(tool))
	}
	_, view, err := history.Build(request, budget)
	budget.History = max(budget.History, view.Tokens.Summary+view.Tokens.Turns) // a slow model is given more of what it has read already
	return budget, view, err
}
