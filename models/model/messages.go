package model

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/jsonvalue"
)

// The metadata of reasoning that is bound to all that came before it in its request, as Anthropic's is.
const (
	SignatureKey = "thinkingSignature"
	RedactedKey  = "redactedThinking"
)

// Unsigned returns messages as any model takes them: without one model's reasoning and signatures, and with plain refs for its calls.
func Unsigned(messages []*ai.Message) (plain []*ai.Message) {
	refs := map[string]string{}
	for _, m := range messages {
		next := &ai.Message{Role: m.Role}
		for _, p := range m.Content {
			switch {
			case p.IsToolRequest():
				call := *p.ToolRequest
				call.Ref = NewRef()
				refs[p.ToolRequest.Ref] = call.Ref
				next.Content = append(next.Content, ai.NewToolRequestPart(&call))
			case p.IsToolResponse():
				result := *p.ToolResponse
				result.Ref = refs[result.Ref]
				next.Content = append(next.Content, ai.NewToolResponsePart(&result))
			case p.IsText():
				next.Content = append(next.Content, ai.NewTextPart(p.Text))
			}
		}
		plain = append(plain, next)
	}
	return plain
}

// Unbound returns messages without the reasoning that its own model would refuse after any change to the request before it.
func Unbound(messages []*ai.Message) (unbound []*ai.Message) {
	for _, m := range messages {
		parts := slices.DeleteFunc(slices.Clone(m.Content), func(p *ai.Part) bool {
			return p.Metadata[SignatureKey] != nil || p.Metadata[RedactedKey] != nil
		})
		unbound = append(unbound, ai.NewMessage(m.Role, m.Metadata, parts...))
	}
	return unbound
}

// ReadMessage reads a message's JSON, with the numbers in its calls as they were written. Genkit's own reader rounds them.
func ReadMessage(data []byte) (*ai.Message, error) {
	var message ai.Message
	var exact struct {
		Content []struct{ ToolRequest *ai.ToolRequest }
	}
	if err := cmp.Or(json.Unmarshal(data, &message), jsonvalue.Decode(data, &exact)); err != nil {
		return nil, err
	}
	for i, part := range exact.Content {
		if part.ToolRequest != nil {
			message.Content[i].ToolRequest = part.ToolRequest
		}
	}
	return &message, nil
}
