package encoder

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"unsafe"

	"github.com/edsrzf/mmap-go"

	"github.com/usher/usher/internal/safetensors"
)

// weights is a safetensors file, mapped so that only the pages in use take memory.
type weights struct {
	file    mmap.MMap
	tensors map[string]safetensors.Tensor
	// err is the first fault that tensor met.
	err error
}

func openWeights(path, modelType string) (*weights, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	w := &weights{tensors: map[string]safetensors.Tensor{}}
	w.file, err = mmap.Map(f, mmap.RDONLY, 0)
	if err != nil {
		return nil, fmt.Errorf("model.safetensors: %w", err)
	}
	tensors, err := safetensors.ReadHeader(bytes.NewReader(w.file))
	if err != nil {
		return nil, errors.Join(errors.New("model.safetensors is damaged; get it again"), w.file.Unmap())
	}
	for _, t := range tensors {
		w.tensors[strings.TrimPrefix(t.Name, modelType+".")] = t
	}
	return w, nil
}

// tensor returns the named n numbers, where they lie.
func (w *weights) tensor(name string, n int) []float32 {
	t := w.tensors[name]
	if t.Type != "F32" || n < 1 || t.End-t.Start != int64(4*n) || t.End > int64(len(w.file)) {
		w.err = cmp.Or(w.err, fmt.Errorf("model.safetensors lacks %s as %d 32-bit floats", name, n))
		return nil
	}
	return unsafe.Slice((*float32)(unsafe.Pointer(&w.file[t.Start])), n)
}
