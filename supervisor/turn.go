package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// run is one turn under way.
type run struct {
	*Supervisor
	session *Session
	message Message
	// caller is who the turn is for, and decider who gave its verdicts.
	caller, decider tools.Caller
	start           time.Time
	deliver         func(turn.Event)
	// detached turns outlast their caller, and those inGenkit have come through the Genkit agent.
	detached, inGenkit bool
	aborted            context.Context
	abort              func()
	waiting            sync.Once
	releases           []func()

	team *crew
	// head is the snapshot that the session was at.
	head         string
	conversation turn.Conversation
	facts        []turn.Fact
	kept         *tools.Session
	// paused is the turn as it stood, if this run goes on with it.
	paused *turn.Record
	// carried is the state of a session without a transcript, and carriedBlobs are its artifacts.
	carried      *sessionState
	carriedBlobs turn.Blobs
	// chain has a digest for each turn that a client has brought.
	chain []digest

	// handedBack are the agents that have returned the message.
	handedBack []string

	record *turn.Record
	ledger ledger
	steps  atomic.Int32
	// answering is set by the first text.
	answering atomic.Bool

	recalled sync.Once
	quotes   []history.Quote
}

// take is the turn.
func (r *run) take(ctx context.Context) error {
	defer r.leave()
	ctx, cancel := context.WithCancel(tools.WithSession(tools.WithCaller(ctx, r.caller), r.kept))
	defer cancel()
	defer context.AfterFunc(r.aborted, cancel)()

	summarized := r.makeWay(ctx)
	top := r.newDesk(r.team, &turn.Step{Steps: r.record.Steps}, r.emit)
	top.named = r.message.Agent
	err := top.supervise(ctx, r.record.Pause) // who answers and why, and their answers, straight to the user
	for err == nil && top.handedBack != "" {
		r.handedBack = append(r.handedBack, top.handedBack)
		top = r.newDesk(r.team, top.step, r.emit)
		top.named = r.message.Agent
		err = top.supervise(ctx, nil)
	}
	err = r.conclude(ctx, top, err)
	summarized()
	if err := r.commit(ctx); err != nil { // on disk before the turn is called done
		return err
	}
	r.compactLater(ctx) // never on the user's time
	r.studyLater()
	r.warmLater(ctx)
	return err
}

// emit passes an event to the user. Its callers take turns.
func (r *run) emit(e turn.Event) {
	if e.Kind == turn.Text && !r.answering.Swap(true) {
		r.record.FirstTokenMS = r.ledger.now()
	}
	r.deliver(e)
}

// step counts a model call against the budget that all agents of the turn share.
func (r *run) step() error {
	limit := r.team.Steps
	if limit == 0 {
		limit = 16
	}
	if int(r.steps.Add(1)) > limit {
		return stepLimit("the turn stopped at its limit of %d steps; raise steps: in supervisor.prompt if the work needs more", limit)
	}
	return nil
}

// conclude writes the outcome into the record, and returns the turn's error.
// A turn with one whole answer has not failed, whatever else went wrong.
func (r *run) conclude(ctx context.Context, top *desk, err error) error {
	record := r.record
	record.Steps, record.Answers, record.Status, record.FinishReason = top.step.Steps, top.answers, turn.OK, string(top.cut)
	if r.paused == nil {
		record.Route, record.Lesson = top.route, r.lessonOf(top)
		record.Route.HandedBack = r.handedBack
	}
	if errors.Is(err, errPaused) && ctx.Err() == nil {
		record.Status, record.FinishReason, record.Pause, record.Pending = turn.AwaitingApproval, "interrupted", top.pause, top.pending
		return nil
	}
	record.Withdraw(func(*turn.Step) turn.Result { return turn.Result{Error: "not run: the turn ended first"} })
	all := errors.Join(append(top.failures, err)...)
	answered := slices.ContainsFunc(record.Answers, func(a turn.Answer) bool { return a.Error == "" })
	if err == nil && !answered {
		err = top.failures[0]
	}
	switch limit, _ := errors.AsType[limitError](all); {
	case ctx.Err() != nil && all != nil:
		record.Status, record.FinishReason = turn.Cancelled, "aborted"
		if !record.Route.Corrected { // the user may have stopped it for going to the wrong agent
			record.Lesson = nil
		}
		return ctx.Err()
	case limit.steps:
		record.FinishReason = turn.StepLimit
	case !answered:
		record.FinishReason = "failed"
	case record.FinishReason == "":
		record.FinishReason = "stop"
	}
	if !answered {
		record.Status, record.Error, record.Fault = turn.Failed, err.Error(), FaultOf(err)
		return err
	}
	if err != nil {
		top.notify("%v", err)
	}
	return nil
}

// commit stores the turn, even one that was cancelled.
func (r *run) commit(ctx context.Context) error {
	record, save := r.record, r.saveCarried
	record.Usage, record.TotalMS, record.Kept, record.Blobs = r.ledger.total(), r.ledger.now(), r.kept.Kept(), r.ledger.blobs.All()
	latest := record.Exchange
	latest.Turn = r.conversation.Last().Turn + 1 // after a client's own turns, it differs from the record's
	r.conversation.Turns = append(slices.Clip(r.conversation.Turns), latest)
	if r.transcript != nil {
		save = r.saveStored
	}
	if cause := save(context.WithoutCancel(ctx)); cause != nil {
		err := fmt.Errorf("the turn was not saved: %w", cause)
		record.Status, record.FinishReason, record.Error, record.Fault = turn.Failed, "failed", err.Error(), FaultOf(cause)
		record.Snapshot, record.Pending = "", nil
		return err
	}
	for _, p := range record.Pending { // only now can it be decided
		r.emit(turn.Event{Kind: turn.ApprovalNeeded, Agent: p.Agent, Pending: &p})
	}
	return nil
}
