package models

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/ollama/ollama/api"
	ollamamodel "github.com/ollama/ollama/types/model"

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

// Choices lists installed Ollama models, hosted models for which a key is set, a
// model of Ollama's library that suits the machine, and the starter.
//
// The default is an installed model that can call tools, or else the one from the library, or else the starter.
func (s *Set) Choices(ctx context.Context) ([]Choice, error) {
	machine := local.ThisMachine(ctx)
	choices, running := s.installed(ctx, machine)
	for _, p := range providers() {
		if variable := p.setKeyVariable(); variable != "" && p.suggested != "" {
			choices = append(choices, Choice{Name: p.name + "/" + p.suggested, Note: "hosted and paid for, with your " + variable})
		}
	}
	if slices.ContainsFunc(choices, func(c Choice) bool { return c.Default }) {
		// The library is not asked, since nothing depends on its answer.
		if suggested := libraryChoice(machine.Suitable()[0], running); !slices.ContainsFunc(choices, func(c Choice) bool { return c.Name == suggested.Name }) {
			choices = append(choices, suggested)
		}
		return append(choices, s.starterChoice(machine.Starter())), nil
	}
	fromLibrary, found, err := s.fromLibrary(ctx, machine, running)
	if err != nil {
		return nil, err
	}
	starter := s.starterChoice(machine.Starter())
	if found {
		fromLibrary.Default = true
		return append(choices, fromLibrary, starter), nil
	}
	starter.Default = true
	starter.Note += "; Ollama's library cannot be reached"
	return append(choices, starter), nil
}

// installed lists the chat models on the user's own Ollama, and says whether that is running.
func (s *Set) installed(ctx context.Context, machine local.Machine) (choices []Choice, running bool) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	client := s.ollamaClient()
	list, err := client.List(ctx)
	if err != nil {
		return nil, false
	}
	var withTools []api.ListModelResponse
	for _, m := range list.Models {
		shown, err := client.Show(ctx, &api.ShowRequest{Model: m.Name})
		// A cloud model looks installed, and would send the conversation away unasked.
		if err != nil || m.RemoteHost != "" || !slices.Contains(shown.Capabilities, ollamamodel.CapabilityCompletion) {
			continue
		}
		choices = append(choices, Choice{Name: "ollama/" + m.Name, Note: "installed in Ollama"})
		if slices.Contains(shown.Capabilities, ollamamodel.CapabilityTools) {
			withTools = append(withTools, m)
		}
	}
	if withTools == nil {
		return choices, true
	}
	// The best is the one whose size is nearest, as a ratio, to what suits the machine.
	ideal := float64(machine.Suitable()[0].Size)
	misfit := func(m api.ListModelResponse) float64 { return max(float64(m.Size)/ideal, ideal/float64(m.Size)) }
	best := slices.MinFunc(withTools, func(a, b api.ListModelResponse) int { return cmp.Compare(misfit(a), misfit(b)) })
	for i := range choices {
		choices[i].Default = choices[i].Name == "ollama/"+best.Name
	}
	return choices, true
}

// fromLibrary returns the best model for the machine that has been pulled already, or that can be.
func (s *Set) fromLibrary(ctx context.Context, machine local.Machine, running bool) (_ Choice, found bool, _ error) {
	for _, m := range machine.Suitable() {
		if s.runtime().HasPulled(m.Name) {
			return Choice{Name: "local/" + m.Name, Note: "suits this machine, ready"}, true, nil
		}
	}
	library, err := findLibrary()
	if err != nil {
		return Choice{}, false, err
	}
	ctx, cancel := context.WithTimeout(ctx, libraryPatience)
	defer cancel()
	for _, m := range machine.Suitable() { // a mirror may have only some
		if library.has(ctx, m.Name) {
			return libraryChoice(m, running), true, nil
		}
	}
	return Choice{}, false, nil
}

// libraryChoice puts the model on the user's own Ollama if that is running, and otherwise on a private one.
func libraryChoice(m local.LibraryModel, running bool) Choice {
	choice := Choice{Name: "local/" + m.Name, Note: fmt.Sprintf("suits this machine, %s download", humanize.Bytes(m.Size))}
	if running {
		choice.Name = "ollama/" + m.Name
	}
	return choice
}

func (s *Set) starterChoice(source local.Source) Choice {
	choice := Choice{Name: "local/" + source.Name, Note: "the starter, ready"}
	if !s.runtime().Has(source) {
		choice.Note = fmt.Sprintf("the starter, %s download", humanize.Bytes(uint64(source.Size())))
	}
	return choice
}
