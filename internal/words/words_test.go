package words

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// Stored indexes are made of these words, so the faster way for ASCII must agree with the general one.
func TestASCIIIsSplitAsAnyText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		var text strings.Builder
		for range random.IntN(12) {
			text.WriteString(strings.Repeat(string(rune(random.IntN(128))), []int{1, 1, 1, 2, longest, longest + 1}[random.IntN(6)]))
		}
		want := Split(text.String() + "—")
		if got := Split(text.String()); !slices.Equal(got, want) || (got == nil) != (want == nil) {
			t.Fatalf("%q gives %q, want %q", text.String(), got, want)
		}
	}
}
