package supervisor

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
)

// Encoder says how to get the local router's sentence encoder.
type Encoder struct {
	// Open is called once, in the background. Until it succeeds, words work alone.
	Open func(context.Context) (routing.Encoder, error)
	// Present says that Open has nothing to download.
	Present bool
}

// loadTime is enough to load an encoder and a router that are both on disk. A
// turn waits no longer for them, counted from when the loading began.
const loadTime = 200 * time.Millisecond

// learner keeps one team's local routers: with and without the encoder, and as each user has taught them.
type learner struct {
	roster routing.Roster
	// words is trained on first use, which a turn for a named agent never is.
	words func() *routing.Local

	start    sync.Once
	deadline time.Time
	// ready is closed when deep or err is set.
	ready    chan struct{}
	deep     *routing.Local
	err      error
	progress atomic.Pointer[func(done, total int)]

	mu     sync.Mutex
	taught map[taughtKey]*taught
}

type taughtKey struct {
	owner string
	base  *routing.Local
}

// taught is a router with one user's lessons, as they stood at learning.
type taught struct {
	learning turn.Learning
	get      func() (routing.Pupil, error)
}

func (s *Supervisor) newLearner(roster routing.Roster) *learner {
	return &learner{
		roster: roster, ready: make(chan struct{}), taught: map[taughtKey]*taught{},
		words: sync.OnceValue(func() *routing.Local { return routing.Train(roster, routing.Cache(s.config.CacheDir)) }),
	}
}

// deepen starts bringing in the encoder, unless that has begun.
func (s *Supervisor) deepen(l *learner) {
	l.start.Do(func() {
		if s.config.Encoder.Open == nil {
			close(l.ready)
			return
		}
		if s.config.Encoder.Present {
			l.deadline = time.Now().Add(loadTime)
		}
		s.background.Go(func() {
			defer close(l.ready)
			var encoder routing.Encoder
			if encoder, l.err = s.encoder(); l.err != nil {
				return
			}
			l.deep, l.err = l.words().WithEncoder(s.alive, encoder, routing.Cache(s.config.CacheDir), func(done, total int) {
				if report := l.progress.Load(); report != nil {
					(*report)(done, total)
				}
			})
		})
	})
}

// deepSoon returns the router with the encoder if that is at hand, and otherwise nil.
func (s *Supervisor) deepSoon(l *learner) *routing.Local {
	s.deepen(l)
	select {
	case <-l.ready:
	case <-time.After(time.Until(l.deadline)):
	}
	return l.deepNow()
}

func (l *learner) deepNow() *routing.Local {
	select {
	case <-l.ready:
		return l.deep
	default:
		return nil
	}
}

// pupil returns base with what a user's turns have taught. The store is asked
// every time, so a lesson that another process has removed is gone at once.
func (s *Supervisor) pupil(ctx context.Context, l *learner, base *routing.Local, owner string) (routing.Pupil, error) {
	const mostUsers = 256
	if s.transcript == nil {
		return routing.Pupil{Local: base}, nil
	}
	scope := l.roster.Scope(owner)
	learning, err := s.transcript.Learning(ctx, scope)
	if err != nil {
		return routing.Pupil{}, err
	}
	key := taughtKey{owner, base}
	l.mu.Lock()
	t := l.taught[key]
	if t == nil || t.learning != learning {
		if len(l.taught) >= mostUsers {
			clear(l.taught)
		}
		t = &taught{learning, sync.OnceValues(func() (routing.Pupil, error) {
			lessons, err := s.transcript.Lessons(context.WithoutCancel(ctx), scope)
			return base.Pupil(lessons, learning.Edited), err
		})}
		l.taught[key] = t
	}
	l.mu.Unlock()
	p, err := t.get()
	if err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.taught, key)
	}
	return p, err
}

// guess is the local router's opinion of a user's message. It never waits for a download.
func (s *Supervisor) guess(ctx context.Context, l *learner, owner, message string, c turn.Conversation) (routing.Guess, error) {
	p, err := s.pupil(ctx, l, l.words(), owner)
	if err != nil {
		return routing.Guess{}, err
	}
	g := p.Route(message, c)
	if g.Sure || g.Recheck {
		return g, nil
	}
	if deep := s.deepSoon(l); deep != nil {
		if p, err = s.pupil(ctx, l, deep, owner); err == nil {
			g = p.Route(message, c)
		}
	}
	return g, err
}

// Prepare starts in the background what routing will need, so that a first
// message finds it ready. It is optional.
func (s *Supervisor) Prepare() {
	if c := s.crew.Load(); len(c.Agents) > 1 && s.config.Router != RouteModel {
		s.background.Go(func() { c.learner.words() })
		s.deepen(c.learner)
	}
}

// studyLater trains on a turn's lesson now, and not on the next turn's time.
func (r *run) studyLater() {
	s, l, owner := r.Supervisor, r.team.learner, r.caller.User
	if r.record.Lesson == nil || s.transcript == nil || s.config.Router == RouteModel {
		return
	}
	go func() { // an error will meet the next turn, which asks again
		_, _ = s.pupil(s.alive, l, l.words(), owner)
		if deep := l.deepNow(); deep != nil {
			_, _ = s.pupil(s.alive, l, deep, owner)
		}
	}()
}
