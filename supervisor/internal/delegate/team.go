package delegate

import (
	"cmp"
	"context"
	"slices"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
)

// atOnce bounds the agents that one team has at work.
const atOnce = 4

// outcome is what has come of a hand-over, or of all a team's.
type outcome struct {
	answers  []turn.Answer
	failures []error
	pending  []turn.Pending
	// cut is why an answer ended early, if one did.
	cut ai.FinishReason
	// handedBack is the agent that has returned the message, if one has.
	handedBack string
	// output is the latest answer that has been checked against a schema.
	output string
	// wasShared is set if an agent has answered as one among others.
	wasShared bool
}

// inherited is what a team passes on to the agents that it chooses.
type inherited struct {
	// task is the part of the message to answer, or "" for all of it.
	task string
	// earlier are the answers that the turn had when the choice was made.
	earlier []turn.Answer
	// shared is set if other agents answer the message too.
	shared bool
	// guessed is set if a local router had a part in the choice, and nobody else answers.
	guessed bool
}

// teamRun is one team at work in a turn: the top one, or one that a hand-over has gone to.
type teamRun struct {
	delegation *Delegation
	team       *agents.Team
	// prefix is what its members' paths start with.
	prefix string
	// step gets the team's routing and hand-overs as its children.
	step *turn.Step
	emit func(turn.Event)
	inherited

	outcome
	// pause is where the work stands, if calls are pending.
	pause *turn.Pause
}

// run carries out a decision, and the next ones for as long as the routing model asks for control back. It fails if routing does.
func (t *teamRun) run(ctx context.Context, decision *routing.Decision) error {
	request := t.delegation.request
	request.Emit = t.emit
	t.answers = decision.Answered
	for {
		t.step.Steps = append(t.step.Steps, decision.Steps...)
		if decision.Err != nil || len(decision.Choices) == 0 {
			return decision.Err
		}
		pause := &turn.Pause{Answers: t.answers, Work: decision.Work, Said: decision.Reply}
		handovers := t.handOver(ctx, decision)
		results := &ai.Message{Role: ai.RoleTool}
		for _, h := range handovers {
			t.collect(h)
			pause.Handovers = append(pause.Handovers, h.saved(t.step))
			if call := h.choice.Call; call != nil {
				results.Content = append(results.Content, ai.NewToolResponsePart(&ai.ToolResponse{Name: call.Name, Ref: call.Ref, Output: h.report()}))
			}
		}
		if t.pending != nil {
			t.pause = pause
			return nil
		}
		if !decision.WantsBack() {
			return nil
		}
		decision = t.delegation.router.Continue(ctx, request, decision, results)
	}
}

// handOver runs the chosen agents side by side, and shows their answers in order.
func (t *teamRun) handOver(ctx context.Context, decision *routing.Decision) []*handover {
	earlier := slices.Concat(t.earlier, t.answers)
	amongOthers := len(decision.Choices)+len(earlier) > 1
	var all, active []*handover
	for _, choice := range decision.Choices {
		from := inherited{task: cmp.Or(choice.Task, t.task), earlier: earlier, shared: t.shared || amongOthers || choice.ReportBack}
		from.guessed = !from.shared && (t.guessed || choice.Route.By == turn.ByLocal && len(t.team.Agents) > 1)
		h, hasWork := t.assign(choice, from)
		all = append(all, h)
		if hasWork {
			active = append(active, h)
		}
	}
	go t.start(ctx, active)
	for _, h := range active {
		if h.agent.Team == nil { // a team tells who answers in it
			t.emit(turn.Event{Kind: turn.Routed, Agent: h.path, Route: h.route})
		}
		h.events.connect(t.emit)
		<-h.done
		h.step.Route = h.route
		if h.err != nil && h.pending == nil && amongOthers && ctx.Err() == nil {
			t.emit(turn.Event{Kind: turn.Notice, Agent: h.path, Text: h.path + " failed: " + h.err.Error()})
		}
	}
	return all
}

// start sets hand-overs to work in order, a few at a time. One's failure does not stop the others.
func (t *teamRun) start(ctx context.Context, handovers []*handover) {
	slots := make(chan struct{}, atOnce)
	for _, h := range handovers {
		if h.confirmed != nil { // it began as a speculation
			continue
		}
		slots <- struct{}{}
		go func() {
			t.delegation.work(ctx, h)
			<-slots
		}()
	}
}

// assign returns the hand-over for a choice, and whether it has work to do.
func (t *teamRun) assign(choice routing.Choice, from inherited) (_ *handover, hasWork bool) {
	h := t.delegation.newHandover(t.prefix+choice.Agent, t.team.Member(choice.Agent), choice, from)
	if choice.Paused != nil {
		return h, h.resume(t.step)
	}
	repeats := func(s *turn.Step) bool {
		return !s.HandedBack && s.Name == h.step.Name && slices.Equal(s.Input, h.step.Input)
	}
	if slices.ContainsFunc(t.step.Steps, repeats) {
		h.step = nil
		return h, false
	}
	if started := t.delegation.adopt(h); started != nil {
		h = started
	}
	h.route = choice.Route
	t.step.Steps = append(t.step.Steps, h.step)
	return h, true
}

func (t *teamRun) collect(h *handover) {
	t.answers = slices.Concat(t.answers, h.answers)
	t.failures = append(t.failures, h.failures...)
	t.pending = append(t.pending, h.pending...)
	t.output = cmp.Or(h.output, t.output)
	t.wasShared = t.wasShared || h.wasShared || h.shared
	t.cut = cmp.Or(h.cut, t.cut)
	t.handedBack = cmp.Or(h.handedBack, t.handedBack)
}
