package turn

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"sync"
)

// Kept is what a session carries from turn to turn, beside what was said.
type Kept struct {
	// Data is the host's own state.
	Data json.RawMessage `json:"data,omitempty"`
	// Allowed lists the tools that were approved for the whole session.
	Allowed []string `json:"allowed,omitempty"`
	// Place is where the user last said that they are.
	Place string `json:"place,omitempty"`
	// Artifacts maps each one's name to its blob.
	Artifacts map[string]string `json:"artifacts,omitempty"`
}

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

// All returns the texts by hash.
func (b *Blobs) All() map[string]string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.texts)
}

// StateIn reads the host's state from [Kept.Data] or [State.Data]. No data is the zero value.
func StateIn[T any](data json.RawMessage) (state T, err error) {
	if len(data) > 0 {
		err = json.Unmarshal(data, &state)
	}
	return state, err
}
