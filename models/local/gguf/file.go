// Package gguf converts a Llama-like model from Hugging Face's layout to a
// quantized GGUF file, one tensor at a time and in any order.
//
// Current versions of Ollama neither import such models nor export their GGUF
// writer, while every version runs a finished file.
package gguf

import (
	"encoding/binary"
	"math"
)

// alignment is the multiple of bytes at which each tensor starts.
const alignment = 32

// The types of metadata values, as the format numbers them.
const (
	typeUint32  uint32 = 4
	typeInt32   uint32 = 5
	typeFloat32 uint32 = 6
	typeBool    uint32 = 7
	typeString  uint32 = 8
	typeArray   uint32 = 9
)

// metadata collects the keys and values with which a file starts.
type metadata struct {
	count   uint64
	encoded []byte
}

func (m *metadata) add(key string, valueType uint32, value []byte) {
	m.count++
	m.encoded = appendString(m.encoded, key)
	m.encoded = binary.LittleEndian.AppendUint32(m.encoded, valueType)
	m.encoded = append(m.encoded, value...)
}

func (m *metadata) addString(key, value string) { m.add(key, typeString, appendString(nil, value)) }

func (m *metadata) addUint(key string, value int) {
	m.add(key, typeUint32, binary.LittleEndian.AppendUint32(nil, uint32(value)))
}

func (m *metadata) addFloat(key string, value float32) {
	m.add(key, typeFloat32, binary.LittleEndian.AppendUint32(nil, math.Float32bits(value)))
}

func (m *metadata) addFalse(key string) { m.add(key, typeBool, []byte{0}) }

func (m *metadata) addStrings(key string, values []string) {
	array := arrayHeader(typeString, len(values))
	for _, value := range values {
		array = appendString(array, value)
	}
	m.add(key, typeArray, array)
}

func (m *metadata) addInts(key string, values []int32) {
	array := arrayHeader(typeInt32, len(values))
	for _, value := range values {
		array = binary.LittleEndian.AppendUint32(array, uint32(value))
	}
	m.add(key, typeArray, array)
}

func arrayHeader(itemType uint32, length int) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint32(nil, itemType), uint64(length))
}

func appendString(data []byte, s string) []byte {
	return append(binary.LittleEndian.AppendUint64(data, uint64(len(s))), s...)
}

// layOut returns the file's header and its whole size, and sets where each tensor starts.
func layOut(m metadata, tensors []*tensor) (header []byte, size int64) {
	const version = 3
	header = binary.LittleEndian.AppendUint32([]byte("GGUF"), version)
	header = binary.LittleEndian.AppendUint64(header, uint64(len(tensors)))
	header = binary.LittleEndian.AppendUint64(header, m.count)
	header = append(header, m.encoded...)
	for _, t := range tensors {
		shape := []int{t.columns, t.rows}
		if t.rows == 1 {
			shape = shape[:1]
		}
		header = appendString(header, t.name)
		header = binary.LittleEndian.AppendUint32(header, uint32(len(shape)))
		for _, length := range shape {
			header = binary.LittleEndian.AppendUint64(header, uint64(length))
		}
		header = binary.LittleEndian.AppendUint32(header, t.encoding.id)
		header = binary.LittleEndian.AppendUint64(header, uint64(size))
		t.offset = size
		size += aligned(int64(t.rows * t.rowBytes()))
	}
	dataStart := aligned(int64(len(header)))
	for _, t := range tensors {
		t.offset += dataStart
	}
	return header, dataStart + size
}

func aligned(n int64) int64 { return (n + alignment - 1) / alignment * alignment }
