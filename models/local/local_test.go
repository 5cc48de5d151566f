//go:build linux

package local

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/ollama/ollama/api"
	"github.com/ollama/ollama/fs/gguf"
	"github.com/ollama/ollama/template"
	"github.com/x448/float16"

	"github.com/usher/usher/internal/safetensors"
)

// TestMain lets the test binary stand in for Ollama, and for an usher that gets killed.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "serve":
		fakeOllama()
	case "hold":
		server := must(serve(context.Background(), os.Args[0], os.Args[1]))
		fmt.Println(server.URL.Host)
		time.Sleep(time.Minute)
	default:
		m.Run()
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(name, content string) {
	must(0, os.MkdirAll(filepath.Dir(name), 0o700))
	must(0, os.WriteFile(name, []byte(content), 0o700))
}

// fakeOllama follows the rules of version 0.40's /api/create: it takes a finished
// GGUF file from its own store, and neither imports safetensors nor quantizes.
func fakeOllama() {
	if os.Getenv("OLLAMA_NO_CLOUD") != "1" || os.Getenv("OPENAI_API_KEY") != "" || !strings.HasPrefix(os.Getenv("OLLAMA_HOST"), "127.0.0.1:") {
		panic("not private")
	}
	panic(http.ListenAndServe(os.Getenv("OLLAMA_HOST"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var create api.CreateRequest
		if json.NewDecoder(r.Body).Decode(&create) != nil {
			return
		}
		if err := fakeCreate(os.Getenv("OLLAMA_MODELS"), create); err != nil {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"error": %q}`, err)
			return
		}
		fmt.Fprintln(w, `{"status": "success"}`)
	})))
}

func fakeCreate(models string, create api.CreateRequest) error {
	if create.Quantize != "" || len(create.Files) != 1 || os.Getenv("REFUSE_CREATE") != "" {
		return errors.New("quantize GGUF models with llama.cpp tools before importing")
	}
	for _, digest := range create.Files {
		blob := filepath.Join(models, "blobs", strings.Replace(digest, ":", "-", 1))
		if digest != fmt.Sprintf("sha256:%x", sha256.Sum256(must(os.ReadFile(blob)))) {
			return errors.New("digest mismatch")
		}
		if _, err := gguf.Open(blob); err != nil {
			return fmt.Errorf("supplied file was not in GGUF format: %w", err)
		}
		write(filepath.Join(models, "manifests-v2", create.Model), digest)
	}
	_, err := template.Parse(create.Template)
	return err
}

const (
	tinyConfig = `{"model_type": "smollm3", "num_hidden_layers": 1, "hidden_size": 64, "intermediate_size": 32, "num_attention_heads": 8,
		"num_key_value_heads": 2, "max_position_embeddings": 128, "vocab_size": 300, "rope_theta": 5000000.0, "rms_norm_eps": 1e-06, "eos_token_id": 3}`
	tinyTokenizer = `{"model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]},
		"added_tokens": [{"id": 3, "content": "<|im_end|>", "special": true}, {"id": 4, "content": "<think>"}]}`
)

// tinyWeight is the weight at a place of any tensor of the tiny model. It is exact in bfloat16.
func tinyWeight(row, column int) float32 { return float32((row*37+column*11)%101-50) / 64 }

// tinyWeights returns the tiny model's safetensors file.
func tinyWeights() []byte {
	const layer = "model.layers.0."
	shapes := map[string][2]int{
		"model.embed_tokens": {300, 64}, "model.norm": {1, 64}, layer + "input_layernorm": {1, 64}, layer + "post_attention_layernorm": {1, 64},
		layer + "self_attn.q_proj": {64, 64}, layer + "self_attn.k_proj": {16, 64}, layer + "self_attn.v_proj": {16, 64}, layer + "self_attn.o_proj": {64, 64},
		layer + "mlp.gate_proj": {32, 64}, layer + "mlp.up_proj": {32, 64}, layer + "mlp.down_proj": {64, 32},
	}
	var data []byte
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		start := len(data)
		shape := shapes[name]
		for i := range shape[0] * shape[1] {
			data = binary.LittleEndian.AppendUint16(data, uint16(math.Float32bits(tinyWeight(i/shape[1], i%shape[1]))>>16))
		}
		entries = append(entries, fmt.Sprintf(`"%s.weight": {"dtype": "BF16", "data_offsets": [%d, %d]}`, name, start, len(data)))
	}
	header := "{" + strings.Join(entries, ",") + "}"
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), []byte(header), data)
}

// world is a loopback Hugging Face and release page, and a machine with nothing on its PATH.
type world struct {
	Runtime
	source Source
	bin    string

	mu    sync.Mutex
	files map[string][]byte
	log   []string
	// cut, if set, answers for the weights with so many bytes, and then only with errors.
	cut int
}

func ollamaScript() string { return "#!/bin/sh\nexec " + must(os.Executable()) + " serve\n" }

func newWorld(t *testing.T) *world {
	var archive bytes.Buffer
	compressed := must(zstd.NewWriter(&archive))
	files := tar.NewWriter(compressed)
	must(0, files.WriteHeader(&tar.Header{Name: "bin/ollama", Mode: 0o755, Size: int64(len(ollamaScript()))}))
	must(files.Write([]byte(ollamaScript())))
	must(0, files.WriteHeader(&tar.Header{Name: "lib/libggml.so", Typeflag: tar.TypeSymlink, Linkname: "libggml.so.0"}))
	must(0, files.Close())
	must(0, compressed.Close())
	w := &world{bin: t.TempDir(), files: map[string][]byte{
		"config.json": []byte(tinyConfig), "tokenizer.json": []byte(tinyTokenizer), "weights": tinyWeights(), releaseAsset(): archive.Bytes(),
		"sha256sum.txt": fmt.Appendf(nil, "%x  ./%s\n", sha256.Sum256(archive.Bytes()), releaseAsset()),
	}}
	server := httptest.NewServer(w)
	t.Cleanup(server.Close)
	pinned := func(name string) File {
		return File{Name: name, SHA256: fmt.Sprintf("%x", sha256.Sum256(w.files[name]))}
	}
	w.source = SmolLM3()
	w.source.Name = "tiny"
	w.source.Config = pinned("config.json")
	w.source.Tokenizer = pinned("tokenizer.json")
	w.source.Weights = []File{pinned("weights")}
	w.Runtime = Runtime{Dir: t.TempDir(), Releases: server.URL, Progress: func(string, int64, int64) {}}
	t.Setenv("PATH", w.bin)
	t.Setenv("HF_ENDPOINT", server.URL)
	t.Setenv("OPENAI_API_KEY", "secret")
	t.Setenv("OLLAMA_HOST", "localhost:1")
	return w
}

func (w *world) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	name := path.Base(r.URL.Path)
	w.log = append(w.log, strings.TrimSpace(name+" "+r.Header.Get("Range")))
	switch {
	case name != "weights" || w.cut == 0:
		http.ServeContent(rw, r, name, time.Time{}, bytes.NewReader(w.files[name]))
	case r.Header.Get("Range") != "":
		rw.WriteHeader(http.StatusServiceUnavailable)
	default:
		rw.Header().Set("Content-Length", fmt.Sprint(len(w.files[name])))
		_, _ = rw.Write(w.files[name][:w.cut])
	}
}

func (w *world) start(ctx context.Context) error {
	server, err := w.Serve(ctx, w.source)
	if err == nil {
		server.Close()
	}
	return err
}

func TestTwoSetUpsAtOnceDownloadOnceAndLeaveNothingOver(t *testing.T) {
	w := newWorld(t)
	var group sync.WaitGroup
	for range 2 {
		group.Go(func() { must(0, w.start(t.Context())) })
	}
	group.Wait()
	if got, want := strings.Join(w.log, ", "), "sha256sum.txt, "+releaseAsset()+", config.json, tokenizer.json, weights"; got != want {
		t.Errorf("downloads: %s, want %s", got, want)
	}
	blobs := must(os.ReadDir(filepath.Join(w.Dir, "tiny/models/blobs")))
	_, errScratch := os.Stat(filepath.Join(w.Dir, "tiny/download"))
	if len(blobs) != 1 || errScratch == nil || !w.Has(w.source) {
		t.Errorf("blobs: %v; scratch: %v", blobs, errScratch)
	}
}

// blob returns the path of the GGUF file that has been set up.
func (w *world) blob() string {
	return must(filepath.Glob(filepath.Join(w.Dir, "tiny/models/blobs/*")))[0]
}

func TestTheStarterIsSetUpOnACurrentOllama(t *testing.T) {
	w := newWorld(t)
	write(filepath.Join(w.bin, "ollama"), ollamaScript())
	must(0, w.start(t.Context()))
	file := must(gguf.Open(w.blob()))
	defer file.Close()
	got := fmt.Sprint(file.KeyValue("general.architecture").String(), " ", file.KeyValue("tokenizer.ggml.pre").String(),
		file.KeyValue("tokenizer.ggml.tokens").Strings()[:5], file.KeyValue("tokenizer.ggml.token_type").Ints()[:5],
		file.KeyValue("tokenizer.ggml.merges").Strings(), file.KeyValue("attention.head_count_kv").Uint(), file.NumTensors())
	if want := "smollm3 smaug-bpe[a b ab <|im_end|> <think>] [1 1 1 3 4] [a b] 2 11"; got != want {
		t.Errorf("metadata: %s, want %s", got, want)
	}
	same := func(row int) int { return row }
	for name, c := range map[string]struct {
		sourceRow func(int) int
		tolerance float64
	}{
		"output_norm.weight":    {same, 0},
		"token_embd.weight":     {same, 0.004},
		"blk.0.ffn_down.weight": {same, 0.13},
		"blk.0.attn_k.weight":   {func(row int) int { return row/8*8 + []int{0, 4, 1, 5, 2, 6, 3, 7}[row%8] }, 0.13},
	} {
		info, data, err := file.TensorReader(name)
		must(0, err)
		columns := int(info.Shape[0])
		for i, got := range dequantize(info.Type, must(io.ReadAll(data))) {
			if want := tinyWeight(c.sourceRow(i/columns), i%columns); math.Abs(float64(got-want)) > c.tolerance {
				t.Fatalf("%s[%d] = %v, want %v", name, i, got, want)
			}
		}
	}
}

func dequantize(kind gguf.TensorType, data []byte) (weights []float32) {
	if kind == gguf.TensorTypeF32 {
		weights = make([]float32, len(data)/4)
		must(binary.Decode(data, binary.LittleEndian, weights))
		return weights
	}
	size := map[gguf.TensorType]int{gguf.TensorTypeQ4_0: 18, gguf.TensorTypeQ8_0: 34}[kind]
	for block := range slices.Chunk(data, size) {
		scale := float16.Frombits(binary.LittleEndian.Uint16(block)).Float32()
		for i := range 32 {
			if kind == gguf.TensorTypeQ8_0 {
				weights = append(weights, scale*float32(int8(block[2+i])))
			} else {
				weights = append(weights, scale*float32(int(block[2+i%16]>>(i/16*4)&15)-8))
			}
		}
	}
	return weights
}

func TestAFailedImportIsNotDownloadedAgain(t *testing.T) {
	w := newWorld(t)
	t.Setenv("REFUSE_CREATE", "1")
	if err := w.start(t.Context()); err == nil || !strings.Contains(err.Error(), "importing") {
		t.Fatalf("first try: %v", err)
	}
	t.Setenv("REFUSE_CREATE", "")
	w.log = nil
	must(0, w.start(t.Context()))
	if w.log != nil {
		t.Errorf("second try: %v", w.log)
	}
}

func TestWhatSuitsAMachine(t *testing.T) {
	for machine, want := range map[Machine]string{
		{Memory: 24 * gigabyte, Cores: 2}:                               "qwen3.5:2b smollm3",
		{Memory: 16 * gigabyte, Cores: 8}:                               "qwen3.5:4b smollm3",
		{Memory: 64 * gigabyte, Cores: 32}:                              "qwen3.5:9b smollm3",
		{Memory: 8 * gigabyte, Cores: 2, GraphicsMemory: 12 * gigabyte}: "qwen3.5:9b smollm3",
		{Memory: 4 * gigabyte, Cores: 16}:                               "qwen3.5:0.8b smollm2",
	} {
		if got := machine.Suitable()[0].Name + " " + machine.Starter().Name; got != want {
			t.Errorf("%+v: %s, want %s", machine, got, want)
		}
	}
}

func TestAnInterruptedDownloadResumes(t *testing.T) {
	w := newWorld(t)
	w.cut = 45000
	if err := w.start(t.Context()); err == nil || !strings.Contains(err.Error(), "again to resume") || w.Has(w.source) {
		t.Fatalf("first try: %v", err)
	}
	w.cut = 0
	w.log = nil
	must(0, w.start(t.Context()))
	// It goes on from the start of the tensor in which it was cut.
	tensors := must(safetensors.ReadHeader(bytes.NewReader(w.files["weights"])))
	cut := tensors[slices.IndexFunc(tensors, func(t safetensors.Tensor) bool { return t.End > 45000 })]
	if got := strings.Join(w.log, ", "); got != fmt.Sprintf("weights bytes=%d-", cut.Start) || cut.Start < 40000 {
		t.Errorf("second try: %s", got)
	}
	whole := newWorld(t)
	must(0, whole.start(t.Context()))
	if filepath.Base(w.blob()) != filepath.Base(whole.blob()) {
		t.Error("the file differs from one that was made in one go")
	}
}

func TestAWrongChecksumIsRefusedAndNotKept(t *testing.T) {
	for _, name := range []string{"weights", releaseAsset()} {
		w := newWorld(t)
		w.files[name][len(w.files[name])-9]++
		if err := w.start(t.Context()); err == nil || !strings.Contains(err.Error(), "checksum") {
			t.Errorf("%s: %v", name, err)
		}
		w.files[name][len(w.files[name])-9]--
		must(0, w.start(t.Context()))
	}
}

func TestOllamaComesFromPathThenCondaForge(t *testing.T) {
	w := newWorld(t)
	write(filepath.Join(w.Dir, "script"), ollamaScript())
	write(filepath.Join(w.bin, "mamba"), "#!/bin/sh\nexit 1\n")
	write(filepath.Join(w.bin, "pixi"), `#!/bin/sh
PATH=/usr/bin:/bin; case "$*" in *conda-forge*ollama=*) install -D `+w.Dir+`/script "$PIXI_HOME/envs/ollama/bin/ollama";; esac`)
	if got := must(w.ollama(t.Context())); !strings.HasSuffix(got, "conda/envs/ollama/bin/ollama") || w.log != nil {
		t.Errorf("with pixi: %s, after %v", got, w.log)
	}
	write(filepath.Join(w.bin, "ollama"), ollamaScript())
	if got := must(w.ollama(t.Context())); filepath.Dir(got) != w.bin {
		t.Errorf("with one on PATH: %s", got)
	}
}

func TestTheServerDiesWithUs(t *testing.T) {
	holder := exec.CommandContext(t.Context(), must(os.Executable()), t.TempDir(), "hold")
	output := must(holder.StdoutPipe())
	must(0, holder.Start())
	var address string
	must(fmt.Fscan(output, &address))
	must(0, holder.Process.Kill())
	_ = holder.Wait()
	for range 500 {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err != nil {
			return
		}
		conn.Close()
		time.Sleep(10 * time.Millisecond)
	}
	t.Error("the server outlived a killed usher")
}
