//go:build realmodel && linux

package bench

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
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

// BenchmarkRealHandbook asks the example team ten model-written questions in one chat on the starter. An
// answer is right if it has the fact, and the first of its sources is the file that states it.
func BenchmarkRealHandbook(b *testing.B) {
	questions := []struct{ text, fact, file string }{
		{"How many days off do I get a year?", "27", "people/leave.md"},
		{"and if I only work three days a week?", "16.5", "people/leave.md"},
		{"Someone took my work phone from my bag. Who do I tell?", "4400", "it/equipment.html"},
		{"What can I spend on food on a business trip?", "45", "office/travel-limits.csv"},
		{"On which day does my pay arrive?", "25", "people/pay.md"},
		{"How long must my password be?", "14", "it/accounts.md"},
		{"Where do I leave my bike?", "basement", "office/building.md"},
		{"When do I need a sick note from a doctor?", "fourth", "people/leave.md"},
		{"How long do I have to hand in a receipt?", "30", "office/building.md"},
		{"Which network should a visitor connect to?", "Guest", "it/accounts.md"},
	}
	var typed strings.Builder
	for _, q := range questions {
		typed.WriteString(q.text + "\n")
	}
	u := install(b, nil)
	run := func(args ...string) []byte {
		cmd := u.command(append(args, "--json", "--model", "local/smollm3", "--team", must(filepath.Abs("../examples/handbook")))...)
		cmd.Env = append(os.Environ(), "USHER_HOME="+b.TempDir())
		cmd.Stdin = strings.NewReader(typed.String())
		return bytes.TrimSpace(must(cmd.Output()))
	}
	run("index")
	right := 0.0
	for i, line := range bytes.Split(run("chat"), []byte("\n")) {
		var r turn.Record
		must(0, json.Unmarshal(line, &r))
		if q := questions[i]; strings.Contains(r.Text(), q.fact) && r.Sources != nil && r.Sources[0].File == q.file {
			right++
		}
		b.Logf("%s → %s, %.0f ms: %s %v", r.Input, r.Agent(), r.FirstTokenMS, r.Text(), r.Sources)
	}
	b.ReportMetric(right, "right")
}
