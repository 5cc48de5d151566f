package cmd

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/cmd/terminal"
)

func (a *app) statsCommand() *cobra.Command {
	cmd := command("stats", "Show each agent's share of turns, corrections, tokens, cost and latency", cobra.NoArgs, a.stats)
	cmd.Long = "Show each agent's share of turns, corrections, tokens, cost and latency, over all sessions.\n--team keeps to the turns of one team, and --session or --continue to those of one session."
	return cmd
}

// stats is what the command prints. Imported turns are left out.
type stats struct {
	Turns int `json:"turns"`
	// NoRoutingCall counts the turns in which no model was asked who answers.
	NoRoutingCall int                  `json:"no_routing_call"`
	Routes        map[turn.Decider]int `json:"routes"`
	Statuses      map[turn.Status]int  `json:"statuses"`
	// Usage is the turns', of which Routing went on routing calls. Summaries were written between turns.
	Usage     turn.Usage `json:"usage"`
	Routing   turn.Usage `json:"routing"`
	Summaries turn.Usage `json:"summaries,omitzero"`
	// KnownCostUSD is the cost of the turns whose price is known, and UnpricedTurns counts the others.
	KnownCostUSD  float64       `json:"known_cost_usd,omitempty"`
	UnpricedTurns int           `json:"unpriced_turns,omitempty"`
	Agents        []*agentStats `json:"agents"`

	byName map[string]*agentStats
}

type agentStats struct {
	Agent string  `json:"agent"`
	Turns int     `json:"turns"`
	Share float64 `json:"share"`
	// Corrections are the turns of which a user said that they were this agent's.
	Corrections int        `json:"corrections"`
	Usage       turn.Usage `json:"usage"`
	// These are of whole turns.
	FirstTokenMS float64 `json:"median_first_token_ms"`
	TotalMS      float64 `json:"median_total_ms"`
	SlowMS       float64 `json:"p95_total_ms"`

	firsts, totals []float64
}

func (a *app) stats(ctx context.Context, _ []string) error {
	s := &stats{Routes: map[turn.Decider]int{}, Statuses: map[turn.Status]int{}, Agents: []*agentStats{}, byName: map[string]*agentStats{}}
	session, err := a.findSession(ctx)
	if err != nil {
		return err
	}
	kept, err := a.openStore(ctx)
	if err != nil {
		return err
	}
	which := store.Selection{Whose: a.whose(), Session: session.ID}
	if a.settings.teamChosen {
		team, err := a.loadTeam(a.settings.team)
		if err != nil {
			return err
		}
		which.Team = &team.Dir
	}
	teams := a.storedTeams()
	if err := kept.Each(ctx, which, func(t *store.Counted) { s.count(t, teams.in(t.Team)) }); err != nil {
		return err
	}
	s.Summaries, err = kept.SummaryUsage(ctx, which)
	if err != nil {
		return err
	}
	s.finish()
	if a.settings.json {
		return jsonvalue.WriteLines(a.out, s)
	}
	return s.print(a.out)
}

func (s *stats) of(agent string) *agentStats {
	if s.byName[agent] == nil {
		s.byName[agent] = &agentStats{Agent: agent}
	}
	return s.byName[agent]
}

// count adds a turn of a team, under the names that its agents have now.
func (s *stats) count(t *store.Counted, team *agents.Team) {
	of := func(agent string) *agentStats { return s.of(team.Current(agent)) }
	if t.By == "" && (t.Status == turn.OK || t.Status == turn.HandedOff) { // imported, or written by a person
		return
	}
	s.Turns++
	s.Statuses[t.Status]++
	s.Usage.Add(t.Usage)
	dollars, known := t.Usage.Cost()
	s.KnownCostUSD += dollars
	if !known {
		s.UnpricedTurns++
	}
	if t.Routing != nil {
		s.Routing.Add(*t.Routing)
	}
	if t.By == "" { // it failed before it was routed
		return
	}
	s.Routes[t.By]++
	if t.Routing == nil {
		s.NoRoutingCall++
	}
	for _, share := range t.AgentShares() {
		of(share.Agent).Usage.Add(share.Usage)
	}
	for _, name := range t.Agents {
		agent := of(name)
		agent.Turns++
		agent.totals = append(agent.totals, t.TotalMS)
		if t.FirstTokenMS > 0 {
			agent.firsts = append(agent.firsts, t.FirstTokenMS)
		}
	}
	if t.CorrectedTo != "" {
		of(t.CorrectedTo).Corrections++
	} else if t.Corrected && len(t.Agents) > 0 {
		of(t.Agents[0]).Corrections++
	}
}

func (s *stats) finish() {
	quantile := func(values []float64, q float64) float64 {
		slices.Sort(values)
		if len(values) == 0 {
			return 0
		}
		return values[int(q*float64(len(values)-1)+0.5)]
	}
	for _, name := range slices.Sorted(maps.Keys(s.byName)) {
		a := s.byName[name]
		a.Share = float64(a.Turns) / float64(s.Turns)
		a.FirstTokenMS = quantile(a.firsts, 0.5)
		a.TotalMS = quantile(a.totals, 0.5)
		a.SlowMS = quantile(a.totals, 0.95)
		s.Agents = append(s.Agents, a)
	}
	slices.SortStableFunc(s.Agents, func(a, b *agentStats) int { return b.Turns - a.Turns })
}

func (s *stats) print(w io.Writer) error {
	if s.Turns == 0 {
		_, err := fmt.Fprintln(w, "No turn has been taken yet.")
		return err
	}
	tokens := func(u turn.Usage) int { return u.InputTokens + u.OutputTokens }
	err := terminal.Table(w, func(w io.Writer) {
		fmt.Fprintln(w, "AGENT\tTURNS\tCORRECTED\tTOKENS\tCOST\tFIRST\tTOTAL")
		for _, a := range s.Agents {
			fmt.Fprintf(w, "%s\t%d (%.0f%%)\t%d\t%d\t%s\t%s\t%s\n", text.Line(a.Agent, 60), a.Turns, 100*a.Share, a.Corrections,
				tokens(a.Usage), terminal.Cost(a.Usage), terminal.Duration(a.FirstTokenMS), terminal.Duration(a.TotalMS))
		}
	})
	fmt.Fprintf(w, "\nTimes are medians, to the first token and to the end.\n%d of %s (%.0f%%) needed no routing call.\nRouting took %d tokens, and summaries %d.\n",
		s.NoRoutingCall, terminal.Plural(s.Turns, "turn"), 100*float64(s.NoRoutingCall)/float64(s.Turns), tokens(s.Routing), tokens(s.Summaries))
	fmt.Fprintln(w, s.describeCost())
	if failed := s.Statuses[turn.Failed]; failed > 0 {
		fmt.Fprintf(w, "%s failed.\n", terminal.Plural(failed, "turn"))
	}
	return err
}

func (s *stats) describeCost() string {
	const remedy = "prices: in config.yaml gives a model a price."
	switch {
	case s.UnpricedTurns > 0 && s.KnownCostUSD == 0:
		return "The cost is unknown; " + remedy
	case s.UnpricedTurns > 0:
		return fmt.Sprintf("The cost of %s is unknown, and the others cost %s; %s", terminal.Plural(s.UnpricedTurns, "turn"), terminal.Dollars(s.KnownCostUSD), remedy)
	}
	return fmt.Sprintf("The turns cost %s, and summaries %s.", terminal.Cost(s.Usage), terminal.Cost(s.Summaries))
}
