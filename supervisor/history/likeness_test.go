package history

import (
	"slices"
	"strings"
	"testing"
)

func TestAMessageIsSplitBetweenSentences(t *testing.T) {
	for message, want := range map[string][]string{
		"":                       nil,
		"Hello. How is the cat?": nil,
		"Hi! It has been a long week here. I went to Rome for two days. Bye!": {"Hi! It has been a long week here.", "I went to Rome for two days. Bye!"},
		"我上周去了罗马，住了两天。那里的天气非常好，也不太热。":                                         {"我上周去了罗马，住了两天。", "那里的天气非常好，也不太热。"},
	} {
		if got := partsOf(message); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", message, got, want)
		}
	}
	if parts := partsOf(strings.Repeat("This is one of many sentences. ", 5000)); len(parts) != mostParts {
		t.Errorf("a long message has %d parts", len(parts))
	}
}
