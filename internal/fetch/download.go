package fetch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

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
	// A connection that broke is tried again for as long as each try gets further.
	for furthest := int64(0); ; {
		reached, err := resume(ctx, f.URL, part, progress)
		if err == nil {
			break
		} else if reached <= furthest || ctx.Err() != nil {
			return fmt.Errorf("downloading %s: %w", f.URL, err)
		}
		furthest = reached
	}
	sum := sha256.New()
	if _, err := io.Copy(sum, io.NewSectionReader(part, 0, 1<<62)); err != nil {
		return err
	}
	if err := errors.Join(part.Sync(), part.Close()); err != nil {
		return err
	}
	if got := hex.EncodeToString(sum.Sum(nil)); f.SHA256 != "" && got != f.SHA256 {
		return errors.Join(fmt.Errorf("%s has the checksum %s and not %s; try again", f.URL, got, f.SHA256), os.Remove(part.Name()))
	}
	return os.Rename(part.Name(), path)
}

// resume appends the rest of url to part, and returns how far it got, or 0 if nothing came.
func resume(ctx context.Context, url string, part *os.File, progress func(done, total int64)) (int64, error) {
	have, err := part.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, err
	}
	if have > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", have))
	}
	resp, err := (&http.Client{Transport: Patient{Silence: 5 * time.Minute}}).Do(req)
	if err != nil {
		return 0, cmp.Or(errors.Unwrap(err), err) // without the address, which the caller adds
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusRequestedRangeNotSatisfiable:
		return have, nil // it was whole already
	case http.StatusPartialContent:
	case http.StatusOK:
		have = 0
		if err := part.Truncate(0); err != nil {
			return 0, err
		}
	default:
		return 0, errors.New(resp.Status)
	}
	count := &counter{have, have + resp.ContentLength, progress}
	_, err = io.CopyBuffer(io.NewOffsetWriter(part, have), io.TeeReader(resp.Body, count), make([]byte, 1<<20))
	return count.done, err
}

type counter struct {
	done, total int64
	report      func(done, total int64)
}

func (c *counter) Write(p []byte) (int, error) {
	c.done += int64(len(p))
	c.report(c.done, c.total)
	return len(p), nil
}
