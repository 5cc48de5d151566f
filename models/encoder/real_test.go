//go:build realmodel

package encoder

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/viterin/vek/vek32"

	"github.com/usher/usher/internal/text"
)

func open(tb testing.TB, repo string) *Encoder {
	cache, err := os.UserCacheDir()
	if err != nil {
		tb.Fatal(err)
	}
	source, _ := Find(repo, filepath.Join(cache, "usher"))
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
	e := open(t, "sentence-transformers/all-MiniLM-L6-v2") // the default's shallower twin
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

func TestRealDefaultKnowsAParaphrase(t *testing.T) {
	e := open(t, Default)
	question := e.Encode("I want my money back")
	alike := vek32.Dot(question, e.Encode("Please refund me"))
	unlike := vek32.Dot(question, e.Encode("I want my back scratched"))
	if alike < unlike+0.1 {
		t.Errorf("similarity to a paraphrase %v, and to the same words %v", alike, unlike)
	}
}

func BenchmarkRealEncode(b *testing.B) {
	e := open(b, Default)
	for b.Loop() {
		e.Encode("Could you move my booking to the following Tuesday?") // 12 tokens
	}
}
