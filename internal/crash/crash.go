// Package crash turns a panic into an error, so that it ends one piece of work and not the process.
package crash

import (
	"fmt"
	"path"
	"runtime"
	"strings"
)

// Error is a panic that has been recovered.
type Error struct {
	// What names the work, and Cause is what it panicked with.
	What  string
	Cause any
	// Place is the function and the line that panicked, for a bug report.
	Place string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s crashed: %v (at %s)", e.What, e.Cause, e.Place)
}

// Guard does work, and returns its error or its panic.
func Guard(what string, work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &Error{What: what, Cause: cause, Place: panickedAt()}
		}
	}()
	return work()
}

// panickedAt finds where a panic that is being recovered began. A deferred function may have raised it again, so the deepest panic counts.
func panickedAt() (place string) {
	callers := make([]uintptr, 128)
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers)])
	underPanic := false
	for {
		frame, more := frames.Next()
		if underPanic && !strings.HasPrefix(frame.Function, "runtime.") {
			place = fmt.Sprintf("%s:%d", path.Base(frame.Function), frame.Line)
			underPanic = false
		}
		underPanic = underPanic || frame.Function == "runtime.gopanic"
		if !more {
			return place
		}
	}
}
