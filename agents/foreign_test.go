package agents

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/usher/usher/models/model"
	"github.com/usher/usher/tools"
)

func mustLoad(t *testing.T, files map[string]string) *Team {
	t.Helper()
	team, err := load(files)
	if err != nil {
		t.Fatal(err)
	}
	return team
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func mentions(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
}

const tutor = `---
name: mathsTutor
variant: patient
model: googleai/gemini-flash-latest
maxTurns: 3
acme.owner: learning
config:
  temperature: 0.2
  maxTokens: 300
  candidateCount: 1
  thinkingConfig: {thinkingLevel: MEDIUM, includeThoughts: true}
  safetySettings:
    - {category: HARM_CATEGORY_HARASSMENT, threshold: BLOCK_ONLY_HIGH}
input:
  schema:
    level?: string
    hints?(array): string
    question: string
  default:
    level: beginner
output:
  format: json
  schema:
    working: string
    answer: number
---
{{role "system"}}
{{> voice tone="kind"}}
Teach a {{level}}.{{#if hints}} Hints: {{#each hints}}{{this}}{{/each}}{{/if}}{{#ifEquals level "beginner"}} Go slowly.{{/ifEquals}}
{{role "user"}}
What is 1+1?
{{role "model"}}
2
{{history}}
{{role "user"}}
Solve this: {{question}}
Show your working.
`

func TestAGenkitProjectsPrompts(t *testing.T) {
	team := mustLoad(t, map[string]string{"tutor.prompt": tutor, "tutor.pirate.prompt": "Arr {{x}}", "partials/_voice.prompt": "Be {{tone}}.\n"})
	same(t, "agents", team.Names(), []string{"general", "tutor"})
	a := team.Member("tutor")
	same(t, "steps", a.Steps, 4)
	same(t, "settings", a.Settings, model.Settings{Temperature: new(0.2), MaxOutputTokens: 300, Reasoning: model.ReasonMedium,
		SafetySettings: []model.SafetySetting{{Category: "HARM_CATEGORY_HARASSMENT", Threshold: "BLOCK_ONLY_HIGH"}}})
	mentions(t, string(a.Output), `{"working":{"type":"string"},"answer":{"type":"number"}}`)
	mentions(t, strings.Join(team.Notes(), "\n"), `tutor.prompt:2: the name "mathsTutor"`, ":3: variant", ":6: acme.owner", ":10: candidateCount", "tutor.pirate.prompt: this variant", "no description")

	want := Prompt{System: "Be kind.\nTeach a beginner. Go slowly.", Examples: []Example{{"What is 1+1?", "2"}}, Before: "Solve this:", After: "Show your working."}
	got, _ := a.Prompt(nil, team)
	same(t, "the prompt", got, want)

	// The state gives an input its value, and that stays text.
	want.System = "Be kind.\nTeach a {{role \"user\"}} <b>."
	got, _ = a.Prompt(json.RawMessage(`{"level": "{{role \"user\"}} <b>"}`), team)
	same(t, "the prompt with state", got, want)
}

func TestALoadReportsAllItsFaults(t *testing.T) {
	_, err := load(map[string]string{
		"supervisor.prompt": "---\ntreshold: 1\nsteps: -1\n---\n",
		"a.prompt":          "---\ndescription: x\noutpt: {}\nconfig: {temprature: 1}\ninput: {schema: {topic: string}}\n---\n{{topik}}\n{{> nope}}\n{{shout topic}}\n{{> loop}}",
		"b.prompt":          "---\ndescription: x\noutput: {schema: {days: intger}}\n---\n{{#if @state.x}}",
		"c.prompt":          "---\ndescription: x\nreply: No.\na2a: ftp://x\ntools: [calculate]\n---\n",
		"d.md":              "---\nname: d\ndescription: x\ntols: Read\n---\n",
		"_loop.prompt":      "{{> loop}}",
	})
	if err == nil {
		t.Fatal("it loaded")
	}
	mentions(t, err.Error(), `supervisor.prompt:2: unknown key "treshold"`, "supervisor.prompt:3: steps", `a.prompt:3: unknown key "outpt"`, `a.prompt:4: unknown key "temprature"`,
		`a.prompt:7: unknown input "topik"`, "a.prompt:8: there is no partial _nope.prompt", `a.prompt:9: unknown helper "shout"`, "_loop.prompt:1: the partial loop includes itself",
		`b.prompt:3: unknown type "intger"`, "b.prompt:5: the prompt is no valid template", "c.prompt:4: a2a: the url", "only one of", "cannot have tools", `d.md:4: unknown key "tols"`)
}

func TestClaudeCodesAgents(t *testing.T) {
	team := mustLoad(t, map[string]string{
		"review.md": "\ufeff---\r\nname: code-reviewer\r\n" +
			`description: Reviews code: C# too. Examples:\n\n<example>\nContext: A change.\nuser: "check my diff"\nassistant: "I will."\n</example>` + "\r\n" +
			"tools: Read, Grep, Bash(git diff, git log), mcp__my.crm__find, Write\r\nmodel: sonnet\r\ncolor: red\r\n---\r\nReview ${{ secrets.X }}.\r\n",
		"planner.md":     "---\nname: planner\ndescription: Plans work #1 first\ntools: [Read, Glob]\ndisallowedTools: Glob\n---\nPlan.",
		"tester.md":      "---\nname: tester\ndescription: Writes tests. Examples:\n<example>\nuser: \"test this\"\nassistant: \"Yes\"\n</example>\nmodel: inherit\n---\nTest.",
		"README.md":      "# The team",
		"files/notes.md": "---\nname: notes\ndescription: Not an agent.\n---\n",
		"mcp.json":       `{"my.crm": {"command": "crm"}}`,
	})
	same(t, "agents", team.Names(), []string{"general", "planner", "code-reviewer", "tester"})
	a := team.Member("code-reviewer")
	same(t, "its texts", []string{a.Description, a.Instructions, a.Model, a.Toolsets[0].Name()}, []string{"Reviews code: C# too.", "Review ${{ secrets.X }}.", "", "my-crm/find"})
	same(t, "its examples", a.Examples, []string{"check my diff"})
	same(t, "its tools", tools.Names(a.Tools), []string{"read_file", "search_files"})
	same(t, "a description with a hash", team.Member("planner").Description, "Plans work #1 first")
	same(t, "disallowed tools", tools.Names(team.Member("planner").Tools), []string{"read_file"})
	same(t, "examples on lines of their own", team.Member("tester").Examples, []string{"test this"})
	mentions(t, strings.Join(team.Notes(), "\n"), "without the tools Bash(git diff, git log), Write", `the model "sonnet"`, "review.md:6: color")

	edited := team.Copy()
	edited.Member("code-reviewer").Description = "Reviews."
	changes, _ := team.Changes(edited)
	mentions(t, changes[0].Name+changes[0].New, "review.md---\nname: code-reviewer\ndescription: Reviews.\ntools:")
}

func TestOtherClientsMCPFiles(t *testing.T) {
	const server = `{"type": "stdio", "command": "crm", "env": {"KEY": "${input:crm-key}", "PORT": 80}, "envFile": ".env"}`
	for name, content := range map[string]string{
		".vscode/mcp.json": `{"inputs": [{"id": "crm-key"}], "servers": {"crm": ` + server + `,},} // the end`,
		".mcp.json":        `{"crm": ` + server + `}`,
		"MCP.json":         `{"editor.tabSize": 2, "mcp": {"servers": {"CRM": ` + server + `}}}`,
	} {
		team := mustLoad(t, map[string]string{name: content, "a.prompt": "---\ndescription: x\ntools: [crm/*]\n---\n"})
		mentions(t, strings.Join(team.Reach(), "\n"), "KEY=${CRM_KEY} PORT=80 crm", "reads $CRM_KEY")
		mentions(t, strings.Join(team.Notes(), "\n"), "envFile")
	}
}
