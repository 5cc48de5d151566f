package tools

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"
	"github.com/xeipuuv/gojsonschema"

	"github.com/usher/usher/internal/crash"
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
	schema, _ := property.(map[string]any)
	if schema["nullable"] == true {
		return false
	}
	switch types := schema["type"].(type) {
	case string:
		return types != "null"
	case []any:
		return !slices.Contains(types, "null")
	}
	return false
}

// checkArguments says how arguments do not fit a schema. One that refers to others is left to its tool,
// since the validator would fetch a remote reference, and overflow the stack on a circular one.
func checkArguments(schema map[string]any, input any) error {
	schema = maps.Clone(schema)
	delete(schema, "$schema")
	delete(schema, "$id")
	written := jsonvalue.String(schema)
	if strings.Contains(written, `"$ref"`) || strings.Contains(written, `"nullable"`) {
		return nil
	}
	var result *gojsonschema.Result
	unusable := crash.Guard("the validator", func() (err error) {
		result, err = gojsonschema.Validate(gojsonschema.NewStringLoader(written), gojsonschema.NewStringLoader(jsonvalue.String(input)))
		return err
	})
	if unusable == nil && !result.Valid() {
		return fmt.Errorf("the arguments do not fit: %s", strings.TrimPrefix(result.Errors()[0].String(), "(root): "))
	}
	return nil
}
