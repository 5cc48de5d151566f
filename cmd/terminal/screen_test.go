package terminal

import "testing"

func TestAWrappedLineKeepsItsIndent(t *testing.T) {
	for line, want := range map[string]string{"  ← one two three": "  ← one\n  two three", "    one twos": "    one twos"} {
		if got := wrapIndented(line, 12); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
