package encoder

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"unsafe"

	"github.com/edsrzf/mmap-go"
)

// weights is a safetensors file, mapped so that only the pages in use take memory.
type weights struct {
	file    mmap.MMap
	data    []byte
	tensors map[string]tensorInfo
	// err is the first fault that tensor met.
	err error
}

type tensorInfo struct {
	Type    string `json:"dtype"`
	Offsets [2]int `json:"data_offsets"`
}

func openWeights(path string) (*weights, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	w := new(weights)
	if w.file, err = mmap.Map(f, mmap.RDONLY, 0); err != nil {
		return nil, fmt.Errorf("model.safetensors: %w", err)
	}
	if len(w.file) > 8 {
		if size := binary.LittleEndian.Uint64(w.file); size < uint64(len(w.file)-8) && json.Unmarshal(w.file[8:8+size], &w.tensors) == nil {
			w.data = w.file[8+size:]
			return w, nil
		}
	}
	return nil, errors.Join(errors.New("model.safetensors is damaged; get it again"), w.file.Unmap())
}

// tensor returns the named n numbers, where they lie.
func (w *weights) tensor(name string, n int) []float32 {
	info := cmp.Or(w.tensors[name], w.tensors["bert."+name])
	start, end := info.Offsets[0], info.Offsets[1]
	if info.Type != "F32" || n < 1 || start < 0 || end-start != 4*n || end > len(w.data) {
		w.err = cmp.Or(w.err, fmt.Errorf("model.safetensors lacks %s as %d 32-bit floats", name, n))
		return nil
	}
	return unsafe.Slice((*float32)(unsafe.Pointer(&w.data[start])), n)
}
