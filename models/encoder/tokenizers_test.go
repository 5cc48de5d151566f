package encoder

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestUnigramTakesTheLikeliestPieces(t *testing.T) {
	path := filepath.Join(t.TempDir(), unigramFile)
	vocabulary := `{"model": {"type": "Unigram", "vocab": [["<s>", 0], ["<pad>", 0], ["</s>", 0], ["<unk>", 0],
		["▁", -2], ["▁ab", -5], ["▁a", -1], ["bc", -1], ["c", -1], ["b", -9], ["é", -1]]}}`
	if err := os.WriteFile(path, []byte(vocabulary), 0o600); err != nil {
		t.Fatal(err)
	}
	tokenizer, err := loadUnigram(path, 11)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"":            "[0 2]",
		"abc":         "[0 6 7 2]", // the longest first piece would give 5 8
		" ab\u200bａ ": "[0 5 6 2]", //nolint:gocritic // the spaces are what is tested
		"e\u0301xyzc": "[0 4 10 3 8 2]",
		"</s>":        "[0 4 3 2]",
	} {
		if got := fmt.Sprint(tokenizer.split(text, sentenceTokens)); got != want {
			t.Errorf("%q: %s, want %s", text, got, want)
		}
	}
	if got := len(tokenizer.split(strings.Repeat("c", 1<<20), sentenceTokens)); got != sentenceTokens {
		t.Errorf("a long word has %d tokens", got)
	}
}
