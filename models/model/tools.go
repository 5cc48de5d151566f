package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/firebase/genkit/go/ai"
)

const optionalKey = "optional"

// Optional marks a tool that is not worth describing in the prompt, and so is left out for a model that cannot call tools.
func Optional(tool *ai.ToolDefinition) *ai.ToolDefinition {
	tool.Metadata = map[string]any{optionalKey: true}
	return tool
}

func required(tools []*ai.ToolDefinition) []*ai.ToolDefinition {
	return slices.DeleteFunc(slices.Clone(tools), func(t *ai.ToolDefinition) bool { return t.Metadata[optionalKey] == true })
}

// AsSent returns a request's messages and tools as a provider gets them.
func AsSent(messages []*ai.Message, tools []*ai.ToolDefinition, prompted bool) ([]*ai.Message, []*ai.ToolDefinition) {
	if prompted {
		tools = required(tools)
	}
	if prompted && len(tools) > 0 {
		return promptTools(messages, tools), nil
	}
	// A prompt cache needs a fixed order.
	return messages, slices.SortedFunc(slices.Values(tools), func(a, b *ai.ToolDefinition) int { return cmp.Compare(a.Name, b.Name) })
}

// Describe returns what a model is told of a tool: no more than it needs, since every call pays for it.
func Describe(tool ai.Tool) *ai.ToolDefinition {
	full := tool.Definition()
	schema := map[string]any{}
	properties := map[string]any{}
	for key, value := range full.InputSchema {
		switch key {
		case "$schema", "$id", "not", "enum":
		case "properties":
			own, _ := value.(map[string]any)
			maps.Copy(properties, own)
		case "anyOf", "oneOf", "allOf": // OpenAI and Anthropic refuse these at the top, so the model is shown all their properties
			addProperties(properties, value)
		default:
			if value != nil && (key != "additionalProperties" || value != false) {
				schema[key] = value
			}
		}
	}
	schema["type"] = "object"
	schema["properties"] = properties
	return &ai.ToolDefinition{Name: full.Name, Description: full.Description, InputSchema: schema}
}

// addProperties adds those of a list of schemas whose names are new.
func addProperties(properties map[string]any, list any) {
	schemas, _ := list.([]any)
	for _, each := range schemas {
		schema, _ := each.(map[string]any)
		more, _ := schema["properties"].(map[string]any)
		for name, property := range more {
			if properties[name] == nil {
				properties[name] = property
			}
		}
	}
}
