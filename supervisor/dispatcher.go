package supervisor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// Dispatcher routes as a turn would, but runs no specialist, stores nothing and
// teaches nothing. It is safe for concurrent use.
type Dispatcher struct {
	routing.Pupil
	supervisor *Supervisor
	team       *crew
	cache      routing.Cache
	inner      map[string]*Dispatcher
	// EncoderError is why words work alone, though an encoder was configured.
	EncoderError error
}

// DispatchOptions are the choices for a [Dispatcher].
type DispatchOptions struct {
	// Learned adds what the caller's turns have taught to the team's own files.
	Learned bool
	// CacheReplies keeps the routing model's choices in [Config.CacheDir], by a hash of the exact request.
	CacheReplies bool
	// Progress is told of examples as they are encoded.
	Progress func(done, total int)
}

// Dispatcher returns one for any team. Unlike a turn, it waits for the encoder.
func (s *Supervisor) Dispatcher(ctx context.Context, team *agents.Team, o DispatchOptions) (*Dispatcher, error) {
	c, err := s.newCrew(team, "")
	if err != nil {
		return nil, err
	}
	return s.dispatcher(ctx, c, o)
}

func (s *Supervisor) dispatcher(ctx context.Context, c *crew, o DispatchOptions) (_ *Dispatcher, err error) {
	if o.Progress != nil {
		c.learner.progress.Store(&o.Progress)
	}
	s.deepen(c.learner)
	select {
	case <-c.learner.ready:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	d := &Dispatcher{supervisor: s, team: c, inner: map[string]*Dispatcher{}, EncoderError: c.learner.err}
	if d.Local = cmp.Or(c.learner.deep, c.learner.words()); o.Learned {
		d.Pupil, err = s.pupil(ctx, c.learner, d.Local, tools.CallerOf(ctx).User)
	}
	if o.CacheReplies {
		d.cache = routing.Cache(s.config.CacheDir)
	}
	for name, inner := range c.inner {
		if err == nil {
			d.inner[name], err = s.dispatcher(ctx, inner, o)
		}
	}
	return d, err
}

// UsesModel reports whether the routing model decides any turns.
func (d *Dispatcher) UsesModel(ctx context.Context) bool {
	return d.supervisor.asksModel(ctx, d.team, routing.Guess{})
}

// Route is the local router's guess among the team's own members.
func (d *Dispatcher) Route(message string, c turn.Conversation) routing.Guess {
	return d.Pupil.Route(message, c.Within(d.team.prefix, routing.Turns))
}

// Dispatch says who would answer a message that follows c.
func (d *Dispatcher) Dispatch(ctx context.Context, message string, c turn.Conversation) (routing.Verdict, error) {
	return d.dispatch(ctx, message, c, d.supervisor.asksModel)
}

// AskModel says whom the routing model would choose, whatever the local router thinks.
func (d *Dispatcher) AskModel(ctx context.Context, message string, c turn.Conversation) (routing.Verdict, error) {
	return d.dispatch(ctx, message, c, func(_ context.Context, team *crew, _ routing.Guess) bool { return len(team.Agents) > 1 })
}

// dispatch follows the route down through nested teams.
func (d *Dispatcher) dispatch(ctx context.Context, message string, c turn.Conversation, asksModel func(context.Context, *crew, routing.Guess) bool) (v routing.Verdict, err error) {
	guess := d.Route(message, c)
	local := routing.AgentsOf(guess.Choices())
	if v = (routing.Verdict{Agents: local, Route: guess.Route()}); asksModel(ctx, d.team, guess) {
		if v, err = d.ask(ctx, message, c.Within(d.team.prefix, routing.Turns)); err != nil {
			return v, err
		}
	}
	chosen := v.Agents
	v.Guess, v.Sure, v.Agents, v.Local = guess, guess.Sure, nil, nil
	for _, name := range chosen {
		below := routing.Verdict{Agents: []string{d.team.prefix + name}, Sure: true}
		if inner := d.inner[name]; inner != nil {
			if below, err = inner.dispatch(ctx, message, c, asksModel); err != nil {
				return v, err
			}
		}
		v.Agents, v.Sure = append(v.Agents, below.Agents...), v.Sure && below.Sure
		if v.Usage.Add(below.Usage); v.Route.By == turn.ByLocal && cmp.Or(below.Route.By, turn.ByLocal) != turn.ByLocal {
			v.Route, v.Cached = below.Route, below.Cached
		}
	}
	for _, name := range local {
		below := routing.Verdict{Local: []string{d.team.prefix + name}}
		if inner := d.inner[name]; inner != nil {
			below, _ = inner.dispatch(ctx, message, c, func(context.Context, *crew, routing.Guess) bool { return false }) // only a model fails
		}
		v.Local = append(v.Local, below.Local...)
	}
	return v, nil
}

func (d *Dispatcher) ask(ctx context.Context, message string, c turn.Conversation) (v routing.Verdict, err error) {
	s, request := d.supervisor, d.supervisor.routingCall(ctx, d.team, d.team.Names(), message, c, nil)
	m, err := s.open(ctx, request.model)
	if err != nil {
		return v, err
	}
	exact, err := json.Marshal([]any{m.Key, request.settings, request.request, d.team.DefaultName()})
	if err != nil {
		return v, err
	}
	key := fmt.Sprintf("%x", sha256.Sum256(exact))
	if d.cache.Reply(key, &v) {
		return v, nil
	}
	l := s.newLedger(false)
	chosen, err := s.choose(ctx, l, new(turn.Step), d.team, request)
	decided, fatal := s.orFallback(d.team, chosen, err)
	v = routing.Verdict{Agents: routing.AgentsOf(decided.choices), Route: decided.Route, Usage: l.total()}
	if e, ok := errors.AsType[*models.Error](err); ok && e.Kind != models.Blank {
		return v, err // a turn would fall back, but as a measurement that would be a lie
	} else if err == nil {
		d.cache.SaveReply(key, v)
	}
	return v, fatal
}

// Write makes one model call outside any conversation.
func (s *Supervisor) Write(ctx context.Context, model, instructions, message string) (string, error) {
	c := call{model: cmp.Or(model, s.config.Model), request: history.Request{Instructions: instructions, Message: message}}
	reply, err := s.call(ctx, s.newLedger(false), new(turn.Step), c)
	if err != nil {
		return "", err
	}
	return reply.Text, nil
}
