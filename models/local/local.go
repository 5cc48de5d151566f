// Package local runs models on a private Ollama that needs nothing installed.
package local

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// Runtime installs and starts what local models need, all inside one folder.
type Runtime struct {
	// Dir is the cache folder.
	Dir string
	// Progress is told what is being waited for. Total is 0 where it is unknown.
	Progress func(what string, done, total int64)
	// Releases is where Ollama's official releases are. Default GitHub.
	Releases string
}

// HasPulled reports whether the server for Ollama's library has a model, without starting it.
func (r Runtime) HasPulled(name string) bool {
	_, err := os.Stat(r.pulledMark(name))
	return err == nil
}

// MarkPulled records that the server for Ollama's library has a model. Ollama's own files differ between its versions.
func (r Runtime) MarkPulled(name string) error { return os.WriteFile(r.pulledMark(name), nil, 0o600) }

func (r Runtime) pulledMark(name string) string {
	return filepath.Join(r.Dir, "library", url.QueryEscape(name)+".pulled")
}

// ServeLibrary starts a server for models that are pulled from Ollama's library.
func (r Runtime) ServeLibrary(ctx context.Context) (*Server, error) {
	program, err := r.ollama(ctx)
	if err != nil {
		return nil, err
	}
	return serve(ctx, program, filepath.Join(r.Dir, "library"))
}

// once runs build unless it has succeeded before for dir, and returns what it
// returned then. Other processes wait for it, and take over if it dies.
func (r Runtime) once(ctx context.Context, dir string, build func() (string, error)) (string, error) {
	ready := filepath.Join(dir, "ready")
	if result, err := os.ReadFile(ready); err == nil {
		return string(result), nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	defer lock.Close()
	if free, _ := lock.TryLock(); !free { // an error will come again below
		r.Progress("waiting for another usher to finish setting up", 0, 0)
	}
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", err
	}
	if result, err := os.ReadFile(ready); err == nil {
		return string(result), nil
	}
	result, err := build()
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(ready+".part", []byte(result), 0o600); err != nil {
		return "", err
	}
	return result, os.Rename(ready+".part", ready)
}
