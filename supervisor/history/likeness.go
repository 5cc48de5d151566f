package history

import (
	"slices"
	"strings"

	"github.com/clipperhouse/uax29/v2/sentences"
	"github.com/viterin/vek/vek32"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/knowledge"
	"github.com/usher/usher/knowledge/rank"
	"github.com/usher/usher/supervisor/turn"
)

const (
	// mostEmbeddedBytes is more of a text than an encoder reads at once.
	mostEmbeddedBytes = 1500
	// A message's first mostSplitBytes are split into at most mostParts, of at least shortestPart bytes.
	mostSplitBytes = 3000
	mostParts      = 4
	shortestPart   = 25
)

// embedMessage returns the vector of a message, and then those of its parts. The first also reads the end of the message
// before, without which "yes, on Tuesday" means little. The others find a fact that a message mentions only in passing.
func embedMessage(embedder *knowledge.Embedder, message, before string) []rank.Vector {
	const contextBytes = 120
	whole := text.Head(message, mostEmbeddedBytes) + " " + text.Tail(before, contextBytes)
	vectors := []rank.Vector{rank.Pack(embedder.Embed(whole))}
	for _, part := range partsOf(message) {
		vectors = append(vectors, rank.Pack(embedder.Embed(part)))
	}
	return vectors
}

// partsOf splits a message between sentences. It returns nil for one that is too short to split.
func partsOf(message string) (parts []string) {
	message = text.Head(message, mostSplitBytes)
	start := 0
	for sentence := sentences.FromString(message); sentence.Next(); {
		end := sentence.End()
		evenShare := (len(message) - start) / (mostParts - len(parts))
		if end-start >= max(shortestPart, evenShare) && len(message)-end >= shortestPart {
			parts = append(parts, strings.TrimSpace(message[start:end]))
			start = end
		}
	}
	if parts == nil {
		return nil
	}
	return append(parts, strings.TrimSpace(message[start:]))
}

// likeness says how like a query in meaning both sides of each turn are. Its slices are indexed by [slot].
type likeness struct {
	// similarities are [rank.Unknown] for a turn without vectors.
	similarities []float32
	// bestParts say which of each message's parts is the most alike.
	bestParts []uint8
}

// likenessOf compares a query with the first n of a session's turns.
func likenessOf(query []float32, all []turn.Vectors, n int) *likeness {
	packed := rank.Pack(withoutMean(query, all))
	l := &likeness{similarities: slices.Repeat([]float32{rank.Unknown}, 2*n), bestParts: make([]uint8, 2*n)}
	for _, t := range all[:min(n, len(all))] {
		l.set(slot(t.Turn, agents.User), t.Input, packed)
		l.set(slot(t.Turn, agents.Assistant), t.Answer, packed)
	}
	return l
}

// set gives a message the mean of two similarities: that of all of it, and that of its best part.
func (l *likeness) set(at int, message []rank.Vector, query rank.Vector) {
	whole := message[0].Dot(query)
	best := whole
	for i, part := range message[1:] {
		if similarity := part.Dot(query); i == 0 || similarity > best {
			best = similarity
			l.bestParts[at] = uint8(i)
		}
	}
	l.similarities[at] = (whole + best) / 2
}

// bestPart returns the part of one side of a turn that is most like the query, or "" if that is not known.
func (l *likeness) bestPart(e turn.Exchange, role string) string {
	at := slot(e.Turn, role)
	if l == nil || l.similarities[at] == rank.Unknown {
		return ""
	}
	message := e.Input
	if role != agents.User {
		message = e.Text()
	}
	parts := partsOf(message)
	if int(l.bestParts[at]) >= len(parts) {
		return ""
	}
	return parts[l.bestParts[at]]
}

// mostAlike returns the numbers of the turns of at most n messages, the most alike first, and the similarity of that first.
func (l *likeness) mostAlike(n int) (turns []int, highest float32) {
	if l == nil {
		return nil, 0
	}
	for _, at := range rank.Best(l.similarities, n) {
		if l.similarities[at] != rank.Unknown {
			turns = append(turns, at/2+1)
			highest = max(highest, l.similarities[at])
		}
	}
	return turns, highest
}

// withoutMean takes from a query what it has in common with the whole conversation, which tells no turn from another.
func withoutMean(query []float32, all []turn.Vectors) []float32 {
	const enough = 256
	mean := make([]float32, len(query))
	for i := 0; i < len(all); i += 1 + len(all)/enough {
		all[i].Input[0].AddTo(mean)
		all[i].Answer[0].AddTo(mean)
	}
	vek32.DivNumber_Inplace(mean, max(vek32.Norm(mean), 1e-9))
	return vek32.Sub(query, vek32.MulNumber(mean, vek32.Dot(mean, query)))
}

// slot is the place of one side of a turn, among both sides of all turns.
func slot(n int, role string) int {
	if role == agents.User {
		return 2 * (n - 1)
	}
	return 2*n - 1
}
