package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/usher/usher/knowledge/document"
)

// mostStateBytes is the size, as JSON, of the largest session state.
const mostStateBytes = 256 << 10

// RemoteContext is where a conversation with a remote agent stands. Task is set if that awaits the user's answer.
type RemoteContext struct {
	Context string `json:"context"`
	Task    string `json:"task,omitempty"`
}

// SessionState is what a session carries from turn to turn, beside what was said.
type SessionState struct {
	// Data is the host's own state.
	Data json.RawMessage `json:"data,omitempty"`
	// Allowed lists the tools that were approved for the whole session.
	Allowed []string `json:"allowed,omitempty"`
	// Place is where the user last said that they are.
	Place string `json:"place,omitempty"`
	// Artifacts maps each one's name to its blob.
	Artifacts map[string]string `json:"artifacts,omitempty"`
	// Remotes has the session's conversation with each remote agent, by a hash of the agent's address.
	Remotes map[string]RemoteContext `json:"remotes,omitempty"`
	// Attachments are the files that have come with its messages, oldest first.
	Attachments []Attachment `json:"attachments,omitempty"`
}

// Attachment is a file that came with a message.
type Attachment struct {
	Name string `json:"name"`
	// Format is a document's, or [Image].
	Format document.Format `json:"format"`
	// Bytes is the file's size.
	Bytes int `json:"bytes"`
	// Blob has a document's text, or an image's data: URL.
	Blob string `json:"blob"`
	// Turn is the one whose message it came with.
	Turn int `json:"turn"`
}

// Image is the format of an attachment that is no document.
const Image document.Format = "image"

// Blobs holds a session's texts, each under its hash.
type Blobs interface {
	Put(text string) (hash string)
	Get(ctx context.Context, hash string) (string, error)
}

// Session is the conversation that a tool is called in. The supervisor makes
// one for each turn, and stores what it holds with the turn.
type Session struct {
	ID    string
	Blobs Blobs

	mu    sync.Mutex
	state SessionState
}

type sessionKey struct{}

// WithSession returns a context whose tools work in s.
func WithSession(ctx context.Context, s *Session) context.Context {
	return context.WithValue(ctx, sessionKey{}, s)
}

// SessionOf returns the context's session, or an error outside a turn.
func SessionOf(ctx context.Context) (*Session, error) {
	if s, ok := ctx.Value(sessionKey{}).(*Session); ok {
		return s, nil
	}
	return nil, errors.New("there is no session outside a turn")
}

// State returns what the session holds now.
func (s *Session) State() SessionState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

// Change runs do on a copy of what the session holds, which replaces it unless do fails.
func (s *Session) Change(do func(*SessionState) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.state
	next.Allowed = slices.Clone(next.Allowed)
	next.Artifacts = maps.Clone(next.Artifacts)
	if err := do(&next); err != nil {
		return err
	}
	if len(next.Data) > mostStateBytes {
		return fmt.Errorf("the session's state would have %d bytes, and the limit is %d", len(next.Data), mostStateBytes)
	}
	s.state = next
	return nil
}

// State returns the host's state for the session, which is T's zero value at first.
func State[T any](ctx context.Context) (state T, err error) {
	s, err := SessionOf(ctx)
	if err != nil {
		return state, err
	}
	return DecodeState[T](s.State().Data)
}

// UpdateState changes the host's state for the session. Agents that run at once take turns at it.
func UpdateState[T any](ctx context.Context, update func(*T)) error {
	s, err := SessionOf(ctx)
	if err != nil {
		return err
	}
	return s.Change(func(k *SessionState) error {
		state, err := DecodeState[T](k.Data)
		if err != nil {
			return err
		}
		update(&state)
		k.Data, err = json.Marshal(state)
		return err
	})
}

// DecodeState reads the host's state from [SessionState.Data]. No data is the zero value.
func DecodeState[T any](data json.RawMessage) (state T, err error) {
	if len(data) > 0 {
		err = json.Unmarshal(data, &state)
	}
	return state, err
}
