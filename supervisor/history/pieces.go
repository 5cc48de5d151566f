package history

import (
	"github.com/usher/usher/internal/crash"

	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/usher/usher/internal/text"
)

//go:embed pieces.txt
var piecesInstructions string

// Condenser reads a text that exceeds a model's window in pieces.
type Condenser struct {
	Write  Writer
	Budget Budget
	// Request is what the user wants done with the text.
	Request string
	// Parallel is how many pieces are read at once.
	Parallel int
	// Progress is told of each piece as it is begun.
	Progress func(piece, of int)
}

// Condense returns a message of at most the given tokens that stands for long:
// notes on all of it, and then the request.
func (c Condenser) Condense(ctx context.Context, long string, tokens int) (string, error) {
	c.Request = c.Budget.Clip(c.Request, tokens/5)
	for {
		notes, err := c.notes(ctx, long)
		if err != nil {
			return "", err
		}
		message := join(quoted("The user's text was too long to read at once. These are notes on all its parts, in order:", "notes", notes), c.Request)
		if c.Budget.Count(message) <= tokens {
			return message, nil
		}
		if len(notes) > len(long)*9/10 {
			return "", errors.New("the model's notes on the text are no shorter than the text; use a model with a larger window")
		}
		long = notes
	}
}

func (c Condenser) notes(ctx context.Context, long string) (string, error) {
	const overhead = 80
	b := c.Budget
	instructions := fmt.Sprintf(piecesInstructions, min(300, max(30, b.Room()/16)))
	// Ratios vary along a text, so a tenth of the room is left spare.
	pieces := split(long, max(32, (b.Room()-b.Count(instructions+c.Request)-overhead)*9/10), b)
	notes := make([]string, len(pieces))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(c.Parallel)
	for i, piece := range pieces {
		read := func() (err error) {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			c.Progress(i+1, len(pieces))
			notes[i], err = c.Write(ctx, instructions, join(
				quoted("The user's request:", "request", c.Request),
				quoted(fmt.Sprintf("Part %d of %d:", i+1, len(pieces)), "part", piece),
				"Summarize this part in one short paragraph of notes."))
			return err
		}
		group.Go(func() error { return crash.Guard("reading a part", read) })
	}
	err := group.Wait()
	return strings.Join(notes, "\n\n"), err
}

// split cuts s into pieces of at most the given tokens, at the largest break
// that is near each piece's end.
func split(s string, tokens int, b Budget) (pieces []string) {
	for s != "" {
		piece := text.Head(s, tokens*12)
		for count := b.Count(piece); count > tokens; count = b.Count(piece) {
			piece = text.Head(piece, len(piece)*tokens/count)
		}
		for _, gap := range []string{"\n\n", "\n", ". ", "。", " "} {
			if at := strings.LastIndex(piece, gap); len(piece) < len(s) && at > len(piece)*3/4 {
				piece = piece[:at+len(gap)]
				break
			}
		}
		pieces = append(pieces, piece)
		s = s[len(piece):]
	}
	return pieces
}
