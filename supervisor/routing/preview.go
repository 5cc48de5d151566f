package routing

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/usher/usher/models/model"
	"github.com/usher/usher/supervisor/turn"
)

// Preview is who would answer a message.
type Preview struct {
	Agents []string
	// Route is the top team's, unless the local router decided there and a model further down.
	Route turn.Route
	// Guess is that of the top team's local router, whoever decided.
	Guess Guess
	// Local are the agents that the local routers would choose, at every level, and Sure is whether all were sure.
	Local []string
	Sure  bool
	// Usage is what asking the model cost, and Cached is set if that was in an earlier run.
	Usage  turn.Usage
	Cached bool
}

// Preview routes a message that follows c as a turn would, but runs no specialist, stores nothing and teaches nothing.
func (r *Router) Preview(ctx context.Context, message string, c turn.Conversation) (Preview, error) {
	decided := r.Route(ctx, r.outsideTurn(message, c))
	if err := decided.failure(); err != nil {
		return Preview{}, err
	}
	preview := Preview{Agents: decided.Agents(), Route: decided.Route, Sure: true}
	for _, d := range slices.Backward(decided.all()) {
		preview.Usage.Add(d.usage)
		if d.Route.By != turn.ByLocal {
			preview.Route = d.Route
			preview.Cached = d.cached
		}
	}
	local := decided
	if preview.Route.By != turn.ByLocal {
		local = r.In(ModeLocal).Route(ctx, r.outsideTurn(message, c))
	}
	if err := local.failure(); err != nil {
		return Preview{}, err
	}
	preview.Guess = local.guess
	preview.Local = local.Agents()
	for _, d := range local.all() {
		preview.Sure = preview.Sure && d.guess.Sure
	}
	return preview, nil
}

// failure returns the first error at any level. A turn covers for a failed routing call with the
// default agent, but as a measurement that would be false, so it counts here unless the reply was only blank.
func (d *Decision) failure() error {
	for _, each := range d.all() {
		if e, ok := errors.AsType[*model.Error](each.covered); ok && e.Kind != model.Blank {
			return each.covered
		}
		if each.Err != nil {
			return each.Err
		}
	}
	return nil
}

// UsesModel reports whether the top team's routing model decides any turns.
func (r *Router) UsesModel(ctx context.Context) bool { return r.mode.asksModel(ctx, r.top, Guess{}) }

// ModelRoutes reports whether the top team's routing model judges better than the local router's best guess.
func (r *Router) ModelRoutes(ctx context.Context) bool { return r.top.modelRoutes(ctx) }

// Without returns the router as it would be if no example or lesson had the words of any of the messages.
func (r *Router) Without(messages []string) (*Router, error) {
	config := *r.top.config
	config.Mode = r.mode
	config.hidden = map[string]bool{}
	for _, message := range messages {
		config.hidden[wordingOf(message)] = true
	}
	return newRouter(r.Team(), &config, "")
}

// HasExample reports whether one of the team's examples has a message's very words.
func (r *Router) HasExample(message string) bool {
	return r.top.local.words().Route(message, turn.Conversation{}).Trained
}

// Neighbours returns the n examples and lessons of the top team that are most like a message.
func (r *Router) Neighbours(ctx context.Context, message string, n int) ([]Neighbour, error) {
	local := r.top.local
	personal, err := local.forCaller(ctx, cmp.Or(local.encoded.now(), local.words()))
	if err != nil {
		return nil, err
	}
	return personal.Neighbours(message, n), nil
}
