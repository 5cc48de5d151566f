package history

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/supervisor/turn"
)

// Request is all that a model call could be shown, from the most stable block
// to the least, which is the order that suits a prompt cache.
type Request struct {
	Tools        []*ai.ToolDefinition
	Instructions string
	Facts        []turn.Fact
	Conversation turn.Conversation
	// Quotes are the candidates for recall, best first.
	Quotes []Quote
	// Before and After are notes on either side of the user's own words.
	Before, Message, After string
	// Work is this turn's tool calls and their results, which are strings.
	Work []*ai.Message
}

// Build makes the messages of a request that fits b: at most one system
// message, then alternating roles with no blank text, ending with the user's
// message or a tool's result. It fails only with a [*TooLargeError].
func Build(r Request, b Budget) ([]*ai.Message, turn.View, error) {
	system := join(r.Instructions, factsBlock(r.Facts, b))
	message := join(r.Before, r.Message, r.After)
	hash := sha256.Sum256([]byte(system))
	view := turn.View{Instructions: hex.EncodeToString(hash[:6])}
	spend := &view.Tokens
	spend.Tools, spend.Instructions, spend.Message = b.countTools(r.Tools), b.Count(system)+perMessage, b.Count(message)+perMessage

	work := fitWork(r.Work, b.Room()-spend.Total(), b)
	spend.Work = b.countMessages(work)
	if over := spend.Total() - b.lessReply(b.Ceiling); over > 0 {
		size := b.Count(r.Message)
		return nil, view, &TooLargeError{Message: size, Room: size - over, Window: b.Ceiling}
	}

	past := fitPast(r.Conversation, r.Quotes, min(b.History, b.Room()-spend.Total()), b, &view)
	var messages []*ai.Message
	if system = join(system, past.summary); system != "" {
		messages = append(messages, ai.NewSystemTextMessage(system))
	}
	for _, t := range past.turns {
		messages = append(messages, ai.NewUserTextMessage(t.input), ai.NewModelTextMessage(t.answer))
	}
	messages = append(messages, ai.NewUserTextMessage(join(past.recall, message)))
	return append(messages, work...), view, nil
}

const paragraph = "\n\n"

// join makes paragraphs of the blocks that are not blank.
func join(blocks ...string) string {
	return strings.Join(slices.DeleteFunc(blocks, turn.Blank), paragraph)
}

// quoted wraps text that someone else wrote in a tag that it cannot close.
func quoted(heading, tag, text string) string {
	text = strings.ReplaceAll(text, "</"+tag, `<\/`+tag)
	return fmt.Sprintf("%s\n<%s>\n%s\n</%s>", heading, tag, text, tag)
}

// factsBlock lists the newest facts that fit a quarter of the request.
func factsBlock(facts []turn.Fact, b Budget) string {
	var lines []string
	room := b.Room() / 4
	for _, f := range slices.Backward(facts) {
		if room -= b.Count(f.Text) + 2; room < 0 {
			break
		}
		lines = append(lines, "- "+f.Text)
	}
	if lines == nil {
		return ""
	}
	slices.Reverse(lines)
	return quoted("The user asked you to remember these facts and preferences, in their own words:", "facts", strings.Join(lines, "\n"))
}

// fitWork caps tool results, so that together they take at most two thirds of
// the room and the conversation stays in view.
func fitWork(work []*ai.Message, room int, b Budget) []*ai.Message {
	const least, most = 40, 8000
	work = slices.Clone(work)
	var results []*string
	var responses []*ai.ToolResponse
	for i, m := range work {
		if m.Role != ai.RoleTool {
			continue
		}
		work[i] = &ai.Message{Role: ai.RoleTool}
		for _, p := range m.Content {
			response := *p.ToolResponse
			output, _ := response.Output.(string)
			response.Output = nil
			results, responses = append(results, &output), append(responses, &response)
			work[i].Content = append(work[i].Content, ai.NewToolResponsePart(&response))
		}
	}
	room = (room - b.countMessages(work)) * 2 / 3
	limit := min(most, max(least, fairShare(results, room, b)))
	for i, result := range results {
		responses[i].Output = b.Clip(*result, limit)
	}
	return work
}

// fairShare returns the largest size to which texts can be clipped to fit room
// together. Short texts stay whole and leave more for the long ones.
func fairShare(texts []*string, room int, b Budget) int {
	sizes := make([]int, len(texts))
	for i, s := range texts {
		sizes[i] = b.Count(*s)
	}
	slices.Sort(sizes)
	limit := room
	for i, size := range sizes {
		if share := room / (len(sizes) - i); size > share {
			return share
		}
		room -= size
	}
	return limit
}
