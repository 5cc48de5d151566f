package model

import (
	"cmp"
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
	schema := map[string]any{"type": "object", "properties": map[string]any{}}
	for key, value := range full.InputSchema {
		if key != "$schema" && key != "$id" && (key != "additionalProperties" || value != false) {
			schema[key] = value
		}
	}
	return &ai.ToolDefinition{Name: full.Name, Description: full.Description, InputSchema: schema}
}
