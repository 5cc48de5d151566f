package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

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
	// paused has where each choice stood, if the decision is being taken up again.
	paused []turn.Handover
}

func only(agent string, route turn.Route) decision {
	return decision{Route: route, choices: []routing.Choice{{Agent: agent}}}
}

// message and conversation are what the team routes by.
func (d *desk) message() string { return cmp.Or(d.task, d.run.record.Input) }
func (d *desk) conversation() turn.Conversation {
	return d.run.conversation.Within(d.team.prefix, routing.Turns)
}

// decide says who answers first: the user, else the local router if it is sure, else the model.
func (d *desk) decide(ctx context.Context) (next decision, err error) {
	r, named := d.run, turn.Member(d.team.prefix, d.named)
	version := d.team.learner.scope.Version
	if named != "" && !r.message.Corrects {
		return only(named, turn.Route{By: turn.ByUser, Confidence: 1, Reason: "the user named it", Team: version}), nil
	}
	guess, err := d.guess(ctx)
	if err != nil {
		return next, err
	}
	remaining := d.remaining()
	if r.handedBack != nil {
		guess = guess.Among(remaining)
	}
	asks := false
	if named == "" && len(remaining) > 1 {
		asks = r.asksModel(ctx, d.team, guess)
	}
	switch {
	case named != "":
		next = only(named, turn.Route{By: turn.ByUser, Confidence: 1, Reason: "the user corrected the route", Corrected: true})
	case !asks:
		d.noteUnusedPrompt(ctx)
		next = decision{Route: guess.Route(), choices: guess.Choices()}
	default:
		if r.config.Router == RouteAuto && !guess.Several {
			d.speculate(ctx, guess.Agent())
		}
		next, err = d.askModel(ctx, nil)
		if next, err = r.orFallback(d.team, next, err); err != nil {
			return next, err
		}
		if !slices.Contains(remaining, next.choices[0].Agent) { // the default agent has handed it back
			next = only(guess.Agent(), next.Route)
		}
	}
	next.Team = version
	next.RunnersUp = guess.RunnersUp(next.choices[0].Agent)
	if d.teaches(ctx, next) {
		d.lesson = d.team.lessonOf(guess, d.message(), r.conversation, next.choices[0].Agent, next.By)
	}
	if r.handedBack != nil && len(next.choices) == 1 && !next.Corrected {
		// The lesson overrules the router's first choice, on the word of the model that returned the message.
		d.lesson = d.team.lessonOf(guess, d.message(), r.conversation, next.choices[0].Agent, turn.ByModel)
		d.lesson.Sure = r.handedBack[0]
	}
	return next, nil
}

// guess is the local router's opinion, unless that is not wanted.
func (d *desk) guess(ctx context.Context) (routing.Guess, error) {
	r := d.run
	switch {
	case len(d.team.Agents) == 1:
		return routing.Only(d.team.Agents[0].Name), nil
	case r.config.Router == RouteModel:
		return routing.Guess{}, nil
	}
	step := &turn.Step{Kind: turn.RouteStep, Name: string(turn.ByLocal), Start: r.ledger.now()}
	guess, err := r.guess(ctx, d.team.learner, r.caller.User, d.message(), d.conversation())
	step.MS, d.step.Steps = r.ledger.since(step.Start), append(d.step.Steps, step)
	return guess, err
}

// teaches reports whether a decision is a plain choice of one agent, by someone worth learning from.
func (d *desk) teaches(ctx context.Context, next decision) bool {
	return next.Corrected || next.By == turn.ByModel && len(next.choices) == 1 && !next.choices[0].ReportBack && d.run.routes(ctx, d.team)
}

// lessonOf returns a decision as the whole team's lesson, in which agents have their whole paths.
func (c *crew) lessonOf(g routing.Guess, message string, conversation turn.Conversation, agent string, by turn.Decider) *turn.Lesson {
	lesson := g.Lesson(message, conversation, c.prefix+agent, by)
	if lesson.Sure != "" {
		lesson.Sure = c.prefix + lesson.Sure
	}
	return lesson
}

func (r *run) lessonOf(top *desk) *turn.Lesson {
	// After a hand-back, an agent's answer shows that it was right only if it could have returned the message too.
	unproven := r.handedBack != nil && (top.failures != nil || len(r.handedBack) == mostHandBacks && top.route.By != turn.ByModel)
	if r.caller.Shared || r.message.Brought != nil || unproven {
		return nil
	}
	return top.lesson
}

func (s *Supervisor) routingModel(team *crew) string { return cmp.Or(team.Model, s.config.Model) }

// asksModel reports whether the routing model decides, given the local router's guess.
func (s *Supervisor) asksModel(ctx context.Context, team *crew, guess routing.Guess) bool {
	switch {
	case len(team.Agents) == 1 || s.config.Router == RouteLocal:
		return false
	case s.config.Router == RouteModel:
		return true
	}
	return !guess.Sure && s.routes(ctx, team)
}

// routes reports whether the team's routing model is good enough to judge. A fault in opening it is left for the call to report.
func (s *Supervisor) routes(ctx context.Context, team *crew) bool {
	m, err := s.open(ctx, s.routingModel(team))
	return err != nil || m.Routes()
}

func (d *desk) noteUnusedPrompt(ctx context.Context) {
	if name := d.run.routingModel(d.team); d.run.config.Router == RouteAuto && d.team.Routing != "" && !d.run.routes(ctx, d.team) {
		d.run.team.unusedPrompt.Do(func() {
			d.notify("%s routes badly, so the local router decides and the routing prompt is unused; --router model uses it", name)
		})
	}
}

// orFallback gives the default agent a turn that the routing model did not
// place, unless it would only fail in the same way.
func (s *Supervisor) orFallback(team *crew, d decision, err error) (decision, error) {
	reason, a := "the routing model chose no agent", team.fallback()
	elsewhere := cmp.Or(a.Model, s.config.Model) != s.routingModel(team) || a.Fallback != "" || a.Func != nil
	if e, ok := errors.AsType[*models.Error](err); ok && (e.Kind == models.Blank || e.Kind == models.Rejected || elsewhere) {
		reason = "routing failed: " + err.Error()
	} else if err != nil || len(d.choices) > 0 {
		return d, err
	}
	return only(team.DefaultName(), turn.Route{By: turn.ByFallback, Reason: reason}), nil
}

// askModel has the routing model decide. Work is the team's hand-overs so far, with their results.
func (d *desk) askModel(ctx context.Context, work []*ai.Message) (decision, error) {
	r := d.run
	step := &turn.Step{Kind: turn.RouteStep, Name: string(turn.ByModel), Start: r.ledger.now()}
	d.step.Steps = append(d.step.Steps, step)
	defer func() { step.MS = r.ledger.since(step.Start) }()
	if err := r.step(); err != nil {
		return decision{}, err
	}
	c := r.routingCall(ctx, d.team, d.remaining(), d.message(), d.conversation(), work)
	c.emit, c.sources = d.lanes.emit, r.sources(r.conversation)
	return r.choose(ctx, &r.ledger, step, d.team, c)
}

// routingCall offers the specialists to the routing model as tools.
func (s *Supervisor) routingCall(ctx context.Context, team *crew, among []string, message string, c turn.Conversation, work []*ai.Message) call {
	if m, err := s.open(ctx, s.routingModel(team)); err == nil && m.ForcesCalls() { // a fault will meet the call
		return guidedCall(m.Name, team.learner.words().Guide(among, message, c))
	}
	asks := slices.DeleteFunc(slices.Clone(team.asks), func(t *ai.ToolDefinition) bool {
		return !slices.Contains(among, strings.TrimPrefix(t.Name, routing.ToolName("")))
	})
	settings := team.Settings
	settings.Think = cmp.Or(settings.Think, new(false))
	tail, message := routing.Tail(c, message)
	return call{model: s.routingModel(team), settings: settings, request: history.Request{
		Tools: asks, Instructions: routing.Prompt(team.Routing, team.DefaultName()), Conversation: tail, Message: message, Work: work,
	}}
}

func (s *Supervisor) choose(ctx context.Context, l *ledger, step *turn.Step, team *crew, c call) (decision, error) {
	reply, err := s.call(ctx, l, step, c)
	if err != nil {
		return decision{}, err
	}
	if c.schema != nil {
		guidedChoice(reply)
	}
	d := decision{said: reply.Message, choices: routing.Choices(reply.Calls, team.Names(), team.DefaultName())}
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
