package cmd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/usher/usher/agents"

	"github.com/usher/usher/internal/text"

	"github.com/usher/usher/supervisor/turn"
)

const (
	exitDone      = 0
	exitFailed    = 1
	exitUsage     = 2
	exitBelow     = 3
	exitAwaiting  = 4
	exitCancelled = 130
)

// exitError is an error with an exit code of its own.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

// usage marks err, if there is one, as bad usage or configuration.
func usage(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return exitError{err, exitUsage}
}

func usagef(format string, args ...any) error { return usage(fmt.Errorf(format, args...)) }

// errReported fails a command that has said why already.
var errReported = errors.New("reported")

func (a *app) exit(err error) int {
	a.console.Status("")
	var faults agents.Faults
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(a.err, "usher: cancelled")
		return exitCancelled
	case errors.As(err, &faults):
		for _, fault := range faults {
			fmt.Fprintln(a.err, "usher:", oneLine(fault))
		}
	case !errors.Is(err, errReported) && !errors.Is(err, syscall.EPIPE): // a reader such as head may leave early
		fmt.Fprintln(a.err, "usher:", oneLine(err))
	}
	if e, ok := errors.AsType[exitError](err); ok {
		return e.code
	}
	if errors.Is(err, turn.ErrRefused) || errors.Is(err, turn.ErrNothingPending) {
		return exitUsage
	}
	return exitFailed
}

func oneLine(err error) string { return strings.Join(strings.Fields(text.Plain(err.Error())), " ") }
