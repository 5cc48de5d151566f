package bench

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/models/encoder"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/routing/eval"
)

// BenchmarkAddedAgent adds one agent with few examples to the built-in team, as a user does after usher init.
// Each of a set's agents is added in turn.
func BenchmarkAddedAgent(b *testing.B) {
	english := remembering(encoder.Default) // the built-in team has too many examples for the larger one
	for _, set := range []string{"sgd", "clinc10"} {
		for _, examples := range []int{5, 20} {
			b.Run(fmt.Sprintf("%s/%d", set, examples), func(b *testing.B) {
				withEncoder(b, english, func(b *testing.B, e supervisor.Encoder) {
					benchmarkAddedAgent(b, e, set, examples)
				})
			})
		}
	}
}

func benchmarkAddedAgent(b *testing.B, e supervisor.Encoder, set string, examples int) {
	r := newRig(b, supervisor.Config{Router: supervisor.RouteLocal, Encoder: e}, nil)
	openings := map[string][]agents.Case{}
	followUps := map[string][]agents.Case{}
	for _, c := range slices.Concat(casesOf(b, set+"/train"), casesOf(b, set+"/dev")) {
		switch agent := c.Agents[0]; {
		case agent == "general":
		case len(c.History) == 0:
			openings[agent] = append(openings[agent], c)
		case c.History[len(c.History)-1].Agent == agent:
			followUps[agent] = append(followUps[agent], c)
		}
	}
	everyday := casesOf(b, "everyday/dev")
	results := map[string][]eval.Result{}
	for _, name := range slices.Sorted(maps.Keys(openings)) {
		if len(openings[name]) <= examples {
			continue
		}
		team := r.Team().Copy()
		team.Agents = append(team.Agents, agents.Agent{Name: name, Description: strings.ReplaceAll(name, "_", " ") + "."})
		team.Cases = slices.Concat(team.Cases, openings[name][:examples])
		router := must(r.Router(team, supervisor.RouterOptions{}))
		must(0, router.AwaitEncoder(b.Context(), nil))
		for kind, cases := range map[string][]agents.Case{
			"own": lastCases(openings[name][examples:], 60), "follow-up": lastCases(followUps[name], 60),
			"everyday": everyday, "switch": switchesFrom(followUps[name], everyday), "stranger": strangersTo(name, openings),
		} {
			results[kind] = append(results[kind], must(eval.Runner{Parallel: 4}.Run(b.Context(), router.Preview, cases))...)
		}
	}
	names := slices.AppendSeq(r.Team().Names(), maps.Keys(openings))
	for kind, results := range results {
		if len(results) == 0 {
			continue
		}
		report := eval.Summarize(results, names)
		b.ReportMetric(100*report.Accuracy, "%"+kind+"-right")
		b.ReportMetric(100*report.Coverage.Rate(), "%"+kind+"-sure")
		b.ReportMetric(100*report.Coverage.Rate()*(1-report.Precision.Rate()), "%"+kind+"-sure-wrong")
	}
}

func lastCases(cases []agents.Case, n int) []agents.Case { return cases[max(0, len(cases)-n):] }

// switchesFrom returns everyday messages that each come in place of one of the follow-ups.
func switchesFrom(followUps, everyday []agents.Case) (switches []agents.Case) {
	for i, c := range lastCases(followUps, 60) {
		other := everyday[8*i] // every fourth has no history of its own
		other.History = c.History
		switches = append(switches, other)
	}
	return switches
}

// strangersTo returns messages for the set's other agents. Those are not in the team, so the messages are general's.
func strangersTo(name string, openings map[string][]agents.Case) (strangers []agents.Case) {
	for other, cases := range openings {
		for _, c := range lastCases(cases, 10) {
			if other != name {
				strangers = append(strangers, agents.Case{Input: c.Input, Agents: agents.Labels{"general"}})
			}
		}
	}
	return strangers
}
