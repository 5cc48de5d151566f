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
	c, err := s.newCrew(team)
	if err != nil {
		return nil, err
	}
	if o.Progress != nil {
		c.learner.progress.Store(&o.Progress)
	}
	s.deepen(c.learner)
	select {
	case <-c.learner.ready:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	d := &Dispatcher{supervisor: s, team: c, EncoderError: c.learner.err}
	if d.Local = cmp.Or(c.learner.deep, c.learner.words()); o.Learned {
		d.Pupil, err = s.pupil(ctx, c.learner, d.Local, tools.CallerOf(ctx).User)
	}
	if o.CacheReplies {
		d.cache = routing.Cache(s.config.CacheDir)
	}
	return d, err
}

// UsesModel reports whether the routing model decides any turns.
func (d *Dispatcher) UsesModel() bool { return d.supervisor.asksModel(d.team, routing.Guess{}) }

// Dispatch says who would answer a message that follows c.
func (d *Dispatcher) Dispatch(ctx context.Context, message string, c turn.Conversation) (routing.Verdict, error) {
	guess := d.Route(message, c)
	if !d.supervisor.asksModel(d.team, guess) {
		return routing.Verdict{Agents: routing.AgentsOf(guess.Choices()), Route: guess.Route(), Guess: guess}, nil
	}
	v, err := d.ask(ctx, message, c)
	v.Guess = guess
	return v, err
}

// AskModel says whom the routing model would choose, whatever the local router thinks.
func (d *Dispatcher) AskModel(ctx context.Context, message string, c turn.Conversation) (routing.Verdict, error) {
	v, err := d.ask(ctx, message, c)
	v.Guess = d.Route(message, c)
	return v, err
}

func (d *Dispatcher) ask(ctx context.Context, message string, c turn.Conversation) (v routing.Verdict, err error) {
	s, request := d.supervisor, d.supervisor.routingCall(d.team, message, c, nil)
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
	l := &ledger{limit: s.config.MaxTurnTokens}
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
	reply, err := s.call(ctx, &ledger{limit: s.config.MaxTurnTokens}, new(turn.Step), c)
	if err != nil {
		return "", err
	}
	return reply.Text, nil
}
