package delegate

import (
	"cmp"
	"context"
	"slices"

	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
)

// speculation is the likeliest specialist at work before the route is known.
// Until it is confirmed it may make one model call, and show and do nothing.
type speculation struct {
	*handover
	cancel context.CancelFunc
}

type speculationKey struct{ path, task string }

// Speculate starts the agent at a path beside the routing call, if a wrong guess would cost little. It is a [routing.Request.Likely].
func (d *Delegation) Speculate(ctx context.Context, path, task string) {
	team, _ := d.turn.Team.Holding(path)
	agent, _ := d.turn.Team.Agent(path) // routing guesses only from the team
	key := speculationKey{path: path, task: task}
	_, started := d.speculations.Load(key)
	// With a schema, what an agent is asked depends on whether others answer too.
	if started || d.turn.Schema != nil || !d.specialists.CanStartEarly(ctx, agent, team.Model) {
		return
	}
	h := d.newHandover(path, agent, routing.Choice{Agent: agent.Name}, inherited{task: task})
	h.confirmed = make(chan struct{})
	ctx, cancel := context.WithCancel(ctx)
	d.speculations.Store(key, speculation{handover: h, cancel: cancel})
	go func() {
		defer cancel()
		d.work(ctx, h)
	}()
}

// settleSpeculations abandons those that are not doing just what the decision has chosen.
func (d *Delegation) settleSpeculations(decision *routing.Decision) {
	for key, value := range d.speculations.Range {
		if !chooses(decision, speculationKey{}, key.(speculationKey)) {
			d.speculations.Delete(key)
			d.abandon(value.(speculation))
		}
	}
}

// chooses reports whether a decision leads to the wanted agent and task. Team has the prefix and the task of the team that made it.
func chooses(decision *routing.Decision, team, wanted speculationKey) bool {
	return slices.ContainsFunc(decision.Choices, func(c routing.Choice) bool {
		if c.Inner != nil {
			return chooses(c.Inner, speculationKey{path: team.path + c.Agent + "/", task: cmp.Or(c.Task, team.task)}, wanted)
		}
		return c.Task == "" && wanted == speculationKey{path: team.path + c.Agent, task: team.task}
	})
}

// adopt confirms and returns the speculation that has begun the work of h, or returns nil.
func (d *Delegation) adopt(h *handover) *handover {
	if h.choice.Task != "" {
		return nil
	}
	value, found := d.speculations.LoadAndDelete(speculationKey{path: h.path, task: h.task})
	if !found {
		return nil
	}
	started := value.(speculation).handover
	started.choice.Call = h.choice.Call
	started.choice.Arguments = h.choice.Arguments
	close(started.confirmed)
	return started
}

// abandon ends a speculation. All that stays of it is its cost.
func (d *Delegation) abandon(s speculation) {
	s.cancel()
	<-s.done
	var waste turn.Usage
	for _, call := range turn.Calls(s.step.Steps) {
		// A call that was cut short reports nothing, and is paid for all the same.
		if call.Usage.InputTokens == 0 {
			waste.InputTokens += call.View.Tokens.Total()
		}
		waste.WastedCalls++
		waste.WastedTokens += cmp.Or(call.Usage.InputTokens, call.View.Tokens.Total()) + call.Usage.OutputTokens
	}
	d.turn.Meter.Spend(waste)
}
