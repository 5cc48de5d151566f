//go:build unix

package cmd

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/usher/usher/internal/need"
)

// withDesk gives the machine a team that can hand off. Its webhook fails for as long as failures is above 0, and counts that down.
func (m machine) withDesk(failures *atomic.Int32) (machine, *service) {
	webhook := newService(m.t, func(w http.ResponseWriter, r *http.Request, body string) {
		if err := must(standardwebhooks.NewWebhookRaw([]byte("a-secret"))).Verify([]byte(body), r.Header); err != nil {
			m.t.Error(err)
		}
		if failures.Add(-1) >= 0 {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	m.env = append(m.env, "HOOK_SECRET=a-secret", "USHER_ROUTER=local")
	return m.withTeam(map[string]string{
		"general.prompt": "---\ndescription: Everything else.\n---\nHelp.",
		"desk.prompt":    "---\ndescription: Speak to a human.\nhuman:\n  webhook: " + webhook.URL + "\n  secret: ${HOOK_SECRET}\n  message: One moment.\n---\n",
	}), webhook
}

func notificationIDs(log string) (ids []string) {
	return regexp.MustCompile(`"id":"[^"]+"`).FindAllString(log, -1)
}

func TestAHandOffFromTheCommandLine(t *testing.T) {
	var failures atomic.Int32
	failures.Store(2)
	m, webhook := newMachine(t).withDesk(&failures)
	m.expect("saw 2", "ask", "-a", "general", "my order is late")
	m.expect(`"text":"One moment.".*"status":"handed_off"`, "ask", "-c", "--json", "let me speak to a human")
	session := m.latestSession()
	holds(t, webhook.log(), `"type":"handed_off"`, `"session":"`+session, `"user":"local"`, `"text":"my order is late"`)
	if ids := notificationIDs(webhook.log()); len(ids) != 3 || len(slices.Compact(ids)) != 1 {
		t.Errorf("the attempts had the IDs %v", ids)
	}

	m.expect(`"text":"".*"status":"handed_off".*"calls":0`, "ask", "-c", "--json", "-a", "general", "hello?")
	holds(t, webhook.log(), `"type":"message"`, `"message":"hello?"`)
	m.expect(session[:8]+` +local .* needs a reply +my order is late`, "reply")

	m.expect(`^$`, "reply", session[:8], "It ships today.")
	m.expect(`^It ships today.\n$`, "ask", "-c", "good")
	m.expect(`"status":"ok"`, "reply", session, "Bye.", "--release", "--json")
	m.expect(`^$`, "reply")
	m.expect(`(?s)^Bye.\n.*saw \d+: "thanks"`, "ask", "-c", "thanks")
	m.expect(`It ships today`, "inspect", "--prompt")
	output, _ := m.command("reply", session, "late").CombinedOutput()
	holds(t, string(output), "not with a person")

	holds(t, m.ask("--store", "none", "-a", "desk", "help"), "a person cannot take over here")
}

func TestAChatShowsAPersonsReplyAsItComes(t *testing.T) {
	m, _ := newMachine(t).withDesk(new(atomic.Int32))
	term := m.terminal()
	term.press("", "\x1b[?2004h")
	term.press("@desk help\r", "One moment.")
	term.press("anyone?\r", "has been passed on")
	m.expect(`^$`, "reply", m.latestSession(), "Yes, \x1b[31mhere.")
	term.press("", "Yes, ␛[31mhere.")
	m.expect(`^$`, "reply", m.latestSession(), "--release")
	term.press("", "The team has the conversation again.")
	term.press("@general hi\r", `: "hi"`)
}

func TestAHandOffSurvivesAKilledServer(t *testing.T) {
	for name, store := range map[string]func(*testing.T) string{
		"sqlite":   func(*testing.T) string { return "" },
		"postgres": func(t *testing.T) string { return need.Postgres(t).URL },
	} {
		t.Run(name, func(t *testing.T) {
			var failures atomic.Int32
			failures.Store(1000)
			m, webhook := newMachine(t, "USHER_STORE="+store(t)).withDesk(&failures)
			customer := m.token("customer")
			operator := m.token("boss", "--operator")
			first := m.serve()
			for _, said := range []string{"I want to speak to a human", "second message"} {
				must(first.as(customer).say(t.Context(), "s1", said, false, nil))
			}
			eventually(t, "a retry", func() bool { return len(notificationIDs(webhook.log())) > 1 })
			lacks(t, webhook.log(), "second message") // it waits for the first
			first.kill()
			failures.Store(0)

			second := m.serve()
			eventually(t, "the delivery", func() bool { return strings.Contains(webhook.log(), `"message":"second message"`) })
			holds(t, second.as(operator).ask("/api/handoffs", ""), `"id":"s1"`, `"user":"customer"`, `"unanswered":true`)
			holds(t, second.as(customer).ask("/api/handoffs", "")+second.as(customer).ask("/api/sessions/s1/reply", `{"text": "x"}`), "operator's token\"}}\n{\"error\"")
			holds(t, second.as(operator).ask("/api/sessions/s1/reply", `{"text": "I am here."}`), `"status":"handed_off"`)
			seen := second.as(customer).ask("/api/sessions/s1", "")
			holds(t, seen, "I am here.")
			lacks(t, seen, "boss")
			holds(t, second.as(customer).ask("/agents/supervisor/getSnapshot", `{"data": {"sessionId": "s1"}}`), "I am here.")
			holds(t, second.as(operator).ask("/api/sessions/s1/reply", `{"release": true}`), `"status":"ok"`)
			holds(t, must(second.as(customer).say(t.Context(), "s1", "something else", false, nil)).Message.Text(), "saw ")
		})
	}
}
