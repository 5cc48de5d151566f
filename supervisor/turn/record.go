// Package turn holds the words that the supervisor's parts and its front ends
// share: a conversation, the events of a running turn, and its record.
package turn

import (
	"encoding/json"
	"strings"
	"time"
)

// Status says how a turn ended.
type Status string

// The ways that a turn can end.
const (
	OK        Status = "ok"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// StepLimit is the finish reason of a turn that used up its steps.
const StepLimit = "step_limit"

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
}

// Usage counts model calls and their tokens.
type Usage struct {
	Calls        int `json:"calls"`
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
	CachedTokens int `json:"cached_tokens,omitempty"`
	// WastedCalls and WastedTokens are the part of the above that went on a wrong guess.
	WastedCalls  int `json:"wasted_calls,omitempty"`
	WastedTokens int `json:"wasted_tokens,omitempty"`
}

// Add counts other as well.
func (u *Usage) Add(other Usage) {
	u.Calls += other.Calls
	u.InputTokens += other.InputTokens
	u.OutputTokens += other.OutputTokens
	u.CachedTokens += other.CachedTokens
	u.WastedCalls += other.WastedCalls
	u.WastedTokens += other.WastedTokens
}

// Record is all that is kept of a turn.
type Record struct {
	Session string `json:"session"`
	Exchange
	Outcome
	Snapshot string `json:"snapshot,omitempty"`
	// Lesson is what the turn teaches the local router. It is committed with the turn, and read apart from it.
	Lesson *Lesson `json:"-"`
}

// Outcome is how a turn went, apart from what was said.
type Outcome struct {
	// FinishReason is stop, length, blocked, step_limit, failed or aborted.
	FinishReason string  `json:"finish_reason"`
	Error        string  `json:"error,omitempty"`
	Route        Route   `json:"route"`
	Usage        Usage   `json:"usage"`
	FirstTokenMS float64 `json:"first_token_ms"`
	TotalMS      float64 `json:"total_ms"`
	Steps        []*Step `json:"steps,omitempty"`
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

// StepKind says what a step did.
type StepKind string

// The kinds of step.
const (
	RouteStep   StepKind = "route"
	AgentStep   StepKind = "agent"
	ModelStep   StepKind = "model"
	ToolStep    StepKind = "tool"
	SummaryStep StepKind = "summary"
)

// Step is one node of the tree of work that a turn did.
type Step struct {
	Kind StepKind `json:"kind"`
	// Name is the model's or the tool's, or ask_<agent> for a hand-over.
	Name   string          `json:"name,omitempty"`
	Input  json.RawMessage `json:"input,omitempty"`
	Output string          `json:"output,omitempty"`
	Error  string          `json:"error,omitempty"`
	// Ahead marks a tool that was run before the model could ask for it.
	Ahead bool    `json:"ahead,omitempty"`
	Usage Usage   `json:"usage,omitzero"`
	View  View    `json:"view,omitzero"`
	MS    float64 `json:"ms"`
	Steps []*Step `json:"steps,omitempty"`
}

// Walk visits steps and all below them, parents first.
func Walk(steps []*Step, visit func(*Step)) {
	for _, step := range steps {
		visit(step)
		Walk(step.Steps, visit)
	}
}

// View says what one model call was shown, by reference and not as a copy.
type View struct {
	// Instructions is a hash of the instructions and the lasting facts.
	Instructions string `json:"instructions,omitempty"`
	// Summary is the last turn that the summary covered, if there was one.
	Summary int `json:"summary,omitempty"`
	// From and To are the first and last of the turns shown in order.
	From int `json:"from,omitempty"`
	To   int `json:"to,omitempty"`
	// Clipped lists the turns that were too long to show whole.
	Clipped []int `json:"clipped,omitempty"`
	// Recalled lists the earlier turns that were quoted beside the message.
	Recalled []int `json:"recalled,omitempty"`
	Tokens   Spend `json:"tokens,omitzero"`
}

// Spend is the estimated size of a request, block by block.
type Spend struct {
	Instructions int `json:"instructions,omitempty"`
	Tools        int `json:"tools,omitempty"`
	Summary      int `json:"summary,omitempty"`
	Turns        int `json:"turns,omitempty"`
	Recall       int `json:"recall,omitempty"`
	Message      int `json:"message,omitempty"`
	Work         int `json:"work,omitempty"`
}

// Total is the size of the whole request.
func (s Spend) Total() int {
	return s.Instructions + s.Tools + s.Summary + s.Turns + s.Recall + s.Message + s.Work
}

// Since returns the milliseconds since start, to the microsecond.
func Since(start time.Time) float64 {
	return float64(max(time.Since(start).Microseconds(), 1)) / 1000
}

// Blank reports whether s has nothing to read.
func Blank(s string) bool { return strings.TrimSpace(s) == "" }
