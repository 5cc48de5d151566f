// Package history decides what a model sees: the budget of a call, the turns
// that fit it, the summary of those that do not, and what is recalled of them.
// The transcript itself is never cut.
package history

import (
	"cmp"
	"fmt"
	"math"
	"sync"

	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/supervisor/turn"
)

const (
	// DefaultTokens is the most history that a call gets unless told otherwise.
	DefaultTokens = 8000
	// missSeconds is how long a slow model may take to read its default history afresh.
	missSeconds = 20
	leastTokens = 512
)

// Budget is the room in one call, in its model's tokens.
type Budget struct {
	turn.Limits
	// History is shared by the summary, the recalled turns and the latest turns.
	History int
	// Reply is the length of reply to leave room for. Default 1,024, or less in a small window.
	Reply int
}

func (b Budget) ratio() float64 { return cmp.Or(b.Ratio, 1) }

// Room is the most that a request should hold. An unknown window is taken to
// be large enough, until the server says otherwise.
func (b Budget) Room() int { return b.lessReply(b.Window) }

func (b Budget) lessReply(window int) int {
	if window == 0 {
		return math.MaxInt32
	}
	return window - cmp.Or(min(b.Reply, window/2), min(1024, window/5))
}

// TooLargeError is for a request that cannot fit even without any history.
type TooLargeError struct {
	// Message is the size of the user's message, and Room what was left for it.
	Message, Room, Window int
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("the message is about %d tokens, and the model's window of %d leaves room for %d", e.Message, e.Window, max(e.Room, 0))
}

// Public gives the error as a client is told it.
func (e *TooLargeError) Public() (status.Name, string) { return status.OutOfRange, e.Error() }

// Gauge learns one model's limits from its replies. It is safe for concurrent use.
type Gauge struct {
	mu     sync.Mutex
	limits turn.Limits
	// rate is the running measure behind limits.ReadRate.
	rate float64
}

// NewGauge starts from what is known.
func NewGauge(known turn.Limits) *Gauge { return &Gauge{limits: known} }

// Limits returns what is known now.
func (g *Gauge) Limits() turn.Limits {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.limits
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

// SetWindow records the window that a server or the user has stated.
func (g *Gauge) SetWindow(tokens int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.limits.Window = tokens
	g.limits.Ceiling = tokens
}

// Observe learns from a call that was planned under b at estimated tokens, and
// that the server counted as reported and read at readRate. Either may be 0.
func (g *Gauge) Observe(b Budget, estimated, reported int, readRate float64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	// A short request is mostly template, and some servers count only what they had not cached.
	if seen := b.ratio() * float64(reported) / float64(max(estimated, 1)); estimated >= 200 && seen >= 0.4 {
		// Too low overflows and too high only wastes, so rise at once and sink slowly.
		old := cmp.Or(g.limits.Ratio, 1)
		g.limits.Ratio = min(8, max(seen, (3*old+seen)/4))
	}
	if readRate > 0 {
		// A hit in the server's cache can pass for speed, so that is believed only bit by bit.
		old := cmp.Or(g.rate, g.limits.ReadRate, readRate)
		g.rate = min((old+readRate)/2, old*1.25)
		// Every change of budget moves the window and costs a cache miss, so noise must not make one.
		if math.Abs(g.rate-g.limits.ReadRate) > g.limits.ReadRate*0.3 {
			g.limits.ReadRate = g.rate
		}
	}
}

// Refused learns from a call that was planned under b at estimated tokens and
// was too long. The server may have stated its window and its own count.
func (g *Gauge) Refused(b Budget, estimated, window, counted int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	l := &g.limits
	if counted > 0 && b.Reply == 0 { // with a reply length, servers may count that in
		l.Ratio = min(8, max(l.Ratio, b.ratio()*float64(counted)/float64(estimated)))
	}
	switch {
	case window > 0 && (b.Window == 0 || window < b.Window || b.Window < b.Ceiling && window < estimated):
		l.Window = window
		l.Ceiling = window
	case window > 0 || b.Window > 0 && b.Window == b.Ceiling && b.ratio() < 2:
		// The window was right, so the estimate was not.
		l.Ratio = min(8, max(l.Ratio, b.ratio()*1.3))
	default:
		l.Window = estimated * 2 / 3
		l.Ceiling = estimated - 1
	}
}
