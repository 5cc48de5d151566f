package store

import (
	"testing"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor/turn"
)

func figures(t *testing.T, open opener) {
	s := open()
	ctx := t.Context()
	scope := turn.Scope{Owner: "me", Team: "shop"}
	call := &turn.Step{Usage: turn.Usage{Calls: 1, InputTokens: 10}}
	r := &turn.Record{Session: "s", Snapshot: "a", Status: turn.OK, Answers: []turn.Answer{{Agent: "sales"}}, TotalMS: 7}
	r.Route.By = turn.ByModel
	r.Usage = turn.Usage{Calls: 2, InputTokens: 20}
	r.Steps = []*turn.Step{{Kind: turn.RouteStep, Steps: []*turn.Step{call}}, {Kind: turn.AgentStep, Steps: []*turn.Step{call}}}
	check(t, s.Commit(ctx, r, scope, ""))
	check(t, s.Teach(ctx, scope, "a", &turn.Lesson{Agents: agents.Labels{"repairs"}, By: turn.ByUser}))
	counted := func() (all []any) {
		check(t, s.Each(ctx, Selection{User: "me"}, func(c *Counted) {
			share := c.AgentShares()[0]
			all = append(all, c.Team, c.Status, c.By, c.Agents, c.CorrectedTo, c.Usage.InputTokens, c.Routing.InputTokens, share.Agent, share.Usage.InputTokens, c.TotalMS)
		}))
		return all
	}
	const want = "[shop ok model [sales] repairs 20 10 sales 10 7]"
	same(t, "the figures", counted(), want)
	check(t, s.change(ctx, `UPDATE turns SET figures = ''`))
	same(t, "those of a turn from an earlier format", counted(), want)
}
