package history

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/agents"
)

// throughStore returns a request as it was built and as it is rebuilt, and the bytes that were stored for that.
func throughStore(t *testing.T, said, answer, message string, tokens int) (built, rebuilt Prompt, stored int) {
	var c turn.Conversation
	for n := 1; n <= 9; n++ {
		c.Turns = append(c.Turns, turn.Exchange{Turn: n, Input: said, Answers: []turn.Answer{{Text: answer}}})
	}
	quotes := []Quote{{Of: c.Turns[0], Turn: 1, Role: agents.User, Text: "[…] " + text.Tail(said, 300), Score: 1}}
	built, _, err := Build(Request{Instructions: "Help.", Conversation: c, Quotes: quotes, Before: "[Today]", Message: message}, Budget{History: tokens})
	sources := Sources{Input: message, Turns: c.Turns, Quotes: quotes}
	blobs := new(turn.Blobs)
	data, _ := json.Marshal(built.Layout(sources, blobs))
	var layout Layout
	if err != nil || json.Unmarshal(data, &layout) != nil {
		t.Fatal(err, string(data))
	}
	rebuilt, err = layout.Rebuild(sources, func(hash string) (string, error) { return blobs.All()[hash], nil })
	if err != nil {
		t.Fatal(err)
	}
	for _, blob := range blobs.All() {
		stored += len(blob)
	}
	return built, rebuilt, stored + len(data)
}

func TestALayoutIsNoCopy(t *testing.T) {
	long := strings.Repeat("a line of 日本語 that goes on\n", 1000)
	for _, tokens := range []int{3000, 50_000, 500_000} {
		if _, _, stored := throughStore(t, "I: "+long, "You: "+long, "Now: "+long, tokens); stored > 1500 {
			t.Errorf("with %d tokens of history, %d bytes are stored", tokens, stored)
		}
	}
}

func FuzzLayout(f *testing.F) {
	f.Add(strings.Repeat("é: ab\n", 200), "an answer that is long enough: to be cited", "and a message] that is so as well", uint16(400))
	f.Fuzz(func(t *testing.T, said, answer, message string, tokens uint16) {
		built, rebuilt, _ := throughStore(t, text.Valid(said), text.Valid(answer), text.Valid(message), int(tokens))
		if diff := cmp.Diff(built.Messages(), rebuilt.Messages()); diff != "" {
			t.Error(diff)
		}
	})
}
