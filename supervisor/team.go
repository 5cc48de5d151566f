package supervisor

import (
	"cmp"
	"fmt"

	"github.com/usher/usher/agents"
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

// Prepare starts in the background what routing will need, so that a first message finds it ready. It is optional.
func (s *Supervisor) Prepare() { s.router.Load().Prepare() }

// RouterOptions are the choices for [Supervisor.Router].
type RouterOptions struct {
	// Learned adds what the caller's turns have taught to the team's own files.
	Learned bool
	// CacheReplies keeps the routing model's choices in [Config.CacheDir], by a hash of the exact request.
	CacheReplies bool
}

// Router returns the router that the supervisor would use for a team, to measure or tune it.
func (s *Supervisor) Router(team *agents.Team, o RouterOptions) (*routing.Router, error) {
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
		config.Encoder = chosen
	}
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
