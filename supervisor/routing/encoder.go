package routing

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/viterin/vek/vek32"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/knowledge/rank"
	"github.com/usher/usher/models/encoder"
)

// Encoder turns a sentence into a vector of length 1.
type Encoder interface {
	ID() string
	Encode(text string) []float32
}

// DetailedEncoder is an [Encoder] that tells more, as those of the encoder package do. It routes better.
type DetailedEncoder interface {
	Encoder
	EncodeInDetail(text string) encoder.Detail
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
	// Larger, if set, routes in this encoder's place if [GainsFromLargerEncoder] holds for the team. This one still serves documents and
	// recall. It also routes if the larger one fails to open, and while that is downloaded if this one is present.
	Larger *EncoderSource
	// Choose, if set, returns the source for each team, and the other fields are unused.
	Choose func(*agents.Team) (EncoderSource, error)

	// opened is nil unless the source is shared. It is set once Open has succeeded.
	opened *atomic.Bool
}

// atHand reports whether Open has nothing to download, which may have become true since the source was made.
func (s EncoderSource) atHand() bool { return s.Present || s.opened != nil && s.opened.Load() }

// Shared returns a source that opens the encoder once, however many routers ask.
func (s EncoderSource) Shared() EncoderSource {
	if s.Larger != nil {
		s.Larger = new(s.Larger.Shared())
	}
	if s.Open == nil || s.Choose != nil || s.opened != nil {
		return s
	}
	var once sync.Once
	var result Encoder
	var err error
	shared := s
	shared.opened = new(atomic.Bool)
	shared.Open = func(ctx context.Context) (Encoder, error) {
		once.Do(func() {
			result, err = s.Open(ctx)
			shared.opened.Store(err == nil)
		})
		return result, err
	}
	return shared
}

// GainsFromLargerEncoder reports whether a team has few enough examples that a larger encoder is worth its time and memory.
func GainsFromLargerEncoder(team *agents.Team) bool {
	const mostEach = 200
	// More than these would take minutes to encode.
	const mostInAll = 5000
	specialists := len(team.Specialists())
	return specialists > 1 && len(team.Examples()) <= min(mostEach*specialists, mostInAll)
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

// embedding is what the router keeps of an encoder's reading of a text. Its fields are exported for the cache.
type embedding struct {
	Vector []float32
	// Tokens is nil for a plain encoder.
	Tokens []token
}

// token has its vector as [rank.Unpack] reads it.
type token struct {
	ID     int
	Vector []byte
}

// embed adds up the encoder's last layer, which knows a message's subject, and its middle one, which knows what sort of request it is.
func (e embedder) embed(text string) embedding {
	if e.detailed == nil {
		return embedding{Vector: e.encoder.Encode(text)}
	}
	detail := e.detailed.EncodeInDetail(text)
	layers := detail.Means
	last := layers[len(layers)-1]
	middle := layers[(len(layers)-1)/2]
	embedded := embedding{Vector: unit(vek32.Add(last, middle))}
	for _, t := range detail.Tokens {
		embedded.Tokens = append(embedded.Tokens, token{ID: t.ID, Vector: rank.Pack(t.Vector).AppendTo(nil)})
	}
	return embedded
}

func (e embedder) reads(text string) bool { return e.detailed == nil || e.detailed.Reads(text) }

func (e embedder) multilingual() bool { return e.detailed != nil && e.detailed.Multilingual() }
