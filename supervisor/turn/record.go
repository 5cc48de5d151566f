// Package turn holds the words that the supervisor's parts and its front ends
// share: a conversation, the events of a running turn, and its record.
package turn

import (
	"encoding/json"

	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/knowledge"
	"github.com/usher/usher/tools"
)

// Status says how a turn ended.
type Status string

// The ways that a turn can end.
const (
	OK        Status = "ok"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
	// AwaitingApproval is a pause: the turn goes on when its pending calls are decided.
	AwaitingApproval Status = "awaiting_approval"
	// HandedOff says that a person has the conversation, and no model answers until they release it.
	HandedOff Status = "handed_off"
)

// Finish reasons of our own.
const (
	// StepLimit is for a turn that used up its steps.
	StepLimit = "step_limit"
	// Loop is for an answer that was cut short because it kept repeating itself.
	Loop = "loop"
)

// Decider says who chose the agent.
type Decider string

// Those who can choose an agent.
const (
	ByUser     Decider = "user"
	ByLocal    Decider = "local"
	ByModel    Decider = "model"
	ByFallback Decider = "fallback"
)

// Route says who chose a turn's agent, and why.
type Route struct {
	By         Decider `json:"by,omitempty"`
	Confidence float64 `json:"confidence,omitempty"`
	Reason     string  `json:"reason,omitempty"`
	// Sure is set if the local router was sure, and Corrected if the user overruled an earlier choice.
	Sure      bool `json:"sure,omitempty"`
	Corrected bool `json:"corrected,omitempty"`
	// HandedBack are the agents that were chosen before, and returned the message.
	HandedBack []string `json:"handed_back,omitempty"`
	// RunnersUp are the local router's likeliest agents, other than the chosen one.
	RunnersUp []Score `json:"runners_up,omitempty"`
	// Team is the version of the team: a hash of its routing prompts, agents and descriptions.
	Team string `json:"team,omitempty"`
}

// Score is how likely an agent is to be the right one.
type Score struct {
	Agent      string  `json:"agent"`
	Confidence float64 `json:"confidence"`
}

// Record is all that is kept of a turn.
type Record struct {
	Session string `json:"session"`
	Exchange
	Outcome
	Snapshot string `json:"snapshot,omitempty"`

	// Repeated is set if the turn was taken for an earlier message with the same key.
	Repeated bool `json:"-"`

	// The rest is committed with the turn, and read apart from it.

	// Charged is what counts against the user's daily quota, if they have one: the usage since any pause.
	Charged Usage `json:"-"`
	// Lesson is what the turn teaches the local router.
	Lesson *Lesson `json:"-"`
	// Notification, if set, is what a person's webhook is to be told of the turn.
	Notification *Notification `json:"-"`
	// Pause is set while the turn awaits approval.
	Pause *Pause `json:"-"`
	// SessionState is the session's state after the turn, and Blobs are the texts that it and the steps refer to.
	SessionState tools.SessionState `json:"-"`
	Blobs        map[string]string  `json:"-"`
}

// Outcome is how a turn went, apart from what was said.
type Outcome struct {
	// FinishReason is stop, length, loop, blocked, step_limit, interrupted, failed or aborted.
	FinishReason string    `json:"finish_reason"`
	Error        string    `json:"error,omitempty"`
	Fault        Fault     `json:"fault,omitzero"`
	Pending      []Pending `json:"pending,omitempty"`
	// HandedTo is the path of the agent whose person has the conversation.
	HandedTo string `json:"handed_to,omitempty"`
	// Operator is who wrote the turn, if it is a person's reply.
	Operator string `json:"operator,omitempty"`
	// Output is the answer as JSON, if it had a schema.
	Output json.RawMessage `json:"output,omitempty"`
	// Attachments came with the message, and Sources are the places in documents that the specialists were shown.
	Attachments  []tools.Attachment `json:"attachments,omitempty"`
	Sources      []knowledge.Source `json:"sources,omitempty"`
	Route        Route              `json:"route"`
	Usage        Usage              `json:"usage"`
	FirstTokenMS float64            `json:"first_token_ms"`
	TotalMS      float64            `json:"total_ms"`
	Steps        []*Step            `json:"steps,omitempty"`
}

// Fault is a failure without its details, which may hold addresses, paths or text.
type Fault struct {
	Status  status.Name `json:"status"`
	Message string      `json:"message"`
}

// MarshalJSON adds the fields that follow from the answers.
func (r Record) MarshalJSON() ([]byte, error) {
	type stored Record
	return json.Marshal(struct {
		Text   string   `json:"text"`
		Agent  string   `json:"agent"`
		Agents []string `json:"agents"`
		stored
	}{r.Text(), r.Agent(), r.Agents(), stored(r)})
}
