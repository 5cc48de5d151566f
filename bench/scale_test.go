//go:build linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/ushertest"
)

type size struct{ sessions, turns, agents, examples, paste int }

// BenchmarkScale times every command and route once, through the binary, at three sizes that are each ten times the last.
func BenchmarkScale(b *testing.B) {
	sizes := []size{{100, 300, 3, 500, 50 << 10}, {1000, 3000, 10, 5000, 500 << 10}, {10_000, 30_000, 100, 50_000, 5 << 20}}
	var names []string
	times := map[string]string{}
	for _, s := range sizes {
		timeAll(b, s, func(name string, do func() error) {
			start := time.Now()
			if err := do(); err != nil {
				b.Errorf("%s: %v", name, err)
			}
			if times[name] == "" {
				names = append(names, name)
			}
			times[name] += fmt.Sprintf("%8d", time.Since(start).Milliseconds())
		})
	}
	for _, name := range names {
		fmt.Printf("%s ms  %s\n", times[name], name)
	}
}

func timeAll(b *testing.B, s size, timed func(string, func() error)) {
	p := newProse()
	u := install(b, func(r ushertest.Request) ushertest.Reply {
		if r.Routing() {
			return ushertest.Use("ask_general", "")
		}
		return ushertest.Say(p.words(40))
	})
	u.env = append(u.env, "USHER_USER=bench") // the server's token is this user's, and only an owner can go on with a session
	snapshot := fill(b, u, s, p)
	paste := p.words(s.paste / 5)[:s.paste]
	for _, line := range []string{
		"--version", "doctor", "init fresh", "memory add tea", "tokens list", "sessions list", "sessions search " + p.words(1), "sessions search the", "sessions show long --json",
		"sessions export long", "sessions import export.jsonl", "sessions fork long", "inspect long", "inspect long 7", "artifacts long", "stats", "learned", "replay",
		"ask --history-mode trim -s long what about " + p.words(5), "inspect long --prompt", "route -s long hello", "sessions delete short1.", "sessions prune --keep 50",
		"agents --team team", "route --team team (training)", "route --team team (cached)", "ask --team team hello", "eval --team team cases.jsonl --router local",
		"ask -a general --max-turn-tokens 9000000 (paste)", "ask -c -a general (after the paste)", "route (paste)",
	} {
		cmd := u.command(strings.Fields(line)...)
		if strings.HasSuffix(line, "(paste)") {
			cmd.Stdin = strings.NewReader(paste)
		}
		timed(regexp.MustCompile(`(search|about) [b-su-z].*`).ReplaceAllString(line, "$1 …"), func() error {
			output, err := cmd.Output()
			if strings.Contains(line, "sessions export") {
				return os.WriteFile(filepath.Join(u.home, "export.jsonl"), output, 0o600)
			}
			return err
		})
		if strings.HasPrefix(line, "route -s") {
			timeRoutes(u.serve(), snapshot, paste, timed)
		}
	}
}

func timeRoutes(server running, snapshot, paste string, timed func(string, func() error)) {
	defer func() { _ = server.Process.Kill() }()
	about := fmt.Sprintf(`{"data": {"snapshotId": %q}}`, snapshot)
	history := strings.Repeat(`{"role": "user", "content": "what about this, and that?"}, {"role": "assistant", "content": "That is how it is."}, `, len(paste)/200)
	for _, r := range [][2]string{
		{"/agents/supervisor#first", turnOf("new", "hello")}, {"/agents/supervisor#long", turnOf("long", "hello")}, {"/agents/supervisor/getSnapshot", about},
		{"/agents/supervisor/waitForSnapshot", about}, {"/agents/supervisor/abort", about}, {"/api/sessions"}, {"/api/sessions?q=about"}, {"/api/sessions/long"},
		{"/api/sessions/long/turns/7"}, {"/api/sessions/long/turns/7/correct", `{"agent": "time"}`}, {"/api/team"}, {"/v1/models"}, {"/readyz"}, {"/metrics"},
		{"/v1/chat/completions", `{"model": "usher", "messages": [` + history + `{"role": "user", "content": "hello"}]}`},
	} {
		timed(r[0], func() error { _, err := server.ask(r[0], r[1]); return err })
	}
}

// fill makes the sessions from copies of one real turn's record, and a team. It returns a snapshot of the long session.
func fill(b *testing.B, u installed, s size, p *prose) (head string) {
	must(u.command("ask", "-a", "general", "hello").Output())
	kept := must(store.Open(b.Context(), filepath.Join(u.home, "usher.db")))
	defer kept.Close()
	r := must(kept.Head(b.Context(), must(kept.Sessions(b.Context(), store.Whose{Everyone: true}, 1))[0].ID))
	r.Route.By = turn.ByLocal
	add := func(session, after string) string {
		r.Session = session
		r.Snapshot = uuid.NewString()
		r.Input = "what about " + p.words(10)
		r.Answers[0].Text = p.words(40)
		must(0, kept.Commit(b.Context(), r, turn.Scope{Owner: "bench"}, after))
		return r.Snapshot
	}
	for i := range s.sessions {
		add(fmt.Sprint("short", i, "."), "")
	}
	for range s.turns {
		head = add("long", head)
	}

	write := func(name, content string) { must(0, os.WriteFile(filepath.Join(u.home, name), []byte(content), 0o600)) }
	cases := func(n int) string {
		var lines strings.Builder
		for i := range n {
			fmt.Fprintf(&lines, `{"input": "%s topic%d", "agent": "a%[2]d"}`+"\n", p.words(8), i%s.agents)
		}
		return lines.String()
	}
	must(0, os.Mkdir(filepath.Join(u.home, "team"), 0o700))
	for i := range s.agents {
		write(fmt.Sprintf("team/a%d.prompt", i), "---\ndescription: "+p.words(10)+"\n---\nHelp.")
	}
	write("team/supervisor.prompt", "---\ndefault: a0\n---\n")
	write("team/examples.jsonl", cases(s.examples))
	write("cases.jsonl", cases(s.examples/10))
	return head
}
