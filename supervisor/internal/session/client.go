package session

import (
	"cmp"
	"context"

	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/usher/usher/supervisor/turn"
)

// clientBackend keeps nothing: the client sends the session's state with each message, and gets
// the new one back. It has no approvals, since a client could write its own.
type clientBackend struct {
	withoutTranscript
	config Config
}

func (*clientBackend) GenkitStore() aix.SessionStore[turn.State] { return nil }

func (*clientBackend) Locate(context.Context, *turn.Session) (id, owner string, err error) {
	return "", "", errNoSession
}

func (*clientBackend) State(_ context.Context, s *turn.Session) (*State, error) {
	return cmp.Or(s.State, new(State)), nil
}

func (b *clientBackend) Conversation(ctx context.Context, s *turn.Session) (turn.Conversation, error) {
	return conversationIn(b.State(ctx, s))
}

func (*clientBackend) identify(_ context.Context, target *Target) error {
	s := target.Session
	switch {
	case s.Snapshot != "":
		return errWrongResume
	case s.State != nil:
		target.ID = cmp.Or(s.State.SessionID, s.ID)
	}
	return nil
}

func (b *clientBackend) lastTurn(ctx context.Context, target *Target) (turn.Exchange, turn.Retry, error) {
	return lastTurnIn(b.State(ctx, target.Session))
}

func (b *clientBackend) load(_ context.Context, target *Target, t *Turn) (hold, error) {
	if target.Message.Verdicts != nil {
		return nil, turn.ErrNothingPending
	}
	h := &clientHold{target: target}
	h.config = b.config
	h.before = cmp.Or(target.Session.State, new(State))
	h.loadState(t)
	return h, nil
}

type clientHold struct {
	stateHold
	target *Target
}

func (h *clientHold) genkitState(t *Turn) *State { return h.stateAfter(t) }
func (*clientHold) release()                     {}

func (h *clientHold) save(_ context.Context, t *Turn) error {
	if !h.target.InGenkit {
		h.target.Session.State = h.withArtifacts(h.stateAfter(t), t.Record)
	}
	return nil
}
