package server

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	cdppage "github.com/chromedp/cdproto/page"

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
	t   testing.TB
	ctx context.Context
}

func openTab(t testing.TB) tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(need.Program(t, "chromium", "chromium-browser", "google-chrome")),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(2*time.Minute))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	return tab{t, ctx}.another()
}

// another opens a tab in the same browser.
func (b tab) another() tab {
	t := b.t
	ctx, stop := chromedp.NewContext(b.ctx, chromedp.WithListener(func(event any) {
		if e, ok := event.(*runtime.EventExceptionThrown); ok {
			t.Errorf("on the page: %+v", e.ExceptionDetails.Exception)
		}
	}))
	t.Cleanup(stop)
	opened := tab{t, ctx}
	opened.run(chromedp.EmulateViewport(360, 740))
	return opened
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
	b.until(fmt.Sprintf(`document.body.innerText.includes(%q) && !document.querySelector('.running, [aria-busy=true], #send[aria-disabled=true]')`, text))
	b.until(`document.documentElement.scrollWidth <= innerWidth`)
}

// keys focuses an element and types, so all that is tested works by keyboard.
func (b tab) keys(selector, keys string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`(e => (e?.focus(), e && document.activeElement === e))([...document.querySelectorAll(%q)].at(-1))`, selector))
	b.run(chromedp.KeyEvent(keys))
}

// do runs statements on the page.
func (b tab) do(statements string) {
	b.t.Helper()
	if _, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("(() => {"+statements+"; return true})()")); err != nil {
		b.t.Fatal(err)
	}
}

// press works the last button or link that a selector finds. A view that appears between
// the focus and the key may take the focus, and then the key is dropped and pressed again.
func (b tab) press(selector string) {
	b.t.Helper()
	for range 5 {
		b.do(fmt.Sprintf(`window.missed = false;
			window.pressing = new AbortController();
			const dropIfAstray = event => {
				if (event.target.matches(%q)) return;
				window.missed ||= event.type === 'keydown';
				event.preventDefault();
				event.stopPropagation();
			};
			for (const type of ['keydown', 'keypress']) addEventListener(type, dropIfAstray, {capture: true, signal: pressing.signal})`, selector))
		b.keys(selector, kb.Enter)
		if missed, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("window.pressing?.abort(), Boolean(window.missed)")); !missed {
			return
		}
	}
	b.t.Fatalf("%s never keeps the focus", selector)
}

// has waits until an element's value or text has something in it.
func (b tab) has(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`[...document.querySelectorAll(%q)].some(e => (e.value || e.textContent).includes(%q))`, selector, text))
}

// counts waits until a selector finds so many elements.
func (b tab) counts(selector string, n int) {
	b.t.Helper()
	b.until(fmt.Sprintf(`document.querySelectorAll(%q).length === %d`, selector, n))
}

// fill replaces a field's text, as a paste would.
func (b tab) fill(selector, text string) {
	b.t.Helper()
	b.counts(selector, 1)
	b.do(fmt.Sprintf(`const e = document.querySelector(%q); e.value = %s; e.dispatchEvent(new Event('input'))`, selector, must(json.Marshal(text))))
}

// toFront shows the tab, since one in the background draws nothing.
func (b tab) toFront() { must(chromedp.Call(b.ctx, cdppage.BringToFront, cdp.Empty{})) }

func (b tab) reload() {
	b.t.Helper()
	b.do(`window.old = true; location.reload()`)
	b.until(`!window.old && document.querySelector('h1')`)
}

// enter signs in by a link, as an operator.
func (b tab) enter(s *site) tab {
	b.t.Helper()
	b.run(chromedp.Navigate(s.url + "/" + s.Link(tools.Caller{User: "me", Operator: true})))
	b.shows("One of these will answer")
	return b
}

// say sends a message, and waits until its turn has ended.
func (b tab) say(message, answer string) {
	b.t.Helper()
	b.keys("#message", message+"\r")
	b.shows(answer)
}

func (b tab) signIn(header string) {
	b.t.Helper()
	b.keys("#token", strings.TrimPrefix(header, "Authorization: Bearer ")+"\r")
	b.counts("#who", 1)
}

func locked(_ *supervisor.Config, c *Config) { c.NoAnonymous = true }

func withAgent(a agents.Agent) siteOption {
	return func(c *supervisor.Config, _ *Config) { c.Team.Agents = append(c.Team.Agents, a) }
}

// teller is an agent that says what it is sent through pieces, until that is "".
func teller(pieces <-chan string) siteOption {
	return withAgent(agents.Agent{Name: "teller", Description: "Tells.", Func: func(ctx context.Context, _ agents.Request, say func(string)) error {
		for {
			select {
			case piece := <-pieces:
				if piece == "" {
					return nil
				}
				say(piece)
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}})
}
