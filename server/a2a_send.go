package server

import (
	"cmp"
	"context"
	"iter"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"
)

// startedTask is a task whose turn has begun.
type startedTask struct {
	*a2a.Task
	turn     *detachedTurn
	streamed strings.Builder
}

func (t *a2aTasks) start(ctx context.Context, request *a2a.SendMessageRequest) (*startedTask, error) {
	m, err := t.messageOf(ctx, request)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil, context.Canceled
	}
	detached, err := t.handler.detach(t.call, &supervisor.Session{ID: request.Message.ContextID}, m)
	if err != nil {
		return nil, a2aError(err)
	}
	task := &a2a.Task{ID: a2a.TaskID(detached.snapshot), ContextID: detached.session, Status: a2a.TaskStatus{State: a2a.TaskStateWorking}}
	return &startedTask{Task: task, turn: detached}, nil
}

func (t *a2aTasks) messageOf(ctx context.Context, request *a2a.SendMessageRequest) (m supervisor.Message, _ error) {
	switch {
	case request == nil || request.Message == nil:
		return m, a2a.NewError(a2a.ErrInvalidParams, "there is no message")
	case t.call.charge.Turns == 0: // the request was not taken for a message, and so has passed no quota
		return m, a2a.ErrInvalidRequest
	case request.Message.Role == a2a.MessageRoleAgent:
		return m, a2a.NewError(a2a.ErrInvalidParams, "the message must have the role user")
	case request.Message.TaskID != "":
		_, err := t.task(ctx, request.Message.TaskID)
		return m, cmp.Or[error](err, a2a.NewError(a2a.ErrUnsupportedOperation, "a task is one turn; send the next message with only its contextId"))
	}
	m = supervisor.Message{Unattended: true, Charge: t.call.charge}
	m.Agent, _ = request.Message.Metadata["agent"].(string)
	if request.Message.ID != "" { // clients that count their messages reuse the IDs in each conversation
		m.Key = "a2a " + request.Message.ContextID + " " + request.Message.ID
	}
	var texts []string
	for _, part := range request.Message.Parts {
		switch content := cmp.Or(part, new(a2a.Part)).Content.(type) {
		case a2a.Text:
			texts = append(texts, string(content))
		case a2a.Data:
			texts = append(texts, jsonvalue.String(content.Value))
		case a2a.Raw:
			m.Files = append(m.Files, turn.File{Name: turn.FileName(part.Filename, part.MediaType), Data: content})
		default:
			return m, a2a.NewError(a2a.ErrUnsupportedContentType, "usher fetches no URL; send a file's bytes")
		}
	}
	m.Text = strings.Join(texts, "\n")
	return m, nil
}

// SendMessage implements [a2asrv.RequestHandler].
func (t *a2aTasks) SendMessage(ctx context.Context, request *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	started, err := t.start(ctx, request)
	if err != nil {
		return nil, err
	}
	if request.Config != nil && request.Config.ReturnImmediately {
		return started.Task, nil
	}
	select {
	case <-started.turn.ended:
	case <-ctx.Done():
	}
	return t.await(ctx, started.ID)
}

// SendStreamingMessage implements [a2asrv.RequestHandler].
func (t *a2aTasks) SendStreamingMessage(ctx context.Context, request *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		started, err := t.start(ctx, request)
		if err != nil {
			yield(nil, err)
			return
		}
		if yield(started.Task, nil) && started.stream(ctx, yield) {
			t.finish(ctx, started.ID, started.streamed.String(), yield)
		}
	}
}

// stream sends the answer as it is written, and reports whether the client has stayed to its end.
func (s *startedTask) stream(ctx context.Context, yield func(a2a.Event, error) bool) bool {
	gap := ""
	for e := range s.turn.follow(ctx) {
		if s.streamed.Len() > 0 && (e.Kind == turn.Routed || e.Kind == turn.Retracted || e.Kind == turn.Replied) {
			gap = "\n\n"
		}
		if e.Kind != turn.Text && e.Kind != turn.Replied {
			continue
		}
		update := a2a.NewArtifactUpdateEvent(s.Task, answerArtifact, a2a.NewTextPart(gap+e.Text))
		update.Append = s.streamed.Len() > 0
		if !yield(update, nil) {
			return false
		}
		s.streamed.WriteString(gap + e.Text)
		gap = ""
	}
	return ctx.Err() == nil
}
