package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/usher/usher/internal/text"

	"github.com/google/uuid"

	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/usher/usher/internal/background"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// Transcript is what usher's own store can do beyond a Genkit session store. The store package documents each method.
type Transcript interface {
	Locate(ctx context.Context, session, snapshot string) (id, owner string, err error)
	Lease(ctx context.Context, l turn.Lease) (turn.Start, error)
	Commit(ctx context.Context, r *turn.Record, scope turn.Scope, after string) error
	Abort(ctx context.Context, snapshot string) error
	Erase(ctx context.Context, owner string) error
	Claims

	Record(ctx context.Context, snapshot string) (*turn.Record, error)
	Head(ctx context.Context, session string) (*turn.Record, error)
	Span(ctx context.Context, session string, from, to int) ([]turn.Record, error)
	Blob(ctx context.Context, session, hash string) (string, error)
	Conversation(ctx context.Context, session string, size int, summarized bool) (turn.Conversation, error)
	Facts(ctx context.Context, owner string) ([]tools.Fact, error)
	history.Index

	Backlog(ctx context.Context, session string, through, size int) (turn.Conversation, []string, error)
	SaveSummary(ctx context.Context, snapshot string, step turn.Step, blobs map[string]string) error
	Teach(ctx context.Context, scope turn.Scope, snapshot string, l *turn.Lesson) error
}

// transcriptBackend keeps sessions in usher's store, where every turn is a row, and a lease keeps other processes out.
type transcriptBackend struct {
	config     Config
	transcript Transcript
	// snapshots reads the same store as Genkit does.
	snapshots *genkitBackend
	queue     queue
}

func (b *transcriptBackend) Transcript(string) (Transcript, error)     { return b.transcript, nil }
func (b *transcriptBackend) GenkitStore() aix.SessionStore[turn.State] { return b.snapshots.store }

func (b *transcriptBackend) State(ctx context.Context, s *turn.Session) (*State, error) {
	return b.snapshots.State(ctx, s)
}

func (b *transcriptBackend) Facts(ctx context.Context) ([]tools.Fact, error) {
	return b.transcript.Facts(ctx, tools.CallerOf(ctx).User)
}

func (b *transcriptBackend) Locate(ctx context.Context, s *turn.Session) (id, owner string, err error) {
	id, owner, err = b.transcript.Locate(ctx, s.ID, s.Snapshot)
	if err == nil {
		err = checkLocation(ctx, s, id, owner)
	}
	if err != nil {
		return "", "", err
	}
	return id, owner, nil
}

// exists reports whether a session has been stored. One that the caller may not read is an error.
func (b *transcriptBackend) exists(ctx context.Context, id string) (bool, error) {
	_, owner, err := b.transcript.Locate(ctx, id, "")
	switch {
	case errors.Is(err, turn.ErrNotFound):
		return false, nil
	case err != nil:
		return false, err
	case !mayRead(ctx, owner):
		return false, errNoSession
	}
	return true, nil
}

func (b *transcriptBackend) Conversation(ctx context.Context, s *turn.Session) (turn.Conversation, error) {
	if stored, err := b.exists(ctx, s.ID); !stored {
		return turn.Conversation{}, err
	}
	return storedPast(b.config, b.transcript, s.ID).Turns.Recent(ctx)
}

func (b *transcriptBackend) identify(ctx context.Context, target *Target) error {
	if key := target.Message.Key; key != "" { // a repeat then meets the first at the same lease
		target.Snapshot = uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%q %q", target.Caller.Owner(), key)).String()
	}
	return identifyStored(ctx, b, target)
}

func (b *transcriptBackend) lastTurn(ctx context.Context, target *Target) (turn.Exchange, turn.Retry, error) {
	stored, err := b.exists(ctx, target.ID)
	if !stored {
		return turn.Exchange{}, turn.Retry{}, err
	}
	var last *turn.Record
	if from := target.Session.Snapshot; from != "" {
		last, err = b.transcript.Record(ctx, from)
	} else {
		last, err = b.transcript.Head(ctx, target.ID)
	}
	switch {
	case errors.Is(err, turn.ErrNotFound):
		return turn.Exchange{}, turn.Retry{}, nil
	case err != nil:
		return turn.Exchange{}, turn.Retry{}, err
	}
	return last.Exchange, retryOf(last), nil
}

func (b *transcriptBackend) load(ctx context.Context, target *Target, t *Turn) (hold, error) {
	if target.Detached && b.underWay(ctx, target) {
		target.Session.ID = target.ID
		return nil, &Repeat{Snapshot: target.Snapshot}
	}
	leave, err := b.queue.enter(ctx, target)
	if err != nil {
		return nil, err
	}
	start, err := b.lease(ctx, target)
	if err != nil {
		leave()
		return nil, err
	}
	h := &leaseHold{transcript: b.transcript, session: target.ID, scope: target.scope, start: start, leave: leave}
	if err := b.read(ctx, target, start, t); err != nil {
		h.release()
		return nil, err
	}
	return h, nil
}

// underWay reports whether the turn of a message's key has begun and not ended.
func (b *transcriptBackend) underWay(ctx context.Context, target *Target) bool {
	if target.Message.Key == "" {
		return false
	}
	if _, _, err := b.transcript.Locate(ctx, "", target.Snapshot); err != nil {
		return false
	}
	_, err := b.transcript.Record(ctx, target.Snapshot)
	return err != nil
}

// mostBytesAToken is more than the estimate of any text gives.
const mostBytesAToken = 5

// lease waits for any other process to end its turn in the session.
func (b *transcriptBackend) lease(ctx context.Context, target *Target) (turn.Start, error) {
	// The lease keeps the message in case the process dies. One that no model may read is
	// refused and stored within moments, and writing all of it twice would hold up other users.
	journalled := target.input
	if len(journalled)/mostBytesAToken > b.config.MaxTokens {
		journalled = text.Clip(journalled, 32<<10)
	}
	lease := turn.Lease{
		Session:  target.ID,
		Owner:    target.Caller.Owner(),
		Charge:   target.Message.Charge,
		Team:     target.scope.Team,
		Snapshot: target.Snapshot,
		After:    target.Session.Snapshot,
		Message:  turn.Exchange{Input: journalled, Time: target.Caller.Now()},
		Detached: target.Detached,
		Abort:    target.abort,
	}
	for wait := 10 * time.Millisecond; ; wait = min(2*wait, 100*time.Millisecond) {
		start, err := b.transcript.Lease(ctx, lease)
		_, overQuota := errors.AsType[*turn.QuotaError](err)
		switch {
		case errors.Is(err, turn.ErrTaken):
			return start, b.repeat(ctx, target)
		case err == nil || overQuota || errors.Is(err, turn.ErrNothingPending) || errors.Is(err, turn.ErrNotFound):
			return start, err
		case ctx.Err() != nil:
			return start, ctx.Err()
		case !errors.Is(err, turn.ErrBusy):
			return start, fmt.Errorf("the message was not saved, and so not sent: %w", err)
		}
		target.tellWaiting()
		if err := background.Sleep(ctx, wait); err != nil {
			return start, err
		}
	}
}

// repeat returns the [*Repeat] for a target whose snapshot exists, if its message has only been sent again.
func (b *transcriptBackend) repeat(ctx context.Context, target *Target) error {
	record, err := b.transcript.Record(ctx, target.Snapshot)
	if err != nil {
		return err
	}
	if record.Session != target.ID || target.Message.Verdicts == nil && !target.saysTheSameAs(record) {
		return turn.Refusal("this idempotency key has been used for another request")
	}
	target.Session.ID = record.Session
	target.Session.Snapshot = ""
	record.Repeated = true
	return &Repeat{Snapshot: target.Snapshot, Record: record}
}

func (target *Target) saysTheSameAs(record *turn.Record) bool {
	sameFile := func(f readFile, a tools.Attachment) bool { return new(turn.Blobs).Put(f.content) == a.Blob }
	return record.Input == target.input && (target.retries || slices.EqualFunc(target.files, record.Attachments, sameFile))
}

func (b *transcriptBackend) read(ctx context.Context, target *Target, start turn.Start, t *Turn) (err error) {
	t.loaded = start.State
	t.Claims = b.transcript
	t.Meter.Blobs = &t.blobs
	if t.Client != nil {
		return nil
	}
	t.Past = storedPast(b.config, b.transcript, target.ID)
	if start.Head != "" {
		t.Conversation, err = t.Past.Turns.Recent(ctx)
	}
	if err == nil && t.Conversation.Last().Status == turn.HandedOff {
		t.HandedTo, err = b.handedTo(ctx, start.Head)
	}
	if err == nil && target.Message.Verdicts != nil {
		t.Paused, err = b.transcript.Record(ctx, start.Head)
	}
	if err == nil && !target.Caller.Shared {
		t.Facts, err = b.Facts(ctx)
	}
	return err
}

func (b *transcriptBackend) handedTo(ctx context.Context, snapshot string) (string, error) {
	last, err := b.transcript.Record(ctx, snapshot)
	if err != nil {
		return "", err
	}
	return last.HandedTo, nil
}

// leaseHold holds a session in usher's store.
type leaseHold struct {
	transcript Transcript
	session    string
	scope      turn.Scope
	start      turn.Start
	leave      func()
}

func (h *leaseHold) blob(ctx context.Context, hash string) (string, error) {
	return h.transcript.Blob(ctx, h.session, hash)
}

func (h *leaseHold) save(ctx context.Context, t *Turn) error {
	return h.transcript.Commit(ctx, t.Record, h.scope, h.start.Head)
}

// genkitState has only the last turn, since the next one reads the transcript.
func (h *leaseHold) genkitState(t *Turn) *State {
	const size = 16 << 10
	last := turn.Conversation{Summary: t.Conversation.Summary, Turns: []turn.Exchange{t.Conversation.Last()}}
	return owned(t, stateOf(t.Record, last.Clipped(size)))
}

func (h *leaseHold) release() {
	h.start.Release()
	h.leave()
}

// Repeat is the error for a message whose key has been seen before.
type Repeat struct {
	Snapshot string
	// Record is the first message's turn. It is nil for a detached message whose turn is still under way.
	Record *turn.Record
}

func (*Repeat) Error() string { return "the message has been sent before" }

// Replay tells the stored turn's events again, and returns it with the error that it had.
func (r *Repeat) Replay(emit func(turn.Event)) (*turn.Record, error) {
	if r.Record == nil {
		return nil, nil
	}
	for _, e := range r.Record.Events() {
		if emit != nil {
			emit(e)
		}
	}
	if canRetry(r.Record.Exchange) {
		return r.Record, errors.New(cmp.Or(r.Record.Error, "the turn was cancelled"))
	}
	return r.Record, nil
}
