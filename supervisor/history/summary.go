package history

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/internal/text"
)

//go:embed summary.txt
var summaryInstructions string

// Writer makes one model call that no user sees. A cut or blank reply is an error.
type Writer func(ctx context.Context, instructions, message string) (string, error)

// usable is the history that fits both the budget and, beside an ordinary
// system text and message, the window.
func (b Budget) usable() int { return min(b.History, b.Room()*4/5) }

// SummaryTokens is the length at which a summary is aimed.
func (b Budget) SummaryTokens() int { return min(500, max(100, b.usable()/10)) }

func summaryBlock(s turn.Summary, room int, b Budget) string {
	summary := b.Clip(s.Text, room-b.Count(summaryHeading)-20)
	if block := quoted(summaryHeading, "summary", summary); !text.Blank(summary) && b.Count(block) < room {
		return block
	}
	return ""
}

// Due returns the turn through which c should be summarized now, or 0. That is
// shortly before the turns outgrow b, and far enough to last for many more.
func Due(c turn.Conversation, b Budget) int {
	pairs := unsummarized(c, b)
	if len(pairs) <= alwaysShown {
		return 0
	}
	if pairs[0].n <= c.Summary.Through+1 && size(pairs)+b.Count(c.Summary.Text) <= b.usable()*19/20-b.recallReserve() {
		return 0
	}
	start := len(pairs) - alwaysShown
	for tokens := size(pairs[start:]); start > 0 && tokens+pairs[start-1].tokens <= kept(b.usable()); start-- {
		tokens += pairs[start-1].tokens
	}
	if through := pairs[start].n - 1; through > c.Summary.Through {
		return through
	}
	return 0
}

// All returns the last turn of c that can be summarized, or 0.
func All(c turn.Conversation) int {
	if through := c.Last().Turn - alwaysShown; through > c.Summary.Through {
		return through
	}
	return 0
}

// Fold merges c's summary and as many of its first turns as one call under b
// can read into a new summary of about the given tokens.
func Fold(ctx context.Context, write Writer, c turn.Conversation, tokens int, b Budget) (turn.Summary, error) {
	instructions := fmt.Sprintf(summaryInstructions, tokens*6/10)
	var earlier string
	if c.Summary.Text != "" {
		earlier = quoted("The summary so far:", "summary", b.Clip(c.Summary.Text, b.Room()/3))
	}
	// Unless it ends on a question, a small model copies the conversation out.
	ask := fmt.Sprintf("In at most %d words, what did the user say about themselves, what was decided or left open, and what was this whole conversation about?", tokens*6/10)
	const overhead = 80
	room := min(max(b.History, 2*tokens), b.Room()-b.Count(instructions+earlier+ask)-overhead)
	next := turn.Summary{Through: c.Summary.Through}
	var lines []string
	for _, e := range c.Turns {
		line := transcribe(e)
		if lines != nil && b.Count(line) > room {
			break
		}
		line = b.Clip(line, room)
		lines = append(lines, line)
		room = room - b.Count(line) - 1
		next.Through = e.Turn
	}
	if text.Blank(strings.Join(lines, "")) {
		return next, errors.New("the model's window is too small to write a summary")
	}

	var err error
	next.Text, err = write(ctx, instructions, join(earlier, quoted("The conversation to add:", "conversation", strings.Join(lines, "\n")), ask))
	if err == nil && b.Count(next.Text) > 2*tokens {
		next.Text, err = write(ctx, instructions, join(quoted("This summary is too long:", "summary", next.Text), "Write it again at half the length."))
	}
	if err == nil && b.Count(next.Text) > 2*tokens {
		err = fmt.Errorf("the summary is %d tokens, and the limit is %d", b.Count(next.Text), 2*tokens)
	}
	return next, err
}

// transcribe writes a turn with who said what.
func transcribe(e turn.Exchange) string {
	var lines []string
	for _, m := range e.Messages() {
		speaker := m.Role
		if m.Agent != "" {
			speaker += " (" + m.Agent + ")"
		}
		lines = append(lines, speaker+": "+m.Text)
	}
	return strings.Join(lines, "\n")
}
