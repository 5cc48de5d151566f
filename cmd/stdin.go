package cmd

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/charmbracelet/x/term"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/turn"
)

// silenceTold is how long standard input may be silent before the user is told what usher is waiting for.
const silenceTold = time.Second

var errBinary = usagef("standard input is binary, and only text can be sent")

// readPiped returns standard input, unless that is a terminal. It waits however long that takes, since a slow program's output must not be dropped.
func (a *app) readPiped(ctx context.Context) (string, error) {
	if a.settings.noStdin || term.IsTerminal(a.in.Fd()) {
		return "", nil
	}
	waiting := time.AfterFunc(silenceTold, func() {
		a.console.Note("waiting for standard input to end, since piped text joins the message; --no-stdin, or < " + os.DevNull + ", goes on without it")
	})
	defer waiting.Stop()
	// Two bytes more than the limit may be a final line end, which is no part of the message.
	const most = turn.MaxMessageBytes + 2
	return await(ctx, func() (string, error) {
		data, err := io.ReadAll(io.LimitReader(text.Decode(a.in), most+1))
		switch {
		case text.Binary(string(data)):
			return "", errBinary
		case len(data) > most:
			return "", turn.ErrTooLong
		}
		return text.Newlines(string(data)), err
	})
}
