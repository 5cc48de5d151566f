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
func (r *run) route(ctx context.Context) (decision, error) {
	if name := r.visit.message.Agent; name != "" {
		a, err := r.team.Agent(name)
		if err != nil {
			return decision{}, err
		}
		return only(a.Name, turn.Route{By: turn.ByUser, Confidence: 1, Reason: "the user named it"}), nil
	}
	if len(r.team.Agents) == 1 {
		return only(r.team.DefaultName(), turn.Route{By: turn.ByLocal, Confidence: 1, Reason: "it is the only agent"}), nil
	}
	if r.config.Router != RouteModel {
		guess := r.team.local().Route(r.record.Input, r.conversation)
		if alone, err := r.localDecides(ctx, guess); err != nil || alone {
			return only(guess.Agent(), guess.Route()), err
		}
	}
	d, err := r.askModel(ctx, nil)
	reason := "the routing model chose no agent"
	if r.canFallBack(err) {
		reason = "routing failed: " + err.Error()
	} else if err != nil || len(d.choices) > 0 {
		return d, err
	}
	return only(r.team.DefaultName(), turn.Route{By: turn.ByFallback, Reason: reason}), nil
}

func (r *run) routingModel() string { return cmp.Or(r.team.Model, r.config.Model) }

// localDecides reports whether the local router's guess stands without the model.
func (r *run) localDecides(ctx context.Context, guess routing.Guess) (bool, error) {
	if r.config.Router == RouteLocal || guess.Sure && r.team.Routing == "" {
		return true, nil
	}
	m, err := r.open(ctx, r.routingModel())
	if err != nil {
		return false, err
	}
	if m.Small && r.team.Routing != "" {
		r.team.unusedPrompt.Do(func() {
			r.notify("%s routes badly, so the local router decides and the routing prompt is unused; --router model uses it", m.Name)
		})
	}
	return guess.Sure || m.Small, nil
}

// canFallBack reports whether the default agent could succeed where the routing call failed.
func (r *run) canFallBack(err error) bool {
	e, ok := errors.AsType[*models.Error](err)
	return ok && (e.Kind == models.Blank || e.Kind == models.Rejected || cmp.Or(r.team.fallback().Model, r.config.Model) != r.routingModel())
}

// askModel offers the specialists to the routing model as tools. Work is the
// hand-overs of this turn so far, with their results.
func (r *run) askModel(ctx context.Context, work []*ai.Message) (decision, error) {
	step := &turn.Step{Kind: turn.RouteStep}
	r.record.Steps = append(r.record.Steps, step)
	defer func(start time.Time) { step.MS = turn.Since(start) }(time.Now())
	if err := r.step(); err != nil {
		return decision{}, err
	}
	settings := r.team.Settings
	settings.Think = cmp.Or(settings.Think, new(false))
	tail, message := routing.Tail(r.conversation, r.record.Input)
	reply, err := r.call(ctx, &r.ledger, step, call{
		model: r.routingModel(), settings: settings, emit: r.emit,
		request: history.Request{
			Tools: r.team.asks, Instructions: routing.Prompt(r.team.Routing, r.team.DefaultName()),
			Conversation: tail, Message: message, Work: work,
		},
	})
	if err != nil {
		return decision{}, err
	}
	d := decision{said: reply.Message, choices: routing.Choices(reply.Calls, r.team.Names(), r.team.DefaultName())}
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
