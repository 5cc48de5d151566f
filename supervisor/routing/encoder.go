package routing

import (
	"context"
	"sync"

	"github.com/viterin/vek/vek32"

	"github.com/usher/usher/agents"
)

// Encoder turns a sentence into a vector of length 1.
type Encoder interface {
	ID() string
	Encode(text string) []float32
}

// DetailedEncoder is an [Encoder] that tells more, as those of the encoder package do. It routes better.
type DetailedEncoder interface {
	Encoder
	EncodeLayers(text string) (last, middle []float32)
	// Reads reports whether the encoder knows the text's language, and Multilingual whether it knows many.
	Reads(text string) bool
	Multilingual() bool
}

// EncoderSource says how to get the local router's sentence encoder.
type EncoderSource struct {
	// Open is called once, in the background. Until it succeeds, words work alone.
	Open func(context.Context) (Encoder, error)
	// Present says that Open has nothing to download.
	Present bool
	// Choose, if set, returns the source for each team, and the other fields are unused.
	Choose func(*agents.Team) (EncoderSource, error)
}

// Shared returns a source that opens the encoder once, however many routers ask.
func (s EncoderSource) Shared() EncoderSource {
	if s.Open == nil || s.Choose != nil {
		return s
	}
	var once sync.Once
	var encoder Encoder
	var err error
	return EncoderSource{Present: s.Present, Open: func(ctx context.Context) (Encoder, error) {
		once.Do(func() { encoder, err = s.Open(ctx) })
		return encoder, err
	}}
}

// embedder makes the vectors that the router reads, of whatever an encoder can give.
type embedder struct {
	encoder Encoder
	// detailed is the same encoder, or nil if it is a plain one.
	detailed DetailedEncoder
}

func newEmbedder(e Encoder) embedder {
	detailed, _ := e.(DetailedEncoder)
	return embedder{encoder: e, detailed: detailed}
}

// id is the same for two embedders only if their vectors are.
func (e embedder) id() string {
	if e.detailed == nil {
		return e.encoder.ID()
	}
	return e.encoder.ID() + "+middle"
}

// embed adds up the encoder's last layer, which knows a message's subject, and its middle one, which knows what sort of request it is.
func (e embedder) embed(text string) []float32 {
	if e.detailed == nil {
		return e.encoder.Encode(text)
	}
	sum := vek32.Add(e.detailed.EncodeLayers(text))
	vek32.DivNumber_Inplace(sum, vek32.Norm(sum))
	return sum
}

func (e embedder) reads(text string) bool { return e.detailed == nil || e.detailed.Reads(text) }

func (e embedder) multilingual() bool { return e.detailed != nil && e.detailed.Multilingual() }
