package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
)

// decision is who answers next, and why.
type decision struct {
	turn.Route
	choices []routing.Choice
	// said is the routing model's message, if it decided.
	said *ai.Message
}

func only(agent string, route turn.Route) decision {
	return decision{Route: route, choices: []routing.Choice{{Agent: agent}}}
}

// supervise routes and delegates, for as long as the routing model asks for control back.
func (r *run) supervise(ctx context.Context) error {
	defer r.abandon()
	d, err := r.route(ctx)
	if err != nil {
		return err
	}
	r.record.Route = d.Route
	var work []*ai.Message
	for {
		results := r.delegate(ctx, d)
		if !routing.WantsBack(d.choices) {
			return nil
		}
		work = append(work, d.said, results)
		if d, err = r.askModel(ctx, work); err != nil || len(d.choices) == 0 {
			return err
		}
	}
}

// route decides who answers first: the user, else the local router if it is sure, else the model.
func (r *run) route(ctx context.Context) (d decision, err error) {
	m := r.visit.message
	if m.Agent != "" && !m.Corrects {
		return r.named(turn.Route{By: turn.ByUser, Confidence: 1, Reason: "the user named it"})
	}
	var guess routing.Guess
	if r.config.Router != RouteModel || len(r.team.Agents) == 1 {
		if guess, err = r.guess(ctx, r.team.learner, r.caller.User, r.record.Input, r.conversation); err != nil {
			return d, err
		}
	}
	switch {
	case m.Agent != "":
		d, err = r.named(turn.Route{By: turn.ByUser, Confidence: 1, Reason: "the user corrected the route", Corrected: true})
	case !r.asksModel(r.team, guess):
		r.noteUnusedPrompt()
		return decision{Route: guess.Route(), choices: guess.Choices()}, nil
	default:
		if r.config.Router == RouteAuto && !guess.Several {
			r.speculate(ctx, guess.Agent())
		}
		d, err = r.askModel(ctx, nil)
		d, err = r.orFallback(r.team, d, err)
	}
	if err == nil && r.teaches(d) {
		r.record.Lesson = guess.Lesson(r.record.Input, r.conversation, d.choices[0].Agent, d.By)
	}
	return d, err
}

func (r *run) named(route turn.Route) (decision, error) {
	a, err := r.team.Agent(r.visit.message.Agent)
	if err != nil {
		return decision{}, err
	}
	return only(a.Name, route), nil
}

// teaches reports whether a decision is a plain choice of one agent, by someone worth learning from.
func (r *run) teaches(d decision) bool {
	return d.Corrected || d.By == turn.ByModel && len(d.choices) == 1 && !d.choices[0].ReportBack && !models.Small(r.routingModel(r.team))
}

func (s *Supervisor) routingModel(team *crew) string { return cmp.Or(team.Model, s.config.Model) }

// asksModel reports whether the routing model decides, given the local router's guess.
func (s *Supervisor) asksModel(team *crew, guess routing.Guess) bool {
	switch {
	case len(team.Agents) == 1 || s.config.Router == RouteLocal:
		return false
	case s.config.Router == RouteModel:
		return true
	}
	return !guess.Sure && !models.Small(s.routingModel(team))
}

func (r *run) noteUnusedPrompt() {
	if name := r.routingModel(r.team); r.config.Router == RouteAuto && r.team.Routing != "" && models.Small(name) {
		r.team.unusedPrompt.Do(func() {
			r.notify("%s routes badly, so the local router decides and the routing prompt is unused; --router model uses it", name)
		})
	}
}

// orFallback gives the default agent a turn that the routing model did not
// place, unless it would only fail in the same way.
func (s *Supervisor) orFallback(team *crew, d decision, err error) (decision, error) {
	reason := "the routing model chose no agent"
	elsewhere := cmp.Or(team.fallback().Model, s.config.Model) != s.routingModel(team)
	if e, ok := errors.AsType[*models.Error](err); ok && (e.Kind == models.Blank || e.Kind == models.Rejected || elsewhere) {
		reason = "routing failed: " + err.Error()
	} else if err != nil || len(d.choices) > 0 {
		return d, err
	}
	return only(team.DefaultName(), turn.Route{By: turn.ByFallback, Reason: reason}), nil
}

// askModel has the routing model decide. Work is the hand-overs of this turn so far, with their results.
func (r *run) askModel(ctx context.Context, work []*ai.Message) (decision, error) {
	step := &turn.Step{Kind: turn.RouteStep}
	r.record.Steps = append(r.record.Steps, step)
	defer func(start time.Time) { step.MS = turn.Since(start) }(time.Now())
	if err := r.step(); err != nil {
		return decision{}, err
	}
	c := r.routingCall(r.team, r.record.Input, r.conversation, work)
	c.emit = r.emit
	return r.choose(ctx, &r.ledger, step, r.team, c)
}

// routingCall offers the specialists to the routing model as tools.
func (s *Supervisor) routingCall(team *crew, message string, c turn.Conversation, work []*ai.Message) call {
	settings := team.Settings
	settings.Think = cmp.Or(settings.Think, new(false))
	tail, message := routing.Tail(c, message)
	return call{model: s.routingModel(team), settings: settings, request: history.Request{
		Tools: team.asks, Instructions: routing.Prompt(team.Routing, team.DefaultName()), Conversation: tail, Message: message, Work: work,
	}}
}

func (s *Supervisor) choose(ctx context.Context, l *ledger, step *turn.Step, team *crew, c call) (decision, error) {
	reply, err := s.call(ctx, l, step, c)
	if err != nil {
		return decision{}, err
	}
	d := decision{said: reply.Message, choices: routing.Choices(reply.Calls, team.Names(), team.DefaultName())}
	if len(d.choices) == 1 && models.Small(c.model) {
		d.choices[0].Arguments = routing.Arguments{} // it fills in whatever it is offered
	}
	if len(d.choices) > 0 {
		d.Route = routeOf(d.choices[0])
	}
	return d, nil
}

func routeOf(c routing.Choice) turn.Route {
	if c.Unknown {
		return turn.Route{By: turn.ByFallback, Reason: fmt.Sprintf("the routing model called %q, which is no agent", c.Call.Name)}
	}
	return turn.Route{By: turn.ByModel, Reason: "the routing model called " + c.Call.Name}
}
