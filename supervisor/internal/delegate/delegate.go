// Package delegate carries out a routing decision: it has the chosen agents answer, side by side
// and down through nested teams, shows their answers in order, and says how the turn has ended.
package delegate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor/internal/specialist"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
)

// mostHandBacks is how often one turn is routed again.
const mostHandBacks = 2

// Delegation is the answering of one message.
type Delegation struct {
	router      *routing.Router
	request     routing.Request
	specialists *specialist.Runner
	turn        *specialist.Turn
	// speculations holds each *speculation under its speculationKey, until it is adopted or abandoned.
	speculations sync.Map
}

// New prepares for the decision that router will make on request.
func New(router *routing.Router, request routing.Request, specialists *specialist.Runner, t *specialist.Turn) *Delegation {
	d := &Delegation{router: router, request: request, specialists: specialists, turn: t}
	d.request.Likely = d.Speculate
	return d
}

// Run has the chosen agents answer. A message that one of them hands back is routed again without it.
func (d *Delegation) Run(ctx context.Context, decision *routing.Decision) turn.Ending {
	root := new(turn.Step)
	for {
		d.settleSpeculations(decision)
		top := &teamRun{delegation: d, team: d.turn.Team, step: root, emit: d.request.Emit}
		err := top.run(ctx, decision)
		if err != nil || top.handedBack == "" {
			d.combine(ctx, top)
			return d.conclude(ctx, decision, top, err)
		}
		d.request.HandedBack = append(d.request.HandedBack, top.handedBack)
		decision = d.router.Route(ctx, d.request)
	}
}

// assignment returns what a specialist needs to know of a hand-over.
func (d *Delegation) assignment(h *handover) specialist.Assignment {
	handedBack := d.request.HandedBack
	all := d.turn.Team.Specialists()
	couldTake := func(path string) bool {
		return path != h.path && !slices.Contains(handedBack, path) && (d.request.Named == "" || agents.Covers(d.request.Named, path))
	}
	lastChoice := len(handedBack) >= min(len(all)-1, mostHandBacks)
	return specialist.Assignment{
		Path:        h.path,
		Agent:       h.agent,
		Task:        h.task,
		Earlier:     h.earlier,
		Shared:      h.shared,
		Step:        h.step,
		Emit:        h.events.send,
		Paused:      h.paused,
		MayHandBack: h.guessed && !lastChoice && slices.ContainsFunc(all, couldTake),
		LastChoice:  lastChoice,
		SureRoute:   h.choice.Route.Sure,
		Confirmed:   h.confirmed,
	}
}

// conclude says how the turn has ended. Err is the top team's own failure.
// A turn with one whole answer has not failed, whatever else went wrong.
func (d *Delegation) conclude(ctx context.Context, decision *routing.Decision, top *teamRun, err error) turn.Ending {
	ending := turn.Ending{
		Status:       turn.OK,
		FinishReason: cmp.Or(string(top.cut), "stop"),
		Route:        decision.Route,
		Answers:      top.answers,
		Steps:        top.step.Steps,
		Lesson:       d.provenLesson(decision, top),
	}
	if only := (turn.Exchange{Answers: top.answers}).Text(); top.output != "" && top.output == only {
		ending.Output = json.RawMessage(only)
	}
	if d.request.HandedBack != nil {
		ending.Route.HandedBack = d.request.HandedBack
	}
	failures := errors.Join(append(slices.Clip(top.failures), err)...)
	answered := slices.ContainsFunc(top.answers, func(a turn.Answer) bool { return a.Error == "" })
	switch handedTo := d.handedTo(top); {
	case handedTo != "": // the user has been told so, whatever else has happened
		ending.Status = turn.HandedOff
		ending.HandedTo = handedTo
		return ending
	case ctx.Err() != nil && (failures != nil || top.pending != nil):
		ending.Status = turn.Cancelled
		ending.FinishReason = "aborted"
		ending.Err = ctx.Err()
		if !ending.Route.Corrected { // the user may have stopped it for going to the wrong agent
			ending.Lesson = nil
		}
		return ending
	case top.pending != nil:
		ending.Status = turn.AwaitingApproval
		ending.FinishReason = "interrupted"
		ending.Pause = top.pause
		ending.Pause.Schema = d.turn.Schema
		ending.Pending = top.pending
		return ending
	case !answered:
		ending.Status = turn.Failed
		ending.FinishReason = "failed"
		ending.Err = err
		if err == nil {
			ending.Err = top.failures[0]
		}
	case err != nil:
		top.emit(turn.Event{Kind: turn.Notice, Text: err.Error()})
	}
	if limit, ok := errors.AsType[*turn.LimitError](failures); ok && limit.Steps {
		ending.FinishReason = turn.StepLimit
	}
	return ending
}

// handedTo returns the path of the agent whose person takes the session over, or "". Pending calls are decided first.
func (d *Delegation) handedTo(top *teamRun) string {
	for _, a := range top.answers {
		if top.pending == nil && a.Error == "" && d.turn.Team.HumanAt(a.Agent) != nil {
			return a.Agent
		}
	}
	return ""
}

// provenLesson is the decision's lesson. After a hand-back, an agent's answer shows
// that it was the right one only if it could have returned the message too.
func (d *Delegation) provenLesson(decision *routing.Decision, top *teamRun) *turn.Lesson {
	handBacks := len(d.request.HandedBack)
	if handBacks > 0 && (top.failures != nil || handBacks == mostHandBacks && decision.Route.By != turn.ByModel) {
		return nil
	}
	return decision.Lesson
}
