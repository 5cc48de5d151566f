package turn

import (
	"context"
	"errors"

	"github.com/firebase/genkit/go/core/status"
)

// Errors for a message that is refused before a turn begins. The first three are an [ErrRefused].
var (
	ErrRefused     = errors.New("the message was refused")
	ErrEmpty       = error(Refusal("the message is empty"))
	ErrTooLong     = error(Refusal("the message is over the limit of 8 MiB; send it in parts"))
	ErrNotOperator = errors.New("only an operator can approve this call")
	// ErrNoAgents is for a caller whose [tools.Caller.Agents] name none of the team's.
	ErrNoAgents = errors.New("no agent is open to this user")
	// ErrNothingPending is for a verdict on a turn that awaits none.
	ErrNothingPending = errors.New("nothing is awaiting approval")
)

// Errors of a store, which it may wrap.
var (
	// ErrNotFound is for a session, turn or fact that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrBusy is for a [Lease] on a session that has one.
	ErrBusy = errors.New("is in the middle of a turn; try again when it has ended")
	// ErrTaken is for a [Lease] whose snapshot exists.
	ErrTaken = errors.New("the turn has been taken already")
	// ErrHeadMoved is for a turn that no longer follows its session's latest.
	ErrHeadMoved = errors.New("the session has moved on since this turn began; send the message again")
	// ErrUnavailable is for a database that cannot be reached just now.
	ErrUnavailable = errors.New("the store cannot be reached")
)

// Refusal is the sender's mistake, in words that anyone may read.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Is makes every refusal an [ErrRefused].
func (Refusal) Is(target error) bool { return target == ErrRefused }

// LimitError is a limit that a turn has reached, in words that anyone may read.
type LimitError struct {
	Message string
	// Steps is set for a limit on steps, and unset for one on tokens.
	Steps bool
}

func (e *LimitError) Error() string { return e.Message }

// Public gives the error as a client is told it.
func (e *LimitError) Public() (status.Name, string) { return status.ResourceExhausted, e.Message }

// AnswerError is an agent's failure to answer as it was asked to.
type AnswerError struct {
	Fault
	// Cause, if set, is for the operator alone.
	Cause error
}

func (e *AnswerError) Error() string {
	if e.Cause == nil {
		return e.Message
	}
	return e.Message + ": " + e.Cause.Error()
}

func (e *AnswerError) Unwrap() error { return e.Cause }

// Public gives the error as a client is told it.
func (e *AnswerError) Public() (status.Name, string) { return e.Status, e.Message }

// publicError is an error that knows how much of itself a client may be told.
type publicError interface {
	error
	Public() (status.Name, string)
}

// FaultOf says what kind of error one of the supervisor's is, without the
// addresses, paths and keys that its own words may hold.
func FaultOf(err error) Fault {
	fault := func(name status.Name, message string) Fault { return Fault{Status: name, Message: message} }
	if e, ok := errors.AsType[publicError](err); ok {
		return fault(e.Public())
	}
	switch {
	case errors.Is(err, ErrRefused):
		return fault(status.InvalidArgument, err.Error())
	case errors.Is(err, ErrNotOperator), errors.Is(err, ErrNoAgents):
		return fault(status.PermissionDenied, err.Error())
	case errors.Is(err, ErrNothingPending):
		return fault(status.FailedPrecondition, ErrNothingPending.Error())
	case errors.Is(err, ErrNotHandedOff):
		return fault(status.FailedPrecondition, ErrNotHandedOff.Error())
	case errors.Is(err, ErrNotFound):
		return fault(status.NotFound, "there is no such session, snapshot or turn")
	case errors.Is(err, ErrBusy):
		return fault(status.Aborted, "the session "+ErrBusy.Error())
	case errors.Is(err, ErrHeadMoved):
		return fault(status.Aborted, ErrHeadMoved.Error())
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return fault(status.Cancelled, "the turn was cancelled")
	case errors.Is(err, ErrUnavailable):
		return fault(status.Unavailable, "the store cannot be reached; try again")
	}
	if message, public := status.PublicMessage(err); public {
		return fault(status.Of(err), message)
	}
	return fault(status.Internal, "an internal error occurred; the operator can see its cause")
}
