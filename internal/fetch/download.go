package fetch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// ErrNotFound is the error of a file that the server does not have.
var ErrNotFound = errors.New("404 Not Found")

// File is something to download.
type File struct {
	URL string
	// SHA256 is the checksum in hex. Without one, any content is accepted.
	SHA256 string
}

// HuggingFace returns the address of a file in a model's repository, on HF_ENDPOINT if that is set.
func HuggingFace(repo, revision, name string) string {
	endpoint := strings.TrimSuffix(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
	return fmt.Sprintf("%s/%s/resolve/%s/%s", endpoint, repo, revision, name)
}

// Download puts f at path, unless it is there. A download that was interrupted
// goes on where it stopped. The caller keeps others away from path.
func Download(ctx context.Context, f File, path string, progress func(done, total int64)) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	part, err := os.OpenFile(path+".part", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer part.Close()
	sum := sha256.New()
	have, err := io.Copy(sum, part)
	if err != nil {
		return err
	}
	rest := Open(ctx, f.URL, have, progress)
	defer rest.Close()
	if _, err := io.CopyBuffer(io.MultiWriter(part, sum), rest, make([]byte, 1<<20)); err != nil {
		return err
	}
	if err := errors.Join(part.Sync(), part.Close()); err != nil {
		return err
	}
	if err := f.Verify(sum); err != nil {
		return errors.Join(err, os.Remove(part.Name()))
	}
	return os.Rename(part.Name(), path)
}

// Verify compares the file's checksum with that of what was downloaded.
func (f File) Verify(downloaded hash.Hash) error {
	got := hex.EncodeToString(downloaded.Sum(nil))
	if f.SHA256 != "" && got != f.SHA256 {
		return fmt.Errorf("%s has the checksum %s and not %s; try again", f.URL, got, f.SHA256)
	}
	return nil
}
