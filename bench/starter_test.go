//go:build realmodel && linux

package bench

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/usher/usher/supervisor/turn"
)

// BenchmarkRealClock puts each clock question to the built-in team on the starter, in a chat of its own.
func BenchmarkRealClock(b *testing.B) {
	u := install(b, nil)
	var right, declined, wrong float64
	for _, c := range linesOf[clockCase](b, "clock/dev.jsonl") {
		cmd := u.command("chat", "--json", "--model", "local/smollm3", "--now", c.Now.Format(time.RFC3339))
		cmd.Env = append(os.Environ(), "USHER_HOME="+b.TempDir(), "TZ="+c.Zone)
		cmd.Stdin = strings.NewReader(strings.Join(append(c.Earlier, c.Input), "\n"))
		lines := bytes.Split(bytes.TrimSpace(must(cmd.Output())), []byte("\n"))
		var last turn.Record
		must(0, json.Unmarshal(lines[len(lines)-1], &last))
		switch {
		case gives(last.Text(), c.Expect):
			right++
			continue
		case strings.Contains(last.Text(), "could not work that out"):
			declined++
		default:
			wrong++
		}
		b.Logf("%s\n%s: %s\nwant %s", c.Input, last.Agent(), last.Text(), c.Expect)
	}
	b.ReportMetric(right, "right")
	b.ReportMetric(declined, "declined")
	b.ReportMetric(wrong, "wrong")
}
