//go:build realmodel

package encoder

import (
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/viterin/vek/vek32"
	"golang.org/x/sync/errgroup"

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
	checkVectors(t, open(t, "sentence-transformers/all-MiniLM-L6-v2"), "testdata/reference.jsonl") // the default's shallower twin
}

// This reference is from the model itself on PyTorch and Transformers, cut in the same way.
func TestRealMultilingualVectorsMatchTheReference(t *testing.T) {
	checkVectors(t, open(t, Multilingual), "testdata/multilingual.jsonl")
}

// So is this one.
func TestRealLargeVectorsMatchTheReference(t *testing.T) {
	checkVectors(t, open(t, Large), "testdata/large.jsonl")
}

func checkVectors(t *testing.T, e *Encoder, reference string) {
	f, err := os.Open(reference)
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
	for _, repo := range []string{Default, Large} {
		b.Run(path.Base(repo), func(b *testing.B) {
			e := open(b, repo)
			for b.Loop() {
				e.Encode("Could you move my booking to the following Tuesday?") // 12 tokens
			}
		})
	}
}

// BenchmarkRealPassages embeds 1,000 passages of the most tokens that are read, on all cores.
func BenchmarkRealPassages(b *testing.B) {
	e := open(b, Default)
	passage := strings.Repeat("Staff who work part of the week earn leave in proportion to their hours. ", 12)
	for b.Loop() {
		var group errgroup.Group
		group.SetLimit(runtime.GOMAXPROCS(0))
		for range 1000 {
			group.Go(func() error {
				e.EncodePassage(passage)
				return nil
			})
		}
		_ = group.Wait() // none fails
	}
}

func TestRealDefaultReadsOnlyEnglish(t *testing.T) {
	e := open(t, Default)
	for text, want := range map[string]bool{
		"where is my parcel?": true, "my kubectl rollout is stuck on nginx": true, "refund": true,
		"wo bleibt mein Paket?": false, "dov'è il mio pacco?": false, "我的包裹在哪里": false, "где моя посылка": false,
	} {
		if e.Reads(text) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}
