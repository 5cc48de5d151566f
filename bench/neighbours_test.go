//go:build linux

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/usher/usher/internal/need"

	"github.com/google/uuid"

	"golang.org/x/sync/errgroup"

	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/ushertest"
)

func (u installed) token(user string) string {
	return strings.TrimSpace(string(must(u.command("tokens", "create", user).Output())))
}

// BenchmarkHostileNeighbour times 20 users' turns on a model that takes 100 ms, alone and then beside a user
// who sends huge pastes, huge limits and requests for endless answers, 200 at once, and pays no heed to Retry-After.
func BenchmarkHostileNeighbour(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) { besideHostile(b, "") })
	b.Run("postgres", func(b *testing.B) { besideHostile(b, need.Postgres(b).URL) })
}

func besideHostile(b *testing.B, address string) {
	p := newProse()
	u := install(b, func(r ushertest.Request) ushertest.Reply {
		time.Sleep(100 * time.Millisecond)
		if r.Last().Text != "go on for ever" {
			return ushertest.Say(p.words(40))
		}
		return ushertest.Reply{More: func(yield func(string) bool) {
			for yield(p.words(1) + " ") {
				time.Sleep(10 * time.Millisecond)
			}
		}}
	})
	u.env = append(u.env, "USHER_STORE="+address)
	server := u.serve("--router", "local")
	users := make([]running, 20)
	for i := range users {
		users[i] = server
		users[i].token = u.token(fmt.Sprint("user", i))
	}
	alone := slowTurn(b, users, p)

	chat := func(more, text string) string {
		return fmt.Sprintf(`{"model": "general", %s"messages": [{"role": "user", "content": %q}]}`, more, text)
	}
	bodies := []string{chat("", p.words(2 << 20)[:8e6]), chat(`"max_tokens": 128000, `, "hello"), chat("", "go on for ever"), chat("", "hello")}
	hostile := server
	hostile.token = u.token("hostile")
	for i := range 200 {
		go func() {
			for b.Context().Err() == nil {
				_, _ = hostile.ask("/v1/chat/completions", bodies[i%len(bodies)]) // most are refused
				time.Sleep(200 * time.Millisecond)
			}
		}()
	}
	beside := slowTurn(b, users, p)
	b.ReportMetric(alone, "p99-ms-alone")
	b.ReportMetric(beside, "p99-ms-beside")
	b.ReportMetric(beside/alone, "ratio")
	b.ReportMetric(server.peakMiB(), "peak-MiB")
}

// slowTurn has each user take 50 turns, and returns the 99th percentile in milliseconds.
func slowTurn(b *testing.B, users []running, p *prose) float64 {
	const turns = 50
	times := make([]float64, len(users)*turns)
	var group sync.WaitGroup
	for i, user := range users {
		group.Go(func() {
			session := uuid.NewString()
			pace := rand.New(rand.NewPCG(1, uint64(i)))
			for n := range turns {
				time.Sleep(time.Duration(pace.Int64N(int64(600 * time.Millisecond))))
				sent := time.Now()
				if reply, err := user.ask("/agents/supervisor", turnOf(session, "what about "+p.words(10))); !strings.Contains(reply, `"finishReason":"stop"`) {
					b.Errorf("%v %.300s", err, reply)
				}
				times[i*turns+n] = time.Since(sent).Seconds() * 1000
			}
		})
	}
	group.Wait()
	slices.Sort(times)
	return times[len(times)*99/100]
}

// writeTeam writes a team whose agents each have a subject of a dozen words, and returns a way to write a message for one.
func writeTeam(u installed, p *prose, size, examples int) (messageFor func(agent int) string) {
	subjects := make([][]string, size)
	messageFor = func(agent int) string {
		subject := subjects[agent]
		return fmt.Sprint(p.words(3), " ", subject[rand.IntN(len(subject))], " ", p.words(3), " ", subject[rand.IntN(len(subject))])
	}
	must(0, os.Mkdir(filepath.Join(u.home, "team"), 0o700))
	write := func(name, content string) {
		must(0, os.WriteFile(filepath.Join(u.home, "team", name), []byte(content), 0o600))
	}
	write("supervisor.prompt", "---\ndefault: a0\n---\n")
	for i := range subjects {
		for range 12 {
			word := make([]byte, 7)
			for j := range word {
				word[j] = byte('a' + rand.IntN(26))
			}
			subjects[i] = append(subjects[i], string(word))
		}
		var said []string
		for range examples {
			said = append(said, messageFor(i))
		}
		write(fmt.Sprintf("a%d.prompt", i), fmt.Sprintf("---\ndescription: About %s\nexamples: %s\n---\nHelp.", strings.Join(subjects[i], " "), must(json.Marshal(said))))
	}
	return messageFor
}

// BenchmarkManyUsers has 1,000 users of a team of 100 agents take five turns each, of which the routing model's teach the router.
func BenchmarkManyUsers(b *testing.B) {
	p := newProse()
	u := install(b, func(r ushertest.Request) ushertest.Reply {
		if r.Routing() {
			return ushertest.Use(r.Tools[rand.IntN(len(r.Tools))], "")
		}
		return ushertest.Say(p.words(40))
	})
	writeTeam(u, p, 100, 20)
	kept := must(store.Open(b.Context(), filepath.Join(u.home, "usher.db")))
	defer kept.Close()
	server := u.serve("--team", "team")
	users := make([]running, 1000)
	for i := range users {
		_, token, err := kept.CreateToken(b.Context(), fmt.Sprint("user", i), false)
		users[i] = server
		users[i].token = must(token, err)
	}
	var group errgroup.Group
	group.SetLimit(8)
	for range 5 {
		for i, user := range users {
			group.Go(func() error {
				_, err := user.ask("/agents/supervisor", turnOf(fmt.Sprint("s", i), p.words(10)))
				return err
			})
		}
	}
	must(0, group.Wait())
	taught := 0
	must(0, kept.Each(b.Context(), store.Selection{Everyone: true}, func(t *store.Counted) {
		if t.By == turn.ByModel {
			taught++
		}
	}))
	b.ReportMetric(float64(taught), "lessons")
	b.ReportMetric(server.peakMiB(), "peak-MiB")
}

// BenchmarkManyAgents trains and measures a team of 1,000 agents with ten examples each.
func BenchmarkManyAgents(b *testing.B) {
	const size = 1000
	p := newProse()
	u := install(b, nil)
	messageFor := writeTeam(u, p, size, 10)
	var cases bytes.Buffer
	for i := range size {
		fmt.Fprintf(&cases, `{"input": %q, "agent": "a%d"}`+"\n", messageFor(i), i)
	}
	must(0, os.WriteFile(filepath.Join(u.home, "cases.jsonl"), cases.Bytes(), 0o600))
	for _, run := range []string{"cold", "cached"} {
		cmd := u.command("eval", "--team", "team", "--router", "local", "--json", "cases.jsonl")
		start := time.Now()
		var report struct{ Accuracy float64 }
		must(0, json.Unmarshal(must(cmd.Output()), &report))
		b.ReportMetric(time.Since(start).Seconds(), run+"-s")
		b.ReportMetric(float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, run+"-MiB")
		b.ReportMetric(100*report.Accuracy, "%right")
	}
}
