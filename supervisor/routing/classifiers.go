package routing

import (
	"context"
	"math"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// LessonStore keeps what turns have taught. The store package documents the methods.
type LessonStore interface {
	Learning(ctx context.Context, scope turn.Scope) (turn.Learning, error)
	Lessons(ctx context.Context, scope turn.Scope) ([]turn.Lesson, error)
	MessageVectors(ctx context.Context, scope turn.Scope, encoder string) ([][]float32, error)
	UnencodedLessons(ctx context.Context, scope turn.Scope, encoder string, limit int) ([]turn.StoredMessage, error)
	UnencodedMessages(ctx context.Context, scope turn.Scope, encoder string, limit int) ([]turn.StoredMessage, error)
	SaveVectors(ctx context.Context, scope turn.Scope, encoder string, messages []turn.StoredMessage) error
}

// classifiers keeps one team's local routers: with and without the encoder, and as each user has taught them.
type classifiers struct {
	config *Config
	// scope is the whole team's, whose lessons name agents by path, and prefix is this team's place in it.
	scope  turn.Scope
	prefix string
	// top is the whole team, which knows the names that agents had when a lesson was taught.
	top *agents.Team
	// words is trained on first use, which a turn for a named agent never is.
	words   func() *Local
	encoded *encodedRouter

	personal *trainings
	// guesses counts how often each of the latest users has needed the encoder.
	guesses *lru.Cache[string, int]
}

func newClassifiers(c *Config, roster Roster, top *agents.Team, scope turn.Scope, prefix string) *classifiers {
	guesses, _ := lru.New[string, int](4096) // only a size of 0 fails
	words := sync.OnceValue(func() *Local { return Train(roster, c.Cache) })
	return &classifiers{
		guesses:  guesses,
		config:   c,
		scope:    scope,
		prefix:   prefix,
		top:      top,
		words:    words,
		encoded:  newEncodedRouter(c, words),
		personal: newTrainings(),
	}
}

func (c *classifiers) scopeOf(owner string) turn.Scope {
	scope := c.scope
	scope.Owner = owner
	return scope
}

// guess is the local router's opinion of the caller's message. It never waits for a download.
func (c *classifiers) guess(ctx context.Context, message string, conversation turn.Conversation) (Guess, error) {
	router, err := c.forCaller(ctx, c.words())
	if err != nil {
		return Guess{}, err
	}
	guess := router.Route(message, conversation)
	if guess.Sure || guess.Recheck {
		return guess, nil
	}
	encoded := c.encoded.soon()
	if encoded == nil {
		return guess, nil
	}
	defer c.encodeStoredLater(ctx, encoded)
	router, err = c.forCaller(ctx, encoded)
	if err != nil {
		return Guess{}, err
	}
	return router.Route(message, conversation), nil
}

// forCaller returns base with what the caller's turns have taught. The store is asked
// every time, so a lesson that another process has removed is gone at once.
func (c *classifiers) forCaller(ctx context.Context, base *Local) (Personal, error) {
	stored := c.config.Lessons
	if stored == nil {
		return Personal{Local: base}, nil
	}
	scope := c.scopeOf(tools.CallerOf(ctx).User)
	learning, err := stored.Learning(ctx, scope)
	if err != nil {
		return Personal{}, err
	}
	if !base.learnsFromMessages() {
		learning.Messages = 0
	}
	if learning.Lessons == 0 && learning.Messages < fewestMessages {
		return base.Personal(nil, learning.Edited), nil
	}
	return c.personal.get(personalKey{owner: scope.Owner, base: base}, learning, func() (Personal, error) {
		ctx := context.WithoutCancel(ctx)
		lessons, err := stored.Lessons(ctx, scope)
		personal := base.Personal(c.within(lessons), learning.Edited)
		if err != nil || learning.Messages < fewestMessages {
			return personal, err
		}
		vectors, err := stored.MessageVectors(ctx, scope, base.meaning.id())
		personal.Local = personal.WithMessages(vectors)
		return personal, err
	})
}

// within returns the lessons that bear on the team, in its own names.
func (c *classifiers) within(lessons []turn.Lesson) []turn.Lesson {
	var ours []turn.Lesson
	for _, lesson := range lessons {
		within, inside := c.top.Renamed(lesson.Case).Within(c.prefix)
		if inside && !c.config.hides(lesson.Case) {
			lesson.Case = within
			lesson.Sure = agents.Member(c.prefix, c.top.Current(lesson.Sure))
			ours = append(ours, lesson)
		}
	}
	return ours
}

func (c *classifiers) retrainLater(ctx context.Context) {
	if c.config.Lessons == nil {
		return
	}
	c.config.Background.Go(ctx, func(ctx context.Context) { // an error will meet the next turn, which asks again
		_, _ = c.forCaller(ctx, c.words())
		if encoded := c.encoded.now(); encoded != nil {
			_, _ = c.forCaller(ctx, encoded)
		}
	})
}

func (c *classifiers) prepare() {
	c.config.Background.Go(context.Background(), func(context.Context) { c.words() })
	c.encoded.load()
}

func (c *classifiers) awaitEncoder(ctx context.Context, progress func(done, total int)) error {
	encoded, err := c.encoded.await(ctx, progress)
	if encoded != nil && c.config.Lessons != nil {
		_ = c.encodeStored(ctx, encoded, math.MaxInt32) // the store may be one that cannot be written to, and the router works without
	}
	return err
}
