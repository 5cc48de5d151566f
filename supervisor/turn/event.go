package turn

import "github.com/usher/usher/knowledge"

// EventKind says what happened.
type EventKind string

// The events of a turn, in their usual order. Those of several agents never
// interleave, even when the agents run at once.
const (
	// Replied has in Text what a person has written since the user's last message.
	Replied EventKind = "replied"
	// PassedOn says that the message goes to the person who has the conversation. No answer follows.
	PassedOn EventKind = "passed_on"
	// Routed opens an agent's answer. It has Agent and Route.
	Routed EventKind = "routed"
	// Compacted says that the agent sees only part of the turns word for word.
	// Its Step has the View.
	Compacted EventKind = "compacted"
	// Reasoning is a piece of the model's thinking, which is no part of the answer.
	Reasoning EventKind = "reasoning"
	// ToolCalled and ToolReturned have the tool's Step.
	ToolCalled   EventKind = "tool_called"
	ToolReturned EventKind = "tool_returned"
	// HandedBack says that the Agent has returned the message. Another Routed follows.
	HandedBack EventKind = "handed_back"
	// Text is a piece of the answer.
	Text EventKind = "text"
	// Retracted takes back the end of the answer, which is in Text: it has turned out to be the model's reasoning.
	Retracted EventKind = "retracted"
	// Sourced follows an answer for which the agent was shown documents. It has the Sources.
	Sourced EventKind = "sources"
	// Progress says in Text what is being waited for.
	Progress EventKind = "progress"
	// Notice is something in Text that the user should know.
	Notice EventKind = "notice"
	// Skipped says in Text which of the agent's documents cannot be read, and why. That is for whoever runs the team.
	Skipped EventKind = "skipped"
	// Called follows each attempt at a model call. It has the Step.
	Called EventKind = "called"
	// ApprovalNeeded has a Pending call, which can be decided once the turn is done.
	ApprovalNeeded EventKind = "approval_needed"
	// Done follows the commit. It has the Record.
	Done EventKind = "done"
)

// Event is one thing that happened in a running turn.
type Event struct {
	Kind    EventKind          `json:"kind"`
	Agent   string             `json:"agent,omitempty"`
	Text    string             `json:"text,omitempty"`
	Route   Route              `json:"route,omitzero"`
	Step    Step               `json:"step,omitzero"`
	Sources []knowledge.Source `json:"sources,omitempty"`
	// JSON marks a Text that is a whole answer of a schema, and no Markdown.
	JSON    bool     `json:"json,omitempty"`
	Pending *Pending `json:"pending,omitempty"`
	Record  *Record  `json:"record,omitempty"`
}

// Events tells a stored turn again, in short.
func (r *Record) Events() (events []Event) {
	for _, a := range r.Answers {
		events = append(events, Event{Kind: Routed, Agent: a.Agent, Route: r.Route})
		if a.Text != "" {
			events = append(events, Event{Kind: Text, Agent: a.Agent, Text: a.Text, JSON: r.Output != nil})
		}
	}
	if r.Sources != nil {
		events = append(events, Event{Kind: Sourced, Agent: r.Agent(), Sources: r.Sources})
	}
	for _, p := range r.Pending {
		events = append(events, Event{Kind: ApprovalNeeded, Agent: p.Agent, Pending: &p})
	}
	return append(events, Event{Kind: Done, Record: r})
}
