package history

import (
	"hash/fnv"
	"slices"
	"time"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/supervisor/turn"
)

// CacheLasts is about how long servers keep a prompt.
const CacheLasts = 4 * time.Minute

func hashOf(parts ...any) uint64 {
	sum := fnv.New64a()
	sum.Write([]byte(jsonvalue.String(parts)))
	return sum.Sum64()
}

func (p pair) hash() uint64 { return hashOf(p.n, p.input, p.answer) }

// cachedTurns returns the turns that the server has read and those that have come since. It
// returns nil if the server holds another conversation, or if what is new exceeds the budget by itself.
func (b Budget) cachedTurns(all []pair) []pair {
	first := slices.IndexFunc(all, func(p pair) bool { return p.n == b.Cached.From })
	last := slices.IndexFunc(all, func(p pair) bool { return p.n == b.Cached.To })
	if first < 0 || last < 0 || b.Cached.Clipped != nil || all[last].hash() != b.Cached.LastTurnHash || size(all[last+1:]) > b.History {
		return nil
	}
	return all[first:]
}

// holdsAllOf reports whether the server holds every turn of a conversation that its summary lacks.
func (b Budget) holdsAllOf(c turn.Conversation) bool {
	cached := b.cachedTurns(unsummarized(c, b))
	return cached != nil && cached[0].n <= c.Summary.Through+1
}
