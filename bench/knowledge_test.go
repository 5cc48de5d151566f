package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/ushertest"
)

type question struct {
	agents.Case
	evidence []string
}

// knowledgeTeam writes the documents of the set into a team whose agents have only their names, and general.
func knowledgeTeam(b *testing.B) *agents.Team {
	dir := b.TempDir()
	write := func(name, content string) {
		path := filepath.Join(dir, name)
		must(0, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600), os.Chtimes(path, time.Time{}, time.Unix(1e9, 0))))
	}
	write("general.prompt", "---\ndescription: Anything that no other agent covers.\n---\nAnswer.")
	must(0, text.JSONLines("documents", data(b, "knowledge/documents.jsonl"), func(_ int, d struct{ File, Agent, Text string }) error {
		write(d.Agent+".prompt", fmt.Sprintf("---\ndescription: %s.\nknowledge: [%[1]s-documents]\nknowledgeTokens: 1000\n---\nAnswer.", d.Agent))
		write(filepath.Join(d.Agent+"-documents", d.File), d.Text)
		return nil
	}))
	return must(agents.Load(dir))
}

func questionsOf(b *testing.B) (questions []question) {
	for _, c := range casesOf(b, "knowledge/dev") {
		questions = append(questions, question{Case: c})
	}
	next := 0
	must(0, text.JSONLines("dev", data(b, "knowledge/dev.jsonl"), func(_ int, q struct{ Evidence []string }) error {
		questions[next].evidence = q.Evidence
		next++
		return nil
	}))
	return questions
}

// BenchmarkKnowledge asks each question after its history, with no examples and no routing model. Evidence
// is the share of a question's evidence documents that have a passage in the request, whoever has answered.
func BenchmarkKnowledge(b *testing.B) {
	team := knowledgeTeam(b)
	withEncoder(b, usualEncoder(), func(b *testing.B, e supervisor.Encoder) {
		var request string
		r := newRig(b, supervisor.Config{Router: supervisor.RouteLocal, HistoryMode: supervisor.Trim, Encoder: e, CacheDir: b.TempDir()}, func(r ushertest.Request) ushertest.Reply {
			request = r.Last().Text
			return ushertest.Say("ok")
		})
		must(0, r.SetTeam(team))
		questions := questionsOf(b)
		start := time.Now()
		must(r.Send(b.Context(), new(supervisor.Session), supervisor.Message{Text: questions[0].Input}, nil))
		b.ReportMetric(float64(time.Since(start).Milliseconds()), "first-ms")
		must(0, r.AwaitEncoder(b.Context()))
		indexing := time.Since(start)
		library, release := supervisor.NewLibrary(team, supervisor.Encoder{}, "")
		defer release()
		passages := float64(must(library.Survey(b.Context(), team.Documents())).Passages)
		b.ReportMetric(passages, "passages")
		b.ReportMetric(indexing.Seconds()*1000/passages, "s/1000-passages")
		totals := map[string]float64{}
		openings := 0.0
		openingsRight := 0.0
		for _, q := range questions {
			client := &turn.ClientHistory{Turns: must(turn.ConversationOf(q.Case)).Turns}
			record := must(r.Send(b.Context(), new(supervisor.Session), supervisor.Message{Text: q.Input, ClientHistory: client}, nil))
			for _, file := range q.evidence {
				totals["%evidence"] += percent(strings.Contains(request, file)) / float64(len(q.evidence))
			}
			right := percent(record.Agent() == q.Agents[0])
			totals["%right"] += right
			totals["%sure"] += percent(record.Route.Sure)
			totals["%sure-wrong"] += percent(record.Route.Sure && right == 0)
			totals["calls"] += float64(record.Usage.Calls)
			totals["ms"] += record.TotalMS
			if len(q.History) == 0 {
				openings++
				openingsRight += right
			}
		}
		for unit, total := range totals {
			b.ReportMetric(total/float64(len(questions)), unit)
		}
		b.ReportMetric(openingsRight/openings, "%openings-right")
	})
}

// randomEncoder stands in for the real one where only the cost of its vectors is measured. They are as large.
type randomEncoder struct{}

func instantEncoder() supervisor.Encoder {
	return supervisor.Encoder{Present: true, Open: func(context.Context) (routing.Encoder, error) { return randomEncoder{}, nil }}
}

func (randomEncoder) ID() string { return "random" }

func (randomEncoder) Encode(text string) []float32 {
	random := rand.New(rand.NewPCG(uint64(len(text)), 1))
	vector := make([]float32, 384)
	for i := range vector {
		vector[i] = (random.Float32() - 0.5) / 6
	}
	return vector
}

// BenchmarkLargeKnowledge searches 100,000 passages, which are copies of the set's.
func BenchmarkLargeKnowledge(b *testing.B) {
	const wanted = 100_000
	dir := b.TempDir()
	var texts []string
	must(0, text.JSONLines("documents", data(b, "knowledge/documents.jsonl"), func(_ int, d struct{ Text string }) error {
		texts = append(texts, d.Text)
		return nil
	}))
	library, release := supervisor.NewLibrary(new(agents.Team), instantEncoder(), "")
	defer release()
	paths := []string{dir}
	passages := 0
	for n := 0; passages < wanted; n++ {
		for i, part := range slices.Collect(slices.Chunk(texts, 30)) {
			path := filepath.Join(dir, fmt.Sprintf("%d-%d.txt", n, i))
			must(0, errors.Join(os.WriteFile(path, []byte(strings.Join(part, "\n\n")), 0o600), os.Chtimes(path, time.Time{}, time.Unix(1e9, 0))))
		}
		passages = must(library.Survey(b.Context(), paths)).Passages
	}
	must(0, library.Complete(b.Context(), paths, nil))
	var times []float64
	for _, q := range questionsOf(b) {
		query := routing.QueryOf(q.Input, must(turn.ConversationOf(q.Case)), time.Now())
		must(library.Search(b.Context(), paths, query))
		times = append(times, time.Since(query.Received).Seconds()*1000)
	}
	slices.Sort(times)
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(must(library.Survey(b.Context(), paths)).Embedded), "passages")
	b.ReportMetric(times[len(times)/2], "median-ms")
	b.ReportMetric(times[len(times)*95/100], "p95-ms")
	b.ReportMetric(float64(memory.HeapAlloc>>20), "MiB")
}
