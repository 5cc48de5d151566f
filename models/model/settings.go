package model

import "cmp"

// Settings are an agent's choices for its model. Each provider takes those that it has.
type Settings struct {
	Temperature     *float64 `json:"temperature,omitempty" yaml:"temperature"`
	TopP            *float64 `json:"topP,omitempty" yaml:"topP"`
	TopK            int      `json:"topK,omitempty" yaml:"topK"`
	MaxOutputTokens int      `json:"maxOutputTokens,omitempty" yaml:"maxOutputTokens"`
	StopSequences   []string `json:"stopSequences,omitempty" yaml:"stopSequences"`
	// Think switches reasoning on or off. It and RepeatPenalty are Ollama's alone.
	Think         *bool   `json:"think,omitempty" yaml:"think"`
	RepeatPenalty float64 `json:"repeatPenalty,omitempty" yaml:"repeatPenalty"`
}

// Or fills in what s leaves unset.
func (s Settings) Or(other Settings) Settings {
	s.Temperature = cmp.Or(s.Temperature, other.Temperature)
	s.TopP = cmp.Or(s.TopP, other.TopP)
	s.MaxOutputTokens = cmp.Or(s.MaxOutputTokens, other.MaxOutputTokens)
	if s.StopSequences == nil {
		s.StopSequences = other.StopSequences
	}
	return s
}
