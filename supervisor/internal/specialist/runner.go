// Package specialist does one agent's work in a turn: its request, its tool loop, and pausing for approval.
package specialist

import (
	"encoding/json"

	"github.com/usher/usher/knowledge"

	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/background"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/internal/llm"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// Runner has specialists answer. It is safe for concurrent use.
type Runner struct {
	Models     *llm.Client
	Summarizer *history.Summarizer
	Background *background.Group
	// Warm lets a slow server read the likeliest next prompt between turns.
	Warm bool
	// Speculate lets a specialist start before its route is known.
	Speculate bool

	stopWarming atomic.Pointer[context.CancelFunc]
}

// Claims decide each pending call once. The store package documents the methods.
type Claims interface {
	Claim(ctx context.Context, session, id string) (earlier *turn.Result, err error)
	Report(ctx context.Context, id string, result turn.Result) error
}

// Turn is what all the specialists of one turn work from.
type Turn struct {
	// Team is the top team, as the caller knows it.
	Team *agents.Team
	// Session has the state that tools read and change.
	Session *tools.Session
	// Input is the user's own words.
	Input        string
	Conversation turn.Conversation
	Past         history.Past
	Facts        []tools.Fact
	// Library has the team's documents, and Attachments are the conversation's own, oldest first.
	Library     *knowledge.Library
	Attachments []turn.Attached
	// Client is set if the conversation is a client's own.
	Client *turn.ClientHistory
	Meter  *turn.Meter
	// Schema, if set, is what the client wants the turn's answer to fit.
	Schema json.RawMessage
	// Claims is nil where no approval can be kept, and Unattended is set where nobody can be asked for one.
	Claims     Claims
	Unattended bool
	// CanHandOff is set if the session is kept where a person can answer in it.
	CanHandOff bool
	// Decider is the user who is asked.
	Decider string
	// OffersHandBack shows models the tool hand_back. That does not depend on who chose the
	// agent, since a change of tools from turn to turn would defeat the prompt cache.
	OffersHandBack bool

	recall sync.Once
	quotes []history.Quote
}

// Assignment is what one specialist is asked to do.
type Assignment struct {
	// Path is the agent's in the top team.
	Path  string
	Agent *agents.Agent
	// Task is its part of the message, if it has only a part.
	Task string
	// Earlier are the answers that the turn has already.
	Earlier []turn.Answer
	// Shared is set if other agents answer the message too.
	Shared bool
	// Step gets the agent's model calls and tool calls as its children.
	Step *turn.Step
	Emit func(turn.Event)
	// Paused is where the work stood, if it goes on from a pause.
	Paused turn.Handover

	// MayHandBack lets a call of hand_back count. LastChoice hides that tool, since nobody is left to take the message.
	MayHandBack, LastChoice bool
	// SureRoute is set if the local router was sure of the agent.
	SureRoute bool
	// Confirmed is set for work that starts before the route is known, and is closed if the route
	// agrees. Until then the work makes one model call at most, and calls no tool that a model asks for.
	Confirmed <-chan struct{}
}

// Result is what has come of an assignment. At most one of Err, Pending and HandedBack is set.
type Result struct {
	// Text may be partial.
	Text string
	// IsJSON is set if Text has been checked against a schema.
	IsJSON bool
	// Cut is why the answer ended early, if it did.
	Cut ai.FinishReason
	Err error
	// Pending are the calls that await approval. The work goes on from Model and Work when they are decided.
	Pending []turn.Pending
	Model   string
	Work    []*ai.Message
	// HandedBack is set if the agent has returned the message as another's.
	HandedBack bool
}

// These end an agent's work without being failures.
var (
	errPaused     = errors.New("awaiting approval")
	errHandedBack = errors.New("handed back")
)

// run is one specialist at work.
type run struct {
	Assignment
	runner *Runner
	turn   *Turn
	// team is the one that the agent is a member of.
	team      *agents.Team
	approvals tools.Approvals

	// model is nil for an agent that is written in Go.
	model *llm.Model
	tools []ai.Tool
	hooks []*ai.Hooks

	// schema, if set, is what the answer must fit. With withheld, the user is not shown the text as it is written.
	schema   json.RawMessage
	withheld bool

	// attached is what has been read of the conversation's files.
	attached []history.Attached
	// images are those that the calls under way have returned.
	images map[*turn.Step][]string

	// workModel wrote work, which is the model's calls and their results so far.
	workModel string
	work      []*ai.Message
	answer    strings.Builder
	// lastCall is the agent's latest model call, if it has made one.
	lastCall llm.Call
	// shown is set once the model call under way has text, and saidBefore is the answer's length when that call began.
	shown      bool
	saidBefore int
	cut        ai.FinishReason
	pending    []turn.Pending
	// outdated are the approvals whose diffs no longer hold.
	outdated []*turn.Approval
	// toldCut are the tools of which the user knows that a result was cut.
	toldCut []string
	// refused are the tools whose calls nobody could be asked about.
	refused []string
}

func (r *Runner) newRun(t *Turn, a Assignment) *run {
	w := &run{Assignment: a, runner: r, turn: t, workModel: a.Paused.Model, work: a.Paused.Work, images: map[*turn.Step][]string{}}
	w.team, w.approvals = t.Team.Holding(a.Path)
	w.schema = schemaFor(t, a)
	w.withheld = w.schema != nil || t.Schema != nil
	return w
}

// CanStartEarly reports whether an agent may start beside a call to the routing model, since a wrong guess would cost little.
func (r *Runner) CanStartEarly(ctx context.Context, agent *agents.Agent, routingModel string) bool {
	// A tool server, and an agent that is not a model, would act before they are confirmed.
	return r.Speculate && agent.UsesModel() && agent.Toolsets == nil && r.Models.SideBySide(ctx, agent.Model, routingModel)
}

// Run has one specialist answer, straight to the user.
func (r *Runner) Run(ctx context.Context, t *Turn, a Assignment) Result {
	w := r.newRun(t, a)
	err := w.respond(ctx)
	if w.schema != nil {
		err = w.finishJSON(ctx, err)
	}
	result := Result{Text: w.answer.String(), IsJSON: w.schema != nil && err == nil, Cut: w.cut}
	switch {
	case errors.Is(err, errHandedBack):
		result.HandedBack = true
		w.emit(turn.Event{Kind: turn.HandedBack})
	case errors.Is(err, errPaused):
		result.Pending = w.pending
		result.Model = w.workModel
		result.Work = w.work
	default:
		result.Err = err
		if w.Step.Sources != nil && result.Text != "" {
			w.emit(turn.Event{Kind: turn.Sourced, Sources: w.Step.Sources})
		}
	}
	return result
}

// respond has the agent answer in its own way.
func (w *run) respond(ctx context.Context) error {
	switch a := w.Agent; {
	case a.Reply != "":
		w.say(a.Reply)
		return nil
	case a.Human != nil:
		return w.handOff()
	case a.Remote != nil:
		return w.askRemote(ctx)
	case a.Func != nil:
		return w.callFunc(ctx, a.Func)
	}
	return w.answerWithModel(ctx)
}

func (w *run) emit(e turn.Event) {
	if w.withheld && (e.Kind == turn.Text || e.Kind == turn.Retracted) {
		return
	}
	e.Agent = w.Path
	w.Emit(e)
}

func (w *run) notify(format string, args ...any) {
	w.emit(turn.Event{Kind: turn.Notice, Text: fmt.Sprintf(format, args...)})
}

func (w *run) say(piece string) {
	piece = strings.ReplaceAll(piece, "\x00", "\uFFFD")
	w.answer.WriteString(piece)
	w.emit(turn.Event{Kind: turn.Text, Text: piece})
}

// sayApart starts a new paragraph, if the agent has spoken before.
func (w *run) sayApart(piece string) {
	if w.answer.Len() > 0 && !strings.HasSuffix(w.answer.String(), "\n") {
		piece = "\n\n" + piece
	}
	w.say(piece)
}

// awaitConfirmation waits until the work is known to be wanted.
func (w *run) awaitConfirmation(ctx context.Context) error {
	if w.Confirmed == nil {
		return nil
	}
	select {
	case <-w.Confirmed:
	case <-ctx.Done():
	}
	return ctx.Err()
}
