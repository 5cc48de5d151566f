package history

import (
	"cmp"
	"math"
	"sync"

	"github.com/usher/usher/supervisor/turn"
)

// Gauge learns one model's limits from one user's calls. It is safe for concurrent use.
//
// How many tokens a text has depends on the text, and a refusal may depend on the request. So
// what a user's calls suggest holds for that user alone, and only what they prove goes to the common gauge.
type Gauge struct {
	// common has what holds for all users. It is nil in the common gauge itself.
	common *Gauge

	mu     sync.Mutex
	limits turn.Limits
	// rate is the running measure behind limits.ReadRate.
	rate float64
}

// NewGauge returns a common gauge that starts from what is known.
func NewGauge(known turn.Limits) *Gauge { return &Gauge{limits: known} }

// ForUser returns a gauge whose guesses do not reach g.
func (g *Gauge) ForUser() *Gauge { return &Gauge{common: g} }

// Limits returns what is known now.
func (g *Gauge) Limits() turn.Limits {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.merged()
}

// merged needs the lock.
func (g *Gauge) merged() turn.Limits {
	if g.common == nil {
		return g.limits
	}
	l := g.common.Limits()
	l.Ratio = cmp.Or(g.limits.Ratio, l.Ratio)
	if g.limits.Window > 0 && (l.Window == 0 || g.limits.Window < l.Window || l.Window < l.Ceiling) {
		l.Window = g.limits.Window
		l.Ceiling = g.limits.Ceiling
	}
	return l
}

// Budget returns the room for a call. With history 0, it is the default, or
// less on a model so slow that a cache miss would cost minutes.
func (g *Gauge) Budget(history int) Budget {
	b := Budget{Limits: g.Limits(), History: history}
	if history == 0 {
		b.History = DefaultTokens
		if b.ReadRate > 0 {
			b.History = min(b.History, max(leastTokens, int(b.ReadRate*missSeconds)))
		}
	}
	return b
}

// SetWindow records, for all users, the window that a server or the operator has stated.
func (g *Gauge) SetWindow(tokens int) {
	g = cmp.Or(g.common, g)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.limits.Window = tokens
	g.limits.Ceiling = tokens
}

// Observe learns from a call that was planned under b at estimated tokens, and
// that the server counted as reported and read at readRate. Either may be 0.
func (g *Gauge) Observe(b Budget, estimated, reported int, readRate float64) {
	if readRate > 0 {
		cmp.Or(g.common, g).observeRate(readRate)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	// A short request is mostly template, and some servers count only what they had not cached.
	if seen := b.ratio() * float64(reported) / float64(max(estimated, 1)); estimated >= 200 && seen >= 0.4 {
		// Too low overflows and too high only wastes, so rise at once and sink slowly.
		old := cmp.Or(g.merged().Ratio, 1)
		g.limits.Ratio = min(8, max(seen, (3*old+seen)/4))
	}
}

func (g *Gauge) observeRate(readRate float64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	// A hit in the server's cache can pass for speed, so that is believed only bit by bit.
	old := cmp.Or(g.rate, g.limits.ReadRate, readRate)
	g.rate = min((old+readRate)/2, old*1.25)
	// Every change of budget moves the window and costs a cache miss, so noise must not make one.
	if math.Abs(g.rate-g.limits.ReadRate) > g.limits.ReadRate*0.3 {
		g.limits.ReadRate = g.rate
	}
}

// Refused learns from a call that was planned under b at estimated tokens and
// was too long. The server may have stated its window and its own count.
func (g *Gauge) Refused(b Budget, estimated, window, counted int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	l := &g.limits
	ratio := g.merged().Ratio
	if counted > 0 && b.Reply == 0 { // with a reply length, servers may count that in
		ratio = min(8, max(ratio, b.ratio()*float64(counted)/float64(estimated)))
	}
	switch {
	case window > 0 && (b.Window == 0 || window < b.Window || b.Window < b.Ceiling && window < estimated):
		l.Window = window
		l.Ceiling = window
	case window > 0 || b.Window > 0 && b.Window == b.Ceiling && b.ratio() < 2:
		// The window was right, so the estimate was not.
		ratio = min(8, max(ratio, b.ratio()*1.3))
	default:
		l.Window = estimated * 2 / 3
		l.Ceiling = estimated - 1
	}
	l.Ratio = ratio
}
