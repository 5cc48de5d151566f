package session

import (
	"context"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// mayRead reports whether the context's caller may see what belongs to owner.
func mayRead(ctx context.Context, owner string) bool {
	caller := tools.CallerOf(ctx)
	return caller.Owner() == owner || caller.Operator
}

// ownersOnly is a store that shows each caller only their own sessions.
type ownersOnly struct{ aix.SessionStore[turn.State] }

// ownedStore keeps a store's way to follow snapshots, which Genkit finds by its type.
func ownedStore(s aix.SessionStore[turn.State]) aix.SessionStore[turn.State] {
	if subscriber, ok := s.(aix.SnapshotSubscriber); ok {
		return struct {
			ownersOnly
			aix.SnapshotSubscriber
		}{ownersOnly{s}, subscriber}
	}
	return ownersOnly{s}
}

func (o ownersOnly) GetSnapshot(ctx context.Context, id string) (*turn.Snapshot, error) {
	snapshot, err := o.SessionStore.GetSnapshot(ctx, id)
	if err != nil || !visible(ctx, snapshot) {
		return nil, err
	}
	return snapshot, nil
}

func (o ownersOnly) GetLatestSnapshot(ctx context.Context, session string) (*turn.Snapshot, error) {
	snapshot, err := o.SessionStore.GetLatestSnapshot(ctx, session)
	if err == nil && !visible(ctx, snapshot) { // without an error, the caller would start a session on top of it
		return nil, status.PublicErrorf(aix.ErrSnapshotNotFound, "no snapshot found for session %q", session).WithCause(turn.ErrNotFound)
	}
	return snapshot, err
}

// visible also takes the state from a pending snapshot, which has one only to name its owner.
func visible(ctx context.Context, snapshot *turn.Snapshot) bool {
	if snapshot == nil || snapshot.State == nil {
		return true
	}
	owner := snapshot.State.Custom.User
	if !snapshot.Status.Terminal() {
		snapshot.State = nil
	}
	return mayRead(ctx, owner)
}
