package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

func TestThePageRendersMarkdownAndCopies(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the page loaded %s", r.URL) }))
	defer elsewhere.Close()
	answer := "- one\n  - [x] done\n  - [ ] ~~gone~~\n\n$x^2$ costs $5 or $6. \\[\\frac{a}{b}\\]\n\nhttps://example.com/Go_(game) | `a|b`\n\n| n |\n|--:|\n| 1 |\n\n" +
		"1. Run:\n   ```sh\n   ls -l\n   ```\n\n```go\nfunc main() {}\n```\n" +
		fmt.Sprintf("![x](%s/a.png) <img src=%[1]s/b.png onerror=alert(1)> [y](javascript:alert(1)) $\\href{%[1]s}{z}$", elsewhere.URL)
	b := openTab(t).enter(newSite(t, withAgent(agents.Agent{Name: "writer", Description: "Writes.", Reply: answer})))
	b.say("@writer go", "Why?")
	b.counts(".answer li li input[type=checkbox]", 2)
	b.has(".answer s", "gone")
	b.counts(".answer msup", 1)
	b.counts(".answer mfrac", 1)
	b.shows("costs $5 or $6.")
	b.counts(`.answer a[href="https://example.com/Go_(game)"]`, 1)
	b.has(".answer td.align-right", "1")
	b.has(".answer .hljs-keyword", "func")
	b.counts("main img, main [href^=javascript], math [href], math a", 0)

	b.do(`navigator.clipboard.writeText = async text => window.copied = text`)
	for selector, want := range map[string]string{".answer > .code .copy": "func main() {}\n", "li .code .copy": "ls -l\n", ".actions .copy": answer} {
		b.press(selector)
		b.until(fmt.Sprintf(`window.copied === %s`, must(json.Marshal(want))))
	}
}

func TestATurnThatFallsShortSaysWhyAndOffersRetry(t *testing.T) {
	s := newSite(t)
	b := openTab(t).enter(s)
	b.say("@general fail", "It failed")
	b.press(".retry") // a first turn
	eventually(t, func() bool { return len(s.modelRequests()) == 2 })
	b.say("@general go on and on", "cut off by the length limit")
	b.counts(".retry", 2)

	b.keys("#message", "@general hang\r")
	b.has(".running", "so far")
	b.keys("#message", kb.Escape)
	b.shows("It was stopped")
	b.press(".retry")
	b.has(".running", "so far")
	b.press("#stop")
	b.shows("It was stopped")
	b.counts(".turn", 3)
}

func TestWrongAgentHasThatAgentAnswer(t *testing.T) {
	b := openTab(t).enter(newSite(t))
	b.say("@time who are you", "time your choice")
	b.has(".said", "who are you")
	b.until(`!document.querySelector('.said').textContent.includes('@')`)
	b.say("a poem on zebras", "general local router")
	b.press(".wrong")
	b.keys(".right-agent", "s")
	b.press(".correct")
	b.shows("summarizer your correction")
	b.counts(".turn", 2)

	// An earlier turn is asked anew, and those after it stay.
	b.press(".turn:first-of-type .wrong")
	b.press(".correct")
	b.shows("general your choice")
	b.counts(".turn", 3)

	b.press("#to-chat")
	b.shows("One of these will answer")
	b.say("a poem on zebras", "summarizer local router")
}

func TestADraftIsNeverLost(t *testing.T) {
	s := newSite(t)
	b := openTab(t).enter(s)
	b.keys("#message", "half a thought")
	b.press("#to-sessions")
	b.shows("There are no sessions yet")
	b.press("#to-chat")
	b.has("#message", "half a thought")
	b.reload()
	b.has("#message", "half a thought")

	s.down.Store(true)
	b.say("", "usher cannot be reached, and this page keeps trying")
	b.has("#message", "half a thought")
	s.down.Store(false)
	b.counts("#unreachable", 0)
	b.say("", "saw 2: half a thought")
	b.until(`message.value === ''`)
}

func TestAUserSeesThreeOutcomesOfThreeApprovals(t *testing.T) {
	jam := ai.NewTool("jam", "", func(*ai.ToolContext, struct {
		To string `json:"to"`
	}) (string, error) {
		return "", errors.New("TRAFFIC is stuck")
	})
	s := newSite(t, func(c *supervisor.Config, _ *Config) {
		c.Team.Member("mail").Tools = append(c.Team.Member("mail").Tools, jam)
	})
	b := openTab(t)
	b.run(chromedp.Navigate(s.url + "/"))
	for _, c := range [][3]string{{"send", ".yes", "✓ send approved and done"}, {"send", ".no", "✕ send denied"}, {"jam", ".yes", "! jam approved, but failed"}} {
		b.say("@mail mail "+c[0], "asks to run "+c[0])
		b.press(".approval " + c[1])
		b.shows(c[2])
	}
	equal(t, "sent", s.sent.Load(), 1)
	b.until(`!document.body.textContent.includes('TRAFFIC')`)
}

func TestATurnGoesOnInViewAndTheViewStaysPut(t *testing.T) {
	pieces := make(chan string)
	s := newSite(t, teller(pieces))
	b := openTab(t).enter(s)
	b.keys("#message", "@teller a story")
	b.do(`const at = send.getBoundingClientRect(); window.click = () => document.elementFromPoint(at.x + 20, at.y + 10).click(); click(); click()`)
	pieces <- "Once "
	b.has(".running", "Once")
	b.do(`click()`) // the second half of a slow double click
	b.until(`location.hash.length > '#/chat/'.length`)
	b.reload()
	b.has(".running", "Once")
	b.press("#to-sessions")
	pieces <- "upon" + strings.Repeat("\n\nline", 80)
	b.press("#sessions a")
	b.has(".running", "Once upon")

	b.until(`scrollY > 1000`)
	b.do(`scrollTo(0, 300)`)
	pieces <- "\n\na time"
	b.has(".running", "a time")
	pieces <- ""
	b.shows("Why?")
	b.until(`scrollY === 300`)
	b.counts(".turn", 1)
	b.counts(".shortfall", 0)
}

func TestATabRecoversFromARestart(t *testing.T) {
	s := newSite(t, locked)
	b := openTab(t).enter(s)
	b.say("@general hi", "saw 2")
	b.keys("#message", "and more")
	s.links.tokens.Clear() // a new process knows none of the old one's links
	// One of the page's own requests may have been refused already, and then there is no button.
	b.do(`document.querySelector('#send')?.click()`)
	b.shows("press Enter in its terminal")
	b.another().enter(s)
	b.toFront()
	b.shows("saw 2: hi")
	b.has("#message", "and more")
}

func TestThePageWorksWithoutAStore(t *testing.T) {
	b := openTab(t)
	b.run(chromedp.Navigate(newSite(t, unstored).url + "/"))
	b.say("@general one", "saw 2: one")
	b.say("@general fail", "It failed")
	b.press(".retry")
	b.say("@general two", ": two")
	b.counts(".turn", 3)
}

func TestAHandOffOnThePage(t *testing.T) {
	s := newSite(t, locked, withAgent(agents.Agent{Name: "desk", Description: "A human.", Human: new(agents.Human)}))
	b := openTab(t)
	b.run(chromedp.Navigate(s.url + "/" + s.Link(tools.Caller{User: "customer"})))
	b.say("@desk my parcel is lost", agents.DefaultHandOffMessage)
	b.counts(".reply", 0)
	b.say("hello?", "Passed on to the person")
	session := must(s.store.HandOffs(t.Context(), store.Whose{Everyone: true}))[0].ID
	must(s.store.Reply(t.Context(), session, turn.Reply{Text: "Looking into it."}))
	b.shows("written by a person\n\nLooking into it.")

	b.press("#who button")
	b.signIn(s.token("boss", true))
	b.press("#to-sessions")
	b.press("#waiting a")
	b.keys("#reply", "Found it.")
	b.counts("#message", 0)
	b.press(".release")
	b.shows("Found it.\n\nThe team has the conversation again.")
	equal(t, "sessions with a person", len(must(s.store.HandOffs(t.Context(), store.Whose{Everyone: true}))), 0)
}
