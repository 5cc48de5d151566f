// Package cache keeps on disk what can be computed again. Nothing depends on it, so its errors are ignored.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"time"
	"unsafe"
)

// Dir is a cache's folder, or "" for none. Each file ends with a hash of the key of its content, and a checksum.
type Dir string

const day = 24 * time.Hour

// Load reads a file's value, and reports whether it was there, whole, and saved under key.
func (d Dir) Load(name, key string, into any) bool {
	content, found := d.read(name, key)
	return found && gob.NewDecoder(bytes.NewReader(content)).Decode(into) == nil
}

// Save writes a file whole, or not at all.
func (d Dir) Save(name, key string, value any) {
	var content bytes.Buffer
	if d != "" && gob.NewEncoder(&content).Encode(value) == nil {
		d.write(name, key, content.Bytes())
	}
}

// LoadFloats is [Dir.Load] for millions of numbers, which gob would copy several times. It returns nil if they are not there.
func (d Dir) LoadFloats(name, key string) []float32 {
	content, found := d.read(name, key)
	if !found || len(content) == 0 {
		return nil
	}
	return unsafe.Slice((*float32)(unsafe.Pointer(&content[0])), len(content)/4)
}

// SaveFloats writes numbers as they lie in memory.
func (d Dir) SaveFloats(name, key string, numbers []float32) {
	d.write(name, key, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(numbers))), 4*len(numbers)))
}

// trailer ends a file. Damaged numbers would decode as well as any, and give wrong results without a word, so it has their checksum.
func trailer(key string, content []byte) []byte {
	keyHash := sha256.Sum256([]byte(key))
	return binary.NativeEndian.AppendUint32(keyHash[:], crc32.ChecksumIEEE(content))
}

const trailerSize = sha256.Size + crc32.Size

func (d Dir) read(name, key string) (content []byte, found bool) {
	if d == "" {
		return nil, false
	}
	path := filepath.Join(string(d), name)
	data, err := os.ReadFile(path)
	if err != nil || len(data) < trailerSize {
		return nil, false
	}
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > day {
		_ = os.Chtimes(path, time.Time{}, time.Now()) // what is in use must not be swept
	}
	content = data[:len(data)-trailerSize]
	return content, bytes.Equal(data[len(content):], trailer(key, content))
}

func (d Dir) write(name, key string, content []byte) {
	if d == "" || os.MkdirAll(string(d), 0o700) != nil {
		return
	}
	f, err := os.CreateTemp(string(d), "*.part")
	if err != nil {
		return
	}
	_, errContent := f.Write(content)
	_, errTrailer := f.Write(trailer(key, content))
	if errors.Join(errContent, errTrailer, f.Close()) != nil || os.Rename(f.Name(), filepath.Join(string(d), name)) != nil {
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
