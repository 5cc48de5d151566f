//go:build realmodel

package encoder

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/usher/usher/internal/text"
)

func openDefault(tb testing.TB) *Encoder {
	cache, err := os.UserCacheDir()
	if err != nil {
		tb.Fatal(err)
	}
	source, _ := Find(Default, filepath.Join(cache, "usher"))
	e, err := source.Open(tb.Context(), func(_, _ int64) {})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(e.Close)
	return e
}

// The reference is the start of each vector from the model's ONNX export on
// onnxruntime, with Hugging Face's tokenizer cut at 64 tokens.
func TestRealVectorsMatchTheReference(t *testing.T) {
	e := openDefault(t)
	f, err := os.Open("testdata/reference.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	checked := 0
	err = text.JSONLines(f.Name(), f, func(_ int, c struct {
		Text  string
		Start []float32
	}) error {
		checked++
		if diff := cmp.Diff(c.Start, e.Encode(c.Text)[:len(c.Start)], cmpopts.EquateApprox(0, 1e-4)); diff != "" {
			t.Errorf("%q (-want +got):\n%s", c.Text, diff)
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Errorf("%d vectors checked: %v", checked, err)
	}
}

func BenchmarkRealEncode(b *testing.B) {
	e := openDefault(b)
	for b.Loop() {
		e.Encode("Could you move my booking to the following Tuesday?") // 12 tokens
	}
}
