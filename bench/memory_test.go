package bench

import (
	"slices"
	"strings"
	"testing"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/ushertest"

	"github.com/usher/usher/agents"
)

type locomo struct {
	Turns []struct {
		ID string
		agents.Message
	}
	Questions []struct {
		Question string
		Evidence []string
	}
}

// BenchmarkRecall asks each question of general on a fresh fork, and counts the
// evidence that is in the request word for word.
func BenchmarkRecall(b *testing.B) { withEncoder(b, usualEncoder(), benchmarkRecall) }

func benchmarkRecall(b *testing.B, e supervisor.Encoder) {
	var last ushertest.Request
	r := newRig(b, supervisor.Config{HistoryTokens: 2000, Encoder: e}, func(r ushertest.Request) ushertest.Reply {
		if r.Summarizing() { // of the length that is asked for, and of no use
			return ushertest.Say(strings.Repeat("blah ", 120))
		}
		last = r
		return ushertest.Say("ok")
	})
	var found, all, bytes, questions float64
	must(0, text.JSONLines("locomo", data(b, "memory/locomo.jsonl"), func(_ int, c locomo) error {
		var turns []turn.Exchange
		said := map[string]string{}
		for _, t := range c.Turns {
			turns = must(turn.Append(turns, t.Message))
			said[t.ID] = t.Text
		}
		id := must(r.store.Import(b.Context(), "", "", turns))
		must(r.Compact(b.Context(), &supervisor.Session{ID: id}))
		if e.Open != nil {
			must(0, r.PrepareRecall(b.Context(), &supervisor.Session{ID: id}))
		}
		source := must(r.store.Find(b.Context(), store.Whose{}, id))
		for _, q := range c.Questions {
			fork := &supervisor.Session{ID: must(r.store.Fork(b.Context(), source, source.Turns))}
			must(r.Send(b.Context(), fork, supervisor.Message{Text: q.Question, Agent: "general"}, nil))
			request := last.Text()
			if slices.ContainsFunc(turns[len(turns)-2:], func(e turn.Exchange) bool { return !strings.Contains(request, e.Input) }) {
				b.Fatal("the last two turns are not in view")
			}
			for _, evidence := range q.Evidence {
				all++
				if said[evidence] != "" && strings.Contains(request, said[evidence]) {
					found++
				}
			}
			bytes += float64(len(request))
			questions++
		}
		return nil
	}))
	b.ReportMetric(100*found/all, "%evidence")
	b.ReportMetric(bytes/questions/4, "bytes/4")
	b.ReportMetric(questions, "questions")
}
