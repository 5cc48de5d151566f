package server

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/usher/usher/internal/text"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/internal/background"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
)

// answerArtifact is a task's one artifact.
const answerArtifact = "answer"

// a2aTasks answers one A2A request. A context is a session and a task is a turn, so both last as the store does, on every replica.
type a2aTasks struct {
	noPushes
	handler *Handler
	call    *call

	// closed is set when the request has been served. The SDK may call from another goroutine even then.
	mu     sync.Mutex
	closed bool
}

func (t *a2aTasks) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
}

// a2aError tells a client only what [refusalOf] lets through.
func a2aError(err error) error {
	fault := refusalOf(err)
	kinds := map[status.Name]error{status.InvalidArgument: a2a.ErrInvalidParams, status.NotFound: a2a.ErrTaskNotFound, status.PermissionDenied: a2a.ErrUnauthorized}
	return a2a.NewError(cmp.Or(kinds[fault.Status], a2a.ErrInternalError), fault.Message)
}

// task returns one that the caller may read.
func (t *a2aTasks) task(ctx context.Context, id a2a.TaskID) (*a2a.Task, error) {
	config := t.handler.config
	if id == "" {
		return nil, a2a.NewError(a2a.ErrInvalidParams, "give a task's id")
	}
	session, _, err := config.Supervisor.Locate(ctx, &supervisor.Session{Snapshot: string(id)})
	if err != nil {
		return nil, a2aError(err)
	}
	// Asking for the snapshot settles a turn whose process has died.
	snapshot, err := config.Store.GetSnapshot(ctx, string(id))
	if err == nil && snapshot != nil && !snapshot.Status.Terminal() {
		return &a2a.Task{ID: id, ContextID: session, Status: a2a.TaskStatus{State: a2a.TaskStateWorking}}, nil
	}
	record, errRecord := config.Store.Record(ctx, string(id))
	if err := cmp.Or(err, errRecord); err != nil {
		return nil, a2aError(err)
	}
	return t.taskOf(ctx, record)
}

// taskOf puts before a turn's answer what a person has written since the message before, which has no task of its own.
func (t *a2aTasks) taskOf(ctx context.Context, r *turn.Record) (*a2a.Task, error) {
	const mostReplies = 20
	earlier, err := t.handler.config.Store.Span(ctx, r.Session, r.Turn-mostReplies, r.Turn-1)
	if err != nil {
		return nil, a2aError(err)
	}
	var before turn.Conversation
	for _, e := range earlier {
		before.Turns = append(before.Turns, e.Exchange)
	}
	var texts []string
	for _, reply := range before.Replies() {
		texts = append(texts, reply.Text)
	}
	answer := strings.Join(slices.DeleteFunc(append(texts, r.Text()), text.Blank), "\n\n")

	task := &a2a.Task{ID: a2a.TaskID(r.Snapshot), ContextID: r.Session, Metadata: map[string]any{"agent": r.Agent(), "status": string(r.Status)}}
	task.Status = statusOf(task, r)
	if r.Sources != nil {
		task.Metadata["sources"] = r.Sources
	}
	if answer != "" {
		task.Artifacts = []*a2a.Artifact{{ID: answerArtifact, Parts: a2a.ContentParts{a2a.NewTextPart(answer)}}}
	}
	return task, nil
}

func statusOf(task *a2a.Task, r *turn.Record) a2a.TaskStatus {
	ended := r.Time.Add(time.Duration(r.TotalMS * float64(time.Millisecond)))
	s := a2a.TaskStatus{State: a2a.TaskStateCompleted, Timestamp: &ended}
	said := ""
	switch {
	case r.Status == turn.Cancelled:
		s.State = a2a.TaskStateCanceled
	case r.Status == turn.Failed:
		s.State = a2a.TaskStateFailed
		said = r.PublicError().Message
	case r.Status == turn.HandedOff && r.Text() == "":
		said = turn.PassedOnNotice
	}
	if said != "" {
		s.Message = a2a.NewMessageForTask(a2a.MessageRoleAgent, task, a2a.NewTextPart(said))
	}
	return s
}

// await returns a task once it has ended, in whichever process it runs.
func (t *a2aTasks) await(ctx context.Context, id a2a.TaskID) (*a2a.Task, error) {
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		task, err := t.task(ctx, id)
		if err != nil || task.Status.State.Terminal() {
			return task, err
		}
		if err := background.Sleep(ctx, pause); err != nil {
			return nil, a2aError(err)
		}
	}
}

// finish ends a stream with the task's last status, and before that with the whole answer if it differs from what was streamed.
func (t *a2aTasks) finish(ctx context.Context, id a2a.TaskID, streamed string, yield func(a2a.Event, error) bool) {
	task, err := t.await(ctx, id)
	if err != nil {
		yield(nil, err)
		return
	}
	for _, artifact := range task.Artifacts {
		if artifact.Parts[0].Text() != streamed && !yield(&a2a.TaskArtifactUpdateEvent{TaskID: id, ContextID: task.ContextID, Artifact: artifact, LastChunk: true}, nil) {
			return
		}
	}
	yield(&a2a.TaskStatusUpdateEvent{TaskID: id, ContextID: task.ContextID, Status: task.Status, Metadata: task.Metadata}, nil)
}

// GetTask implements [a2asrv.RequestHandler].
func (t *a2aTasks) GetTask(ctx context.Context, request *a2a.GetTaskRequest) (*a2a.Task, error) {
	return t.task(ctx, request.ID)
}

// CancelTask implements [a2asrv.RequestHandler].
func (t *a2aTasks) CancelTask(ctx context.Context, request *a2a.CancelTaskRequest) (*a2a.Task, error) {
	task, err := t.task(ctx, request.ID)
	if err != nil {
		return nil, err
	}
	if task.Status.State.Terminal() {
		return nil, a2a.ErrTaskNotCancelable
	}
	if _, err := t.handler.config.Supervisor.Abort(ctx, string(request.ID)); err != nil {
		return nil, a2aError(err)
	}
	return t.await(ctx, request.ID)
}

// SubscribeToTask implements [a2asrv.RequestHandler].
func (t *a2aTasks) SubscribeToTask(ctx context.Context, request *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		task, err := t.task(ctx, request.ID)
		switch {
		case err != nil:
			yield(nil, err)
		case task.Status.State.Terminal():
			yield(nil, a2a.NewError(a2a.ErrUnsupportedOperation, "the task has ended; get it instead"))
		case yield(task, nil):
			t.finish(ctx, request.ID, "", yield)
		}
	}
}

// ListTasks implements [a2asrv.RequestHandler], for the caller's latest turns that have ended.
func (t *a2aTasks) ListTasks(ctx context.Context, request *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	const mostListed = 500
	s := t.handler.config.Store
	skipped, err := strconv.ParseUint(cmp.Or(request.PageToken, "0"), 10, 16)
	if err != nil || request.PageSize < 0 || request.PageSize > 100 {
		return nil, a2a.NewError(a2a.ErrInvalidParams, "a page has from 1 to 100 tasks, and its token comes from the page before")
	}
	sessions, err := s.Sessions(ctx, store.Whose{User: t.call.caller.User}, mostListed)
	sessions = slices.DeleteFunc(sessions, func(s store.Session) bool { return s.ID != cmp.Or(request.ContextID, s.ID) })
	turns, errTurns := s.Recent(ctx, sessions, mostListed, func(r turn.Record) bool {
		ended := statusOf(new(a2a.Task), &r)
		return !r.IsReply() && ended.State == cmp.Or(request.Status, ended.State) && !ended.Timestamp.Before(*cmp.Or(request.StatusTimestampAfter, new(time.Time)))
	})
	if err := errors.Join(err, errTurns); err != nil {
		return nil, a2aError(err)
	}
	page := &a2a.ListTasksResponse{Tasks: []*a2a.Task{}, TotalSize: len(turns), PageSize: cmp.Or(request.PageSize, aPage)}
	end := min(int(skipped)+page.PageSize, len(turns))
	if end < len(turns) {
		page.NextPageToken = strconv.Itoa(end)
	}
	for _, past := range turns[min(int(skipped), end):end] {
		task, err := t.taskOf(ctx, &past.Record)
		if err != nil {
			return nil, err
		}
		if !request.IncludeArtifacts {
			task.Artifacts = nil
		}
		page.Tasks = append(page.Tasks, task)
	}
	return page, nil
}

// GetExtendedAgentCard implements [a2asrv.RequestHandler].
func (t *a2aTasks) GetExtendedAgentCard(context.Context, *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return t.handler.fullCard(t.call), nil
}

// noPushes refuses push notifications, which would have usher call an address that a client has supplied.
type noPushes struct{}

func (noPushes) GetTaskPushConfig(context.Context, *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

func (noPushes) ListTaskPushConfigs(context.Context, *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

func (noPushes) CreateTaskPushConfig(context.Context, *a2a.PushConfig) (*a2a.PushConfig, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

func (noPushes) DeleteTaskPushConfig(context.Context, *a2a.DeleteTaskPushConfigRequest) error {
	return a2a.ErrPushNotificationNotSupported
}
