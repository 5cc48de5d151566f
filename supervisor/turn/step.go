package turn

import (
	"encoding/json"
	"slices"

	"github.com/usher/usher/knowledge"
)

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

// Later is the name of a summary's step that was no part of the turn that it is shown with.
const Later = "later"

// Step is one node of the tree of work that a turn did.
type Step struct {
	Kind StepKind `json:"kind"`
	// Name is the model's or the tool's, or ask_<agent> for a hand-over.
	Name string `json:"name,omitempty"`
	// Agent and Route are a hand-over's: the agent's whole path, and who chose it.
	Agent  string          `json:"agent,omitempty"`
	Route  Route           `json:"route,omitzero"`
	Input  json.RawMessage `json:"input,omitempty"`
	Output string          `json:"output,omitempty"`
	Error  string          `json:"error,omitempty"`
	// Sources are the places in documents that a hand-over's agent was shown.
	Sources []knowledge.Source `json:"sources,omitempty"`
	// HandedBack marks a hand-over whose agent returned the message.
	HandedBack bool `json:"handed_back,omitempty"`
	// Ahead marks a tool that was run before the model could ask for it.
	Ahead bool `json:"ahead,omitempty"`
	// Waiting marks a tool that has yet to run, for its own Approval or behind another's.
	Waiting  bool      `json:"waiting,omitempty"`
	Approval *Approval `json:"approval,omitempty"`
	Usage    Usage     `json:"usage,omitzero"`
	View     View      `json:"view,omitzero"`
	// Start counts from the turn's, without the time spent waiting for approval.
	Start float64 `json:"start_ms"`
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

// Answering lists the steps that each gave one of a turn's answers.
func Answering(steps []*Step) (leaves []*Step) {
	for _, s := range steps {
		if s.HandedBack {
			continue
		}
		if inner := Answering(s.Steps); inner != nil {
			leaves = append(leaves, inner...)
		} else if s.Kind == AgentStep {
			leaves = append(leaves, s)
		}
	}
	return leaves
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
	// CutResults names the tools whose results were too long to show whole.
	CutResults []string `json:"cut_results,omitempty"`
	// Passages are the parts of documents that were shown, and Excerpted names the attachments of which that was not all.
	Passages  []knowledge.Passage `json:"-"`
	Excerpted []string            `json:"excerpted,omitempty"`
	Tokens    Spend               `json:"tokens,omitzero"`
	// Layout is the blob from which the exact request can be rebuilt.
	Layout string `json:"layout,omitempty"`
	// OpeningHash is of all that comes before the turns, and LastTurnHash of the turn To. They are set only for a slow model.
	OpeningHash  uint64 `json:"-"`
	LastTurnHash uint64 `json:"-"`
}

// StartsLike reports whether two requests have the same instructions, summary and first turn, which a prompt cache needs.
func (v View) StartsLike(other View) bool {
	return v.Instructions == other.Instructions && v.Summary == other.Summary && max(v.From, 1) == max(other.From, 1)
}

// Spend is the estimated size of a request, block by block.
type Spend struct {
	Instructions int `json:"instructions,omitempty"`
	Tools        int `json:"tools,omitempty"`
	Summary      int `json:"summary,omitempty"`
	Turns        int `json:"turns,omitempty"`
	Recall       int `json:"recall,omitempty"`
	// Material is passages, attached documents and images.
	Material int `json:"material,omitempty"`
	Message  int `json:"message,omitempty"`
	Work     int `json:"work,omitempty"`
}

// Total is the size of the whole request.
func (s Spend) Total() int {
	return s.Instructions + s.Tools + s.Summary + s.Turns + s.Recall + s.Material + s.Message + s.Work
}

// Calls lists the model calls among steps and below them.
func Calls(steps []*Step) (calls []*Step) {
	Walk(steps, func(s *Step) {
		if s.Kind == ModelStep {
			calls = append(calls, s)
		}
	})
	return calls
}

// SourcesOf lists the places in documents that the agents among steps have answered from, each once.
func SourcesOf(steps []*Step) (sources []knowledge.Source) {
	Walk(steps, func(s *Step) {
		for _, source := range s.Sources {
			if !s.HandedBack && !slices.Contains(sources, source) {
				sources = append(sources, source)
			}
		}
	})
	return sources
}

// Spent adds up the usage of a step and all below it.
func (s *Step) Spent() (usage Usage) {
	Walk([]*Step{s}, func(s *Step) { usage.Add(s.Usage) })
	return usage
}
