package encoder

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/usher/usher/internal/fetch"
)

// Default is an English encoder of 133 MB, under Apache-2.0.
const Default = "sentence-transformers/all-MiniLM-L12-v2"

// Source is where an encoder comes from.
type Source struct {
	// Dir is where its files are, or will be.
	Dir string
	// Repo is its Hugging Face repository, unless it is a folder of the user's.
	Repo string
}

var repoName = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*$`)

// Find reads name as a folder, or else as a repository to be kept under cache.
func Find(name, cache string) (Source, error) {
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return Source{Dir: name}, nil
	}
	if !repoName.MatchString(name) {
		return Source{}, fmt.Errorf("the encoder %q is neither a folder nor a repository such as %s", name, Default)
	}
	return Source{Dir: filepath.Join(cache, "encoders", strings.ReplaceAll(name, "/", "--")), Repo: name}, nil
}

// Present reports whether Open has nothing to download.
func (s Source) Present() bool {
	_, err := os.Stat(filepath.Join(s.Dir, "model.safetensors"))
	return s.Repo == "" || err == nil
}

// Open loads the encoder, after downloading what is missing of it.
func (s Source) Open(ctx context.Context, progress func(done, total int64)) (*Encoder, error) {
	if !s.Present() {
		if err := s.download(ctx, progress); err != nil {
			return nil, err
		}
	}
	return Load(s.Dir)
}

func (s Source) download(ctx context.Context, progress func(done, total int64)) error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(s.Dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	revision := "main"
	sums := map[string]string{}
	if s.Repo == Default {
		revision = "a50ef00143b4d5391434df20ae11632588ac25be"
		sums = map[string]string{
			"config.json":       "bc451f333af67312ba0de5018ef1c9ba663cb18549443e568f0bd35262dc1c48",
			"vocab.txt":         "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3",
			"model.safetensors": "d2d541e5f101695ae495eacd867a8d025ecfe8f9674fb23aa6cf93cdb60a5542",
		}
	}
	for _, name := range []string{"config.json", "vocab.txt", "model.safetensors"} { // the last marks it present
		file := fetch.File{URL: fetch.HuggingFace(s.Repo, revision, name), SHA256: sums[name]}
		err := fetch.Download(ctx, file, filepath.Join(s.Dir, name), func(done, total int64) {
			if name == "model.safetensors" {
				progress(done, total)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
