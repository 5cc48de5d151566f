package session

import (
	"context"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/supervisor/turn"
)

// FromGenkit returns the request for a turn that Genkit's agent has begun.
func FromGenkit(ctx context.Context, runner *aix.SessionRunner[turn.State], input *aix.AgentInput) (Request, error) {
	message, err := turn.MessageOf(input)
	if err != nil {
		return Request{}, err
	}
	s := &turn.Session{ID: runner.SessionID(), State: runner.State()}
	if input.Message != nil { // Genkit has added it already
		s.State.Messages = append([]*ai.Message(nil), s.State.Messages[:len(s.State.Messages)-1]...)
	}
	at := aix.TurnContextFromContext(ctx)
	// Only usher's store names the session's latest snapshot in the state. The turn starts from an older one only if the client asked for that.
	if head := s.State.Custom.Head; at.TurnIndex == 0 && head != at.ParentSnapshotID {
		s.Snapshot = at.ParentSnapshotID
	}
	return Request{Session: s, Message: message, InGenkit: true, Snapshot: at.SnapshotID}, nil
}

// WriteTo gives Genkit's agent the state and the new artifacts of a committed turn.
func (t *Turn) WriteTo(runner *aix.SessionRunner[turn.State], responder aix.Responder) {
	state := t.hold.genkitState(t)
	runner.SetMessages(state.Messages)
	if !jsonvalue.Equal(runner.Custom(), state.Custom) {
		runner.UpdateCustom(func(turn.State) turn.State { return state.Custom })
	}
	artifacts := t.Record.NewArtifacts()
	if state.Custom.Attachments != nil {
		artifacts = append(artifacts, attachmentArtifacts(t.Record)...)
	}
	for _, artifact := range artifacts {
		responder.SendArtifact(artifact)
	}
}
