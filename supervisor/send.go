package supervisor

import (
	"context"
	"errors"
	"fmt"

	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/usher/usher/supervisor/internal/session"
	"github.com/usher/usher/supervisor/turn"
)

// Session is a conversation. The zero value starts a new one.
type Session = turn.Session

// Message is what a user sends: Text and Parts, or Verdicts on a paused turn, or Retry.
type Message = turn.Message

// Send takes one turn in a session, after waiting for any that is under way, in
// any process. It calls emit, if set, with each event, never concurrently.
//
// A turn that fails or is cancelled is stored too: then both the record and the
// error are set. The record is nil if the turn never began. A turn that awaits
// approval is no error. [tools.WithCaller] sets the user and the clock.
func (s *Supervisor) Send(ctx context.Context, in *Session, m Message, emit func(turn.Event)) (*turn.Record, error) {
	t, err := s.open(ctx, session.Request{Session: in, Message: m, Emit: emit})
	if repeat, ok := errors.AsType[*session.Repeat](err); ok {
		return repeat.Replay(emit)
	}
	if err != nil {
		return nil, err
	}
	err = s.run(ctx, t)
	t.Emit(turn.Event{Kind: turn.Done, Record: t.Record})
	return t.Record, err
}

// Detach is [Supervisor.Send] for a turn that goes on in the background. It returns the
// turn's snapshot, which is pending until then, and a channel that is closed when this
// process has no more to do for it. It needs usher's store.
func (s *Supervisor) Detach(ctx context.Context, in *Session, m Message, emit func(turn.Event)) (snapshot string, done <-chan struct{}, err error) {
	if _, err := s.sessions.Transcript("a turn in the background"); err != nil {
		return "", nil, err
	}
	ended := make(chan struct{})
	t, err := s.open(ctx, session.Request{Session: in, Message: m, Emit: emit, Detached: true})
	if err != nil {
		close(ended)
		repeat, ok := errors.AsType[*session.Repeat](err)
		if !ok {
			return "", ended, err
		}
		_, _ = repeat.Replay(emit) // the snapshot has the first turn's error
		return repeat.Snapshot, ended, nil
	}
	snapshot = t.Record.Snapshot
	s.background.Go(ctx, func(ctx context.Context) {
		defer close(ended)
		_ = s.run(ctx, t) // the record has the error
		t.Emit(turn.Event{Kind: turn.Done, Record: t.Record})
	})
	return snapshot, ended, nil
}

// Abort cancels the turn of a pending snapshot, in whichever process it runs, and returns the snapshot's status.
func (s *Supervisor) Abort(ctx context.Context, snapshot string) (aix.SnapshotStatus, error) {
	transcript, err := s.sessions.Transcript("aborting")
	if err != nil {
		return "", err
	}
	found, err := s.sessions.GenkitStore().GetSnapshot(ctx, snapshot)
	switch {
	case err != nil:
		return "", err
	case found == nil:
		return "", fmt.Errorf("the snapshot was %w", turn.ErrNotFound)
	case found.Status.Terminal():
		return found.Status, nil
	}
	return aix.SnapshotStatusAborting, transcript.Abort(ctx, snapshot)
}
