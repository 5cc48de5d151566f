// Package safetensors reads the header of a file of model weights in Hugging Face's format.
package safetensors

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// maxHeaderBytes is the format's own limit.
const maxHeaderBytes = 100_000_000

// Tensor says where one tensor lies in a file.
type Tensor struct {
	Name string
	// Type is the format's name for its numbers, such as F32 or BF16.
	Type string
	// Start and End count bytes from the start of the file.
	Start, End int64
}

// ReadHeader returns the tensors of the file that r starts, in the file's order. It reads no further than the header.
func ReadHeader(r io.Reader) ([]Tensor, error) {
	var size uint64
	if err := binary.Read(r, binary.LittleEndian, &size); err != nil {
		return nil, err
	}
	if size > maxHeaderBytes {
		return nil, errors.New("it is not a safetensors file")
	}
	header := make([]byte, size)
	if _, err := io.ReadFull(r, header); err != nil {
		return nil, err
	}
	var entries map[string]struct {
		Type    string   `json:"dtype"`
		Offsets [2]int64 `json:"data_offsets"`
	}
	if err := json.Unmarshal(header, &entries); err != nil {
		return nil, fmt.Errorf("it is not a safetensors file: %w", err)
	}
	delete(entries, "__metadata__")
	dataStart := 8 + int64(size)
	var tensors []Tensor
	for name, e := range entries {
		if e.Offsets[0] < 0 || e.Offsets[1] < e.Offsets[0] {
			return nil, fmt.Errorf("the tensor %s lies outside the file", name)
		}
		tensors = append(tensors, Tensor{Name: name, Type: e.Type, Start: dataStart + e.Offsets[0], End: dataStart + e.Offsets[1]})
	}
	slices.SortFunc(tensors, func(a, b Tensor) int { return cmp.Compare(a.Start, b.Start) })
	return tensors, nil
}
