//go:build linux

package bench

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/usher/usher/internal/need"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/ushertest"
)

// BenchmarkLoad holds 500 streamed conversations at once with one replica, on a model that takes 300 ms.
// Flat out, each sends its next message at once; paced, after up to four seconds.
func BenchmarkLoad(b *testing.B) {
	const conversations = 500
	const turns = 10
	const model = 300 * time.Millisecond
	p := newProse()
	for _, name := range []string{"sqlite/flat-out", "sqlite/paced", "postgres/flat-out", "postgres/paced"} {
		b.Run(name, func(b *testing.B) {
			u := install(b, func(ushertest.Request) ushertest.Reply { time.Sleep(model); return ushertest.Say(p.words(40)) })
			address := filepath.Join(u.home, "usher.db")
			if strings.HasPrefix(name, "postgres") {
				address = need.Postgres(b).URL
			}
			server := u.serve("--store", address, "--router", "local")
			added := make([]float64, conversations*turns)
			var group sync.WaitGroup
			start := time.Now()
			for c := range conversations {
				group.Go(func() {
					pace := rand.New(rand.NewPCG(1, uint64(c)))
					for n := range turns {
						if strings.HasSuffix(name, "paced") {
							time.Sleep(time.Duration(pace.Int64N(int64(4 * time.Second))))
						}
						sent := time.Now()
						if reply, err := server.ask("/agents/supervisor?stream=true", turnOf(fmt.Sprint("c", c), "what about "+p.words(10))); !strings.Contains(reply, `"result":{"finishReason":"stop"`) {
							b.Errorf("%v %.300s", err, reply)
						}
						added[c*turns+n] = (time.Since(sent) - model).Seconds() * 1000
					}
				})
			}
			group.Wait()
			b.ReportMetric(conversations*turns/time.Since(start).Seconds(), "turns/s")
			slices.Sort(added)
			b.ReportMetric(added[len(added)/2], "added-ms-p50")
			b.ReportMetric(added[len(added)*99/100], "added-ms-p99")
			b.ReportMetric(server.peakMiB(), "peak-MiB")

			kept := must(store.Open(b.Context(), address))
			lost := conversations * turns
			defer kept.Close()
			for _, s := range must(kept.Sessions(b.Context(), store.Whose{Everyone: true}, 0)) {
				lost -= s.Turns
			}
			b.ReportMetric(float64(lost), "lost")
		})
	}
}
