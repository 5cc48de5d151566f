package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core/tracing"
	"github.com/google/uuid"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
	"github.com/usher/usher/tools/clock"
)

// MaxMessageBytes is the size of the largest message.
const MaxMessageBytes = 8 << 20

// Session is a conversation. The zero value starts a new one.
type Session struct {
	ID string
	// Snapshot, if set, is where the next turn starts, in place of the session's latest. Send clears it.
	Snapshot string
	// State holds the conversation when the supervisor has no store.
	State *aix.SessionState[turn.State]
}

// Message is what a user says: Text, or Verdicts on a paused turn, or Retry.
type Message struct {
	Text string
	// Agent, if set, answers without any routing.
	Agent string
	// Corrects says that routing should have chosen Agent, and should from now on.
	Corrects bool
	// Verdicts go on with the turn that awaits approval. Calls that none decides stay pending.
	Verdicts []turn.Verdict
	// Retry sends the message of the last turn again, if that failed.
	Retry bool

	// State, if set, replaces the host's state for the session. It must marshal to JSON.
	State any
	// Key makes the message idempotent: sent again by the same user, it returns the stored turn. It needs usher's store.
	Key string
	// Unattended refuses calls that need approval, and does not pause for them.
	Unattended bool
	// Brought is set by a client that sends its whole history each time.
	Brought *Brought
}

// Brought is a client's own history and choices. Its turn reads no facts and no
// stored turns, teaches the router nothing, and is stored as a session of one turn.
type Brought struct {
	Turns []turn.Exchange
	// Instructions follow the specialist's own, and Settings fill in those that it leaves unset.
	Instructions string
	Settings     models.Settings
}

// Send takes one turn in a session, after waiting for any that is under way, in
// any process. It calls emit, if set, with each event, never concurrently.
//
// A turn that fails or is cancelled is stored too: then both the record and the
// error are set. The record is nil if the turn never began. A turn that awaits
// approval is no error. [tools.WithCaller] sets the user and the clock.
func (s *Supervisor) Send(ctx context.Context, session *Session, m Message, emit func(turn.Event)) (*turn.Record, error) {
	r := s.newRun(ctx, session, m, emit)
	if err := r.admit(ctx); err != nil {
		return r.repeated(ctx, err)
	}
	err := r.traced(ctx)
	r.deliver(turn.Event{Kind: turn.Done, Record: r.record})
	return r.record, err
}

// Detach is [Supervisor.Send] for a turn that goes on in the background. It returns the
// turn's snapshot, which is pending until then, and a channel that is closed when this
// process has no more to do for it. It needs usher's store.
func (s *Supervisor) Detach(ctx context.Context, session *Session, m Message, emit func(turn.Event)) (snapshot string, done <-chan struct{}, err error) {
	if s.transcript == nil {
		return "", nil, refusal("a turn in the background needs usher's own store")
	}
	r, ended := s.newRun(ctx, session, m, emit), make(chan struct{})
	r.detached = true
	if err := r.admit(ctx); err != nil {
		close(ended)
		record, errRepeated := r.repeated(ctx, err)
		if record != nil || errors.Is(err, errUnderWay) {
			return r.record.Snapshot, ended, nil
		}
		return r.record.Snapshot, ended, errRepeated
	}
	snapshot = r.record.Snapshot
	s.background.Go(func() {
		defer close(ended)
		defer context.AfterFunc(s.alive, r.abort)()
		_ = r.traced(context.WithoutCancel(ctx)) // the record has it
		r.deliver(turn.Event{Kind: turn.Done, Record: r.record})
	})
	return snapshot, ended, nil
}

func (s *Supervisor) newRun(ctx context.Context, session *Session, m Message, emit func(turn.Event)) *run {
	r := &run{Supervisor: s, session: session, message: m, caller: tools.CallerOf(ctx), start: time.Now(), deliver: emit}
	if emit == nil {
		r.deliver = func(turn.Event) {}
	}
	r.aborted, r.abort = context.WithCancel(context.Background())
	r.message.Text, r.ledger.limit, r.ledger.start = text.Valid(m.Text), s.config.MaxTurnTokens, r.start
	r.record, r.ledger.stored = &turn.Record{Session: session.ID}, s.transcript != nil
	if s.config.Store != nil {
		r.record.Snapshot = uuid.NewString()
	}
	if m.Key != "" && s.transcript != nil { // a repeat then meets the first at the same lease
		r.record.Snapshot = uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%q %q", r.caller.User, m.Key)).String()
	}
	return r
}

// admit checks the message, waits for the session and loads it. After it, the turn must be taken.
func (r *run) admit(ctx context.Context) (err error) {
	if err := r.locate(ctx); err != nil {
		return err
	}
	ctx = tools.WithCaller(ctx, r.caller)
	if err := r.check(ctx); err != nil {
		return err
	}
	if err := r.queue(ctx); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			r.leave()
		}
	}()
	load := r.loadCarried
	if r.transcript != nil {
		load = r.loadStored
	}
	kept, err := load(ctx)
	if err = cmp.Or(err, r.keep(ctx, kept)); err != nil {
		return err
	}
	r.session.ID, r.session.Snapshot = r.record.Session, ""
	if r.message.Verdicts != nil {
		return r.decide()
	}
	r.record.Exchange = turn.Exchange{Turn: r.conversation.Last().Turn + 1, Time: r.caller.Now().Truncate(time.Millisecond), Input: r.message.Text}
	r.bring()
	return nil
}

// A session's ID may become a file's name in a Genkit store, and is shown in terminals.
var validID = regexp.MustCompile(`^[\w][\w.:@=+-]{0,199}$`)

func (r *run) check(ctx context.Context) (err error) {
	m := &r.message
	if m.Retry {
		c, err := r.Conversation(ctx, &Session{ID: r.record.Session, State: r.session.State})
		if last := c.Last(); err != nil {
			return err
		} else if last.Status == turn.Failed || last.Status == turn.Cancelled {
			m.Text = last.Input
		}
	}
	switch {
	case !validID.MatchString(r.record.Session):
		return refusal("a session's ID has up to 200 letters, digits and . : @ = + - _")
	case m.Verdicts != nil && m.Text != "":
		return refusal("send a message or go on with the paused turn, and not both")
	case len(m.Text) > MaxMessageBytes:
		return ErrTooLong
	case turn.Blank(m.Text) && m.Verdicts == nil:
		return ErrEmpty
	}
	if r.team, err = r.crewFor(r.caller); err != nil || m.Agent == "" {
		return err
	}
	if m.Agent, err = r.team.Path(m.Agent); err != nil {
		return refusal(err.Error())
	}
	return nil
}

// keep gives the turn's tools the session's state.
func (r *run) keep(ctx context.Context, kept turn.Kept) error {
	state := r.message.State
	if state == nil && kept.Data == nil && r.config.InitialState != nil {
		state = r.config.InitialState(ctx)
	}
	r.kept = &tools.Session{ID: r.record.Session, Blobs: &r.ledger.blobs, Stored: func(ctx context.Context, hash string) (string, error) {
		if r.transcript == nil {
			return r.carriedBlobs.All()[hash], nil
		}
		return r.transcript.Blob(ctx, r.record.Session, hash)
	}}
	return r.kept.Change(func(k *turn.Kept) (err error) {
		*k = kept
		k.Place = cmp.Or(clock.StatedPlace(r.message.Text), k.Place)
		if state != nil {
			k.Data, err = json.Marshal(state)
		}
		return err
	})
}

// traced takes the admitted turn in a span of its own.
func (r *run) traced(ctx context.Context) error {
	type outline struct {
		Agents []string    `json:"agents"`
		Route  turn.Route  `json:"route"`
		Text   string      `json:"text"`
		Status turn.Status `json:"status"`
	}
	span := &tracing.SpanMetadata{Name: "turn", Type: "flowStep", Metadata: map[string]string{"usher:session": r.record.Session}}
	_, err := tracing.RunInNewSpan(ctx, span, text.Clip(r.record.Input, 4000), func(ctx context.Context, _ string) (outline, error) {
		err := r.take(ctx)
		maps.Copy(span.Metadata, map[string]string{
			"usher:agent": r.record.Agent(), "usher:route": string(r.record.Route.By), "usher:status": string(r.record.Status),
			"usher:inputTokens": fmt.Sprint(r.record.Usage.InputTokens), "usher:outputTokens": fmt.Sprint(r.record.Usage.OutputTokens),
		})
		return outline{r.record.Agents(), r.record.Route, r.record.Text(), r.record.Status}, err
	})
	return err
}

// repeated returns the stored turn if its message has only been sent again, and otherwise err.
func (r *run) repeated(ctx context.Context, err error) (*turn.Record, error) {
	if !errors.Is(err, store.ErrTaken) {
		return nil, err
	}
	record, err := r.transcript.Record(ctx, r.record.Snapshot)
	if err != nil {
		return nil, err
	}
	if record.Session != r.record.Session || r.message.Verdicts == nil && record.Input != r.message.Text {
		return nil, refusal("this idempotency key has been used for another request")
	}
	r.session.ID, r.session.Snapshot = record.Session, ""
	record.Repeated = true
	for _, e := range record.Events() {
		r.deliver(e)
	}
	if record.Status == turn.Failed || record.Status == turn.Cancelled {
		err = errors.New(cmp.Or(record.Error, "the turn was cancelled"))
	}
	return record, err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
