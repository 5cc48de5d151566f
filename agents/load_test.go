package agents

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/usher/usher/models/model"
)

const billing = `---
description: "Refunds: and invoices."
examples: [I was charged twice]
history: 0
config:
  temperature: 0
---
{{role "system"}}
{{! a comment }}You bill.
---
Write \{{name}} as it is.
`

func load(files map[string]string) (*Team, error) {
	all := fstest.MapFS{"general.prompt": {Data: []byte("---\ndescription: The rest.\n---\nHelp.")}}
	for name, content := range files {
		all[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return LoadFS(all, "team")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := Agent{
		Name: "billing", Description: "Refunds: and invoices.", Examples: []string{"I was charged twice"}, History: NoHistory,
		Instructions: "You bill.\n---\nWrite {{name}} as it is.", Settings: model.Settings{Temperature: new(0.0)},
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(billing)
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"clean": billing, "BOM": "\ufeff" + billing, "CRLF": strings.ReplaceAll(billing, "\n", "\r\n"), "UTF-16": utf16,
		"blank lines first": "\n\n" + billing, "capital keys": strings.ReplaceAll(billing, "description", "Description"),
		"spaces after dashes": strings.Replace(billing, "---\n", "--- \n", 2),
	} {
		team, err := load(map[string]string{"Billing.PROMPT": content, "._Billing.prompt": "\x00", "examples.jsonl": "\ufeff\r\n{\"Input\": \"pay\", \"agent\": \"BILLING\"}\r\n"})
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		if diff := cmp.Diff(want, team.Agents[0]); diff != "" || team.Cases[0].Agents[0] != "billing" {
			t.Errorf("%s (-want +got):\n%s%+v", name, diff, team.Cases)
		}
	}
}

func TestFaultsNameTheFileAndLine(t *testing.T) {
	for _, c := range [][3]string{
		{"a.prompt", "---\ndescription: x\ntools: [current_tme]\n---\n", `a.prompt:3: unknown tool "current_tme" (did you mean "current_time"?)`},
		{"a.prompt", "---\ndeskription: x\n---\n", `a.prompt:2: unknown key "deskription" (did you mean "description"?)`},
		{"a.prompt", "\n---\ndescription: a: b\n---\n", "a.prompt:3: bad YAML"},
		{"a.prompt", "---\ndescription: x\ndescription: y\n---\n", "a.prompt:3: description is set on line 2 already"},
		{"a.prompt", "---\ndescription: x\nexamples: one\n---\n", "a.prompt:3: examples must be a list"},
		{"a.prompt", "---\ndescription: x\nconfig:\n  temprature: 1\n---\n", `a.prompt:4: unknown key "temprature"`},
		{"a.prompt", "---\ndescription: x\nHelp.", "a.prompt:1: the front matter never ends"},
		{"a.prompt", "description: x\n---\nHelp.", "a.prompt:1: the front matter needs a line of ---"},
		{"a.prompt", "Help.", "a.prompt:1: the agent needs a description"},
		{"a.prompt", "---\ndescription: x\n---\n\nHi {{user}}", "a.prompt:5: the template variable {{user}} has no value"},
		{"a b.prompt", "---\ndescription: x\n---\n", "rename it"},
		{"General.prompt", "---\ndescription: x\n---\n", `two agents are named "general"`},
		{"supervisor.prompt", "---\ndefault: genral\n---\n", `supervisor.prompt:2: unknown agent "genral"`},
		{"examples.jsonl", "\n{\"input\": \"x\", \"agent\": \"sales\"}", `examples.jsonl:2: unknown agent "sales"`},
		{"examples.jsonl", "input,agent", "examples.jsonl:1: want one JSON object a line"},
	} {
		if _, err := load(map[string]string{c[0]: c[1]}); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q\n got %v\nwant %s", c[1], err, c[2])
		}
	}
}

func TestMention(t *testing.T) {
	team, err := Builtin()
	if err != nil {
		t.Fatal(err)
	}
	for typed, want := range map[string]string{
		"@time now": "time|now", "@Time: now": "time|now", "@timer now": "|@timer now", "time now": "|time now", "hi @time": "|hi @time", "@": "|@",
	} {
		if agent, message := team.Mention(typed); agent+"|"+message != want {
			t.Errorf("%q gave %q and %q", typed, agent, message)
		}
	}
}
