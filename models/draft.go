package models

import (
	"fmt"

	"github.com/usher/usher/models/model"

	"context"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"
)

// draft collects a reply as a provider streams it.
type draft struct {
	stream          ai.ModelStreamCallback
	text, reasoning strings.Builder
	// held counts the bytes that are not streamed on, such as calls' arguments.
	held int
}

// mostHeld is far more than any model can write in one reply.
const mostHeld = 4 << 20

// hold counts a piece of the reply that is kept until its end. Each counts for something, so that empty ones cannot come without end.
func (d *draft) hold(bytes int) error {
	d.held += max(bytes, 1)
	if d.held > mostHeld {
		return &model.Error{Message: fmt.Sprintf("the model's tool calls went past %d MiB, and were stopped", mostHeld>>20)}
	}
	return nil
}

func (d *draft) add(ctx context.Context, text, reasoning string) error {
	var parts []*ai.Part
	if reasoning != "" {
		d.reasoning.WriteString(reasoning)
		parts = append(parts, ai.NewReasoningPart(reasoning, nil))
	}
	if text != "" {
		d.text.WriteString(text)
		parts = append(parts, ai.NewTextPart(text))
	}
	if parts == nil {
		return nil
	}
	return d.stream(ctx, &ai.ModelResponseChunk{Content: parts})
}

func (d *draft) message(calls []*ai.Part) *ai.Message {
	var parts []*ai.Part
	if d.reasoning.Len() > 0 {
		parts = append(parts, ai.NewReasoningPart(d.reasoning.String(), nil))
	}
	if d.text.Len() > 0 {
		parts = append(parts, ai.NewTextPart(d.text.String()))
	}
	return ai.NewModelMessage(append(parts, calls...)...)
}

// textOf joins the parts of m that are wanted.
func textOf(m *ai.Message, wanted func(*ai.Part) bool) string {
	var s strings.Builder
	for _, p := range m.Content {
		if wanted(p) {
			s.WriteString(p.Text)
		}
	}
	return s.String()
}

// lastUserMessage returns the place of the message that the turn is about, or -1.
func lastUserMessage(messages []*ai.Message) int {
	for i, m := range slices.Backward(messages) {
		if m.Role == ai.RoleUser {
			return i
		}
	}
	return -1
}
