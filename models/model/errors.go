package model

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/internal/lazy"
)

// Kind says what can be done about an [Error].
type Kind int

// The kinds of error.
const (
	// Rejected requests will fail the same way again.
	Rejected Kind = iota
	// Transient failures may pass.
	Transient
	// Blank replies have neither text nor a call.
	Blank
	// Unreachable servers may be restarting.
	Unreachable
	// Overflow means that the request exceeds the model's window.
	Overflow
	// Auth means that the key is missing or wrong.
	Auth
	// Unknown means that the server has no such model.
	Unknown
	// NoTools means that the model or its server cannot call tools.
	NoTools
	// OutOfCredit means that the account has to be paid into.
	OutOfCredit
	// Crashed is a panic in a provider or in middleware.
	Crashed
	// NoImages means that the message has an image, and the model reads only text.
	NoImages
)

// Error is a model call's failure.
type Error struct {
	Kind    Kind
	Message string
	// RetryAfter is the wait that the server asked for.
	RetryAfter time.Duration
	// RateLimited is set for a limit on requests or tokens over time. Allowance is that limit, if the request's tokens alone exceed it.
	RateLimited bool
	Allowance   int
	// Window and Counted are the limit and the request's size, where an overflow states them.
	Window, Counted int

	// code and body are the server's own, where it gave them.
	code int
	body string
}

func (e *Error) Error() string { return e.Message }

// NoSuchPath reports whether the server lacks the path that was asked for.
func (e *Error) NoSuchPath() bool {
	return e.code == http.StatusNotFound || e.code == http.StatusMethodNotAllowed || e.code == http.StatusNotImplemented
}

// ErrCut is for a reply that ended before the server said that it had.
func ErrCut() error { return &Error{Kind: Transient, Message: "the reply broke off before its end"} }

// ErrBlank is for a reply with neither text nor a call.
func ErrBlank() error {
	return &Error{Kind: Blank, Message: "the reply was empty; try again, or try another model"}
}

// Backoff says how long to wait before trying again after a call's nth failure
// in a row, or false if it should not be tried again.
func Backoff(err error, n int) (time.Duration, bool) {
	const tries = 4
	const longest = time.Minute
	e, ok := errors.AsType[*Error](err)
	switch {
	case !ok || n >= tries || e.RetryAfter > longest:
		return 0, false
	case e.Kind == Blank:
		return 0, n < 3
	case e.Kind == Unreachable:
		return 250 * time.Millisecond, n < 3
	}
	// The jitter keeps callers who failed together from coming back together.
	wait := 250 * time.Millisecond << (n - 1)
	return max(e.RetryAfter, wait+rand.N(wait/2)), e.Kind == Transient
}

// Public gives the error's kind in words that hold nothing of the provider's.
func (e *Error) Public() (status.Name, string) {
	switch e.Kind {
	case Transient, Unreachable:
		if e.RateLimited {
			return status.ResourceExhausted, "the model's rate limit has been reached; try again later"
		}
		return status.Unavailable, "the model is not available just now; try again"
	case Blank:
		return status.Unavailable, "the model gave an empty reply; try again"
	case Overflow:
		return status.OutOfRange, "the message does not fit the model's window"
	case Auth, Unknown, OutOfCredit:
		return status.Unavailable, "the model cannot be used until the operator has seen to it"
	case NoImages:
		return status.InvalidArgument, "the model cannot see images; send the message without the image"
	case Crashed:
		return status.Internal, "an internal error occurred; the operator can see its cause"
	default:
		return status.InvalidArgument, "the model refused the request; check its settings, or the operator can see why"
	}
}

var ofSchema = lazy.Regexp(`(?i)schema|grammar|response_?format|mime`)

// MayRefuseSchema reports whether a request that has failed with err might succeed without its schema.
func MayRefuseSchema(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && (e.Kind == Rejected || e.Kind != Overflow && ofSchema().MatchString(e.Message))
}
