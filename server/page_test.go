package server

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"

	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/need"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/tools"
)

// tab is headless Chromium at a phone's width.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(t *testing.T) tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(need.Program(t, "chromium", "chromium-browser", "google-chrome")),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(2*time.Minute))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		if e, ok := event.(*runtime.EventExceptionThrown); ok {
			t.Errorf("on the page: %+v", e.ExceptionDetails.Exception)
		}
	}))
	t.Cleanup(stop)
	b := tab{t, ctx}
	b.run(chromedp.EmulateViewport(360, 740))
	return b
}

func (b tab) run(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, action); err != nil {
		b.t.Fatal(err)
	}
}

// until waits for an expression to hold.
func (b tab) until(expression string) {
	b.t.Helper()
	for start := time.Now(); time.Since(start) < 30*time.Second; time.Sleep(20 * time.Millisecond) {
		if holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")")); holds {
			return
		}
	}
	text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.body.innerText`))
	b.t.Fatalf("never %s; the page says:\n%s", expression, text)
}

// shows waits for a text, with no turn under way, and checks that the page still fits the phone.
func (b tab) shows(text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`document.body.innerText.includes(%q) && document.querySelector('#send')?.textContent !== 'Stop'`, text))
	b.until(`document.documentElement.scrollWidth <= innerWidth`)
}

// keys focuses an element and types, so all that is tested works by keyboard.
func (b tab) keys(selector, keys string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`(e => (e?.focus(), e && document.activeElement === e))([...document.querySelectorAll(%q)].at(-1))`, selector))
	b.run(chromedp.KeyEvent(keys))
}

func TestThePage(t *testing.T) {
	b := openTab(t)
	saved := make(chan *agents.Team, 1)
	s := newSite(t, func(_ *supervisor.Config, c *Config) {
		c.NoAnonymous = true
		c.SaveTeam = func(team *agents.Team) error { saved <- team; return nil }
	})
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the page loaded %s", r.URL) }))
	defer elsewhere.Close()

	b.run(chromedp.Navigate(s.url + "/" + s.Link(tools.Caller{User: "me", Operator: true})))
	b.shows("One of these will answer")
	b.keys("#message", fmt.Sprintf("a poem on **zebras** ![x](%s/a.png) <img src=%[1]s/b.png onerror=alert(1)> [y](javascript:alert(1))\r", elsewhere.URL))
	b.shows("Why, and what it cost")
	b.until(`document.querySelector('.answer strong').textContent === 'zebras' && !document.querySelector('main img, a[href^=javascript]')`)
	b.shows("general local router")

	b.keys("#message", "hang\r")
	b.until(`document.body.innerText.includes('so far')`) // while the model is still at it
	b.keys("#message", kb.Escape)
	b.shows("Cancelled")

	b.keys(".composer select", "m")
	b.keys("#message", "mail send\r")
	b.shows("asks to run send")
	b.keys(".approval .yes", kb.Enter)
	b.shows("The tool is done")
	equal(t, "sent", s.sent.Load(), 1)

	b.keys(".correct summary", kb.Enter)
	b.keys(".correct button", kb.Enter)
	b.shows("Such messages will go to general")

	b.keys(".actions a", kb.Enter)
	b.shows("approval: yes")
	b.keys(".step.model > summary", kb.Enter)
	b.shows("PROMPT")
	b.shows("TRAFFIC")

	b.keys("#to-sessions", kb.Enter)
	b.keys("#query", "zebra\r")
	b.shows("turn 1")
	b.keys(".sessions a", kb.Enter)
	b.until(`document.querySelector('.found')`)

	b.keys("#to-routing", kb.Enter)
	b.keys("textarea[name=mail]", " Parcels.")
	b.keys("#run", kb.Enter)
	b.shows("Your edit fixes")
	b.keys(".cell.hit", kb.Enter)
	b.shows("After: time that went to time")
	b.keys(".save", kb.Enter)
	b.shows("Saved")
	equal(t, "the saved description", strings.Contains(must((<-saved).Agent("mail")).Description, "Parcels."), true)

	b.keys("#who button", kb.Enter)
	b.keys("#token", strings.TrimPrefix(s.token("plain", false), "Authorization: Bearer ")+"\r")
	b.shows("plain")
	b.keys("#to-sessions", kb.Enter)
	b.shows("There are no sessions yet")
	b.until(`document.querySelector('#to-routing').hidden`)
}

func TestAHandOffOnThePage(t *testing.T) {
	b := openTab(t)
	s := newSite(t, func(inner *supervisor.Config, c *Config) {
		inner.Team.Agents = append(inner.Team.Agents, agents.Agent{Name: "desk", Description: "A human.", Human: new(agents.Human)})
		c.NoAnonymous = true
	})
	b.run(chromedp.Navigate(s.url + "/" + s.Link(tools.Caller{User: "customer"})))
	b.keys(".composer select", "d")
	b.keys("#message", "my parcel is lost\r")
	b.shows(agents.DefaultHandOffMessage)
	b.until(`location.hash.startsWith('#/chat/') && document.querySelector('.reply').hidden && document.querySelector('#send').textContent === 'Send'`)
	b.keys("#message", "hello?\r")
	b.shows("Passed on to the person")
	session := must(s.store.HandOffs(t.Context(), store.Whose{Everyone: true}))[0].ID
	must(s.store.Reply(t.Context(), session, turn.Reply{Text: "Looking into it."}))
	b.shows("Looking into it.")

	b.keys("#who button", kb.Enter)
	b.keys("#token", strings.TrimPrefix(s.token("boss", true), "Authorization: Bearer ")+"\r")
	b.shows("boss")
	b.keys("#to-sessions", kb.Enter)
	b.keys("#waiting a", kb.Enter)
	b.keys("#reply", "Found it.")
	b.keys(".release", kb.Enter)
	b.until(`document.querySelector('.reply').hidden && document.querySelector('.log').innerText.includes('Found it.')`)
	equal(t, "sessions with a person", len(must(s.store.HandOffs(t.Context(), store.Whose{Everyone: true}))), 0)
}
