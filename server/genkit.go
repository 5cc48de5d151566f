package server

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"
)

// The envelopes of Genkit's protocol.
type (
	request[T any] struct {
		Data T                         `json:"data"`
		Init aix.AgentInit[turn.State] `json:"init"`
	}
	result struct {
		Result any `json:"result"`
	}
	streamed struct {
		Message *aix.AgentStreamChunk `json:"message"`
	}
	output = aix.AgentOutput[turn.State]
)

// emptyChunk keeps a stream alive. Genkit's JavaScript client would fail on a comment.
const emptyChunk = "data: {\"message\":{}}\n\n"

func (h *Handler) agentTurn(c *call) error {
	var r request[aix.AgentInput]
	if err := c.read(&r, true); err != nil {
		return err
	}
	m, err := turn.MessageOf(&r.Data)
	if err != nil {
		return err
	}
	m.Charge = c.charge
	m.Key = c.Header.Get("Idempotency-Key")
	if r.Data.Message != nil {
		zone, _ := r.Data.Message.Metadata["timeZone"].(string)
		err = c.inZone(zone)
	}
	if r.Init.SessionID != "" && h.config.Supervisor.Agent().Store() == nil {
		err = refuse(status.FailedPrecondition, "this server keeps no sessions; send the state of the last result as init.state")
	}
	if err != nil {
		return err
	}
	session := &supervisor.Session{ID: r.Init.SessionID, Snapshot: r.Init.SnapshotID, State: r.Init.State}
	if byQuery, _ := strconv.ParseBool(c.URL.Query().Get("stream")); !byQuery && !strings.Contains(c.Header.Get("Accept"), "text/event-stream") {
		out, err := h.takeTurn(c, session, m, r.Data.Detach, func(*aix.AgentStreamChunk) {})
		if err != nil {
			return err
		}
		return c.reply(result{out})
	}
	s := h.openStream(c, emptyChunk)
	out, err := h.takeTurn(c, session, m, r.Data.Detach, func(chunk *aix.AgentStreamChunk) {
		if chunk, err := h.shapeChunk(c.ctx, chunk); err != nil {
			s.cancel()
		} else if chunk != nil {
			s.event(streamed{chunk})
		}
	})
	if err == nil {
		s.event(result{out})
	}
	return s.close(err)
}

// takeTurn fails only if the turn never began. One that fails after that is an output like any other.
func (h *Handler) takeTurn(c *call, session *supervisor.Session, m supervisor.Message, detach bool, send func(*aix.AgentStreamChunk)) (_ *output, err error) {
	s := h.config.Supervisor
	if detach {
		out := &output{FinishReason: aix.AgentFinishReasonDetached}
		out.SnapshotID, c.detached, err = s.Detach(c.ctx, session, m, h.observer(c, nil))
		out.SessionID = session.ID
		return out, err
	}
	record, err := s.Send(c.ctx, session, m, h.observer(c, func(e turn.Event) {
		if e, ok := eventFor(c, e); ok {
			send(&aix.AgentStreamChunk{ModelChunk: e.Chunk()})
		}
	}))
	if record == nil {
		return nil, err
	}
	out := &output{
		SessionID: record.Session, SnapshotID: record.Snapshot, FinishReason: record.AgentFinishReason(),
		Message: record.Reply(), Error: record.PublicError(), Artifacts: record.NewArtifacts(),
	}
	send(&aix.AgentStreamChunk{TurnEnd: &aix.TurnEnd{SnapshotID: out.SnapshotID, FinishReason: out.FinishReason}})
	out.State, err = h.shapeState(c.ctx, session.State)
	return out, err
}

// shapeState applies the host's transform, if there is one, to a state that is about to be given out.
func (h *Handler) shapeState(ctx context.Context, state *aix.SessionState[turn.State]) (*aix.SessionState[turn.State], error) {
	transform, _ := h.config.Supervisor.Transforms()
	if state == nil || transform == nil {
		return state, nil
	}
	return transform(ctx, state)
}

// shapeChunk does the same for a chunk, and returns nil for one that is to be left out.
func (h *Handler) shapeChunk(ctx context.Context, chunk *aix.AgentStreamChunk) (*aix.AgentStreamChunk, error) {
	_, transform := h.config.Supervisor.Transforms()
	if transform == nil {
		return chunk, nil
	}
	return transform(ctx, chunk)
}

// eventFor returns as much of an event as the caller may see. Errors' own words are for nobody.
func eventFor(c *call, e turn.Event) (turn.Event, bool) {
	switch e.Kind {
	case turn.Routed:
		e.Route = routeFor(c, e.Route)
		return e, true
	case turn.Text, turn.Retracted, turn.Sourced, turn.HandedBack, turn.ApprovalNeeded, turn.Replied, turn.PassedOn:
		return e, true
	case turn.ToolCalled, turn.ToolReturned, turn.Reasoning:
		return e, c.caller.Operator
	default:
		return e, false
	}
}

func routeFor(c *call, route turn.Route) turn.Route {
	if !c.caller.Operator || route.By == turn.ByFallback { // whose reason may quote an error
		route.Reason = ""
		route.RunnersUp = nil
		route.Team = ""
	}
	return route
}

func (h *Handler) getSnapshot(c *call) error     { return h.replySnapshot(c, false) }
func (h *Handler) waitForSnapshot(c *call) error { return h.replySnapshot(c, true) }

func (h *Handler) replySnapshot(c *call, wait bool) error {
	var r request[aix.GetSnapshotRequest]
	if err := c.read(&r, true); err != nil {
		return err
	}
	snapshot, err := h.snapshot(c, r.Data)
	// Asking the store is what works across replicas, and what settles a turn whose worker has died.
	for pause := 20 * time.Millisecond; err == nil && wait && !snapshot.Status.Terminal(); pause = min(2*pause, 250*time.Millisecond) {
		select {
		case <-time.After(pause):
			snapshot, err = h.snapshot(c, aix.GetSnapshotRequest{SnapshotID: snapshot.SnapshotID, MetadataOnly: r.Data.MetadataOnly})
		case <-h.idle:
			snapshot, err = h.snapshot(c, r.Data)
			if err == nil && !snapshot.Status.Terminal() {
				err = errDraining
			}
		case <-c.ctx.Done():
			err = c.ctx.Err()
		}
	}
	if err != nil {
		return err
	}
	return c.reply(result{snapshot})
}

func (h *Handler) snapshot(c *call, q aix.GetSnapshotRequest) (snapshot *turn.Snapshot, err error) {
	switch agent := h.config.Supervisor.Agent(); {
	case agent.Store() == nil:
		return nil, refuse(status.FailedPrecondition, "this server keeps no snapshots")
	case q.SnapshotID != "":
		snapshot, err = agent.GetSnapshot(c.ctx, q.SnapshotID)
	case q.SessionID != "":
		snapshot, err = agent.GetLatestSnapshot(c.ctx, q.SessionID)
	default:
		return nil, invalid("give a snapshotId or a sessionId")
	}
	switch {
	case err != nil:
		return nil, err
	case cmp.Or(q.SessionID, snapshot.SessionID) != snapshot.SessionID:
		return nil, invalid("the snapshot belongs to another session")
	case q.MetadataOnly:
		snapshot.State = nil
	case snapshot.State != nil && !c.caller.Operator:
		snapshot.State.Custom = turn.State{}
	}
	return snapshot, nil
}

func (h *Handler) abort(c *call) error {
	var r request[aix.AgentAbortRequest]
	if err := c.read(&r, true); err != nil {
		return err
	} else if r.Data.SnapshotID == "" {
		return invalid("give a snapshotId")
	}
	now, err := h.config.Supervisor.Abort(c.ctx, r.Data.SnapshotID)
	if err != nil {
		return err
	}
	return c.reply(result{aix.AgentAbortResponse{SnapshotID: r.Data.SnapshotID, Status: now}})
}
