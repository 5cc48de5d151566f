package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// run is one turn under way.
type run struct {
	*Supervisor
	visit  *visit
	team   *crew
	caller tools.Caller
	// parent is the snapshot that the turn follows.
	parent       string
	conversation turn.Conversation
	facts        []turn.Fact

	record *turn.Record
	ledger ledger
	lanes  lanes
	// speculation is under way, and neither adopted nor abandoned.
	speculation *speculation
	steps       atomic.Int32
	// answering is set by the first text.
	answering atomic.Bool
	// failures are the errors of the specialists who failed.
	failures []error

	recalled sync.Once
	quotes   []history.Quote
}

// take is the turn.
func (r *run) take(ctx context.Context) error {
	summarized := r.makeWay(ctx)
	err := r.supervise(ctx) // who answers and why, and their answers, straight to the user
	err = r.conclude(ctx, err)
	summarized()
	if err := r.commit(ctx); err != nil { // on disk before the turn is called done
		return err
	}
	r.compactLater(ctx) // never on the user's time
	r.studyLater()
	return err
}

// emit passes an event to the user. Its callers take turns.
func (r *run) emit(e turn.Event) {
	if e.Kind == turn.Text && !r.answering.Swap(true) {
		r.record.FirstTokenMS = turn.Since(r.visit.start)
	}
	r.visit.emit(e)
}

func (r *run) notify(format string, args ...any) {
	r.emit(turn.Event{Kind: turn.Notice, Text: fmt.Sprintf(format, args...)})
}

// errStepLimit is wrapped by the error of a turn that has used up its steps.
var errStepLimit = errors.New("raise steps: in supervisor.prompt if the work needs more")

// step counts a model call against the budget that all agents of the turn share.
func (r *run) step() error {
	limit := r.team.Steps
	if limit == 0 {
		limit = 16
	}
	if int(r.steps.Add(1)) > limit {
		return fmt.Errorf("the turn stopped at its limit of %d steps; %w", limit, errStepLimit)
	}
	return nil
}

// conclude writes the outcome into the record, and returns the turn's error.
// A turn with one whole answer has not failed, whatever else went wrong.
func (r *run) conclude(ctx context.Context, err error) error {
	record := r.record
	answered := slices.ContainsFunc(record.Answers, func(a turn.Answer) bool { return a.Error == "" })
	if err == nil && !answered {
		err, r.failures = r.failures[0], r.failures[1:]
	}
	record.Status = turn.OK
	switch {
	case ctx.Err() != nil && (err != nil || len(r.failures) > 0):
		record.Status, record.FinishReason = turn.Cancelled, "aborted"
		if !record.Route.Corrected { // the user may have stopped it for going to the wrong agent
			record.Lesson = nil
		}
		return ctx.Err()
	case errors.Is(errors.Join(append(r.failures, err)...), errStepLimit):
		record.FinishReason = turn.StepLimit
	case !answered:
		record.FinishReason = "failed"
	case record.FinishReason == "":
		record.FinishReason = "stop"
	}
	if !answered {
		record.Status, record.Error = turn.Failed, err.Error()
		return err
	}
	if err != nil {
		r.notify("%v", err)
	}
	return nil
}

// commit stores the turn, even one that was cancelled. A plain store is Genkit's to write.
func (r *run) commit(ctx context.Context) error {
	r.record.Usage, r.record.TotalMS = r.ledger.total(), turn.Since(r.visit.start)
	r.conversation.Turns = append(r.conversation.Turns, r.record.Exchange)
	if r.transcript == nil {
		return nil
	}
	if err := r.transcript.Commit(context.WithoutCancel(ctx), r.record, r.team.learner.roster.Scope(r.caller.User), r.parent, r.visit.holder); err != nil {
		return notSaved(r.record, err)
	}
	return nil
}

// state returns what Genkit's session keeps, which must stay bounded: Genkit copies it four times a turn.
func (r *run) state() turn.Conversation {
	c, size := r.conversation, r.historyBytes()
	if r.transcript != nil {
		c.Turns, size = c.Turns[len(c.Turns)-1:], 16<<10
	}
	c.Turns = slices.Clone(c.After(min(c.Summary.Through, c.Last().Turn-2)))
	for i, room := len(c.Turns)-1, size; i >= 0; i-- {
		if room <= 0 && i < len(c.Turns)-2 {
			c.Turns = c.Turns[i+1:]
			break
		}
		c.Turns[i].Input = text.Clip(c.Turns[i].Input, size)
		room -= len(c.Turns[i].Input) + len(c.Turns[i].Text())
	}
	return c
}
