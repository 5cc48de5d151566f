package bench

import (
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/ushertest"
)

// prose makes text whose words are as unevenly frequent as a language's.
type prose struct {
	mu   sync.Mutex
	zipf *rand.Zipf
}

func newProse() *prose {
	return &prose{zipf: rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 20, 30_000)}
}

func (p *prose) words(n int) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var s strings.Builder
	for range n {
		for rank := p.zipf.Uint64() + 100; rank > 0; rank /= 70 {
			s.WriteByte("bdfgklmnprstvz"[rank%70/5])
			s.WriteByte("aeiou"[rank%5])
		}
		s.WriteByte(' ')
	}
	return s.String()
}

// BenchmarkGrowth compares a turn near 300 with one near 3,000, each in a
// database of its own. They are taken by turns, so that noise hits both alike.
func BenchmarkGrowth(b *testing.B) {
	p := newProse()
	type conversation struct {
		rig
		session supervisor.Session
		bytes   int
		times   []time.Duration
	}
	say := func(c *conversation) time.Duration {
		start := time.Now()
		r := must(c.Send(b.Context(), &c.session, supervisor.Message{Text: "what about " + p.words(10)}, nil))
		took := time.Since(start)
		must(0, c.Wait(b.Context()))
		c.bytes += len(r.Input) + len(r.Text())
		return took
	}
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	var early, late conversation
	for _, c := range []*conversation{&early, &late} {
		c.rig = newRig(b, supervisor.Config{Router: supervisor.RouteLocal, Encoder: instantEncoder()}, func(ushertest.Request) ushertest.Reply { return ushertest.Say(p.words(80)) })
		for range 250 {
			say(c)
		}
	}
	b.ReportMetric(heap(), "MiB@300")
	for range 2700 {
		say(&late)
	}
	b.ReportMetric(heap(), "MiB@3000")
	for range 100 {
		early.times = append(early.times, say(&early))
		late.times = append(late.times, say(&late))
	}
	median := func(c *conversation) float64 { return slices.Sorted(slices.Values(c.times))[50].Seconds() * 1000 }
	overhead := func(c *conversation, turns float64) float64 {
		must(0, c.store.Close()) // which moves the log into the file
		return (float64(must(os.Stat(c.path)).Size()) - 2*float64(c.bytes)) / turns
	}
	b.ReportMetric(median(&early), "ms@300")
	b.ReportMetric(median(&late), "ms@3000")
	b.ReportMetric(median(&late)/median(&early), "ratio")
	b.ReportMetric(overhead(&early, 350), "B/turn@300")
	b.ReportMetric(overhead(&late, 3050), "B/turn@3000")
}
