package tools

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/usher/usher/internal/schema"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
)

// argumentsFor returns a call's arguments as the tool is to get them.
func argumentsFor(tool ai.Tool, input any) (any, error) {
	switch fields := input.(type) {
	case nil:
		return struct{}{}, nil
	case string:
		return nil, fmt.Errorf("the arguments must be one JSON object, not %s", text.Line(fields, 200))
	case map[string]any:
		// Models write null for "not given". Where the schema has no place for a null, that is what it means.
		properties, _ := tool.Definition().InputSchema["properties"].(map[string]any)
		fields = maps.Clone(fields)
		maps.DeleteFunc(fields, func(name string, value any) bool { return value == nil && refusesNull(properties[name]) })
		return fields, nil
	}
	return input, nil
}

// refusesNull reports whether a property's schema names its types, and null is not among them.
func refusesNull(property any) bool {
	keywords, _ := property.(map[string]any)
	if keywords["nullable"] == true {
		return false
	}
	switch types := keywords["type"].(type) {
	case string:
		return types != "null"
	case []any:
		return !slices.Contains(types, "null")
	}
	return false
}

// checkArguments says how arguments do not fit a tool's schema. A schema that cannot be applied here is left to its tool.
func checkArguments(keywords map[string]any, input any) error {
	written := json.RawMessage(jsonvalue.String(keywords))
	applicable := !strings.Contains(string(written), `"nullable"`) && schema.Validate(written) == nil
	if !applicable {
		return nil
	}
	if err := schema.Check(written, jsonvalue.String(input)); err != nil && !errors.Is(err, schema.ErrEndless) {
		return fmt.Errorf("the arguments do not fit: %w", err)
	}
	return nil
}
