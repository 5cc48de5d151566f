package turn

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/firebase/genkit/go/ai"
)

// Pending is a tool call that waits for someone's yes or no.
type Pending struct {
	// ID is ours, and unlike a model's own it is never used twice.
	ID    string          `json:"id"`
	Agent string          `json:"agent"`
	Tool  string          `json:"tool"`
	Input json.RawMessage `json:"input"`
	// Diff shows what the call would change, if its tool can tell.
	Diff string `json:"diff,omitempty"`
	// Operator is set if only an operator may approve it.
	Operator bool `json:"operator,omitempty"`
}

// Decision is an answer to a [Pending] call.
type Decision string

// The decisions. Always also approves the tool's later calls in the session.
const (
	Yes    Decision = "yes"
	No     Decision = "no"
	Always Decision = "always"
)

// Verdict decides the pending calls whose ID starts with Call, which may be "" for all.
type Verdict struct {
	Call     string   `json:"call"`
	Decision Decision `json:"decision"`
	// Reason is passed to the model with a no.
	Reason string `json:"reason,omitempty"`
	// Input, if set, must be the call's own: a verdict cannot change it.
	Input any `json:"input,omitempty"`
}

// Approval is what a tool's step knows of its permission. Decision is "" while it is pending.
type Approval struct {
	ID       string   `json:"id"`
	Decision Decision `json:"decision,omitempty"`
	Reason   string   `json:"reason,omitempty"`
	// By is the user who decided.
	By string `json:"by,omitempty"`
	// Shown is the [DiffHash] of the change that the user was shown. Again is set if they are asked anew, because that has changed.
	Shown string `json:"shown,omitempty"`
	Again bool   `json:"again,omitempty"`
}

// DiffHash tells one diff from another. It is "" for none.
func DiffHash(diff string) string {
	if diff == "" {
		return ""
	}
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(diff)))
}

// Result is what came of a call that needed approval.
type Result struct {
	Output string `json:"output,omitempty"`
	Error  string `json:"error,omitempty"`
}

// Unknown is the result of a call that was claimed and never reported back.
func Unknown() Result {
	return Result{Error: "the call was started earlier and its result is unknown; it was not run again, so check whether it took effect"}
}

// Pause is where a team's work stood when a call of one of its agents had to wait.
type Pause struct {
	// Answers and Work are from the routing model's earlier rounds, and Said opened this one.
	Answers   []Answer      `json:"answers,omitempty"`
	Work      []*ai.Message `json:"work,omitempty"`
	Said      *ai.Message   `json:"said,omitempty"`
	Handovers []Handover    `json:"handovers"`
	// Schema is the one that came with the message, if any. Only the top team's pause has it.
	Schema json.RawMessage `json:"schema,omitempty"`
}

// Handover is one agent's part of a [Pause].
type Handover struct {
	Agent      string          `json:"agent"`
	Task       string          `json:"task,omitempty"`
	ReportBack bool            `json:"report_back,omitempty"`
	Call       *ai.ToolRequest `json:"call,omitempty"`
	// Step is its place among the team's steps, or -1 for a repeat that was not run.
	Step    int      `json:"step"`
	Answers []Answer `json:"answers,omitempty"`
	// An unfinished specialist has Work, which ends with its calls, and an unfinished team has Inner.
	Model string `json:"model,omitempty"`
	Work  Work   `json:"work,omitempty"`
	Inner *Pause `json:"inner,omitempty"`
}

// Withdraw ends the calls that the turn still waits for, so that none can run.
func (r *Record) Withdraw(result func(*Step) Result) {
	Walk(r.Steps, func(s *Step) {
		if s.Waiting {
			s.Finish(result(s))
		}
	})
	r.Pending = nil
	r.Pause = nil
}

// Finish gives a tool's step its result.
func (s *Step) Finish(r Result) {
	s.Output = r.Output
	s.Error = r.Error
	s.Waiting = false
}

// Superseded is the result of a call that was pending when a new message came.
func Superseded() Result { return Result{Error: "denied by a new message"} }
