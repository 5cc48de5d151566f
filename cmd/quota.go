package cmd

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/server"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
)

// registerQuota adds the flags for a user's limits, which serve has for all users and tokens create for one.
func registerQuota(f *pflag.FlagSet, prefix string, q *turn.Quota) {
	f.IntVar(&q.AtOnce, prefix+"turns-at-once", 0, fmt.Sprintf("the most turns that a user has under way; -1 for no limit (default %d)", server.DefaultTurnsAtOnce))
	f.IntVar(&q.PerMinute, prefix+"turns-per-minute", 0, fmt.Sprintf("the most turns that a user starts in a minute; -1 for no limit (default %d)", server.DefaultTurnsPerMinute))
	f.IntVar(&q.TokensPerDay, prefix+"tokens-per-day", 0, "the most model tokens that a user spends in a day (default no limit)")
	f.Float64Var(&q.DollarsPerDay, prefix+"dollars-per-day", 0, "the most US dollars that a user spends in a day (default no limit)")
}

// checkPrices fails if a limit on money could not be kept, because one of the team's models has no price.
func (a *app) checkPrices(ctx context.Context, team *agents.Team, tokens *store.Store) error {
	all, err := tokens.Tokens(ctx)
	limitsMoney := func(t store.Token) bool { return !t.Revoked && t.Quota.DollarsPerDay > 0 }
	if err != nil || a.settings.serving.quota.DollarsPerDay <= 0 && !slices.ContainsFunc(all, limitsMoney) {
		return err
	}
	for _, name := range a.modelNames(team) {
		m, err := a.models.Open(ctx, name)
		if err != nil {
			return err
		}
		if m.Price == nil {
			return usagef("a limit on dollars needs the price of %s; give it under prices: in %s", name, a.dirs.configFile())
		}
	}
	return nil
}

// modelNames lists the models that the settings and a team, which may be nil, name.
func (a *app) modelNames(team *agents.Team) (names []string) {
	add := func(more ...string) {
		for _, name := range more {
			if name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	add(a.settings.model, a.settings.summaryModel)
	if team == nil {
		return names
	}
	add(team.Model)
	for _, agent := range team.All() {
		add(agent.Model, agent.Fallback)
		if agent.Team != nil {
			add(agent.Team.Model)
		}
	}
	return names
}
