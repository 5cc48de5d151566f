//go:build unix

package cmd

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/usher/usher/supervisor/routing/eval"
	. "github.com/usher/usher/ushertest"
)

// ui starts usher ui, and signs in by its link.
func (m machine) ui() *replica {
	ui := m.command("ui")
	links := bufio.NewReader(must(ui.StdoutPipe()))
	url, code, _ := strings.Cut(strings.TrimSpace(must(must(links, ui.Start()).ReadString('\n'))), "/#code=")
	page := &replica{Cmd: ui, url: url}
	m.t.Cleanup(page.kill)
	holds(m.t, page.ask("/api/me", ""), "token is needed")
	page.token = strings.Split(page.ask("/api/signin", fmt.Sprintf(`{"code": %q}`, code)), `"`)[3]
	return page
}

func TestTheUISavesOnlyWording(t *testing.T) {
	m, _ := newMachine(t).withBank("# a comment")
	page := m.ui()
	page.ask("/api/team", `{"prompts": {"": "---\nallow: [bank]\n---\n{{x}}"}, "descriptions": {"worker": "New.\n---\nmodel: x/y", "../else": "x"}}`)
	m.expect(`"description":"New.\\n---\\nmodel: x/y","default":true,"model":"openai/test","tools":\[\{"name":"bank__pay","approval":"user"`, "agents", "--connect", "--json")
	holds(t, string(must(os.ReadFile(filepath.Join(m.home, "team", "supervisor.prompt")))), "# a comment", `\{{x}}`)
}

func TestTheUITakesUpEditsAndNamesItsOwnFlag(t *testing.T) {
	m, _ := newMachine(t).withBank("")
	page := m.ui()
	must(0, os.WriteFile(filepath.Join(m.home, "team", "worker.prompt"), []byte("---\ndescription: Edited by hand.\n---\n"), 0o600))
	holds(t, page.ask("/api/team", ""), "Edited by hand.")
	output, _ := m.command("ui", "--port", page.url[strings.LastIndex(page.url, ":")+1:]).CombinedOutput()
	holds(t, string(output), "--port names another port")
}

func TestAfterOnTheBenchIsWhatChatThenDoes(t *testing.T) {
	// The routing model obeys its prompt, which the examples know nothing of.
	m := newMachine(t).playing(func(r Request) Reply {
		switch {
		case !r.Routing():
			return Say("An answer.")
		case strings.Contains(r.System(), "Refunds go to sales") && strings.Contains(r.Last().Text, "refund"):
			return Use("ask_sales", "")
		case strings.Contains(r.Last().Text, "refund"):
			return Use("ask_billing", "")
		}
		return Use("ask_general", "")
	}).withTeam(map[string]string{
		"general.prompt": "---\ndescription: The rest.\nexamples: [hello there, good morning, tell me a joke]\n---\n",
		"billing.prompt": "---\ndescription: Money.\nexamples: [refund my order, I want a refund, refund please, send my invoice]\n---\n",
		"sales.prompt":   "---\ndescription: Offers.\nexamples: [any discounts, quote me a price]\n---\n",
	})
	m.expect("An answer", "ask", "hello there")
	cases := ""
	for _, input := range []string{"refund my order", "I want a refund", "good morning", "quote me a price", "something else entirely"} {
		cases += fmt.Sprintf(`{"input": %q, "agent": "billing"}`+"\n", input)
	}
	const edit = `"prompts": {"": "Refunds go to sales."}`
	page := m.ui()
	var run struct {
		Before, After struct{ Results []eval.Result }
	}
	must(0, json.Unmarshal([]byte(page.ask("/api/bench", fmt.Sprintf(`{%s, "cases": %q}`, edit, cases))), &run))
	holds(t, run.Before.Results[0].Agent+" "+run.After.Results[0].Agent, "billing sales")
	page.ask("/api/team", "{"+edit+"}")
	for i, after := range run.After.Results {
		session := fmt.Sprint("case-", i)
		must(page.say(t.Context(), session, after.Input, false, nil))
		if got := m.records(session)[0]; got.Agent() != after.Agent || got.Route.By != after.By {
			t.Errorf("%q: the bench showed %s by %s, and chat chose %s by %s", after.Input, after.Agent, after.By, got.Agent(), got.Route.By)
		}
	}
}
