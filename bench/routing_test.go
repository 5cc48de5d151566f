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
	"sync"
	"testing"
	"time"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/models/encoder"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/routing/eval"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/ushertest"
)

func casesOf(b *testing.B, name string) (cases []agents.Case) {
	must(0, text.JSONLines(name, data(b, name+".jsonl"), func(_ int, c agents.Case) error {
		cases = append(cases, c)
		return nil
	}))
	return cases
}

func encoderOf(repo string) supervisor.Encoder {
	source := must(encoder.Find(repo, filepath.Join(must(os.UserCacheDir()), "usher")))
	open := func(ctx context.Context) (routing.Encoder, error) { return source.Open(ctx, func(_, _ int64) {}) }
	return supervisor.Encoder{Present: true, Open: open}
}

// usualEncoder is what the command takes for an English team.
func usualEncoder() supervisor.Encoder {
	source := encoderOf(encoder.Default)
	source.Larger = new(encoderOf(encoder.Large))
	return source
}

// withEncoder runs a benchmark with an encoder, and then with words alone.
func withEncoder(b *testing.B, source supervisor.Encoder, run func(*testing.B, supervisor.Encoder)) {
	b.Run("encoder", func(b *testing.B) { run(b, source) })
	b.Run("words", func(b *testing.B) { run(b, supervisor.Encoder{}) })
}

// rememberingEncoder encodes each text once, since all draws of examples are measured on the same cases.
type rememberingEncoder struct {
	*encoder.Encoder
	details *sync.Map
}

func (e rememberingEncoder) EncodeInDetail(text string) encoder.Detail {
	known, found := e.details.Load(text)
	if !found {
		known, _ = e.details.LoadOrStore(text, e.Encoder.EncodeInDetail(text))
	}
	return known.(encoder.Detail)
}

func remembering(repo string) supervisor.Encoder {
	return supervisor.Encoder{Present: true, Open: func(ctx context.Context) (routing.Encoder, error) {
		return rememberingEncoder{Encoder: must(encoderOf(repo).Open(ctx)).(*encoder.Encoder), details: new(sync.Map)}, nil
	}}.Shared()
}

// teamFrom knows each agent's name and n of its training cases, or with 0 all. Each draw takes the next n.
func teamFrom(train []agents.Case, n, draw int) *agents.Team {
	team := new(agents.Team)
	counts := map[string]int{"general": 0}
	for _, c := range train {
		if n == 0 || counts[c.Agents[0]]/n == draw {
			team.Cases = append(team.Cases, c)
		}
		counts[c.Agents[0]]++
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

// shipped stands for the built-in team, in place of a number of examples.
const shipped = -1

type routingRow struct {
	set string
	// examples is how many each agent has, in each of so many draws.
	examples, draws int
	// stored is how many unlabelled messages the store has.
	stored int
}

func BenchmarkRouting(b *testing.B) {
	english := remembering(encoder.Default)
	usual := english
	usual.Larger = new(remembering(encoder.Large))
	for _, row := range []routingRow{
		{"everyday", shipped, 1, 0}, {"builtin", shipped, 1, 0}, {"builtin", 10, 3, 0}, {"builtin", 50, 2, 0},
		{"clinc10", 10, 3, 0}, {"clinc10", 10, 3, 1000}, {"clinc10", 50, 3, 0}, {"clinc10", 50, 3, 1000},
		{"sgd", 10, 3, 0}, {"sgd", 0, 1, 0}, {"languages", 0, 1, 0},
	} {
		b.Run(fmt.Sprintf("%s/%d+%d", row.set, row.examples, row.stored), func(b *testing.B) {
			if row.set == "languages" {
				withEncoder(b, encoderOf(encoder.Multilingual), row.measure)
				return
			}
			withEncoder(b, usual, row.measure)
			if row.examples > 0 {
				b.Run("english", func(b *testing.B) { row.measure(b, english) })
			}
		})
	}
}

func (row routingRow) measure(b *testing.B, e supervisor.Encoder) {
	var results []eval.Result
	var names []string
	for draw := range row.draws {
		router := row.router(b, e, draw)
		names = router.Team().Names()
		results = append(results, must(eval.Runner{Parallel: 4}.Run(b.Context(), router.Preview, casesOf(b, row.set+"/dev")))...)
	}
	report := eval.Summarize(results, names)
	b.ReportMetric(100*report.Accuracy, "%right")
	b.ReportMetric(100*report.Coverage.Rate(), "%sure")
	b.ReportMetric(100*report.Precision.Rate(), "%sure-right")
	if report.Switches.Of > 0 {
		b.ReportMetric(100*report.Switches.Rate(), "%switches")
	}
}

func (row routingRow) router(b *testing.B, e supervisor.Encoder, draw int) *routing.Router {
	r := newRig(b, supervisor.Config{Router: supervisor.RouteLocal, Encoder: e}, nil)
	team := r.Team()
	if row.examples != shipped {
		train := casesOf(b, row.set+"/train")
		team = teamFrom(train, row.examples, draw)
		var messages []turn.Exchange
		for _, c := range train[len(train)-row.stored:] {
			messages = append(messages, turn.Exchange{Input: c.Input})
		}
		if messages != nil {
			must(r.store.Import(b.Context(), "", "", messages))
		}
	}
	router := must(r.Router(team, supervisor.RouterOptions{Learned: row.stored > 0}))
	must(0, router.AwaitEncoder(b.Context(), nil))
	return router
}

// BenchmarkTeaching plays 500 turns of one conversation under a routing model that errs on 5%, and scores the last 200.
func BenchmarkTeaching(b *testing.B) {
	const draws = 6
	const turns = 500
	const scored = 200
	train := casesOf(b, "clinc10/train")
	dev := casesOf(b, "clinc10/dev")
	usual := encoderOf(encoder.Default)
	usual.Larger = new(remembering(encoder.Large))
	withEncoder(b, usual, func(b *testing.B, e supervisor.Encoder) {
		totals := map[string]float64{}
		for draw := range draws {
			team := teamFrom(train, 10, draw)
			random := rand.New(rand.NewPCG(uint64(draw), 2))
			var taught string
			r := newRig(b, supervisor.Config{Encoder: e, HistoryMode: supervisor.Trim, HistoryTokens: 1000}, func(r ushertest.Request) ushertest.Reply {
				if r.Routing() {
					time.Sleep(30 * time.Millisecond) // so that a speculative call is under way, as it would be beside a real model
					return ushertest.Use(agents.ToolName(taught), "")
				}
				return ushertest.Say("ok")
			})
			must(0, r.SetTeam(team))
			var session supervisor.Session
			for n, i := range random.Perm(len(dev))[:turns] {
				wanted := dev[i].Agents[0]
				taught = wanted
				if random.Float64() < 0.05 {
					others := slices.DeleteFunc(team.Names(), func(name string) bool { return name == wanted })
					taught = others[random.IntN(len(others))]
				}
				record := must(r.Send(b.Context(), &session, supervisor.Message{Text: dev[i].Input}, nil))
				if n < turns-scored {
					continue
				}
				totals["calls"] += float64(record.Usage.Calls)
				totals["%routing-calls"] += percent(record.Route.By != turn.ByLocal)
				totals["%right"] += percent(record.Agent() == wanted)
				totals["%teacher"] += percent(taught == wanted)
			}
		}
		for unit, total := range totals {
			b.ReportMetric(total/draws/scored, unit)
		}
	})
}

func percent(yes bool) float64 {
	if yes {
		return 100
	}
	return 0
}
