package local

import (
	"context"
	"crypto/sha256"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/usher/usher/internal/fetch"
	"github.com/usher/usher/internal/safetensors"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/models/local/gguf"
)

// conversion quantizes a model's weights as they arrive, so that the download itself never touches the disk.
type conversion struct {
	plan *gguf.Plan
	file *os.File
	// checkpointPath is where done is saved after each tensor.
	checkpointPath string
	done           checkpoint
}

// checkpoint is how far a conversion has come.
type checkpoint struct {
	// Files counts the weight files that are converted and verified.
	Files int
	// Pending are the tensors that are left of the next file, and Hash is the state of its checksum so far.
	Pending []safetensors.Tensor
	Hash    []byte
}

// convert writes source as a GGUF file in dir, or goes on with one that is half written, and returns its path.
func (r Runtime) convert(ctx context.Context, source Source, dir string) (string, error) {
	plan, err := planFor(ctx, source, dir)
	if err != nil {
		return "", err
	}
	c, err := resumeConversion(plan, dir)
	if err != nil {
		return "", err
	}
	defer c.file.Close()
	var before int64
	for i, weights := range source.Weights {
		progress := func(done, _ int64) { r.Progress("downloading "+source.Repo, before+done, source.Size()) }
		if i == c.done.Files {
			if err := c.convertFile(ctx, source.address(weights), progress); err != nil {
				return "", err
			}
		}
		before += weights.Size
	}
	return c.file.Name(), nil
}

func planFor(ctx context.Context, source Source, dir string) (*gguf.Plan, error) {
	get := func(f File) ([]byte, error) {
		path := filepath.Join(dir, f.Name)
		if err := fetch.Download(ctx, source.address(f), path, func(_, _ int64) {}); err != nil {
			return nil, err
		}
		return os.ReadFile(path)
	}
	config, err := get(source.Config)
	if err != nil {
		return nil, err
	}
	tokenizer, err := get(source.Tokenizer)
	if err != nil {
		return nil, err
	}
	return gguf.NewPlan(gguf.Source{Name: source.Name, Config: config, Tokenizer: tokenizer, PreTokenizer: source.PreTokenizer})
}

func resumeConversion(plan *gguf.Plan, dir string) (*conversion, error) {
	file, err := os.OpenFile(filepath.Join(dir, "model.gguf"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	c := &conversion{plan: plan, file: file, checkpointPath: filepath.Join(dir, "checkpoint.json")}
	info, errStat := file.Stat()
	saved, _ := os.ReadFile(c.checkpointPath) // without one, the conversion starts over
	if errStat == nil && info.Size() == plan.Size && json.Unmarshal(saved, &c.done) == nil {
		return c, nil
	}
	c.done = checkpoint{}
	_, errHeader := file.WriteAt(plan.Header, 0)
	if err := errors.Join(errHeader, c.save(), file.Truncate(plan.Size)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return c, nil
}

func (c *conversion) convertFile(ctx context.Context, weights fetch.File, progress func(done, total int64)) (err error) {
	sum := sha256.New()
	var offset int64
	if len(c.done.Pending) > 0 {
		offset = c.done.Pending[0].Start
		if err := sum.(encoding.BinaryUnmarshaler).UnmarshalBinary(c.done.Hash); err != nil {
			return err
		}
	}
	stream := fetch.Open(ctx, weights.URL, offset, progress)
	defer stream.Close()
	download := io.TeeReader(stream, sum)
	if offset == 0 {
		c.done.Pending, err = safetensors.ReadHeader(download)
		if err != nil {
			return fmt.Errorf("reading the weights: %w", err)
		}
	}
	for len(c.done.Pending) > 0 {
		c.done.Hash, _ = sum.(encoding.BinaryMarshaler).MarshalBinary() // SHA-256's never fails
		if err := c.save(); err != nil {
			return err
		}
		if err := c.plan.Convert(c.file, c.done.Pending[0], download); err != nil {
			return c.startOverIfMisfit(err)
		}
		c.done.Pending = c.done.Pending[1:]
	}
	if err := weights.Verify(sum); err != nil {
		return errors.Join(err, os.Remove(c.checkpointPath))
	}
	c.done = checkpoint{Files: c.done.Files + 1}
	return c.save()
}

// startOverIfMisfit forgets a header that turns out to be damaged, which would otherwise fail every later try.
func (c *conversion) startOverIfMisfit(err error) error {
	if errors.Is(err, gguf.ErrMisfit) {
		return errors.Join(err, os.Remove(c.checkpointPath))
	}
	return err
}

// save writes the checkpoint, once all that it covers is on disk.
func (c *conversion) save() error {
	if err := c.file.Sync(); err != nil {
		return err
	}
	data, _ := json.Marshal(c.done) // it holds only numbers and strings
	return text.Replace(c.checkpointPath, string(data))
}
