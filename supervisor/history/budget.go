// Package history decides what a model sees: the budget of a call, the turns
// that fit it, the summary of those that do not, and what is recalled of them.
// The transcript itself is never cut.
package history

import (
	"cmp"
	"fmt"
	"math"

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
	// Cached is the request that a slow model's server has read last, and still holds. Turns that it
	// has read cost no time, so a request that starts in the same way may exceed History, up to [DefaultTokens].
	Cached turn.View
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
