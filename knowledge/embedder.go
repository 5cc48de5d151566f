package knowledge

import (
	"context"
	"errors"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/usher/usher/internal/background"
)

// Encoder turns a text into a vector of length 1.
type Encoder interface {
	ID() string
	Encode(text string) []float32
}

// passageEncoder is an encoder that reads more of a text when it is asked to.
type passageEncoder interface{ EncodePassage(text string) []float32 }

// loadTime is enough to load an encoder that is on disk. A search waits no longer for it, counted from when the loading began.
const loadTime = 200 * time.Millisecond

// Embedder opens an encoder when it is first needed, and keeps no search waiting for a download. A nil one has no encoder.
type Embedder struct {
	open       func(context.Context) (Encoder, error)
	present    bool
	background *background.Group

	start    sync.Once
	deadline time.Time
	// ready is closed when encoder or err is set.
	ready   chan struct{}
	encoder Encoder
	err     error
	// queries has the latest vectors, since routing and then the specialist search for the same message.
	queries *lru.Cache[string, []float32]
}

// NewEmbedder takes present to mean that open has nothing to download.
func NewEmbedder(open func(context.Context) (Encoder, error), present bool, group *background.Group) *Embedder {
	queries, _ := lru.New[string, []float32](64) // only a size of 0 fails
	return &Embedder{open: open, present: present, background: group, ready: make(chan struct{}), queries: queries}
}

func (e *Embedder) load() {
	e.start.Do(func() {
		if e.present {
			e.deadline = time.Now().Add(loadTime)
		}
		e.background.Go(context.Background(), func(ctx context.Context) {
			defer close(e.ready)
			e.encoder, e.err = e.open(ctx)
		})
	})
}

// Await returns when the encoder is open, or says why it cannot be.
func (e *Embedder) Await(ctx context.Context) error {
	if e == nil {
		return ErrNoEncoder
	}
	e.load()
	select {
	case <-e.ready:
		return e.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ErrNoEncoder says that words work alone.
var ErrNoEncoder = errors.New("there is no encoder")

// Ready reports whether the encoder is open, after a short wait if it is on disk. The methods below need that.
func (e *Embedder) Ready() bool {
	if e == nil {
		return false
	}
	e.load()
	select {
	case <-e.ready:
	case <-time.After(time.Until(e.deadline)):
	}
	select {
	case <-e.ready:
		return e.err == nil
	default:
		return false
	}
}

// ID is the same for two embedders only if their vectors are.
func (e *Embedder) ID() string { return e.encoder.ID() }

// Embed returns the vector of a passage or a message.
func (e *Embedder) Embed(text string) []float32 {
	if longer, ok := e.encoder.(passageEncoder); ok {
		return longer.EncodePassage(text)
	}
	return e.encoder.Encode(text)
}

// EmbedQuery returns the vector of what is searched for, or nil if that is in a language that the encoder does not read.
func (e *Embedder) EmbedQuery(text string) []float32 {
	if reader, ok := e.encoder.(interface{ Reads(text string) bool }); ok && !reader.Reads(text) {
		return nil
	}
	// A text of this length is read whole as a sentence, which is faster than as a passage.
	const sentenceBytes = 150
	vector, known := e.queries.Get(text)
	switch {
	case known:
		return vector
	case len(text) <= sentenceBytes:
		vector = e.encoder.Encode(text)
	default:
		vector = e.Embed(text)
	}
	e.queries.Add(text, vector)
	return vector
}
