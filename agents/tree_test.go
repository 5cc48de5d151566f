package agents

import (
	"fmt"
	"strings"
	"testing"

	"github.com/usher/usher/tools"
)

const plain = "---\ndescription: Some things.\n---\n"

func TestANestedTeamAsPeopleSaveIt(t *testing.T) {
	files := map[string]string{
		"Supervisor.Prompt":         "---\nConfirm: [CALCULATE, Bank/pay]\nAllow: [bank]\n---\n",
		"MCP.json":                  "{\n\t\"McpServers\": {\n\t\t\"Bank\": {\"type\": \"streamable-http\", \"url\": \"https:\\/\\/${HOST}\", \"autoApprove\": []}\n\t}\n}\n",
		"Billing/Cards.PROMPT":      "---\ndescription: Cards.\ntools: [Calculate, BANK/*, use_skill]\n---\n{{#if @state.gold}}Gold {{@state.name}}{{else}}Plain{{/if}} \\{{x}}",
		"Billing/examples.jsonl":    "\n{\"input\": \"visa\", \"agent\": \"CARDS\"}\n\n",
		"Billing/cash.prompt":       plain,
		"Billing/supervisor.prompt": "---\ndefault: Cash\n---\n",
		"examples.jsonl":            `{"input": "coins", "agent": "Billing/Cash"}`,
		"Skills/tidy/skill.md":      "---\nDescription: Tidying.\nlicense: MIT\n---\nTidy.",
		"notes/todo.txt":            "",
	}
	for name, save := range map[string]func(string) string{
		"clean": func(s string) string { return s }, "Windows": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
	} {
		saved := map[string]string{}
		for file, content := range files {
			saved[file] = save(content)
		}
		team, err := load(saved)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		cards, _ := team.Agent("cards")
		prompt, err := cards.Prompt([]byte(`{"gold": true, "name": "<b>{{x}}"}`), team)
		got := fmt.Sprintln(team.Specialists(), tools.Names(cards.Tools), cards.Toolsets[0].Name(), team.Approvals, team.Examples()[2:], prompt.System, err)
		want := "[billing/cards billing/cash general] [calculate use_skill] bank/* {[bank/*] [calculate bank/pay] []} " +
			"[{visa [billing/cards] [] false billing/examples.jsonl:2} {coins [billing/cash] [] false examples.jsonl:1}] Gold <b>{{x}} {{x}} <nil>\n"
		if got != want {
			t.Errorf("%s:\n got %swant %s", name, got, want)
		}
	}
}

func TestFaultsInToolsAndServers(t *testing.T) {
	for _, c := range [][3]string{
		{"supervisor.prompt", "---\nconfirm: [read_fiel]\n---\n", `supervisor.prompt:2: unknown tool "read_fiel" (did you mean "read_file"?)`},
		{"supervisor.prompt", "---\nallow: read_file, write_file\n---\n", "allow must be a list"},
		{"supervisor.prompt", "---\nfiles:\n  root: ${NO_SUCH_VARIABLE}\n---\n", "NO_SUCH_VARIABLE is not set"},
		{"supervisor.prompt", "---\nmcpServers:\n  a:\n    comand: x\n---\n", `:4: unknown key "comand"`},
		{"mcp.json", `{"mcpServers": {"a": {"type": "ws", "url": "http://a.example"}}}`, `the type is "ws"`},
		{"mcp.json", `{"mcpServers": {"a": {}}}`, "give a command or a url"},
		{"mcp.json", `{"sevrers": {}}`, `want {"mcpServers"`},
		{"skills/a/SKILL.md", "Just text.", "the skill needs a description"},
		{"a.prompt", "---\ndescription: x\ntools: [use_skill]\n---\n", "use_skill has no skills"},
		{"a.prompt", "---\ndescription: x\n---\n{{@state.a}} {{b}}", "a.prompt:4: the template variable {{b}} has no value"},
		{"supervisor.prompt", "Route {{@state.a}}", "supervisor.prompt:1: only an agent's prompt"},
		{"supervisor.prompt", "---\nopenapi: {hr: {spec: hr.yaml}}\n---\n", `supervisor.prompt:2: hr: there is no file "hr.yaml"`},
		{"a.prompt", "---\ndescription: x\n---\n{{#if @state.a}}", "no valid template"},
		{"general/a.prompt", plain, `two agents are named "general"`},
	} {
		if _, err := load(map[string]string{c[0]: c[1]}); !strings.Contains(fmt.Sprint(err), c[2]) {
			t.Errorf("%q\n got %v\nwant %s", c[1], err, c[2])
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(billing, "---\nmcpServers:\n  a: {command: x, args: [y]}\nallow: [a/b]\n---\nRoute.")
	f.Fuzz(func(t *testing.T, agent, supervisor string) {
		team, err := load(map[string]string{"a.prompt": agent, "supervisor.prompt": supervisor})
		if err != nil {
			return
		}
		next := team.Copy()
		next.Agents[0].Description = "Changed."
		next.Routing = "Changed."
		if _, err := team.Changes(next); err != nil || team.Validate() != nil {
			t.Errorf("a team that loaded: %v, %v", err, team.Validate())
		}
	})
}

func ExampleTeam_Only() {
	team, _ := Builtin()
	fmt.Println(team.Only([]string{"time", "summarizer"}).Specialists())
	// Output: [summarizer time]
}
