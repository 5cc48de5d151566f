package supervisor

import (
	"cmp"
	"context"
	"fmt"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/background"
	"github.com/usher/usher/internal/cache"
	"github.com/usher/usher/knowledge"
	"github.com/usher/usher/knowledge/document"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/routing"
)

// Team returns the team that answers.
func (s *Supervisor) Team() *agents.Team { return s.router.Load().Team() }

// SetTeam changes the team, from the next turn on. A team that cannot work changes nothing.
func (s *Supervisor) SetTeam(team *agents.Team) error {
	router, err := s.Router(team, RouterOptions{Learned: true})
	if err != nil {
		return err
	}
	s.router.Store(router)
	return nil
}

// Prepare starts in the background what routing will need, so that a first message finds it ready,
// and the delivery of hand-offs that an earlier process has left. It is optional.
func (s *Supervisor) Prepare() {
	s.router.Load().Prepare()
	s.webhooks.Wake()
}

// AwaitEncoder returns when the encoder has read the team's examples and documents, or says why it cannot. No turn needs that.
func (s *Supervisor) AwaitEncoder(ctx context.Context) error {
	return s.router.Load().AwaitEncoder(ctx, nil)
}

// RouterOptions are the choices for [Supervisor.Router].
type RouterOptions struct {
	// Learned adds what the caller's turns have taught to the team's own files.
	Learned bool
	// CacheReplies keeps the routing model's choices in [Config.CacheDir], by a hash of the exact request.
	CacheReplies bool
}

// Router returns the router that the supervisor would use for a team, to measure or tune it.
func (s *Supervisor) Router(team *agents.Team, o RouterOptions) (*routing.Router, error) {
	team.ReadCards(context.Background(), s.config.CacheDir)
	config := routing.Config{
		Mode:         s.config.Router,
		Models:       s.models,
		MaxTokens:    s.config.MaxTurnTokens,
		Encoder:      s.config.Encoder,
		Cache:        routing.Cache(s.config.CacheDir),
		CacheReplies: o.CacheReplies,
		Background:   s.background,
	}
	if choose := config.Encoder.Choose; choose != nil {
		chosen, err := choose(team)
		if err != nil {
			return nil, err
		}
		config.Encoder = chosen.Shared()
	}
	config.Library = newLibrary(team, config.Encoder, s.config.CacheDir, s.reader, s.background)
	if o.Learned {
		config.Lessons, _ = s.config.Store.(routing.LessonStore)
	}
	router, err := routing.New(team, config)
	if err != nil {
		return nil, err
	}
	if err := s.validateModels(team); err != nil {
		return nil, err
	}
	return router, nil
}

// NewLibrary returns a team's documents as a supervisor with that [Config.Encoder] and [Config.CacheDir]
// would search them, for a program that only indexes. Release ends its work.
func NewLibrary(team *agents.Team, source Encoder, cacheDir string) (library *knowledge.Library, release func()) {
	reader := newReader(cacheDir)
	group := background.NewGroup()
	return newLibrary(team, source, cacheDir, reader, group), func() {
		group.Stop()
		reader.Close()
	}
}

func newReader(cacheDir string) *document.Reader {
	return &document.Reader{CacheDir: string(cache.Dir(cacheDir).Sub("pdf"))}
}

func newLibrary(team *agents.Team, source Encoder, cacheDir string, reader *document.Reader, group *background.Group) *knowledge.Library {
	config := knowledge.Config{Dir: team.Dir, CacheDir: string(cache.Dir(cacheDir).Sub("knowledge")), Reader: reader, Background: group}
	if source.Open != nil {
		open := func(ctx context.Context) (knowledge.Encoder, error) { return source.Open(ctx) }
		config.Embedder = knowledge.NewEmbedder(open, source.Present, group)
	}
	return knowledge.New(config)
}

func (s *Supervisor) validateModels(team *agents.Team) error {
	check := func(name string) error { return s.config.Models.Validate(s.models.Name(name)) }
	if err := check(team.Model); err != nil {
		return fmt.Errorf("the routing model: %w", err)
	}
	for path, a := range team.All() {
		err := cmp.Or(check(a.Model), check(a.Fallback))
		if a.Team != nil {
			err = check(a.Team.Model)
		}
		if err != nil {
			return fmt.Errorf("agent %s: %w", path, err)
		}
	}
	return nil
}

// historyBytes is more text than the largest history budget of the team can hold.
func (s *Supervisor) historyBytes() int {
	const mostBytesAToken = 7
	tokens := history.DefaultTokens
	for _, a := range s.Team().All() {
		tokens = max(tokens, a.History)
	}
	return mostBytesAToken * cmp.Or(s.config.HistoryTokens, tokens)
}
