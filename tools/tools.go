// Package tools holds what specialists can do, and the guard around every call.
package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/text"
)

// Caller is who a turn is for. It travels in the context, where no model can set it.
type Caller struct {
	User string
	// Now reads the clock in the user's zone.
	Now func() time.Time
}

type callerKey struct{}

// WithCaller returns a context whose turns and tools work for c.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerOf returns the context's caller, by default a nameless user on the local clock.
func CallerOf(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	if c.Now == nil {
		c.Now = time.Now
	}
	return c
}

// An Anticipator is a tool without side effects that can tell from a message
// which calls it will be asked for. Their results go to the model with the
// message, which saves a round trip.
type Anticipator interface {
	Anticipate(ctx context.Context, message string) []Foreseen
}

// Foreseen is a call that a message will need.
type Foreseen struct {
	Input any
	// Verbatim marks a result that is a whole answer, and that a small model would garble in retelling.
	Verbatim bool
}

// Names lists the names of tools.
func Names(tools []ai.Tool) []string {
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.Name()
	}
	return names
}

// Run makes a call that a model asked for. Only an offered tool can run, and
// whatever goes wrong, a panic too, is an error that the model can act on.
func Run(ctx context.Context, offered []ai.Tool, name string, input any) (output string, err error) {
	at := slices.Index(Names(offered), name)
	if at < 0 {
		return "", fmt.Errorf("there is no tool %q (%s)", name, text.Hint(name, Names(offered)))
	}
	switch fields := input.(type) {
	case nil:
		input = struct{}{}
	case string:
		return "", fmt.Errorf("the arguments must be one JSON object, not %s", text.Line(fields, 200))
	case map[string]any:
		// Models write null for "not given", which the schema would refuse.
		fields = maps.Clone(fields)
		maps.DeleteFunc(fields, func(_ string, value any) bool { return value == nil })
		input = fields
	}
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%s crashed: %v", name, r)
		}
	}()
	result, err := offered[at].RunRaw(ctx, input)
	if err != nil { // the model knows which tool it called
		return "", errors.New(strings.TrimPrefix(err.Error(), "error calling tool "+name+": "))
	}
	if s, ok := result.(string); ok {
		return s, nil
	}
	data, err := json.Marshal(result)
	return string(data), err
}
