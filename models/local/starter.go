package local

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/ollama/ollama/api"
)

// Has reports whether source has been set up.
func (r Runtime) Has(source Source) bool {
	_, err := os.Stat(filepath.Join(r.Dir, source.Name, "ready"))
	return err == nil
}

// Serve starts a server that has source, after downloading and converting it if need be.
func (r Runtime) Serve(ctx context.Context, source Source) (*Server, error) {
	program, err := r.ollama(ctx)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(r.Dir, source.Name)
	setUp := func() (string, error) { return source.Revision, r.setUp(ctx, program, dir, source) }
	if _, err := r.once(ctx, dir, setUp); err != nil {
		return nil, err
	}
	return serve(ctx, program, dir)
}

func (r Runtime) setUp(ctx context.Context, program, dir string, source Source) error {
	scratch := filepath.Join(dir, "download")
	converted, err := r.convert(ctx, source, scratch)
	if err != nil {
		return fmt.Errorf("%w; run usher again to resume, or set HF_ENDPOINT to a mirror", err)
	}
	r.Progress("importing the model", 0, 0)
	if err := register(ctx, program, dir, source, converted); err != nil {
		return fmt.Errorf("importing %s into Ollama: %w", source.Repo, err)
	}
	return os.RemoveAll(scratch)
}

// register makes a GGUF file a model of the Ollama whose store is in dir.
func register(ctx context.Context, program, dir string, source Source, file string) error {
	sum, err := checksum(file)
	if err != nil {
		return err
	}
	// An interrupted set-up may have left gigabytes in the store.
	store := filepath.Join(dir, "models")
	if err := errors.Join(os.RemoveAll(store), os.MkdirAll(filepath.Join(store, "blobs"), 0o700)); err != nil {
		return err
	}
	// An upload would make a second copy. The file is moved back on failure, so that the next try need not download it.
	blob := filepath.Join(store, "blobs", "sha256-"+sum)
	if err := os.Rename(file, blob); err != nil {
		return err
	}
	if err := create(ctx, program, dir, source, "sha256:"+sum); err != nil {
		return errors.Join(err, os.Rename(blob, file))
	}
	return nil
}

func create(ctx context.Context, program, dir string, source Source, digest string) error {
	server, err := serve(ctx, program, dir)
	if err != nil {
		return err
	}
	defer server.Close()
	request := &api.CreateRequest{
		Model:      source.Name,
		Files:      map[string]string{source.Name + ".gguf": digest},
		Template:   source.Template,
		Parameters: map[string]any{"stop": []string{"<|im_end|>", "<|im_start|>"}},
	}
	finished := false
	err = server.client().Create(ctx, request, func(p api.ProgressResponse) error {
		finished = p.Status == "success"
		return nil
	})
	if err == nil && !finished { // the client takes a cut stream for a whole one
		err = errors.Join(ctx.Err(), errors.New("ollama stopped halfway"))
	}
	return err
}

func checksum(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}
