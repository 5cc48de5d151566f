package session

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// Without a transcript, all of a session is in its Genkit state, which a Genkit store or the client keeps.

// stateHold holds a session that is all in its state.
type stateHold struct {
	config Config
	// before is the state that the turn started from, and artifacts are its artifacts' texts.
	before    *State
	artifacts turn.Blobs
}

// loadState fills in where a turn starts from a session's state.
func (h *stateHold) loadState(t *Turn) {
	t.Conversation = turn.FromMessages(h.before.Messages)
	t.Past = history.Past{Key: t.Record.Session, Turns: &heldTurns{turn: t}, Transient: true}
	custom := h.before.Custom
	t.loaded = tools.SessionState{Data: custom.Data, Place: custom.Place, Artifacts: map[string]string{}, Attachments: custom.Attachments, Remotes: custom.Remotes}
	for _, a := range h.before.Artifacts {
		if a == nil || slices.Contains(a.Parts, nil) {
			continue
		}
		hash := h.artifacts.Put(ai.NewModelMessage(a.Parts...).Text())
		if !strings.HasPrefix(a.Name, attachmentPrefix) {
			t.loaded.Artifacts[a.Name] = hash
		}
	}
}

func (h *stateHold) blob(_ context.Context, hash string) (string, error) {
	content, found := h.artifacts.Find(hash)
	if !found {
		return "", fmt.Errorf("the artifact's text was %w", turn.ErrNotFound)
	}
	return content, nil
}

// stateAfter keeps the summary and the latest turns. It must stay bounded, since Genkit copies it four times a turn.
func (h *stateHold) stateAfter(t *Turn) *State {
	const fewestTurns = 2
	size := h.config.HistoryBytes()
	c := t.Conversation
	c.Turns = c.After(min(c.Summary.Through, c.Last().Turn-fewestTurns))
	first := len(c.Turns)
	for room := size; first > 0 && (room > 0 || first > len(c.Turns)-fewestTurns); {
		first--
		room -= len(c.Turns[first].Input) + len(c.Turns[first].Text())
	}
	c.Turns = c.Turns[first:]
	c = c.Clipped(size)
	var retry turn.Retry
	if canRetry(t.Record.Exchange) {
		c.Turns[len(c.Turns)-1].Input = t.Record.Input // a retry needs all of it, and the next turn clips it again
		retry = retryOf(t.Record)
	}
	state := stateOf(t.Record, c)
	state.Custom.Retry = retry
	state.Custom.Remotes = t.Record.SessionState.Remotes
	state.Custom.Attachments = t.Record.SessionState.Attachments
	return state
}

// withArtifacts adds to a state the session's artifacts, as they are after the turn.
func (h *stateHold) withArtifacts(state *State, record *turn.Record) *State {
	saved := append(record.NewArtifacts(), attachmentArtifacts(record)...)
	replaced := func(old *aix.Artifact) bool {
		return old == nil || slices.ContainsFunc(saved, func(a *aix.Artifact) bool { return a.Name == old.Name })
	}
	state.Artifacts = append(slices.DeleteFunc(slices.Clone(h.before.Artifacts), replaced), saved...)
	return state
}

// stateOf is a Genkit state that shows the conversation c, which ends with the recorded turn.
func stateOf(record *turn.Record, c turn.Conversation) *State {
	state := &State{SessionID: record.Session, Messages: c.Messages(), Custom: turn.State{Data: record.SessionState.Data, Place: record.SessionState.Place}}
	if record.Pause != nil {
		state.Messages = append(state.Messages, ai.NewModelMessage(record.Interrupts()...))
	}
	return state
}

// owned adds what only a stored state can be trusted with.
func owned(t *Turn, state *State) *State {
	state.Custom.User = t.Caller.Owner()
	state.Custom.Allowed = t.Record.SessionState.Allowed
	return state
}

func conversationIn(state *State, err error) (turn.Conversation, error) {
	if err != nil {
		return turn.Conversation{}, err
	}
	return turn.FromMessages(state.Messages), nil
}

func lastTurnIn(state *State, err error) (turn.Exchange, turn.Retry, error) {
	if err != nil {
		return turn.Exchange{}, turn.Retry{}, err
	}
	return turn.FromMessages(state.Messages).Last(), state.Custom.Retry, nil
}
