package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Reasoning is how much a model thinks before it answers. The zero value leaves that to the model.
type Reasoning string

// The amounts of reasoning.
const (
	ReasonNone   Reasoning = "none"
	ReasonLow    Reasoning = "low"
	ReasonMedium Reasoning = "medium"
	ReasonHigh   Reasoning = "high"
	// ReasonLeast is ReasonNone for usher's own calls. The user is not told if the model cannot go that low.
	ReasonLeast Reasoning = "least"
)

// Validate fails unless the amount is one that a user can choose.
func (r Reasoning) Validate() error {
	if !slices.Contains([]Reasoning{"", ReasonNone, ReasonLow, ReasonMedium, ReasonHigh}, r) {
		return fmt.Errorf("reasoning is %q; want none, low, medium or high", r)
	}
	return nil
}

// UnmarshalText reads an amount in any letter case.
func (r *Reasoning) UnmarshalText(text []byte) error {
	*r = Reasoning(strings.ToLower(string(text)))
	return nil
}

// Off reports whether the model is to think as little as it can.
func (r Reasoning) Off() bool { return r == ReasonNone || r == ReasonLeast }

// Settings are an agent's choices for its model. Each provider takes those that it has.
type Settings struct {
	Temperature     *float64 `json:"temperature,omitempty" yaml:"temperature"`
	TopP            *float64 `json:"topP,omitempty" yaml:"topP"`
	TopK            int      `json:"topK,omitempty" yaml:"topK"`
	MaxOutputTokens int      `json:"maxOutputTokens,omitempty" yaml:"maxOutputTokens"`
	StopSequences   []string `json:"stopSequences,omitempty" yaml:"stopSequences"`
	// Reasoning reaches the providers of the models package, and not Genkit's plugins.
	Reasoning Reasoning `json:"reasoning,omitempty" yaml:"reasoning"`
	// Think switches reasoning on or off, whatever Reasoning says. It and RepeatPenalty are Ollama's alone.
	Think         *bool   `json:"think,omitempty" yaml:"think"`
	RepeatPenalty float64 `json:"repeatPenalty,omitempty" yaml:"repeatPenalty"`
	// SafetySettings are Gemini's alone.
	SafetySettings []SafetySetting `json:"safetySettings,omitempty" yaml:"safetySettings"`
}

// SafetySetting is how readily Gemini blocks one category of content, in its own words.
type SafetySetting struct {
	Category  string `json:"category" yaml:"category"`
	Threshold string `json:"threshold" yaml:"threshold"`
}

// Or fills in what s leaves unset.
func (s Settings) Or(other Settings) Settings {
	s.Temperature = cmp.Or(s.Temperature, other.Temperature)
	s.TopP = cmp.Or(s.TopP, other.TopP)
	s.MaxOutputTokens = cmp.Or(s.MaxOutputTokens, other.MaxOutputTokens)
	s.Reasoning = cmp.Or(s.Reasoning, other.Reasoning)
	if s.StopSequences == nil {
		s.StopSequences = other.StopSequences
	}
	return s
}

// common returns the settings that Genkit's plugins know. They refuse any other.
func (s Settings) common() Settings {
	s.Reasoning = ""
	s.Think = nil
	s.RepeatPenalty = 0
	s.SafetySettings = nil
	return s
}
