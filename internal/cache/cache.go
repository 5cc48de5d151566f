// Package cache keeps on disk what can be computed again. Nothing depends on it, so its errors are ignored.
package cache

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"time"
)

// Dir is a cache's folder, or "" for none. Each file holds the key of its content, and ends with a checksum.
type Dir string

const day = 24 * time.Hour

// Load reads a file's value, and reports whether it was there, whole, and saved under key.
func (d Dir) Load(name, key string, into any) bool {
	if d == "" {
		return false
	}
	path := filepath.Join(string(d), name)
	data, err := os.ReadFile(path)
	if err != nil || len(data) < crc32.Size {
		return false
	}
	// Damaged numbers would decode as well as any, and give wrong results without a word.
	content := data[:len(data)-crc32.Size]
	if crc32.ChecksumIEEE(content) != binary.BigEndian.Uint32(data[len(content):]) {
		return false
	}
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > day {
		_ = os.Chtimes(path, time.Time{}, time.Now()) // what is in use must not be swept
	}
	var stored string
	decoder := gob.NewDecoder(bytes.NewReader(content))
	return decoder.Decode(&stored) == nil && stored == key && decoder.Decode(into) == nil
}

// Save writes a file whole, or not at all.
func (d Dir) Save(name, key string, value any) {
	if d == "" || os.MkdirAll(string(d), 0o700) != nil {
		return
	}
	f, err := os.CreateTemp(string(d), "*.part")
	if err != nil {
		return
	}
	checksum := crc32.NewIEEE()
	encoder := gob.NewEncoder(io.MultiWriter(f, checksum))
	err = errors.Join(encoder.Encode(key), encoder.Encode(value), binary.Write(f, binary.BigEndian, checksum.Sum32()), f.Close())
	if err != nil || os.Rename(f.Name(), filepath.Join(string(d), name)) != nil {
		_ = os.Remove(f.Name())
	}
}

// Sweep removes the files that have not been used for a month.
func (d Dir) Sweep() {
	entries, _ := os.ReadDir(string(d))
	for _, e := range entries {
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > 30*day {
			_ = os.Remove(filepath.Join(string(d), e.Name()))
		}
	}
}

// Sub returns a folder within the cache.
func (d Dir) Sub(name string) Dir {
	if d == "" {
		return ""
	}
	return Dir(filepath.Join(string(d), name))
}

// Floats are saved as bytes, since gob takes seconds over millions of numbers.
type Floats []float32

// GobEncode writes each number as four bytes, the lowest first.
func (f Floats) GobEncode() ([]byte, error) {
	return binary.Append(nil, binary.LittleEndian, []float32(f))
}

// GobDecode reads what GobEncode has written.
func (f *Floats) GobDecode(data []byte) error {
	*f = make(Floats, len(data)/4)
	_, err := binary.Decode(data, binary.LittleEndian, []float32(*f))
	return err
}
