package history

import (
	"encoding/json"
	"math"
	"unicode/utf8"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/knowledge/picture"
	"github.com/usher/usher/models/model"
)

// perMessage is what a chat template spends on a message's role and bounds.
const perMessage = 6

// estimate guesses how many tokens s is, a little high for most tokenizers.
// A model's reported usage corrects it: see [Gauge].
func estimate(s string) int {
	quarters := 0
	for _, r := range s {
		switch {
		case r == ' ' || 'a' <= r|0x20 && r|0x20 <= 'z':
			quarters++
		case r < utf8.RuneSelf:
			quarters += 2 // digits and punctuation merge less often than letters
		case r < 0x800:
			quarters += 3
		case r < 0x10000:
			quarters += 6
		default:
			quarters += 12 // emoji, often a token for each byte or two
		}
	}
	return (quarters + 3) / 4
}

// Count estimates the tokens of s for the budget's model.
func (b Budget) Count(s string) int {
	return int(math.Ceil(float64(estimate(s)) * b.ratio()))
}

// Clip shortens s to at most the given tokens, and marks the cut. It returns ""
// if there is no room for the mark.
func (b Budget) Clip(s string, tokens int) string {
	clipped := s
	size := len(s)
	for count := b.Count(s); count > tokens; count = b.Count(clipped) {
		if size == 0 {
			return ""
		}
		size = max(0, min(size-1, size*tokens/count))
		clipped = text.Clip(s, size)
	}
	return clipped
}

func (b Budget) countJSON(v any) int {
	data, _ := json.Marshal(v) // it came from JSON, or will fail the request itself
	return b.Count(string(data))
}

// CountTools estimates what the descriptions of tools take of a request.
func (b Budget) CountTools(tools []*ai.ToolDefinition) (tokens int) {
	for _, t := range tools {
		tokens += b.Count(t.Name+t.Description) + b.countJSON(t.InputSchema) + 2*perMessage
	}
	return tokens
}

func (b Budget) countMessages(messages []*ai.Message) (tokens int) {
	for _, m := range messages {
		tokens += perMessage
		for _, p := range m.Content {
			switch {
			case p.IsToolRequest():
				tokens += b.countJSON(p.ToolRequest) + perMessage
			case p.IsToolResponse():
				output, _ := p.ToolResponse.Output.(string)
				tokens += b.Count(p.ToolResponse.Name) + b.Count(output) + 2*perMessage + picture.Tokens*len(model.ImagesIn(p))
			case p.IsMedia():
				tokens += picture.Tokens
			default:
				tokens += b.Count(p.Text)
			}
		}
	}
	return tokens
}
