package server

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/need"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
)

// importTurns stores a session of the user me, with an answer to each message.
func importTurns(tb testing.TB, s *store.Store, n int, message, answer string) string {
	turns := make([]turn.Exchange, n)
	for i := range turns {
		turns[i] = turn.Exchange{Turn: i + 1, Status: turn.OK, Input: fmt.Sprint(message, " ", i+1), Answers: []turn.Answer{{Agent: "general", Text: answer}}}
	}
	return must(s.Import(tb.Context(), "me", "", turns))
}

func TestRenamingExportingAndDeletingOnThePage(t *testing.T) {
	s := newSite(t)
	b := openTab(t).enter(s)
	b.say("@general hi", "saw 2")
	b.press(".manage")
	b.fill("dialog .title", "<b>Greetings")
	b.press("dialog .title")
	b.has(".session-bar h2", "<b>Greetings")

	b.do(`URL.createObjectURL = blob => (blob.text().then(text => window.exported = text), '#'); HTMLAnchorElement.prototype.click = () => {}`)
	b.press(".manage")
	b.press(".export-jsonl")
	b.until(`window.exported.startsWith('{"role":"user","text":"hi"')`)
	b.press(".export-markdown")
	b.until(`window.exported.includes('## general')`)
	b.press(".delete")
	b.press(".danger")
	b.shows("There are no sessions yet")
}

func TestListingAndSearchOnThePage(t *testing.T) {
	for name, address := range map[string]func(*testing.T) string{
		"sqlite":   func(*testing.T) string { return store.Memory },
		"postgres": func(t *testing.T) string { return need.Postgres(t).URL },
	} {
		t.Run(name, func(t *testing.T) {
			kept := must(store.Open(t.Context(), address(t)))
			t.Cleanup(func() { kept.Close() })
			s := newSite(t, func(inner *supervisor.Config, outer *Config) {
				inner.Store = kept
				outer.Store = kept
			})
			for i := range 60 {
				importTurns(t, kept, 2, fmt.Sprint("question ", i), strings.Repeat("Filler comes first. ", 30)+"Two Parrots flew.")
			}
			b := openTab(t).enter(s)
			b.press("#to-sessions")
			b.counts("#sessions li", 50)
			b.press("#more")
			b.counts("#sessions li", 60)
			b.counts("#more", 0)

			b.keys("#query", "parrot\r")
			b.counts("#sessions mark", 50)
			b.press("#more")
			b.counts("#sessions mark", 100)
			b.has("#sessions mark", "Parrots")

			b.keys("#sessions li:nth-child(70) a", "")
			b.do(`sessionStorage.place = scrollY`)
			b.press("#sessions li:nth-child(70) a")
			b.counts(".found", 1)
			const samePlace = `document.querySelector('#query').value === 'parrot' && document.querySelectorAll('#sessions li').length === 100 && scrollY > 1000 && scrollY == sessionStorage.place`
			b.reload()
			b.counts(".found", 1)
			b.do(`history.back()`)
			b.until(samePlace)
			b.reload()
			b.until(samePlace)
		})
	}
}

func TestALinkToAMissingSessionTakesNoMessage(t *testing.T) {
	b := openTab(t).enter(newSite(t))
	b.say("@general hi", "saw 2")
	b.do(`location.hash = '#/chat/no-such%2Fsession'`)
	b.shows("Not found")
	b.counts("#message, .turn", 0)
}

func TestSigningInAndOut(t *testing.T) {
	s := newSite(t)
	token := s.token("plain", false)
	b := openTab(t)
	b.run(chromedp.Navigate(s.url + "/"))
	b.fill("#token", "usher_пароль")
	b.press("#token")
	b.shows("Wrong token")
	b.fill("#token", "")
	b.signIn(token)
	b.counts("#to-routing", 0)

	second := b.another()
	second.run(chromedp.Navigate(s.url + "/"))
	second.keys("#message", "a private draft")
	second.press("#who button")
	second.shows("Sign in")
	b.toFront()
	b.shows("Sign in")
	b.until(`localStorage.length === 0`)
}

func TestAnOperatorSeesWhatBecameOfATurn(t *testing.T) {
	billing := &agents.Team{Default: "cards", Agents: []agents.Agent{
		{Name: "cards", Description: "Cards."}, {Name: "refunds", Description: "Refunds.", Examples: []string{"refund my order"}},
	}}
	s := newSite(t, withAgent(agents.Agent{Name: "billing", Description: "Money.", Team: billing}))
	b := openTab(t).enter(s)
	b.say("@general fail", "It failed")
	b.press(".why")
	b.has("#status", "see /etc/LEAK")
	b.press(".step.model > summary")
	b.shows("system · instructions")

	b.press("#to-chat")
	b.shows("One of these will answer")
	b.say("@billing refund my order", "billing/refunds")
	b.press(".why")
	b.has("main > .choices > li > dl", "your choice")
	b.has(".choices .choices .agent", "billing/refunds")
	b.has(".choices .choices dl", "local router")

	// A lease that ends with no commit is all that a killed process leaves.
	must(s.store.Lease(t.Context(), turn.Lease{Session: "killed", Owner: "me", Snapshot: "k", Message: turn.Exchange{Input: "last words"}})).Release()
	b.do(`location.hash = '#/chat/killed'`)
	b.press(".why")
	b.shows("usher stopped before this turn was saved")
	b.shows("Only its message was kept")
}

const richAnswer = "Here is **a list**:\n\n- one\n- two with `code`\n\n```go\nfunc main() { fmt.Println(1) }\n```\n"

func TestALongSessionIsReadAPageAtATime(t *testing.T) {
	s := newSite(t)
	id := importTurns(t, s.store, 1000, "question", richAnswer)
	b := openTab(t).enter(s)
	b.do(`location.hash = '#/chat/` + id + `'`)
	b.counts(".turn", 50)
	b.until(`[...document.querySelectorAll('.turn')].at(-1).getBoundingClientRect().bottom < innerHeight`)
	b.press(".earlier")
	b.counts(".turn", 100)
	b.until(`Math.abs(document.querySelectorAll('.turn')[50].getBoundingClientRect().top) < innerHeight`)

	b.do(`location.hash = '#/chat/` + id + `/500'`)
	b.has(".found", "question 500")
	b.until(`Math.abs(document.querySelector('.found').getBoundingClientRect().top) < innerHeight`)
	b.press(".later")
	b.has(".said", "question 575")
	b.say("@general the end", ": the end")
	b.has(".said", "question 1000")
}

// BenchmarkLongSessionOnThePage opens a session of 1,000 turns from a reload, and then streams 2,000 pieces into it.
func BenchmarkLongSessionOnThePage(b *testing.B) {
	pieces := make(chan string)
	s := newSite(b, teller(pieces))
	id := importTurns(b, s.store, 1000, "question", richAnswer)
	tab := openTab(b).enter(s)
	tab.do(`location.hash = '#/chat/` + id + `'`)
	number := func(expression string) float64 {
		return must(chromedp.Run(tab.ctx, chromedp.Evaluate[float64](expression)))
	}
	for b.Loop() {
		tab.reload()
		tab.until(`document.querySelectorAll('.turn').length >= 50`)
		b.ReportMetric(number(`performance.now()`), "ms-to-open")

		tab.keys("#message", "@teller go\r")
		pieces <- "Start. "
		tab.has(".running", "Start")
		tab.do(`window.gaps = []; let last = performance.now(); const note = now => { gaps.push(now - last); last = now; requestAnimationFrame(note) }; requestAnimationFrame(note)`)
		words := strings.SplitAfter(richAnswer+"\n", " ")
		for i := range 2000 {
			pieces <- words[i%len(words)]
			time.Sleep(5 * time.Millisecond)
		}
		b.ReportMetric(number(`gaps.sort((a, b) => a - b)[Math.floor(gaps.length * 0.99)]`), "p99-ms-a-frame")
		pieces <- ""
	}
}
