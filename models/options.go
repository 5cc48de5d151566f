package models

import (
	"fmt"

	"github.com/usher/usher/models/model"
)

// levelsFor lists the amounts of reasoning to try, in order. Lowest are the provider's ways to ask for as little as possible.
func levelsFor(r model.Reasoning, lowest ...string) []string {
	switch {
	case r.Off():
		return lowest
	case r == "":
		return nil
	}
	return []string{string(r)}
}

// reasoningOption is one value of a provider's parameter for reasoning. The user is told if it is the value that they chose.
func reasoningOption(call *model.Call, family, level string, parameters ...string) model.Option {
	option := model.Option{Name: family + " " + level, Family: family, Parameters: parameters}
	if level == string(call.Settings.Reasoning) {
		option.Notice = fmt.Sprintf("does not take the setting reasoning: %s, so it reasons as near to that as it can", level)
	}
	return option
}

// acceptedSettings returns the call's settings, less the sampling and the stop sequences that the model refuses.
// Providers share their names for these, but for the spelling.
func acceptedSettings(call *model.Call) model.Settings {
	s := call.Settings
	both := model.Option{Name: "topP beside temperature", Phrase: "cannot both be specified", Notice: "does not take topP beside temperature, so topP is left out"}
	if s.Temperature != nil && !call.Use(model.Setting("temperature", "temperature")) {
		s.Temperature = nil
	}
	if s.TopP != nil && (s.Temperature != nil && !call.Use(both) || !call.Use(model.Setting("topP", "top_p", "topP"))) {
		s.TopP = nil
	}
	if s.TopK > 0 && !call.Use(model.Setting("topK", "top_k", "topK")) {
		s.TopK = 0
	}
	if len(s.StopSequences) > 0 && !call.Use(model.Setting("stopSequences", "stop", "stop_sequences", "stopSequences")) {
		s.StopSequences = nil
	}
	return s
}

// thinkingBudget is an amount of reasoning in tokens, for the models that are asked that way.
func thinkingBudget(r model.Reasoning) int64 {
	return map[model.Reasoning]int64{"minimal": 128, model.ReasonLow: 1024, model.ReasonMedium: 4096, model.ReasonHigh: 16384}[r]
}
