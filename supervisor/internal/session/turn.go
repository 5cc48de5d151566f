package session

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// Turn is a turn that has been opened, and holds its session until it is closed.
type Turn struct {
	// Record has the message from the start, and the rest after the commit.
	Record *turn.Record
	// Paused is the record again, if the turn goes on from a pause.
	Paused *turn.Record
	// HandedTo is the path of the agent whose person has the conversation, if one has.
	HandedTo string
	// Named is the path of the agent that the user has chosen, if any, and Corrects says that this corrects the router.
	Named    string
	Corrects bool
	// Retry is whom the message went to before, if it is being sent again.
	Retry turn.Retry
	// Client is set if the conversation is a client's own.
	Client          *turn.ClientHistory
	Caller, Decider tools.Caller
	// Schema is the one that came with the message, if any.
	Schema json.RawMessage

	// Conversation has the turns before this one, and after the commit this one too.
	Conversation turn.Conversation
	Past         history.Past
	Facts        []tools.Fact
	// Tools is the session as tools see it.
	Tools *tools.Session
	// Claims is nil where no approval can be kept.
	Claims Claims
	Meter  *turn.Meter
	// Abort cancels the turn's context.
	Abort context.CancelFunc
	// Saved is set by a commit that has succeeded.
	Saved bool

	hold    hold
	deliver func(turn.Event)
	// daily is set if what the turn spends counts against a quota.
	daily   bool
	aborted context.Context
	// loaded is the session's state before the turn, and blobs are the texts that are new in it.
	loaded tools.SessionState
	blobs  turn.Blobs
	// clientFiles are those in a client's own history, which are never stored.
	clientFiles []readFile
}

// Context returns the one to take the turn in: it has the caller and the session, and ends if the turn is aborted or closed.
func (t *Turn) Context(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(tools.WithSession(tools.WithCaller(ctx, t.Caller), t.Tools))
	context.AfterFunc(t.aborted, cancel)
	return ctx
}

// Emit passes an event to the user. It must not be called concurrently.
func (t *Turn) Emit(e turn.Event) {
	if e.Kind == turn.Text {
		t.Meter.NoteText()
	}
	t.deliver(e)
}

// Commit completes the record and saves it, even if the turn was cancelled. It returns the turn's error.
func (t *Turn) Commit(ctx context.Context, ending turn.Ending) error {
	record := t.Record
	t.complete(ending)
	if cause := t.hold.save(context.WithoutCancel(ctx), t); cause != nil {
		err := fmt.Errorf("the turn was not saved: %w", cause)
		record.Status = turn.Failed
		record.FinishReason = "failed"
		record.Error = err.Error()
		record.Fault = turn.FaultOf(cause)
		record.Snapshot = ""
		record.Pending = nil
		return err
	}
	t.Saved = true
	for _, p := range record.Pending { // only now can they be decided
		t.Emit(turn.Event{Kind: turn.ApprovalNeeded, Agent: p.Agent, Pending: &p})
	}
	return ending.Err
}

// complete writes an ending into the record, and the turn into the conversation.
func (t *Turn) complete(ending turn.Ending) {
	record := t.Record
	record.Status = ending.Status
	record.Answers = ending.Answers
	record.Outcome = turn.Outcome{
		FinishReason: ending.FinishReason,
		Pending:      ending.Pending,
		Output:       ending.Output,
		HandedTo:     ending.HandedTo,
		Attachments:  record.Attachments,
		Sources:      turn.SourcesOf(ending.Steps),
		Route:        ending.Route,
		Usage:        t.Meter.Usage(),
		FirstTokenMS: t.Meter.FirstTextMS(),
		TotalMS:      t.Meter.Now(),
		Steps:        ending.Steps,
	}
	if record.Usage.Calls == 0 { // a record without a cost would mean that the cost is unknown
		record.Usage.CostUSD = new(0.0)
	}
	if t.daily {
		record.Charged = t.Meter.Added()
	}
	record.Lesson = ending.Lesson
	record.Notification = ending.Notification
	record.Pause = ending.Pause
	record.SessionState = t.Tools.State()
	record.Blobs = t.blobs.All()
	if ending.Status == turn.Failed {
		record.Error = ending.Err.Error()
		record.Fault = turn.FaultOf(ending.Err)
	}
	if ending.Pause == nil {
		record.Withdraw(func(*turn.Step) turn.Result { return turn.Result{Error: "not run: the turn ended first"} })
	}

	latest := record.Exchange
	latest.Turn = t.Conversation.Last().Turn + 1 // after a client's own turns, it differs from the record's
	t.Conversation.Turns = append(slices.Clip(t.Conversation.Turns), latest)
	t.Conversation.Summary = cmp.Or(ending.Summary, t.Conversation.Summary)
}

// Close frees the session.
func (t *Turn) Close() {
	t.hold.release()
	t.Abort()
}

// turnBlobs are the texts of a turn, and behind them those of the session's earlier ones.
type turnBlobs struct{ turn *Turn }

func (b turnBlobs) Put(content string) string { return b.turn.blobs.Put(content) }

func (b turnBlobs) Get(ctx context.Context, hash string) (string, error) {
	if content, found := b.turn.blobs.Find(hash); found {
		return content, nil
	}
	return b.turn.hold.blob(ctx, hash)
}
