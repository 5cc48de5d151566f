package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/google/uuid"

	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// MaxMessageBytes is the size of the largest message.
const MaxMessageBytes = 8 << 20

// Errors for a message that is refused before a turn begins.
var (
	ErrEmpty   = errors.New("the message is empty")
	ErrTooLong = errors.New("the message is over the limit of 8 MiB; send it in parts")
)

// Session is a conversation. The zero value starts a new one.
type Session struct {
	ID string
	// State holds the conversation when the supervisor has no store.
	State *aix.SessionState[turn.State]
}

// Message is what a user says.
type Message struct {
	Text string
	// Agent, if set, answers without any routing.
	Agent string
	// Corrects says that routing should have chosen Agent, and should from now on.
	Corrects bool
}

func checkMessage(text string) error {
	switch {
	case len(text) > MaxMessageBytes:
		return ErrTooLong
	case turn.Blank(text):
		return ErrEmpty
	}
	return nil
}

// visit is how the door and the Genkit agent's function reach each other,
// without the copying and the dropped chunks of Genkit's stream.
type visit struct {
	message Message
	start   time.Time
	holder  string
	emit    func(turn.Event)
	// interrupt cancels the turn. Genkit's own context stays alive, so that it sees the turn to its end.
	interrupt context.Context

	record *turn.Record
	err    error
}

// visitKey holds its supervisor, so that one that runs inside another's tool is not taken for visited.
type visitKey struct{ *Supervisor }

// Send takes one turn in a session, after waiting for any that is under way, in
// any process. It calls emit, if set, with each event, never concurrently.
//
// A turn that fails or is cancelled is stored too: then both the record and the
// error are set. The record is nil if the turn never began.
// [tools.WithCaller] sets the user and the clock.
func (s *Supervisor) Send(ctx context.Context, session *Session, m Message, emit func(turn.Event)) (*turn.Record, error) {
	if emit == nil {
		emit = func(turn.Event) {}
	}
	m.Text = strings.ToValidUTF8(m.Text, "\uFFFD")
	v := &visit{message: m, start: time.Now(), holder: uuid.NewString(), emit: emit, interrupt: ctx}
	if err := checkMessage(m.Text); err != nil {
		return nil, err
	}
	if _, err := s.Team().Agent(m.Agent); m.Agent != "" && err != nil {
		return nil, err
	}
	id := cmp.Or(session.ID, uuid.NewString())
	release, err := s.lease(ctx, id, v)
	if err != nil {
		return nil, err
	}
	defer release()
	session.ID = id

	resume := aix.WithSessionID[turn.State](id)
	if s.config.Store == nil {
		resume = aix.WithState(cmp.Or(session.State, &aix.SessionState[turn.State]{SessionID: id}))
	}
	out, err := s.agent.RunText(context.WithValue(context.WithoutCancel(ctx), visitKey{s}, v), m.Text, resume)
	switch {
	case err != nil:
		return nil, err
	case v.record == nil:
		return nil, out.Error
	case s.config.Store == nil:
		session.State = out.State
	case s.transcript == nil && out.SnapshotID != v.record.Snapshot: // Genkit only logs a failed save
		v.err = notSaved(v.record, errors.New("the session store refused it"))
	}
	emit(turn.Event{Kind: turn.Done, Record: v.record})
	return v.record, v.err
}

func notSaved(r *turn.Record, cause error) error {
	err := fmt.Errorf("the turn was not saved: %w", cause)
	r.Status, r.FinishReason, r.Error, r.Snapshot = turn.Failed, "failed", err.Error(), ""
	return err
}

// lease waits until the session is ours.
func (s *Supervisor) lease(ctx context.Context, session string, v *visit) (release func(), err error) {
	caller := tools.CallerOf(ctx)
	for waited := false; ; waited = true {
		if s.transcript != nil {
			release, err = s.transcript.Lease(ctx, session, caller.User, s.Team().Dir, v.holder, turn.Exchange{Input: v.message.Text, Time: caller.Now()})
			if !errors.Is(err, store.ErrBusy) {
				if err != nil && ctx.Err() == nil {
					return nil, fmt.Errorf("the message was not saved, and so not sent: %w", err)
				} else if err != nil {
					return nil, ctx.Err()
				}
				return release, nil
			}
		} else if _, busy := s.held.LoadOrStore(session, nil); !busy {
			return func() { s.held.Delete(session) }, nil
		}
		if !waited {
			v.emit(turn.Event{Kind: turn.Progress, Text: "waiting for this session's other turn"})
		}
		if err := sleep(ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
