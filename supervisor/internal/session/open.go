package session

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/usher/usher/internal/schema"

	"github.com/google/uuid"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
	"github.com/usher/usher/tools/clock"
)

// Sessions opens the turns of all a supervisor's sessions. It is safe for concurrent use.
type Sessions struct {
	Backend
	config Config
	// summaries are those of clients' own histories, in memory only.
	summaries *lru.Cache[digest, string]
	// reading has a place for each file that is being read.
	reading chan struct{}
}

// New returns sessions on the backend that suits the config's store.
func New(c Config) *Sessions {
	summaries, _ := lru.New[digest, string](mostClientSummaries) // only a size of 0 fails
	return &Sessions{Backend: newBackend(c), config: c, summaries: summaries, reading: make(chan struct{}, readAtOnce)}
}

// Request is a message for a session.
type Request struct {
	// Session is given the session's ID when the turn is opened, and by the client's backend its new state.
	Session *turn.Session
	Message turn.Message
	// Emit, if set, gets the turn's events.
	Emit func(turn.Event)
	// Detached turns outlast their caller.
	Detached bool
	// InGenkit is set if Genkit's agent has loaded Session.State, has chosen Snapshot, and will save the state.
	InGenkit bool
	// Snapshot is the ID that the turn will have.
	Snapshot string
}

// Target is a request that has been checked, with the session that it is for.
type Target struct {
	Request
	// ID is the session's.
	ID string
	// Caller is who the turn is for, and Decider who sent the message. They differ when an operator decides another user's calls.
	Caller, Decider tools.Caller

	input string
	files []readFile
	// retries is set if the last turn's message is being sent again, and retry says whom it went to.
	retries  bool
	retry    turn.Retry
	received time.Time
	// scope is the team's, and abort cancels the turn.
	scope turn.Scope
	abort context.CancelFunc
	// tellWaiting tells the user, once, that the session is busy.
	tellWaiting func()
}

// Resolve checks a request, and settles which session it is for and whose that is. It holds nothing.
func (s *Sessions) Resolve(ctx context.Context, request Request) (*Target, error) {
	caller := tools.CallerOf(ctx)
	target := &Target{Request: request, ID: request.Session.ID, Caller: caller, Decider: caller, received: time.Now()}
	if target.Emit == nil {
		target.Emit = func(turn.Event) {}
	}
	if err := s.identify(ctx, target); err != nil {
		return nil, err
	}
	if target.ID == "" { // from the snapshot, so that a repeated key starts the same session
		target.ID = uuid.NewSHA1(uuid.Nil, []byte(cmp.Or(target.Snapshot, uuid.NewString()))).String()
	}
	if !turn.ValidSessionID(target.ID) {
		return nil, turn.Refusal("a session's ID has up to 200 letters, digits and . : @ = + - _")
	}
	if err := s.readMessage(ctx, target); err != nil {
		return nil, err
	}
	return target, nil
}

// readMessage gives a target the text that is to be answered.
func (s *Sessions) readMessage(ctx context.Context, target *Target) (err error) {
	message := target.Message
	target.input, err = message.Input()
	if err != nil {
		return err
	}
	if message.Schema != nil {
		if err := schema.Validate(message.Schema); err != nil {
			return turn.Refusal(err.Error())
		}
	}
	if err := s.readFiles(ctx, target); err != nil {
		return err
	}
	if message.Retry {
		last, retry, err := s.lastTurn(ctx, target)
		if err != nil {
			return err
		}
		if canRetry(last) {
			target.input = last.Input
			target.retries = true
			target.retry = retry
		}
	}
	switch {
	case message.Verdicts != nil && (target.input != "" || message.ClientHistory != nil):
		return turn.Refusal("send a message or go on with the paused turn, and not both")
	case len(target.input) > turn.MaxMessageBytes: // a client's state may hold anything
		return turn.ErrTooLong
	case message.Verdicts == nil && text.Blank(target.input):
		return turn.ErrEmpty
	}
	return nil
}

func canRetry(e turn.Exchange) bool { return e.Status == turn.Failed || e.Status == turn.Cancelled }

// retryOf says whom a turn went to, if that was one agent.
func retryOf(record *turn.Record) turn.Retry {
	if len(record.Agents()) != 1 {
		return turn.Retry{}
	}
	return turn.Retry{Agent: record.Agent(), By: record.Route.By}
}

// Open waits for the target's session, and loads it for a turn of a team with the given scope. The turn must then be
// committed and closed. A message whose key has been seen before fails with a [*Repeat].
func (s *Sessions) Open(ctx context.Context, target *Target, team *agents.Team, scope turn.Scope) (*Turn, error) {
	ctx = tools.WithCaller(ctx, target.Caller)
	t, err := s.newTurn(target, team)
	if err != nil {
		return nil, err
	}
	target.scope = scope
	target.abort = t.Abort
	target.tellWaiting = sync.OnceFunc(func() {
		target.Emit(turn.Event{Kind: turn.Progress, Text: "waiting for this session's other turn"})
	})
	t.hold, err = s.load(ctx, target, t)
	if err != nil {
		return nil, err
	}
	if err := s.begin(ctx, target, t); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// defaultSteps is the most model calls in a turn, unless the team says otherwise.
const defaultSteps = 16

func (s *Sessions) newTurn(target *Target, team *agents.Team) (*Turn, error) {
	t := &Turn{
		Record:  &turn.Record{Session: target.ID, Snapshot: target.Snapshot},
		Client:  target.Message.ClientHistory,
		Caller:  target.Caller,
		Decider: target.Decider,
		Meter:   &turn.Meter{MaxTokens: s.config.MaxTokens, MaxSteps: cmp.Or(team.Steps, defaultSteps), Start: target.received},
		deliver: target.Emit,
		daily:   target.Message.Charge.Daily(),
	}
	if name := target.Message.Agent; name != "" {
		path, err := team.Path(name)
		if err != nil {
			return nil, turn.Refusal(err.Error())
		}
		t.Named = path
		t.Corrects = target.Message.Corrects
	}
	// The agent may have left the team since, and a client's state may say anything.
	deciders := []turn.Decider{turn.ByUser, turn.ByLocal, turn.ByModel, turn.ByFallback}
	if path, err := team.Path(target.retry.Agent); err == nil && slices.Contains(deciders, target.retry.By) {
		t.Retry = turn.Retry{Agent: path, By: target.retry.By}
	}
	t.aborted, t.Abort = context.WithCancel(context.Background())
	return t, nil
}

// begin makes a loaded turn ready for its message, or for its verdicts.
func (s *Sessions) begin(ctx context.Context, target *Target, t *Turn) error {
	message := target.Message
	if err := s.shareState(ctx, target, t); err != nil {
		return err
	}
	target.Session.ID = target.ID
	target.Session.Snapshot = ""
	if message.Verdicts != nil {
		return t.resume(message.Verdicts)
	}
	t.Schema = message.Schema
	t.Record.Exchange = turn.Exchange{Turn: t.Conversation.Last().Turn + 1, Time: t.Caller.Now().Truncate(time.Millisecond), Input: target.input}
	if t.Client != nil {
		s.useClientHistory(t)
		s.readClientFiles(ctx, t)
	}
	return t.attach(target)
}

// shareState gives the turn's tools the session's state.
func (s *Sessions) shareState(ctx context.Context, target *Target, t *Turn) error {
	data := target.Message.State
	if data == nil && t.loaded.Data == nil && s.config.InitialState != nil {
		data = s.config.InitialState(ctx)
	}
	t.Tools = &tools.Session{ID: target.ID, Blobs: turnBlobs{t}}
	return t.Tools.Change(func(state *tools.SessionState) (err error) {
		*state = t.loaded
		state.Place = cmp.Or(clock.StatedPlace(target.input), state.Place)
		if data != nil {
			state.Data, err = json.Marshal(data)
		}
		return err
	})
}

// Erase removes a user from usher's store, and the summaries of clients' histories and all vectors from memory.
func (s *Sessions) Erase(ctx context.Context, user string) error {
	transcript, err := s.Transcript("erasing a user")
	if err != nil {
		return err
	}
	if err := transcript.Erase(ctx, user); err != nil {
		return err
	}
	s.summaries.Purge()
	s.config.Vectors.Forget()
	return nil
}
