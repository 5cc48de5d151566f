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
	earlier := slices.Clone(r.record.Answers)
	handovers := make([]*handover, len(d.choices))
	var jobs []func()
	for i, choice := range d.choices {
		if r.repeats(choice) {
			continue
		}
		h := r.handOver(choice, earlier)
		work := func() { h.work(ctx) }
		if s := r.adopt(choice); s != nil {
			h, work = s.handover, func() { <-s.done; s.cancel() }
		}
		if choice.Call != nil {
			d.Route = routeOf(choice)
		}
		handovers[i], r.record.Steps = h, append(r.record.Steps, h.step)
		h.lane.open(turn.Event{Kind: turn.Routed, Agent: choice.Agent, Route: d.Route})
		jobs = append(jobs, func() {
			// Among others, a failure is told there and then.
			if work(); h.err != nil && len(d.choices)+len(earlier) > 1 && ctx.Err() == nil {
				h.emit(turn.Event{Kind: turn.Notice, Text: h.agent.Name + " failed: " + h.err.Error()})
			}
			h.lane.close()
		})
	}
	r.abandon()
	var group errgroup.Group // without a context: one failure must not cancel the others
	group.SetLimit(atOnce)
	for _, job := range jobs {
		group.Go(func() error { job(); return nil })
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

func (r *run) handOver(c routing.Choice, earlier []turn.Answer) *handover {
	agent, _ := r.team.Agent(c.Agent) // routing chooses only from the team
	return &handover{turn: r, agent: agent, task: c.Task, earlier: earlier, lane: &lane{lanes: &r.lanes}, step: stepOf(c)}
}

func (h *handover) work(ctx context.Context) {
	start := time.Now()
	h.err = h.answer(ctx)
	h.step.MS = turn.Since(start)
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
