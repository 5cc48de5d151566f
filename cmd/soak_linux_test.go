package cmd

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/usher/usher/internal/background"
	"github.com/usher/usher/server"

	"golang.org/x/sys/unix"

	"github.com/usher/usher/supervisor/turn"
	. "github.com/usher/usher/ushertest"
)

// unreliable is a model whose faults follow from the message and the attempt. No word of an answer comes twice.
func unreliable() Script {
	var attempts sync.Map
	number := regexp.MustCompile(`message (\d+)$`)
	return func(r Request) Reply {
		var found []string
		for _, message := range r.Messages {
			if message.Role == "user" {
				found = number.FindStringSubmatch(message.Text)
			}
		}
		if r.Last().Text == "go on for ever" {
			return Reply{More: endless}
		}
		if r.Summarizing() || found == nil {
			return Say("fine")
		}
		count, _ := attempts.LoadOrStore(found[1], new(atomic.Uint64))
		attempt := count.(*atomic.Uint64).Add(1)
		text := fmt.Sprintf("start%d middle%[1]d end%[1]d", len(r.Messages))
		faults := []Reply{
			{Status: 429, RetryAfter: "0.2"}, {Status: 500}, {Hang: true}, {Text: text, Hang: true}, {Text: text, Cut: true}, {Text: " "},
			Use("no_such_tool", "{}"), Use("bank__pay", "{not json"), Use("bank__pay", "{}"), {Text: text, Calls: []Call{{Name: "bank__pay", Arguments: `{"hang": 5}`}}},
		}
		if i := rand.New(rand.NewPCG(must(strconv.ParseUint(found[1], 10, 64)), attempt)).IntN(3 * len(faults)); i < len(faults) {
			return faults[i]
		}
		return Say(text)
	}
}

// TestSoak takes USHER_SOAK_TURNS turns, by default 160, through a server that everything happens to, beside a hostile user.
func TestSoak(t *testing.T) {
	const sessions = 8
	const mishapEvery = 60
	total := must(strconv.Atoi(cmp.Or(os.Getenv("USHER_SOAK_TURNS"), "160")))
	m, ledger := newMachine(t, "USHER_TIMEOUT=500ms", "USHER_HISTORY_TOKENS=600").playing(unreliable()).withBank("allow: [bank]")
	token := m.token("ordinary", "--turns-per-minute=-1")
	hostileToken := m.token("hostile")
	var current atomic.Pointer[replica]
	current.Store(m.serve().as(token))

	hostile, stopHostile := context.WithCancel(t.Context())
	var neighbour sync.WaitGroup
	neighbour.Go(func() { beHostile(hostile, current.Load, hostileToken) })

	var group sync.WaitGroup
	var taken atomic.Int32
	acknowledged := make([]map[string]string, sessions)
	for i := range sessions {
		acknowledged[i] = map[string]string{}
		group.Go(func() {
			for n := i; n < total; n += sessions {
				soakTurn(t, current.Load, fmt.Sprint("s", i), n, acknowledged[i])
				taken.Add(1)
			}
		})
	}
	for at := mishapEvery; at < total-sessions; at += mishapEvery {
		for int(taken.Load()) < at {
			time.Sleep(5 * time.Millisecond)
		}
		if r := current.Load(); at/mishapEvery%4 == 1 {
			r.kill()
			current.Store(m.serve().as(token))
		} else if at/mishapEvery%2 == 0 { // with no room for its files to grow, the disk is as good as full
			limit := func(bytes uint64) error {
				return unix.Prlimit(r.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil)
			}
			must(0, limit(1))
			time.Sleep(400 * time.Millisecond)
			must(0, limit(unix.RLIM_INFINITY))
		}
	}
	group.Wait()
	stopHostile()
	neighbour.Wait()

	r := current.Load()
	statuses := map[turn.Status]int{}
	for i, texts := range acknowledged {
		holds(t, must(r.say(t.Context(), fmt.Sprint("s", i), "usable?", false, nil)).Message.Text(), "fine")
		for _, record := range m.records(fmt.Sprint("s", i)) {
			statuses[record.Status]++
			if texts[record.Snapshot] == record.Text() {
				delete(texts, record.Snapshot)
			}
		}
		if len(texts) > 0 {
			t.Errorf("acknowledged and not stored: %v", texts)
		}
	}
	t.Log(statuses)
	eventually(t, "the goroutines end", func() bool {
		// Idle connections to the model have two each, so there are some.
		return must(strconv.Atoi(regexp.MustCompile(`\ngo_goroutines (\d+)`).FindStringSubmatch(r.ask("/metrics", ""))[1])) < 25+3*(sessions+server.DefaultTurnsAtOnce)
	})
	r.kill()
	for line := range strings.Lines(string(must(os.ReadFile(ledger)))) {
		eventually(t, "the MCP server ends", func() bool {
			stat, err := os.ReadFile("/proc/" + strings.Fields(line)[2] + "/stat")
			return err != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}

// endless is an answer that neither ends nor repeats itself.
func endless(yield func(string) bool) {
	for n := 0; yield(fmt.Sprint("word", n, " ")); n++ {
		time.Sleep(10 * time.Millisecond)
	}
}

// beHostile sends huge pastes, huge limits and requests for endless answers, 200 at once, until ctx ends.
func beHostile(ctx context.Context, current func() *replica, token string) {
	chat := func(more, text string) string {
		return fmt.Sprintf(`{"model": "usher", %s"messages": [{"role": "user", "content": %q}]}`, more, text)
	}
	bodies := []string{chat("", strings.Repeat("a huge paste ", 600_000)), chat(`"max_tokens": 128000, `, "hello"), chat("", "go on for ever")}
	var group sync.WaitGroup
	for i := range 200 {
		group.Go(func() {
			for background.Sleep(ctx, time.Duration(i+100)*time.Millisecond) == nil {
				request := must(http.NewRequestWithContext(ctx, http.MethodPost, current().url+"/v1/chat/completions", strings.NewReader(bodies[i%len(bodies)])))
				request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + token}}
				request.Close = true
				if response, err := http.DefaultClient.Do(request); err == nil {
					response.Body.Close()
				}
				_ = background.Sleep(ctx, time.Second)
			}
		})
	}
	group.Wait()
}

// soakTurn sends a message until the server takes it, and hangs up on every eleventh.
func soakTurn(t *testing.T, server func() *replica, session string, n int, acknowledged map[string]string) {
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		streamed := ""
		out, err := server().say(ctx, session, fmt.Sprint("message ", n), false, func(piece string) {
			streamed += piece
			if n%11 == 0 {
				hangUp()
			}
		})
		for word := range strings.FieldsSeq(streamed) {
			if strings.Count(streamed+" ", word+" ")+strings.Count(streamed, word+"\n") > 1 {
				t.Errorf("message %d: text came twice: %q", n, streamed)
			}
		}
		if err != nil {
			continue
		}
		hangUp()
		if out.Message.Text() != streamed {
			t.Errorf("message %d: streamed %q, and returned %q", n, streamed, out.Message.Text())
		}
		if out.SnapshotID != "" {
			acknowledged[out.SnapshotID] = streamed
		}
	}
}
