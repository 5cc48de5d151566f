package session

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/supervisor/turn"
)

// genkitBackend keeps each turn as a snapshot in any of Genkit's session stores.
type genkitBackend struct {
	withoutTranscript
	config Config
	store  aix.SessionStore[turn.State]
	claims Claims
	queue  queue
}

func (b *genkitBackend) GenkitStore() aix.SessionStore[turn.State] { return b.store }

// read returns a session's state, which may be empty, and the snapshot that it is from.
func (b *genkitBackend) read(ctx context.Context, s *turn.Session) (state *State, from string, err error) {
	var snapshot *turn.Snapshot
	switch {
	case s.State != nil:
		return s.State, "", nil
	case s.Snapshot != "":
		snapshot, err = b.store.GetSnapshot(ctx, s.Snapshot)
	case s.ID != "":
		snapshot, err = b.store.GetLatestSnapshot(ctx, s.ID)
	}
	switch {
	case err != nil:
		return nil, "", err
	case snapshot == nil:
		return new(State), "", nil
	case snapshot.State == nil:
		return nil, "", turn.Refusal("the session's last turn has not ended")
	}
	return snapshot.State, snapshot.SnapshotID, nil
}

func (b *genkitBackend) State(ctx context.Context, s *turn.Session) (*State, error) {
	state, _, err := b.read(ctx, s)
	return state, err
}

func (b *genkitBackend) Conversation(ctx context.Context, s *turn.Session) (turn.Conversation, error) {
	return conversationIn(b.State(ctx, s))
}

func (b *genkitBackend) Locate(ctx context.Context, s *turn.Session) (id, owner string, err error) {
	state, snapshot, err := b.read(ctx, &turn.Session{ID: s.ID, Snapshot: s.Snapshot})
	if snapshot == "" {
		return "", "", cmp.Or(err, errNoSession)
	}
	if err := checkLocation(ctx, s, state.SessionID, state.Custom.User); err != nil {
		return "", "", err
	}
	return state.SessionID, state.Custom.User, nil
}

func (b *genkitBackend) identify(ctx context.Context, target *Target) error {
	if target.InGenkit {
		return nil
	}
	return identifyStored(ctx, b, target)
}

// start is the session that a target's turn starts from.
func start(target *Target) *turn.Session {
	return &turn.Session{ID: target.ID, Snapshot: target.Session.Snapshot, State: target.Session.State}
}

func (b *genkitBackend) lastTurn(ctx context.Context, target *Target) (turn.Exchange, turn.Retry, error) {
	return lastTurnIn(b.State(ctx, start(target)))
}

func (b *genkitBackend) load(ctx context.Context, target *Target, t *Turn) (hold, error) {
	leave, err := b.queue.enter(ctx, target)
	if err != nil {
		return nil, err
	}
	h := &snapshotHold{store: b.store, inGenkit: target.InGenkit, leave: leave}
	h.config = b.config
	h.before, h.parent, err = b.read(ctx, start(target))
	if err == nil && h.before.Custom.User != target.Caller.Owner() && h.before.Messages != nil {
		err = fmt.Errorf("the session was %w", turn.ErrNotFound)
	}
	if err == nil {
		err = b.takeUpPause(ctx, target, h.before, t)
	}
	if err != nil {
		leave()
		return nil, err
	}
	h.loadState(t)
	t.loaded.Allowed = h.before.Custom.Allowed
	t.Claims = b.claims
	return h, nil
}

// pausedTurn is a turn that awaits approval, as a state keeps it.
type pausedTurn struct {
	Record *turn.Record `json:"record"`
	Pause  *turn.Pause  `json:"pause"`
}

// takeUpPause gives verdicts the turn that they are for. Any other message denies that turn's pending calls.
func (b *genkitBackend) takeUpPause(ctx context.Context, target *Target, state *State, t *Turn) error {
	var paused pausedTurn
	if err := json.Unmarshal([]byte(cmp.Or(state.Custom.Paused, "{}")), &paused); err != nil {
		return err
	}
	resumes := target.Message.Verdicts != nil
	switch {
	case paused.Record == nil && resumes:
		return turn.ErrNothingPending
	case paused.Record == nil:
		return nil
	case resumes:
		t.Paused = paused.Record
		t.Paused.Pause = paused.Pause
		return nil
	}
	for _, pending := range paused.Record.Pending {
		earlier, err := b.claims.Claim(ctx, target.ID, pending.ID)
		if earlier == nil && err == nil {
			err = b.claims.Report(ctx, pending.ID, turn.Superseded())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// snapshotHold holds a session in a Genkit store, against this process's other turns.
type snapshotHold struct {
	stateHold
	store aix.SessionStore[turn.State]
	// parent is the snapshot that the turn follows.
	parent   string
	inGenkit bool
	leave    func()
}

func (h *snapshotHold) release() { h.leave() }

func (h *snapshotHold) genkitState(t *Turn) *State {
	state := owned(t, h.stateAfter(t))
	if t.Record.Pause != nil {
		state.Custom.Paused = jsonvalue.String(pausedTurn{Record: t.Record, Pause: t.Record.Pause})
	}
	return state
}

func (h *snapshotHold) save(ctx context.Context, t *Turn) error {
	if h.inGenkit {
		return nil
	}
	snapshot := t.Record.AsSnapshot(h.parent, h.withArtifacts(h.genkitState(t), t.Record))
	snapshot.CreatedAt = time.Now() // a store finds the latest snapshot by it
	_, err := h.store.SaveSnapshot(ctx, snapshot.SnapshotID, func(*turn.Snapshot) (*turn.Snapshot, error) { return snapshot, nil })
	return err
}
