package encoder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/usher/usher/internal/fetch"
	"github.com/usher/usher/internal/lazy"
)

// The encoders that usher chooses between. All are under Apache-2.0.
const (
	// Default reads English, and takes 133 MB.
	Default = "sentence-transformers/all-MiniLM-L12-v2"
	// Large reads English too, and routes better from few examples. It takes 438 MB, and four or five times as long for a text.
	Large = "sentence-transformers/all-mpnet-base-v2"
	// Multilingual reads some fifty languages, and takes 480 MB.
	Multilingual = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
)

// release is the version of a repository that is downloaded.
type release struct {
	revision string
	// sums has the SHA-256 of each file that is needed. It is nil for a repository of the user's choice.
	sums map[string]string
}

func releaseOf(repo string) release {
	switch repo {
	case Default:
		return release{revision: "a50ef00143b4d5391434df20ae11632588ac25be", sums: map[string]string{
			configFile:    "bc451f333af67312ba0de5018ef1c9ba663cb18549443e568f0bd35262dc1c48",
			wordPieceFile: "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3",
			weightsFile:   "d2d541e5f101695ae495eacd867a8d025ecfe8f9674fb23aa6cf93cdb60a5542",
		}}
	case Large:
		return release{revision: "e8c3b32edf5434bc2275fc9bab85f82640a19130", sums: map[string]string{
			configFile:    "d46a3e04ded82bba22528424480697d394eeda6a27484e08c5bb2bdf5906cfa0",
			wordPieceFile: "dbd90cb94e2247bd4d4ccaecbf616d2290e66691d7d5e5bb81f063c2d0649ada",
			weightsFile:   "78c0197b6159d92658e319bc1d72e4c73a9a03dd03815e70e555c5ef05615658",
		}}
	case Multilingual:
		return release{revision: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42", sums: map[string]string{
			configFile:  "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e",
			unigramFile: "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
			weightsFile: "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
		}}
	}
	return release{revision: "main"}
}

// Source is where an encoder comes from.
type Source struct {
	// Dir is where its files are, or will be.
	Dir string
	// Repo is its Hugging Face repository, unless it is a folder of the user's.
	Repo string
}

var repoName = lazy.Regexp(`^\w[\w.-]*/\w[\w.-]*$`)

// Find reads name as a folder, or else as a repository to be kept under cache.
func Find(name, cache string) (Source, error) {
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return Source{Dir: name}, nil
	}
	if !repoName().MatchString(name) {
		return Source{}, fmt.Errorf("the encoder %q is neither a folder nor a repository such as %s", name, Default)
	}
	return Source{Dir: filepath.Join(cache, "encoders", strings.ReplaceAll(name, "/", "--")), Repo: name}, nil
}

// Present reports whether Open has nothing to download.
func (s Source) Present() bool {
	_, err := os.Stat(filepath.Join(s.Dir, weightsFile))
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
	release := releaseOf(s.Repo)
	get := func(name string, progress func(done, total int64)) error {
		file := fetch.File{URL: fetch.HuggingFace(s.Repo, release.revision, name), SHA256: release.sums[name]}
		return fetch.Download(ctx, file, filepath.Join(s.Dir, name), progress)
	}
	quiet := func(_, _ int64) {}
	if err := get(configFile, quiet); err != nil {
		return err
	}
	err := fetch.ErrNotFound
	if release.sums[unigramFile] == "" {
		err = get(wordPieceFile, quiet)
	}
	if errors.Is(err, fetch.ErrNotFound) {
		err = get(unigramFile, quiet)
	}
	if err != nil {
		return err
	}
	return get(weightsFile, progress) // it comes last, since it marks the encoder as present
}
