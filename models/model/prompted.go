package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/lazy"
)

// promptTools rewrites a request for a model without tool calling: the tools go
// in the system text, and calls and results become ordinary messages.
func promptTools(messages []*ai.Message, tools []*ai.ToolDefinition) []*ai.Message {
	guide := ToolsInText(tools)
	if messages[0].Role == ai.RoleSystem {
		guide = messages[0].Text() + "\n\n" + guide
		messages = messages[1:]
	}
	rewritten := []*ai.Message{ai.NewSystemTextMessage(guide)}
	for _, m := range messages {
		var lines []string
		for _, p := range m.Content {
			switch {
			case p.IsText():
				lines = append(lines, p.Text)
			case p.IsToolRequest():
				lines = append(lines, callOpen+jsonvalue.String([]printedCall{{Name: p.ToolRequest.Name, Arguments: p.ToolRequest.Input}})+callClose)
			case p.IsToolResponse():
				lines = append(lines, fmt.Sprintf("[Result of %s: %s]", p.ToolResponse.Name, OutputOf(p.ToolResponse)))
			}
		}
		role := m.Role
		if role == ai.RoleTool {
			role = ai.RoleUser
		}
		plain := ai.NewTextMessage(role, strings.Join(lines, "\n"))
		for _, address := range ImagesIn(m.Content...) {
			plain.Content = append(plain.Content, ImagePart(address))
		}
		rewritten = append(rewritten, plain)
	}
	return rewritten
}

// ToolsInText is how a model without tool calling is told of its tools.
func ToolsInText(tools []*ai.ToolDefinition) string {
	tools = required(tools)
	if len(tools) == 0 {
		return ""
	}
	var guide strings.Builder
	guide.WriteString("You can call these tools:\n")
	for _, t := range tools {
		fmt.Fprintf(&guide, "- %s: %s Arguments: %s\n", t.Name, t.Description, jsonvalue.String(t.InputSchema["properties"]))
	}
	return guide.String() + "To call one, reply with only:\n" + callOpen + `[{"name": "tool_name", "arguments": {"argument": "value"}}]` + callClose
}

type printedCall struct {
	Name      string `json:"name"`
	Arguments any    `json:"arguments"`
	// Parameters is what Llama calls the arguments.
	Parameters any `json:"parameters,omitempty"`
}

// wrapping is what models put around the calls that they print.
var wrapping = lazy.Regexp("^\\s*(?:(?:</?tool_call>|\\[TOOL_CALLS\\]|```(?:json)?)\\s*)*")

// mayBeCall reports whether a reply that starts with s could be a printed call.
func mayBeCall(s string) bool {
	const enough = 64
	start := strings.Join(strings.Fields(s[:min(len(s), enough)]), "")
	for _, lead := range []string{"", "```", "```json", "[TOOL_CALLS]"} {
		for _, opening := range []string{lead + `{"name":`, lead + `[{"name":`} {
			if strings.HasPrefix(start, opening) || strings.HasPrefix(opening, start) {
				return true
			}
		}
	}
	return false
}

// parseCalls reads calls that were printed as text. Without a tag, JSON is a
// call only if it is the whole reply and names a tool that was offered. Inside
// a tag, JSON that cannot be read is a call too, so that the model hears of it.
func parseCalls(s string, tools []*ai.ToolDefinition) (calls []*ai.ToolRequest, isCall bool) {
	tagged := strings.HasPrefix(s, callOpen)
	for rest := s; ; {
		rest = wrapping().ReplaceAllString(rest, "")
		if rest == "" {
			return calls, calls != nil || tagged && strings.ContainsRune(s, '[')
		}
		found, length := readCalls(rest)
		switch {
		case length == 0 && tagged && calls != nil:
			return calls, true
		case length == 0 && tagged && strings.ContainsAny(rest[:1], "{["):
			named := tools[max(0, slices.IndexFunc(tools, func(t *ai.ToolDefinition) bool { return strings.Contains(rest, t.Name) }))]
			return []*ai.ToolRequest{{Name: named.Name, Input: rest}}, true
		case length == 0:
			return nil, false
		}
		for _, c := range found {
			if !tagged && !slices.ContainsFunc(tools, func(t *ai.ToolDefinition) bool { return t.Name == c.Name }) {
				return nil, false
			}
			if c.Arguments == nil {
				c.Arguments = c.Parameters
			}
			calls = append(calls, &ai.ToolRequest{Name: c.Name, Input: c.Arguments})
		}
		rest = rest[length:]
	}
}

// readCalls reads the call or list of calls that s starts with. The length is 0 if there is none.
func readCalls(s string) (calls []printedCall, length int) {
	decoder := json.NewDecoder(strings.NewReader(s))
	decoder.UseNumber()
	var err error
	if s[0] == '[' {
		err = decoder.Decode(&calls)
	} else {
		calls = make([]printedCall, 1)
		err = decoder.Decode(&calls[0])
	}
	if err != nil {
		return nil, 0
	}
	return calls, int(decoder.InputOffset())
}

// arguments returns a call's input as a JSON object, or as a string if it is not one.
func arguments(input any) any {
	raw, isText := input.(string)
	if !isText {
		raw = jsonvalue.String(input)
	}
	var object map[string]any
	if jsonvalue.Decode([]byte(cmp.Or(strings.TrimSpace(raw), "{}")), &object) != nil {
		return raw
	}
	if object == nil {
		return map[string]any{}
	}
	return object
}

// OutputOf returns a tool's result as text.
func OutputOf(r *ai.ToolResponse) string {
	if s, ok := r.Output.(string); ok {
		return s
	}
	return jsonvalue.String(r.Output)
}
