package routing

import (
	"github.com/usher/usher/supervisor/history"

	"cmp"
	"slices"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/supervisor/turn"
)

// Decision is who answers in one team, and why. A choice of a nested team holds that team's decision.
type Decision struct {
	// Route says who made the first choice.
	Route   turn.Route
	Choices []Choice
	// Err is why nobody was chosen. It is part of the decision, since a nested team's failure is that team's alone.
	Err error
	// Steps are the work of deciding, for the record.
	Steps []*turn.Step
	// Lesson is what the decision, or that of its first choice's team, teaches the local router.
	Lesson *turn.Lesson

	// Reply is the routing model's message, if it decided, and Work its earlier rounds with their results.
	Reply *ai.Message
	Work  []*ai.Message
	// Answered are the answers of those rounds, in a turn that goes on from a pause.
	Answered []turn.Answer

	// level decided, about the task if it was given only a part of the message.
	level *level
	task  string
	guess Guess
	// thread is the request that Reply answers.
	thread history.Thread
	// covered is the routing model's failure, if the default agent was chosen to cover for it.
	covered error
	// usage is what the routing model's reply cost, and cached is set if that was in an earlier run.
	usage  turn.Usage
	cached bool
}

// Choice is one hand-over.
type Choice struct {
	Agent string
	Arguments
	// Call is the model's, if a model chose.
	Call *ai.ToolRequest
	// Route says who chose the agent, and why.
	Route turn.Route
	// Inner is the decision of the agent's own team, if it is one.
	Inner *Decision
	// Paused is where the hand-over stood, in a turn that goes on from a pause.
	Paused *turn.Handover
}

// choose makes choices the decision's, all by one route.
func (d *Decision) choose(route turn.Route, choices ...Choice) {
	d.Route = route
	d.Choices = slices.Clone(choices)
	for i := range d.Choices {
		d.Choices[i].Route = route
	}
}

// WantsBack reports whether the routing model has asked for control back, which [Router.Continue] gives it.
func (d *Decision) WantsBack() bool {
	return slices.ContainsFunc(d.Choices, func(c Choice) bool { return c.ReportBack })
}

// Agents lists the chosen specialists by their whole paths, each once.
func (d *Decision) Agents() []string {
	var paths []string
	for _, c := range d.Choices {
		chosen := []string{d.level.prefix + c.Agent}
		if c.Inner != nil {
			chosen = c.Inner.Agents()
		}
		for _, path := range chosen {
			if !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// all lists the decision and those of the nested teams, parents first.
func (d *Decision) all() []*Decision {
	decisions := []*Decision{d}
	for _, c := range d.Choices {
		if c.Inner != nil {
			decisions = append(decisions, c.Inner.all()...)
		}
	}
	return decisions
}

// resumed returns the decision that a team was carrying out when it paused.
func (l *level) resumed(pause *turn.Pause, task string) *Decision {
	d := &Decision{level: l, task: task, Reply: pause.Said, Work: pause.Work, Answered: pause.Answers}
	for _, h := range pause.Handovers {
		h.Agent = l.team.Current(h.Agent)
		choice := Choice{Agent: h.Agent, Task: h.Task, ReportBack: h.ReportBack, Call: h.Call, Paused: &h}
		if inner := l.inner[h.Agent]; inner != nil && h.Inner != nil { // a team may be edited while a turn is paused
			choice.Inner = inner.resumed(h.Inner, cmp.Or(h.Task, task))
		}
		d.Choices = append(d.Choices, choice)
	}
	return d
}
