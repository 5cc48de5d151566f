package bench

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/models/encoder"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/routing/eval"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/ushertest"
)

func casesOf(b *testing.B, name string) []agents.Case {
	return must(eval.Read(name, data(b, name+".jsonl"), func(*agents.Case) error { return nil }))
}

// withEncoder runs a benchmark with the default encoder, and then with words alone.
func withEncoder(b *testing.B, run func(*testing.B, supervisor.Encoder)) {
	b.Run("encoder", func(b *testing.B) {
		source := must(encoder.Find(encoder.Default, filepath.Join(must(os.UserCacheDir()), "usher")))
		run(b, supervisor.Encoder{Present: true, Open: func(ctx context.Context) (routing.Encoder, error) { return source.Open(ctx, func(_, _ int64) {}) }})
	})
	b.Run("words", func(b *testing.B) { run(b, supervisor.Encoder{}) })
}

// teamFrom knows each agent's name and first n training cases, or with 0 all.
func teamFrom(train []agents.Case, n int) *agents.Team {
	team := new(agents.Team)
	counts := map[string]int{"general": 0}
	for _, c := range train {
		counts[c.Agents[0]]++
		if n == 0 || counts[c.Agents[0]] <= n {
			team.Cases = append(team.Cases, c)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		about := strings.ReplaceAll(name, "_", " ") + "."
		if name == "general" {
			about = "Anything that no other agent covers."
		}
		team.Agents = append(team.Agents, agents.Agent{Name: name, Description: about})
	}
	return team
}

func BenchmarkRouting(b *testing.B) {
	const shipped = -1
	for _, row := range []struct {
		set string
		n   int
	}{{"builtin", 10}, {"builtin", 50}, {"clinc10", 10}, {"clinc10", 50}, {"sgd", 10}, {"sgd", 0}, {"builtin", shipped}, {"everyday", shipped}} {
		b.Run(fmt.Sprint(row.set, "/", row.n), func(b *testing.B) {
			team := must(agents.Builtin())
			if row.n != shipped {
				team = teamFrom(casesOf(b, row.set+"/train"), row.n)
			}
			withEncoder(b, func(b *testing.B, e supervisor.Encoder) {
				r := newRig(b, supervisor.Config{Router: supervisor.RouteLocal, Encoder: e}, nil)
				router := must(r.Router(team, supervisor.RouterOptions{}))
				must(0, router.AwaitEncoder(b.Context(), nil))
				report := eval.Summarize(must(eval.Runner{Parallel: 4}.Run(b.Context(), router.Preview, casesOf(b, row.set+"/dev"))), team.Names())
				b.ReportMetric(100*report.Accuracy, "%right")
				b.ReportMetric(100*report.Coverage.Rate(), "%sure")
				b.ReportMetric(100*report.Precision.Rate(), "%sure-right")
				if report.Switches.Of > 0 {
					b.ReportMetric(100*report.Switches.Rate(), "%switches")
				}
			})
		})
	}
}

// BenchmarkTeaching starts from descriptions alone, takes 500 turns of one
// conversation with a teacher that errs on 5%, and then scores 200 dev cases as further turns.
func BenchmarkTeaching(b *testing.B) {
	train := casesOf(b, "builtin/train")
	dev := casesOf(b, "builtin/dev")
	withEncoder(b, func(b *testing.B, e supervisor.Encoder) {
		team := must(agents.Builtin())
		random := rand.New(rand.NewPCG(1, 2))
		team.Cases = nil
		for i := range team.Agents {
			team.Agents[i].Examples = nil
		}
		var taught string
		r := newRig(b, supervisor.Config{Encoder: e, NoSpeculation: true, HistoryMode: supervisor.Trim}, func(r ushertest.Request) ushertest.Reply {
			if r.Routing() {
				return ushertest.Use(routing.ToolName(taught), "")
			}
			return ushertest.Say("ok")
		})
		must(0, r.SetTeam(team))
		var session supervisor.Session
		play := func(cases []agents.Case, n int) (calls, right, teacher float64) {
			for _, i := range random.Perm(len(cases))[:n] {
				c := cases[i]
				taught = c.Agents[0]
				if random.Float64() < 0.05 {
					taught = slices.DeleteFunc(team.Names(), func(name string) bool { return name == taught })[random.IntN(2)]
				}
				record := must(r.Send(b.Context(), &session, supervisor.Message{Text: c.Input}, nil))
				for count, yes := range map[*float64]bool{&calls: record.Route.By != turn.ByLocal, &right: record.Agent() == c.Agents[0], &teacher: taught == c.Agents[0]} {
					if yes {
						*count += 100 / float64(n)
					}
				}
			}
			return calls, right, teacher
		}
		play(train, 500)
		calls, right, teacher := play(dev, 200)
		b.ReportMetric(calls, "%routing-calls")
		b.ReportMetric(right, "%right")
		b.ReportMetric(teacher, "%teacher")
	})
}
