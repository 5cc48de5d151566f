package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/firebase/genkit/go/ai"
	"golang.org/x/sync/errgroup"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
)

// atOnce bounds the agents that one team has at work.
const atOnce = 4

// handover is one agent's work in a turn.
type handover struct {
	run   *run
	desk  *desk
	agent *agents.Agent
	path  string
	// task is the agent's part of the message, if it has only a part.
	task string
	// earlier are the answers that the turn had when the hand-over was decided.
	earlier []turn.Answer
	lane    *lane
	step    *turn.Step
	// guessed is set if a local router had a part in choosing the agent, and nobody else answers.
	guessed bool
	// shared is set if other agents answer the message too.
	shared bool
	// gate is set in a speculation, and closed when that is confirmed.
	gate <-chan struct{}
	// saved is where the work stood when it paused, if it has.
	saved turn.Handover

	specialist
	outcome
	err error
}

// delegate runs the chosen agents side by side, and shows their answers in order. It returns
// one result for each of the routing model's calls, and notes in pause where each stands.
func (d *desk) delegate(ctx context.Context, next decision, pause *turn.Pause) *ai.Message {
	earlier := slices.Concat(d.earlier, d.answers)
	handovers := make([]*handover, len(next.choices))
	var jobs []func()
	for i := range next.choices {
		h, work := d.assign(ctx, next, i, earlier)
		if handovers[i] = h; work == nil {
			continue
		}
		if h.agent.Team == nil { // a team tells who answers once it has routed
			h.lane.open(turn.Event{Kind: turn.Routed, Agent: h.path, Route: h.step.Route})
		} else {
			h.lane.open()
		}
		jobs = append(jobs, func() {
			// Among others, a failure is told there and then.
			if work(); h.err != nil && h.pending == nil && len(next.choices)+len(earlier) > 1 && ctx.Err() == nil {
				h.emit(turn.Event{Kind: turn.Notice, Text: h.path + " failed: " + h.err.Error()})
			}
			h.lane.close()
		})
	}
	d.abandon()
	var group errgroup.Group // without a context: one failure must not cancel the others
	group.SetLimit(atOnce)
	for _, job := range jobs {
		group.Go(func() error { job(); return nil })
	}
	_ = group.Wait()

	results := &ai.Message{Role: ai.RoleTool}
	for i, c := range next.choices {
		saved, result := turn.Handover{Step: -1}, "Not run: this agent has been asked the same already."
		if h := handovers[i]; h != nil {
			saved, result = d.collect(h)
		}
		saved.Agent, saved.Task, saved.ReportBack, saved.Call = c.Agent, c.Task, c.ReportBack, c.Call
		if pause.Handovers = append(pause.Handovers, saved); c.Call != nil {
			results.Content = append(results.Content, ai.NewToolResponsePart(&ai.ToolResponse{Name: c.Call.Name, Ref: c.Call.Ref, Output: result}))
		}
	}
	return results
}

// assign returns the hand-over for a decision's ith choice, unless that is a repeat, and the work that is left of it.
func (d *desk) assign(ctx context.Context, next decision, i int, earlier []turn.Answer) (*handover, func()) {
	choice := next.choices[i]
	if next.paused != nil {
		return d.reassign(ctx, choice, next.paused[i], earlier)
	}
	if d.repeats(choice) {
		return nil, nil
	}
	h := d.handOver(choice, earlier)
	h.shared = d.shared || len(next.choices) > 1 || choice.ReportBack || len(earlier) > 0
	h.guessed = !h.shared && (d.guessed || next.By == turn.ByLocal && len(d.team.Agents) > 1)
	work := func() { h.work(ctx) }
	if s := d.adopt(choice); s != nil {
		h, work = s.handover, func() { <-s.done; s.cancel() }
	}
	if h.step.Route = next.Route; i > 0 && choice.Call != nil {
		h.step.Route = routeOf(choice)
	}
	d.step.Steps = append(d.step.Steps, h.step)
	return h, work
}

func (d *desk) reassign(ctx context.Context, choice routing.Choice, saved turn.Handover, earlier []turn.Answer) (*handover, func()) {
	if saved.Step < 0 {
		return nil, nil
	}
	h := d.handOver(choice, earlier)
	h.step, h.saved = d.step.Steps[saved.Step], saved
	switch {
	case saved.Work == nil && saved.Inner == nil:
		if h.answers = saved.Answers; h.step.Error != "" {
			h.failures = []error{errors.New(h.step.Error)}
		}
		return h, nil
	case h.agent == nil || h.agent.Func != nil || (h.agent.Team == nil) != (saved.Inner == nil):
		h.fail(fmt.Errorf("%s is no longer the agent that it was, so its calls were not made", h.path))
		return h, nil
	}
	return h, func() { h.work(ctx) }
}

func stepOf(c routing.Choice) *turn.Step {
	step := &turn.Step{Kind: turn.AgentStep, Name: routing.ToolName(c.Agent)}
	if c.Task != "" {
		step.Input, _ = json.Marshal(routing.Arguments{Task: c.Task}) // a struct of strings cannot fail
	}
	return step
}

// repeats reports whether the team has made this very hand-over before.
func (d *desk) repeats(c routing.Choice) bool {
	next := stepOf(c)
	return slices.ContainsFunc(d.step.Steps, func(s *turn.Step) bool {
		return !s.HandedBack && s.Name == next.Name && slices.Equal(s.Input, next.Input)
	})
}

func (d *desk) handOver(c routing.Choice, earlier []turn.Answer) *handover {
	h := &handover{run: d.run, desk: d, path: d.team.prefix + c.Agent, task: cmp.Or(c.Task, d.task), earlier: earlier, lane: &lane{lanes: &d.lanes}, step: stepOf(c)}
	if at := slices.Index(d.team.Names(), c.Agent); at >= 0 { // a team may be edited while a turn is paused
		h.agent = &d.team.Agents[at]
	}
	h.step.Agent, h.step.Start = h.path, d.run.ledger.now()
	return h
}

func (h *handover) emit(e turn.Event) {
	e.Agent = h.path
	h.lane.send(e)
}

func (h *handover) work(ctx context.Context) {
	defer func() { h.step.MS = h.run.ledger.since(h.step.Start) }()
	if h.agent.Team != nil {
		h.workAsTeam(ctx)
		return
	}
	err := traced(ctx, h.step.Name, h.answer)
	if errors.Is(err, errHandedBack) {
		h.handedBack = h.path
		h.emit(turn.Event{Kind: turn.HandedBack})
		return
	}
	h.answers = []turn.Answer{{Agent: h.path, Text: h.text.String()}}
	if err != nil && !errors.Is(err, errPaused) {
		h.answers = nil
		h.fail(err)
	}
}

func (h *handover) fail(err error) {
	h.err, h.failures, h.step.Error = err, append(h.failures, err), err.Error()
	h.answers = append(h.answers, turn.Answer{Agent: h.path, Text: h.text.String(), Error: err.Error()})
}

func (h *handover) workAsTeam(ctx context.Context) {
	inner := h.run.newDesk(h.desk.team.inner[h.agent.Name], h.step, h.lane.send)
	inner.guessed = h.guessed
	inner.shared = h.shared
	if inner.task, inner.earlier = h.task, h.earlier; h.desk.named != h.path {
		inner.named = h.desk.named
	}
	err := traced(ctx, h.step.Name, func(ctx context.Context) error { return inner.supervise(ctx, h.saved.Inner) })
	if h.outcome, h.saved.Inner = inner.outcome, inner.pause; err != nil && !errors.Is(err, errPaused) {
		h.fail(err)
	}
}

// collect adds a hand-over's outcome to the desk's. It returns where the hand-over stands, and its answer as a tool's result.
func (d *desk) collect(h *handover) (saved turn.Handover, result string) {
	d.answers, d.failures, d.pending = slices.Concat(d.answers, h.answers), append(d.failures, h.failures...), append(d.pending, h.pending...)
	if d.cut = cmp.Or(h.cut, d.cut); h.lesson != nil && len(d.answers) == len(h.answers) {
		d.lesson = h.lesson // the deeper one names the whole path
	}
	d.handedBack = h.handedBack
	h.step.HandedBack = h.handedBack != ""
	saved = turn.Handover{Step: slices.Index(d.step.Steps, h.step), Answers: h.answers}
	if h.pending != nil {
		saved.Model, saved.Work, saved.Inner = h.saved.Model, h.saved.Work, h.saved.Inner
	}
	if len(h.failures) >= len(h.answers) && h.failures != nil {
		return saved, "Error: " + h.failures[0].Error()
	}
	return saved, cmp.Or(turn.Exchange{Answers: h.answers}.Text(), "(no answer)")
}
