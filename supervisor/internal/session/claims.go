package session

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/supervisor/turn"
)

// snapshotClaims keeps each claim as a snapshot in a session of its own, since saving one is atomic in every Genkit store.
type snapshotClaims struct{ store aix.SessionStore[turn.State] }

func claimID(call string) string { return "approval-" + call }

// claimOf is the snapshot of a call's result. Its owner is one that no user can be.
func claimOf(call string, result turn.Result) *turn.Snapshot {
	custom := turn.State{Data: json.RawMessage(jsonvalue.String(result)), User: "\x01nobody"}
	return &turn.Snapshot{SessionID: claimID(call), CreatedAt: time.Now(), State: &State{Custom: custom}}
}

func (c snapshotClaims) Claim(ctx context.Context, _, id string) (earlier *turn.Result, err error) {
	_, err = c.store.SaveSnapshot(ctx, claimID(id), func(existing *turn.Snapshot) (_ *turn.Snapshot, err error) {
		earlier = nil // a store may call this more than once
		switch {
		case existing == nil:
			return claimOf(id, turn.Unknown()), nil
		case existing.State == nil:
			return nil, errors.New("the approval's record is damaged")
		}
		earlier, err = turn.StateIn[*turn.Result](existing.State.Custom.Data)
		return nil, err
	})
	return earlier, err
}

func (c snapshotClaims) Report(ctx context.Context, id string, result turn.Result) error {
	_, err := c.store.SaveSnapshot(ctx, claimID(id), func(*turn.Snapshot) (*turn.Snapshot, error) { return claimOf(id, result), nil })
	return err
}
