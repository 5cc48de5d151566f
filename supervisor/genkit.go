package supervisor

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// converse is the Genkit agent's function: one invocation, of one turn or many.
func (s *Supervisor) converse(ctx context.Context, responder aix.Responder, session *aix.SessionRunner[turn.State]) (*aix.AgentResult, error) {
	result := new(aix.AgentResult)
	err := session.Run(ctx, func(ctx context.Context, input *aix.AgentInput) (*aix.TurnResult, error) {
		v, viaDoor := ctx.Value(visitKey{s}).(*visit)
		if !viaDoor {
			v = &visit{start: time.Now(), emit: chunksTo(responder), interrupt: ctx}
		}
		r, err := s.begin(ctx, session, input, v)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithCancel(context.WithValue(ctx, visitKey{s}, nil))
		defer cancel()
		defer context.AfterFunc(v.interrupt, cancel)()

		v.record, v.err = r.record, r.take(ctx)
		if s.transcript != nil && r.record.Snapshot == "" {
			return nil, v.err // it was not saved, so there is no snapshot to acknowledge
		}
		session.SetMessages(r.state().Messages())
		result.Message = ai.NewMessage(ai.RoleModel, map[string]any{"agent": r.record.Agent()}, ai.NewTextPart(r.record.Text()))
		// With a result beside the error, Genkit keeps the failed turn and its message.
		return &aix.TurnResult{FinishReason: r.record.AgentFinishReason()}, v.err
	})
	return result, err
}

// chunksTo streams events to a Genkit client. Each chunk's Custom is its event.
func chunksTo(responder aix.Responder) func(turn.Event) {
	return func(e turn.Event) {
		chunk := &ai.ModelResponseChunk{Role: ai.RoleModel, Content: []*ai.Part{}}
		switch e.Kind {
		case turn.Text:
			chunk.Content, e.Text = []*ai.Part{ai.NewTextPart(e.Text)}, ""
		case turn.Reasoning:
			chunk.Content, e.Text = []*ai.Part{ai.NewReasoningPart(e.Text, nil)}, ""
		default:
		}
		chunk.Custom = e
		responder.SendModelChunk(chunk)
	}
}

// begin checks the input and loads what the turn needs.
func (s *Supervisor) begin(ctx context.Context, session *aix.SessionRunner[turn.State], input *aix.AgentInput, v *visit) (*run, error) {
	at := aix.TurnContextFromContext(ctx)
	r := &run{Supervisor: s, visit: v, team: s.crew.Load(), caller: tools.CallerOf(ctx), parent: at.ParentSnapshotID}
	r.ledger.limit, r.lanes.emit = s.config.MaxTurnTokens, r.emit
	var err error
	if s.transcript == nil {
		messages := session.Messages()
		if input.Message != nil { // Genkit has added it already
			messages = messages[:len(messages)-1]
		}
		r.conversation = turn.FromMessages(messages)
	} else if err = r.load(ctx, session.SessionID(), session.Custom().Head, at.TurnIndex == 0); err != nil {
		return nil, err
	}
	if v.message.Text == "" {
		if v.message, err = r.messageOf(input); err != nil {
			return nil, status.PublicErrorf(status.ErrInvalidArgument, "%v", err)
		}
	}
	r.record = &turn.Record{Session: session.SessionID(), Snapshot: at.SnapshotID}
	r.record.Exchange = turn.Exchange{Turn: r.conversation.Last().Turn + 1, Time: r.caller.Now().Truncate(time.Millisecond), Input: v.message.Text}
	return r, nil
}

// load reads the conversation from the transcript, which is newer and fuller than Genkit's state.
func (r *run) load(ctx context.Context, session, head string, first bool) (err error) {
	if first && head != r.parent { // an old snapshot is being resumed
		if err := r.transcript.MoveHead(ctx, session, head, r.parent); err != nil {
			return err
		}
	}
	if r.conversation, err = r.recent(ctx, session); err != nil {
		return err
	}
	r.facts, err = r.transcript.Facts(ctx, r.caller.User)
	return err
}

// messageOf reads the input of a Genkit client, which Genkit does not check.
// The message's metadata may name an agent.
func (r *run) messageOf(input *aix.AgentInput) (m Message, err error) {
	last := r.conversation.Last()
	switch in := input.Message; {
	case in == nil && (last.Status == turn.Failed || last.Status == turn.Cancelled):
		return Message{Text: last.Input}, nil // Genkit's way to try again
	case in == nil:
		return m, ErrEmpty
	case in.Role != ai.RoleUser:
		return m, errors.New("the message must have the role user")
	case slices.ContainsFunc(in.Content, func(p *ai.Part) bool { return !p.IsText() }):
		return m, errors.New("the message must be text alone")
	}
	m.Text = input.Message.Text()
	if m.Agent, _ = input.Message.Metadata["agent"].(string); m.Agent != "" {
		if _, err := r.team.Agent(m.Agent); err != nil {
			return m, err
		}
	}
	return m, checkMessage(m.Text)
}
