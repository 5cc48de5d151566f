package turn

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"sync"

	"github.com/usher/usher/tools"
)

// Artifact is a text that an agent has saved with the session.
type Artifact struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Blobs are texts under their hashes, so that a session stores each once. They are safe for concurrent use.
type Blobs struct {
	mu    sync.Mutex
	texts map[string]string
}

// HashLength is the length of the hash by which a blob is known.
const HashLength = 20

// Put adds a text, and returns its hash.
func (b *Blobs) Put(text string) string {
	sum := sha256.Sum256([]byte(text))
	hash := hex.EncodeToString(sum[:HashLength/2])
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.texts == nil {
		b.texts = map[string]string{}
	}
	b.texts[hash] = text
	return hash
}

// Find returns the text with a hash, if it has been put.
func (b *Blobs) Find(hash string) (text string, found bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	text, found = b.texts[hash]
	return text, found
}

// All returns the texts by hash.
func (b *Blobs) All() map[string]string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.texts)
}

// StateIn reads the host's state from [State.Data]. No data is the zero value.
func StateIn[T any](data json.RawMessage) (T, error) { return tools.DecodeState[T](data) }
