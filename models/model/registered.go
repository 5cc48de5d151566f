package model

import (
	"context"
	"fmt"
	"strings"

	"github.com/firebase/genkit/go/genkit"
)

// Registered opens the models that a Genkit has. It downloads and starts nothing.
type Registered struct{ Genkit *genkit.Genkit }

// Validate fails if Genkit has no such model.
func (r Registered) Validate(name string) error {
	if genkit.LookupModel(r.Genkit, name) == nil {
		return fmt.Errorf("genkit has no model %q", name)
	}
	return nil
}

// Open returns the named model. Genkit's plugins tell nothing of its size, so it is taken to be large.
func (r Registered) Open(_ context.Context, name string) (*Model, error) {
	if err := r.Validate(name); err != nil {
		return nil, err
	}
	m := New(r.Genkit, name)
	m.Serial = strings.HasPrefix(name, "ollama/")
	return m, nil
}
