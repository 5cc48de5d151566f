package bench

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/models/encoder"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/routing/eval"
)

// BenchmarkAddedAgent adds one agent with few examples to the built-in team, as a user does after usher init.
// Each of a set's agents is added in turn. Its own messages are measured, then the everyday ones, and
// then how many it takes of the strangers: the messages of the set's other agents, which are not in the team.
func BenchmarkAddedAgent(b *testing.B) {
	vectors := new(sync.Map)
	for _, set := range []string{"sgd", "clinc10"} {
		for _, examples := range []int{0, 5, 20} {
			b.Run(fmt.Sprintf("%s/%d", set, examples), func(b *testing.B) {
				withEncoder(b, encoder.Default, func(b *testing.B, e supervisor.Encoder) {
					benchmarkAddedAgent(b, remembering(e, vectors), set, examples)
				})
			})
		}
	}
}

func benchmarkAddedAgent(b *testing.B, e supervisor.Encoder, set string, examples int) {
	const mostCases = 60
	const strangersEach = 10
	r := newRig(b, supervisor.Config{Router: supervisor.RouteLocal, Encoder: e}, nil)
	openings := map[string][]agents.Case{}
	for _, c := range slices.Concat(casesOf(b, set+"/train"), casesOf(b, set+"/dev")) {
		if agent := c.Agents[0]; len(c.History) == 0 && agent != "general" {
			openings[agent] = append(openings[agent], c)
		}
	}
	var own, everyday []eval.Result
	var strangers, taken, takenSure float64
	for _, name := range slices.Sorted(maps.Keys(openings)) {
		cases := openings[name]
		if len(cases) <= examples {
			continue
		}
		team := r.Team().Copy()
		team.Agents = append(team.Agents, agents.Agent{Name: name, Description: strings.ReplaceAll(name, "_", " ") + "."})
		team.Cases = slices.Concat(team.Cases, cases[:examples])
		router := must(r.Router(team, supervisor.RouterOptions{}))
		must(0, router.AwaitEncoder(b.Context(), nil))
		runner := eval.Runner{Parallel: 4}
		own = append(own, must(runner.Run(b.Context(), router.Preview, cases[max(examples, len(cases)-mostCases):]))...)
		everyday = append(everyday, must(runner.Run(b.Context(), router.Preview, casesOf(b, "everyday/dev")))...)
		for other, cases := range openings {
			if other == name {
				continue
			}
			for _, result := range must(runner.Run(b.Context(), router.Preview, cases[len(cases)-strangersEach:])) {
				strangers++
				if result.Agent == name {
					taken++
				}
				if result.Agent == name && result.Sure {
					takenSure++
				}
			}
		}
	}
	b.ReportMetric(100*taken/strangers, "%strangers-taken")
	b.ReportMetric(100*takenSure/strangers, "%strangers-taken-sure")
	names := slices.AppendSeq(r.Team().Names(), maps.Keys(openings))
	for what, results := range map[string][]eval.Result{"own": own, "everyday": everyday} {
		report := eval.Summarize(results, names)
		b.ReportMetric(100*report.Accuracy, "%"+what+"-right")
		b.ReportMetric(100*report.Coverage.Rate(), "%"+what+"-sure")
		b.ReportMetric(100*report.Coverage.Rate()*(1-report.Precision.Rate()), "%"+what+"-sure-wrong")
	}
}
