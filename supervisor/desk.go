package supervisor

import (
	"context"
	"fmt"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
)

// desk is one team at work in a turn: the top one, or one that a hand-over has gone to.
type desk struct {
	run  *run
	team *crew
	// step gets the team's routing and hand-overs as its children.
	step  *turn.Step
	lanes lanes
	// task and earlier are what the team above has handed down, and named is the path that the user gave.
	task    string
	earlier []turn.Answer
	named   string
	// guessed and shared are those of the hand-over to this team.
	guessed, shared bool

	// speculation is under way, and neither adopted nor abandoned.
	speculation *speculation
	// route is how the first hand-over was decided.
	route turn.Route
	outcome
	pause *turn.Pause
}

// outcome is what has come of a hand-over, or of all at a desk.
type outcome struct {
	answers  []turn.Answer
	failures []error
	pending  []turn.Pending
	// cut is why an answer ended early, if one did.
	cut    ai.FinishReason
	lesson *turn.Lesson
	// handedBack is the agent that has returned the message, if one has.
	handedBack string
}

func (r *run) newDesk(team *crew, step *turn.Step, emit func(turn.Event)) *desk {
	return &desk{run: r, team: team, step: step, lanes: lanes{emit: emit}}
}

func (d *desk) notify(format string, args ...any) {
	d.lanes.emit(turn.Event{Kind: turn.Notice, Text: fmt.Sprintf(format, args...)})
}

// supervise routes and delegates, for as long as the routing model asks for control back. It may go on from a pause.
func (d *desk) supervise(ctx context.Context, from *turn.Pause) (err error) {
	defer d.abandon()
	var next decision
	var work []*ai.Message
	if from != nil {
		next, work, d.answers = resumed(from), from.Work, from.Answers
	} else if next, err = d.decide(ctx); err != nil {
		return err
	}
	for d.route = next.Route; ; {
		pause := &turn.Pause{Answers: d.answers, Work: work, Said: next.said}
		results := d.delegate(ctx, next, pause)
		if d.pending != nil {
			d.pause = pause
			return errPaused
		}
		if !routing.WantsBack(next.choices) {
			return nil
		}
		work = append(work, next.said, results)
		if next, err = d.askModel(ctx, work); err != nil || len(next.choices) == 0 {
			return err
		}
	}
}

// resumed returns the decision that a pause was carrying out.
func resumed(p *turn.Pause) decision {
	d := decision{said: p.Said, paused: p.Handovers}
	for _, h := range p.Handovers {
		d.choices = append(d.choices, routing.Choice{Agent: h.Agent, Arguments: routing.Arguments{Task: h.Task, ReportBack: h.ReportBack}, Call: h.Call})
	}
	return d
}
