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

// Entry is a file as the cache has written it. A nil one is a file that is missing.
type Entry []byte

// Read returns a file of the cache.
func (d Dir) Read(name string) Entry {
	if d == "" {
		return nil
	}
	path := filepath.Join(string(d), name)
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > day {
		_ = os.Chtimes(path, time.Time{}, time.Now()) // what is in use must not be swept
	}
	data, _ := os.ReadFile(path)
	return data
}

// Load reads a file's value, and reports whether it was there, whole, and saved under key.
func (d Dir) Load(name, key string, into any) bool { return d.Read(name).Decode(key, into) }

// Decode reads the entry's value, and reports whether it is whole, and was saved under key.
func (e Entry) Decode(key string, into any) bool {
	content := e.content(key)
	return content != nil && gob.NewDecoder(bytes.NewReader(content)).Decode(into) == nil
}

// Floats returns what [Dir.SaveFloats] has saved under key, or else nil.
func (e Entry) Floats(key string) []float32 {
	content := e.content(key)
	if len(content) == 0 {
		return nil
	}
	return unsafe.Slice((*float32)(unsafe.Pointer(&content[0])), len(content)/4)
}

func (e Entry) content(key string) []byte {
	end := len(e) - trailerSize
	if end < 0 || !bytes.Equal(e[end:], trailer(key, e[:end])) {
		return nil
	}
	return e[:end]
}

// Save writes a file whole, or not at all.
func (d Dir) Save(name, key string, value any) {
	var content bytes.Buffer
	if d != "" && gob.NewEncoder(&content).Encode(value) == nil {
		d.write(name, key, content.Bytes())
	}
}

// SaveFloats writes numbers as they lie in memory, since gob would copy millions of them several times.
func (d Dir) SaveFloats(name, key string, numbers []float32) {
	d.write(name, key, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(numbers))), 4*len(numbers)))
}

// trailer ends a file. Damaged numbers would decode as well as any, and give wrong results without a word, so it has their checksum.
func trailer(key string, content []byte) []byte {
	keyHash := sha256.Sum256([]byte(key))
	return binary.NativeEndian.AppendUint32(keyHash[:], crc32.ChecksumIEEE(content))
}

const trailerSize = sha256.Size + crc32.Size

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
