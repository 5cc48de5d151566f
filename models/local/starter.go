package local

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ollama/ollama/api"

	"github.com/usher/usher/internal/fetch"
)

// Source is a model in a Hugging Face repository, pinned file by file.
type Source struct {
	Name, Repo, Revision string
	// Files maps names to SHA-256 checksums.
	Files map[string]string
	// Size is the download in bytes.
	Size int64
}

// Starter is the model that needs nothing installed.
func Starter() Source {
	return Source{
		Name:     "smollm2",
		Repo:     "HuggingFaceTB/SmolLM2-1.7B-Instruct",
		Revision: "31b70e2e869a7173562077fd711b654946d38674",
		Size:     3_424_887_967,
		Files: map[string]string{
			"config.json":             "994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea",
			"generation_config.json":  "87b916edaaab66b3899b9d0dd0752727dff6666686da0504d89ae0a6e055a013",
			"model.safetensors":       "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8",
			"special_tokens_map.json": "2b7379f3ae813529281a5c602bc5a11c1d4e0a99107aaa597fe936c1e813ca52",
			"tokenizer.json":          "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
			"tokenizer_config.json":   "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df",
		},
	}
}

// chatML has no tools, so the model gets the prompted format like any other without them.
const chatML = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"

// Has reports whether source has been set up.
func (r Runtime) Has(source Source) bool {
	_, err := os.Stat(filepath.Join(r.Dir, source.Name, "ready"))
	return err == nil
}

// Serve starts a server that has source, after downloading and importing it if need be.
func (r Runtime) Serve(ctx context.Context, source Source) (*Server, error) {
	program, err := r.ollama(ctx)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(r.Dir, source.Name)
	if _, err := r.once(ctx, dir, func() (string, error) { return source.Revision, r.setUp(ctx, program, dir, source) }); err != nil {
		return nil, err
	}
	return serve(ctx, program, dir)
}

func (r Runtime) setUp(ctx context.Context, program, dir string, source Source) error {
	models := filepath.Join(dir, "models")
	digests, downloads := map[string]string{}, map[string]bool{}
	for name, sum := range source.Files {
		// Straight into Ollama's store, which saves a second copy of the weights.
		file := fetch.File{URL: fetch.HuggingFace(source.Repo, source.Revision, name), SHA256: sum}
		err := fetch.Download(ctx, file, filepath.Join(models, "blobs", "sha256-"+sum), func(done, total int64) {
			if total > source.Size/2 {
				r.Progress("downloading "+source.Repo, done, total)
			}
		})
		if err != nil {
			return fmt.Errorf("%w; run usher again to resume, or set HF_ENDPOINT to a mirror", err)
		}
		digests[name], downloads["sha256-"+sum] = "sha256:"+sum, true
	}
	if err := sweep(models, downloads); err != nil { // gigabytes from an interrupted import
		return err
	}
	if err := nameSplitter(filepath.Join(models, "blobs"), digests); err != nil {
		return err
	}
	if err := r.convert(ctx, program, dir, source.Name, digests); err != nil {
		return fmt.Errorf("importing %s, which needs about 11 GB free in %s: %w", source.Repo, r.Dir, err)
	}
	used, err := blobsOf(filepath.Join(models, "manifests", "registry.ollama.ai", "library", source.Name, "latest"))
	if err != nil {
		return err
	}
	return sweep(models, used)
}

// nameSplitter rewrites the tokenizer so that Ollama recognizes how it splits
// words. Ollama does not know SmolLM's way, and its default cuts "it's" and
// "a_b" into pieces that the model has never seen. Qwen's is nearly the same.
func nameSplitter(blobs string, digests map[string]string) error {
	const qwen = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	digest, ok := digests["tokenizer.json"]
	if !ok {
		return nil
	}
	data, err := os.ReadFile(filepath.Join(blobs, blobName(digest)))
	if err != nil {
		return err
	}
	var tokenizer map[string]json.RawMessage
	if err := json.Unmarshal(data, &tokenizer); err != nil {
		return err
	}
	tokenizer["pre_tokenizer"] = fmt.Appendf(nil, `{"type": "Sequence", "pretokenizers": [{"type": "Split", "pattern": {"Regex": %q}}]}`, qwen)
	if data, err = json.Marshal(tokenizer); err != nil {
		return err
	}
	digests["tokenizer.json"] = fmt.Sprintf("sha256:%x", sha256.Sum256(data))
	return os.WriteFile(filepath.Join(blobs, blobName(digests["tokenizer.json"])), data, 0o600)
}

func blobName(digest string) string { return strings.Replace(digest, ":", "-", 1) }

func (r Runtime) convert(ctx context.Context, program, dir, name string, digests map[string]string) error {
	server, err := serve(ctx, program, dir)
	if err != nil {
		return err
	}
	defer server.Close()
	finished := false
	err = server.client().Create(ctx, &api.CreateRequest{
		Model: name, Files: digests, Quantize: "q4_K_M", Template: chatML,
		Parameters: map[string]any{"stop": []string{"<|im_end|>", "<|im_start|>"}},
	}, func(p api.ProgressResponse) error {
		finished = p.Status == "success"
		if p.Total > 0 {
			r.Progress("compressing the model", p.Completed, p.Total)
		} else {
			r.Progress("importing the model", 0, 0)
		}
		return nil
	})
	if err == nil && !finished { // the client takes a cut stream for a whole one
		err = errors.Join(ctx.Err(), errors.New("ollama stopped halfway"))
	}
	return err
}

// blobsOf returns the names of the files that a manifest refers to.
func blobsOf(manifest string) (map[string]bool, error) {
	data, err := os.ReadFile(manifest)
	if err != nil {
		return nil, err
	}
	type layer struct{ Digest string }
	var m struct {
		Config layer
		Layers []layer
	}
	if err := json.Unmarshal(data, &m); err != nil {
		return nil, err
	}
	names := map[string]bool{}
	for _, l := range append(m.Layers, m.Config) {
		names[blobName(l.Digest)] = true
	}
	return names, nil
}

// sweep removes scratch folders, and all blobs but keep. Ollama's own pruning spares recent ones.
func sweep(models string, keep map[string]bool) error {
	for _, dir := range []string{models, filepath.Join(models, "blobs")} {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, e := range entries {
			if keep[e.Name()] || e.Name() == "blobs" || e.Name() == "manifests" {
				continue
			}
			if err := os.RemoveAll(filepath.Join(dir, e.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}
