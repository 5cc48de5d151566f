package delegate

import (
	"github.com/usher/usher/internal/crash"

	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/firebase/genkit/go/core/tracing"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
)

// handover is one agent's part in a turn. The agent is a specialist or a nested team.
type handover struct {
	path string
	// agent is nil if the team has been edited during a pause, and no longer has it.
	agent  *agents.Agent
	choice routing.Choice
	// route is who chose the agent. A speculation learns that only after it has begun.
	route turn.Route
	inherited
	// step is nil for a repeat of an earlier hand-over, which is not run.
	step   *turn.Step
	events relay
	// confirmed is set in a speculation, and closed if the route agrees.
	confirmed chan struct{}
	// done is closed when the work has ended, and the fields below are set.
	done chan struct{}

	outcome
	// err is the agent's own failure, and not that of a nested team's member.
	err error
	// paused is where the work stood at the last pause, and then where it stands if it pauses again.
	paused turn.Handover
}

func (d *Delegation) newHandover(path string, agent *agents.Agent, choice routing.Choice, from inherited) *handover {
	step := &turn.Step{Kind: turn.AgentStep, Name: agents.ToolName(choice.Agent), Agent: path, Start: d.turn.Meter.Now()}
	if choice.Task != "" {
		step.Input = json.RawMessage(jsonvalue.String(routing.Arguments{Task: choice.Task}))
	}
	if inner := choice.Inner; inner != nil && len(inner.Steps) > 0 { // a team's work began with its routing
		step.Start = inner.Steps[0].Start
	}
	return &handover{path: path, agent: agent, choice: choice, inherited: from, step: step, done: make(chan struct{})}
}

// resume takes a hand-over up where it stood at the pause, and reports whether it has work left. Team is its team's step.
func (h *handover) resume(team *turn.Step) (hasWork bool) {
	h.paused = *h.choice.Paused
	if h.paused.Step < 0 {
		h.step = nil
		return false
	}
	h.step = team.Steps[h.paused.Step]
	h.route = h.step.Route
	switch {
	case h.paused.Work == nil && h.paused.Inner == nil:
		h.answers = h.paused.Answers
		if h.step.Error != "" {
			h.failures = []error{errors.New(h.step.Error)}
		}
		return false
	case h.agent == nil || h.agent.Team == nil && !h.agent.UsesModel() || (h.agent.Team == nil) != (h.paused.Inner == nil):
		h.fail("", fmt.Errorf("%s is no longer the agent that it was, so its calls were not made", h.path))
		return false
	}
	return true
}

// work has the agent answer. In Genkit's traces it is a call of the tool ask_<agent>.
func (d *Delegation) work(ctx context.Context, h *handover) {
	defer close(h.done)
	defer d.turn.Meter.Finish(h.step)
	span := &tracing.SpanMetadata{Name: h.step.Name, Type: "action", Subtype: "tool"}
	_, _ = tracing.RunInNewSpan(ctx, span, routing.Arguments{Task: h.task}, func(ctx context.Context, _ routing.Arguments) (string, error) {
		crashed := crash.Guard(h.path, func() error {
			if h.agent.Team != nil {
				d.workAsTeam(ctx, h)
			} else {
				d.workAsSpecialist(ctx, h)
			}
			return nil
		})
		if crashed != nil {
			h.fail("", crashed)
		}
		return h.report(), h.err
	})
	h.step.HandedBack = h.handedBack != ""
}

func (d *Delegation) workAsSpecialist(ctx context.Context, h *handover) {
	result := d.specialists.Run(ctx, d.turn, d.assignment(h))
	h.cut = result.Cut
	h.pending = result.Pending
	if result.IsJSON {
		h.output = result.Text
	}
	if d.turn.Schema != nil && h.shared {
		h.step.Output = result.Text
	}
	h.paused = turn.Handover{Model: result.Model, Work: result.Work}
	switch {
	case result.HandedBack:
		h.handedBack = h.path
	case result.Err != nil:
		h.fail(result.Text, result.Err)
	default:
		h.answers = []turn.Answer{{Agent: h.path, Text: result.Text}}
	}
}

func (d *Delegation) workAsTeam(ctx context.Context, h *handover) {
	inner := &teamRun{delegation: d, team: h.agent.Team, prefix: h.path + "/", step: h.step, emit: h.events.send, inherited: h.inherited}
	err := inner.run(ctx, h.choice.Inner)
	h.outcome = inner.outcome
	h.paused = turn.Handover{Inner: inner.pause}
	if err != nil {
		h.fail("", err)
	}
}

// fail ends the hand-over with an error, after any text that the agent has said.
func (h *handover) fail(said string, err error) {
	h.err = err
	h.failures = append(h.failures, err)
	h.step.Error = err.Error()
	h.answers = append(h.answers, turn.Answer{Agent: h.path, Text: said, Error: err.Error()})
}

// report is the hand-over's outcome as the routing model is told it.
func (h *handover) report() string {
	switch {
	case h.step == nil:
		return "Not run: this agent has been asked the same already."
	case h.failures != nil && len(h.failures) >= len(h.answers):
		return "Error: " + h.failures[0].Error()
	}
	return cmp.Or(turn.Exchange{Answers: h.answers}.Text(), "(no answer)")
}

// saved is where the hand-over stands, for a pause of the team with the given step.
func (h *handover) saved(team *turn.Step) turn.Handover {
	var saved turn.Handover
	if h.pending != nil {
		saved = h.paused
	}
	saved.Agent = h.choice.Agent
	saved.Task = h.choice.Task
	saved.ReportBack = h.choice.ReportBack
	saved.Call = h.choice.Call
	saved.Step = slices.Index(team.Steps, h.step)
	saved.Answers = h.answers
	return saved
}

// relay holds an agent's events until it is the agent's turn to be shown, which it may never be.
type relay struct {
	mu   sync.Mutex
	held []turn.Event
	emit func(turn.Event)
}

func (r *relay) send(e turn.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.emit == nil {
		r.held = append(r.held, e)
		return
	}
	r.emit(e)
}

// connect passes on what has been held, and from then on each event as it comes.
func (r *relay) connect(emit func(turn.Event)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.held {
		emit(e)
	}
	r.held = nil
	r.emit = emit
}
