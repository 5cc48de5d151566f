package models

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/ollama/ollama/api"
	"github.com/ollama/ollama/types/model"
	"github.com/pbnjay/memory"

	"github.com/usher/usher/models/local"
)

// Choice is a model that this machine could use.
type Choice struct {
	Name string `json:"name"`
	// Note says where it was found, or what it would download.
	Note string `json:"note"`
	// Default marks the one to take when nobody can be asked. It is never a hosted model.
	Default bool `json:"default,omitempty"`
}

// Choices lists installed Ollama models, hosted models for which a key is set,
// a local model that suits the machine, and the starter. The set must be from [New].
func (s *Set) Choices(ctx context.Context) []Choice {
	choices, running := s.installed(ctx)
	for _, p := range providers() {
		if variable, _ := p.key(); variable != "" {
			choices = append(choices, Choice{Name: p.name + "/" + p.suggested, Note: "hosted and paid for, with your " + variable})
		}
	}
	if name, size := recommended(memory.TotalMemory()); name != "" {
		home := "local/"
		if running {
			home = "ollama/"
		}
		if !slices.ContainsFunc(choices, func(c Choice) bool { return c.Name == home+name }) {
			choices = append(choices, Choice{Name: home + name, Note: fmt.Sprintf("recommended for this machine, %s download", humanize.Bytes(size))})
		}
	}
	starter := Choice{Name: Starter, Note: "the starter: small and quick, ready"}
	if !s.runtime().Has(local.Starter()) {
		starter.Note = fmt.Sprintf("the starter: small and quick, %s download", humanize.Bytes(uint64(local.Starter().Size)))
	}
	starter.Default = !slices.ContainsFunc(choices, func(c Choice) bool { return c.Default })
	return append(choices, starter)
}

// installed lists the chat models on the user's own Ollama, and says whether that is running.
func (s *Set) installed(ctx context.Context) (choices []Choice, running bool) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	client := s.ollamaClient()
	list, err := client.List(ctx)
	if err != nil {
		return nil, false
	}
	found := false
	for _, m := range list.Models {
		shown, err := client.Show(ctx, &api.ShowRequest{Model: m.Name})
		// A cloud model looks installed, and would send the conversation away unasked.
		if err != nil || m.RemoteHost != "" || !slices.Contains(shown.Capabilities, model.CapabilityCompletion) {
			continue
		}
		tools := slices.Contains(shown.Capabilities, model.CapabilityTools)
		choices = append(choices, Choice{Name: "ollama/" + m.Name, Note: "installed in Ollama", Default: tools && !found})
		found = found || tools
	}
	return choices, true
}

// recommended leaves about half of the memory for the window and for other programs.
func recommended(memory uint64) (name string, size uint64) {
	const gb = 1_000_000_000
	switch {
	case memory >= 20*gb:
		return "gemma4:e4b", 96 * gb / 10
	case memory >= 14*gb:
		return "qwen3.5:9b", 66 * gb / 10
	case memory >= 7*gb:
		return "qwen3.5:4b", 34 * gb / 10
	case memory >= 5*gb:
		return "qwen3.5:2b", 27 * gb / 10
	}
	return "", 0
}
