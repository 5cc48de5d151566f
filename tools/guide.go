package tools

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/firebase/genkit/go/ai"
)

// Guide makes a small model call a tool, which it would otherwise often skip or
// get wrong. The model sees worked examples, and its reply is held to a schema.
type Guide struct {
	Instructions string
	Examples     []Example
	// Message is the user's, with what it needs of the conversation.
	Message string
	// Forms are the calls that the reply may be.
	Forms []Form
	// Check, if set, says why a call must not be made.
	Check func(*ai.ToolRequest) error
}

// Example is a message and the reply that it should get.
type Example struct{ Message, Reply string }

// Form is a tool's name and its arguments, which are optional strings, in the order in which a model should write them.
type Form struct {
	Tool      string
	Arguments []string
}

// NoTool is the name of the form with which a model says that no tool fits the message.
const NoTool = "none"

// ErrNoTool is returned by [Guide.Read] for that form.
var ErrNoTool = errors.New("no tool fits the message")

// Schema is that of one call, as in {"tool": "current_time", "place": "Oslo"}.
func (g Guide) Schema() map[string]any {
	// A server has the model write the keys in the schema's order, which a map would lose.
	forms := make([]string, len(g.Forms))
	for i, f := range g.Forms {
		properties := []string{fmt.Sprintf(`"tool":{"const":%q}`, f.Tool)}
		for _, name := range f.Arguments {
			properties = append(properties, fmt.Sprintf(`%q:{"type":"string"}`, name))
		}
		forms[i] = `{"type":"object","properties":{` + strings.Join(properties, ",") + `},"required":["tool"],"additionalProperties":false}`
	}
	return map[string]any{"anyOf": json.RawMessage("[" + strings.Join(forms, ",") + "]")}
}

// Read returns the call in a model's reply. A call that the guide refuses comes with the reason.
func (g Guide) Read(reply string) (*ai.ToolRequest, error) {
	var arguments map[string]any
	if err := json.NewDecoder(bytes.NewBufferString(reply)).Decode(&arguments); err != nil {
		return nil, errors.New("the reply is not one JSON call")
	}
	name, _ := arguments["tool"].(string)
	delete(arguments, "tool")
	call := &ai.ToolRequest{Name: name, Input: arguments}
	switch {
	case name == NoTool:
		return nil, ErrNoTool
	case g.Check == nil:
		return call, nil
	}
	return call, g.Check(call)
}
