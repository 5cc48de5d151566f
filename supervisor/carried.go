package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
)

// Without a transcript, all of a session is in its Genkit state, which a plain store or the client carries.
type sessionState = aix.SessionState[turn.State]

// parked is a paused turn as a plain store keeps it.
type parked struct {
	Record *turn.Record `json:"record"`
	Pause  *turn.Pause  `json:"pause"`
}

// stateOf returns a session's state, which may be empty, and the snapshot that it is from.
func (s *Supervisor) stateOf(ctx context.Context, session *Session) (*sessionState, string, error) {
	var snapshot *turn.Snapshot
	var err error
	switch {
	case session.State != nil:
		return session.State, "", nil
	case s.sessions == nil:
	case session.Snapshot != "":
		snapshot, err = s.sessions.GetSnapshot(ctx, session.Snapshot)
	case session.ID != "":
		snapshot, err = s.sessions.GetLatestSnapshot(ctx, session.ID)
	}
	if snapshot == nil || err != nil {
		return new(sessionState), "", err
	}
	if snapshot.State == nil {
		return nil, "", refusal("the session's last turn has not ended")
	}
	return snapshot.State, snapshot.SnapshotID, nil
}

func (r *run) loadCarried(ctx context.Context) (kept turn.Kept, err error) {
	if r.carried, r.head, err = r.stateOf(ctx, &Session{ID: r.record.Session, Snapshot: r.session.Snapshot, State: r.session.State}); err != nil {
		return kept, err
	}
	r.conversation, kept.Data, kept.Artifacts = turn.FromMessages(r.carried.Messages), r.carried.Custom.Data, map[string]string{}
	kept.Place = r.carried.Custom.Place
	for _, a := range r.carried.Artifacts {
		if a != nil && !slices.Contains(a.Parts, nil) {
			kept.Artifacts[a.Name] = r.carriedBlobs.Put(ai.NewModelMessage(a.Parts...).Text())
		}
	}
	var p parked
	if r.sessions != nil { // a client could write its own approvals
		kept.Allowed = r.carried.Custom.Allowed
		if r.carried.Custom.User != r.caller.User && r.carried.Messages != nil {
			return kept, fmt.Errorf("the session was %w", store.ErrNotFound)
		}
		err = json.Unmarshal([]byte(cmp.Or(r.carried.Custom.Paused, "{}")), &p)
	}
	switch {
	case err != nil || p.Record == nil && r.message.Verdicts == nil:
		return kept, err
	case p.Record == nil:
		return kept, store.ErrNothingPending
	case r.message.Verdicts != nil:
		r.paused, p.Record.Pause = p.Record, p.Pause
		return kept, nil
	}
	for _, pending := range p.Record.Pending {
		if earlier, errClaim := r.claims.Claim(ctx, r.record.Session, pending.ID); earlier == nil {
			err = cmp.Or(err, errClaim, r.claims.Report(ctx, pending.ID, turn.Superseded()))
		}
	}
	return kept, err
}

// stateAfter returns what Genkit's session keeps, which must stay bounded: Genkit copies it four times a turn.
func (r *run) stateAfter() *sessionState {
	c, size := r.conversation, r.historyBytes()
	if r.transcript != nil {
		c.Turns, size = c.Turns[len(c.Turns)-1:], 16<<10
	}
	c.Turns = c.After(min(c.Summary.Through, c.Last().Turn-2))
	first := len(c.Turns)
	for room := size; first > 0 && (room > 0 || first > len(c.Turns)-2); room -= len(c.Turns[first].Input) + len(c.Turns[first].Text()) {
		first--
	}
	c.Turns = c.Turns[first:]
	kept := r.record.Kept
	state := &sessionState{SessionID: r.record.Session, Messages: c.Clipped(size).Messages(), Custom: turn.State{Data: kept.Data, Place: kept.Place}}
	if r.sessions != nil {
		state.Custom.User, state.Custom.Allowed = r.caller.User, kept.Allowed
	}
	if r.record.Pause != nil {
		state.Messages = append(state.Messages, ai.NewModelMessage(r.record.Interrupts()...))
	}
	if r.record.Pause != nil && r.transcript == nil {
		data, _ := json.Marshal(parked{r.record, r.record.Pause}) // all of it came from JSON
		state.Custom.Paused = string(data)
	}
	return state
}

func (r *run) saveCarried(ctx context.Context) error {
	if r.inGenkit { // which saves the state itself
		return nil
	}
	state, saved := r.stateAfter(), r.record.NewArtifacts()
	state.Artifacts = append(slices.DeleteFunc(slices.Clone(r.carried.Artifacts), func(old *aix.Artifact) bool {
		return old == nil || slices.ContainsFunc(saved, func(a *aix.Artifact) bool { return a.Name == old.Name })
	}), saved...)
	if r.sessions == nil {
		r.session.State = state
		return nil
	}
	snapshot := r.record.AsSnapshot(r.head, state)
	snapshot.CreatedAt = time.Now() // by which a store finds the latest
	_, err := r.sessions.SaveSnapshot(ctx, snapshot.SnapshotID, func(*turn.Snapshot) (*turn.Snapshot, error) { return snapshot, nil })
	return err
}

// claims decide each pending call once. The store package documents the methods.
type claims interface {
	Claim(ctx context.Context, session, id string) (earlier *turn.Result, err error)
	Report(ctx context.Context, id string, result turn.Result) error
}

// snapshotClaims keeps each claim as a snapshot in a session of its own, since saving one is atomic in every store.
type snapshotClaims struct{ aix.SessionStore[turn.State] }

func claimOf(id string, result turn.Result) (*turn.Snapshot, error) {
	data, err := json.Marshal(result)
	return &turn.Snapshot{SessionID: "approval-" + id, CreatedAt: time.Now(), State: &sessionState{Custom: turn.State{Data: data, User: "\x01nobody"}}}, err
}

func (c snapshotClaims) Claim(ctx context.Context, _, id string) (earlier *turn.Result, err error) {
	_, err = c.SaveSnapshot(ctx, "approval-"+id, func(existing *turn.Snapshot) (_ *turn.Snapshot, err error) {
		if earlier = nil; existing == nil {
			return claimOf(id, turn.Unknown())
		} else if existing.State == nil {
			return nil, errors.New("the approval's record is damaged")
		}
		earlier, err = turn.StateIn[*turn.Result](existing.State.Custom.Data)
		return nil, err
	})
	return earlier, err
}

func (c snapshotClaims) Report(ctx context.Context, id string, result turn.Result) error {
	_, err := c.SaveSnapshot(ctx, "approval-"+id, func(*turn.Snapshot) (*turn.Snapshot, error) { return claimOf(id, result) })
	return err
}
