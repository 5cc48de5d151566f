package history

import (
	"context"
	"time"

	"github.com/usher/usher/supervisor/turn"
)

// Past is a conversation's earlier turns and its summaries, wherever they are kept.
type Past struct {
	// Key tells the conversation from others.
	Key   string
	Turns Turns
	// Transient is set if nothing is kept after the turn but what it commits. A summary must then be made during the turn.
	Transient bool
	// Recall searches the first n turns. It is nil unless all turns are stored.
	Recall func(ctx context.Context, n int, message string, now time.Time) ([]Quote, error)
	// Archive has the requests of earlier calls. It too is nil unless all turns are stored.
	Archive Archive
}

// Stored reports whether all the turns are in usher's store, and so can be read after they have left the view.
func (p Past) Stored() bool { return p.Recall != nil }

// Turns reads a conversation for the [Summarizer].
type Turns interface {
	// Recent returns the newest summary and the latest turns.
	Recent(ctx context.Context) (turn.Conversation, error)
	// Backlog returns the turns that follow the newest summary, up to turn through, or as many as a call could read.
	Backlog(ctx context.Context, through int) (Backlog, error)
}

// Backlog is a summary, and the turns that are to be added to it next.
type Backlog struct {
	turn.Conversation
	// Save keeps a summary that ends at one of the turns. The step wrote it, and its calls refer to the blobs.
	Save func(ctx context.Context, summary turn.Summary, step turn.Step, blobs *turn.Blobs) error
}
