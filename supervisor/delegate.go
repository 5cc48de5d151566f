package supervisor

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/firebase/genkit/go/ai"
	"golang.org/x/sync/errgroup"

	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
)

// atOnce bounds the model calls that one turn has under way.
const atOnce = 4

// delegate runs the chosen specialists side by side, shows their answers in
// order, and returns one result for each of the routing model's calls.
func (r *run) delegate(ctx context.Context, d decision) *ai.Message {
	lanes := newLanes(r.emit)
	earlier := slices.Clone(r.record.Answers)
	handovers := make([]*handover, len(d.choices))
	for i, choice := range d.choices {
		if !r.repeats(choice) {
			handovers[i] = r.handOver(choice, earlier, lanes.open())
		}
	}
	var group errgroup.Group // without a context: one failure must not cancel the others
	group.SetLimit(atOnce)
	for _, h := range handovers {
		if h != nil {
			group.Go(func() error { h.run(ctx, d, len(d.choices) > 1 || len(earlier) > 0); return nil })
		}
	}
	_ = group.Wait()

	results := &ai.Message{Role: ai.RoleTool}
	for i, h := range handovers {
		result := "Not run: this agent has been asked the same already."
		if h != nil {
			result = r.collect(h)
		}
		if call := d.choices[i].Call; call != nil {
			results.Content = append(results.Content, ai.NewToolResponsePart(&ai.ToolResponse{Name: call.Name, Ref: call.Ref, Output: result}))
		}
	}
	return results
}

func stepOf(c routing.Choice) *turn.Step {
	step := &turn.Step{Kind: turn.AgentStep, Name: routing.ToolName(c.Agent)}
	if c.Task != "" {
		step.Input, _ = json.Marshal(routing.Arguments{Task: c.Task}) // a struct of strings cannot fail
	}
	return step
}

// repeats reports whether the turn has made this very hand-over before.
func (r *run) repeats(c routing.Choice) bool {
	next := stepOf(c)
	return slices.ContainsFunc(r.record.Steps, func(s *turn.Step) bool { return s.Name == next.Name && slices.Equal(s.Input, next.Input) })
}

func (r *run) handOver(c routing.Choice, earlier []turn.Answer, lane *lane) *handover {
	agent, _ := r.team.Agent(c.Agent) // routing chooses only from the team
	h := &handover{turn: r, agent: agent, choice: c, earlier: earlier, lane: lane, step: stepOf(c)}
	r.record.Steps = append(r.record.Steps, h.step)
	return h
}

// run has the agent answer in its lane. Among others, its failure is told there and then.
func (h *handover) run(ctx context.Context, d decision, amongOthers bool) {
	defer h.lane.close()
	if h.choice.Call != nil {
		d.Route = routeOf(h.choice)
	}
	h.emit(turn.Event{Kind: turn.Routed, Route: d.Route})
	start := time.Now()
	h.err = h.answer(ctx)
	h.step.MS = turn.Since(start)
	if h.err != nil && amongOthers && ctx.Err() == nil {
		h.emit(turn.Event{Kind: turn.Notice, Text: h.agent.Name + " failed: " + h.err.Error()})
	}
}

// collect puts a hand-over's answer in the record, and returns it as a tool's result.
func (r *run) collect(h *handover) string {
	answer := turn.Answer{Agent: h.agent.Name, Text: h.text.String()}
	if h.cut != "" {
		r.record.FinishReason = string(h.cut)
	}
	result := answer.Text
	if h.err != nil {
		answer.Error, h.step.Error, result = h.err.Error(), h.err.Error(), "Error: "+h.err.Error()
		r.failures = append(r.failures, h.err)
	}
	r.record.Answers = append(r.record.Answers, answer)
	return result
}
