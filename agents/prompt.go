package agents

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/mbleigh/raymond"

	"github.com/usher/usher/internal/strict"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/tools"
)

type fields = strict.Fields

// promptFile is a Dotprompt file. Genkit's own reader would take broken front
// matter for prompt text, and drop our keys.
type promptFile struct {
	path  string
	lines map[string]int
	body  string
}

func (f *promptFile) errorAt(key, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", f.path, max(1, f.lines[key]), fmt.Sprintf(format, args...))
}

var (
	opening = regexp.MustCompile(`\A(?:\s*#[^\n]*\n)*\s*---[ \t]*\n`)
	closing = regexp.MustCompile(`(?m)^---[ \t]*$`)
	comment = regexp.MustCompile(`(?s)\{\{!--.*?--\}\}|\{\{!.*?\}\}`)
	// harmless are the parts of a template that need no data: comments and the system role.
	harmless = regexp.MustCompile(comment.String() + `|\{\{\s*role\s+["']system["']\s*\}\}`)
	variable = regexp.MustCompile(`(^|[^\\])\{\{`)
	// ofState is what may follow the braces. Any other name would be left blank without a word.
	ofState      = regexp.MustCompile(`^[{~\s]*(?:(?:#|else )(?:if|unless|each|with)\s+)?(?:@state|@team|@index|@key|this\b|else\s*~?}}|/)`)
	hasVariables = regexp.MustCompile(`\{\{[^}]*@(?:state|team)`)
)

// parseFront reads the front matter into the given fields, and returns where the body starts.
func parseFront(path, content string, into fields) (f *promptFile, bodyAt int, err error) {
	f = &promptFile{path: path}
	start := opening.FindStringIndex(content)
	if start == nil {
		if key, _, _ := strings.Cut(strings.TrimSpace(content), ":"); into.Has(key) {
			return nil, 0, fmt.Errorf("%s:1: the front matter needs a line of --- before it and after it", path)
		}
		return f, 0, nil
	}
	// Blank lines in place of the opening keep YAML's line numbers the file's.
	skipped := strings.Repeat("\n", strings.Count(content[:start[1]], "\n"))
	end := closing.FindStringIndex(content[start[1]:])
	if end == nil {
		return nil, 0, fmt.Errorf("%s:%d: the front matter never ends; close it with a line of ---", path, len(skipped))
	}
	f.lines, err = strict.Decode(path, skipped+content[start[1]:start[1]+end[0]], into)
	return f, start[1] + end[1], err
}

func parsePrompt(path, content string, into fields, templated bool) (*promptFile, error) {
	f, bodyAt, err := parseFront(path, content, into)
	if err != nil {
		return nil, err
	}
	body := content[bodyAt:]
	blanked := harmless.ReplaceAllStringFunc(body, func(s string) string { return strings.Repeat(" ", len(s)) })
	for _, at := range variable.FindAllStringIndex(blanked, -1) {
		if !templated || !hasVariables.MatchString(blanked) || !ofState.MatchString(blanked[at[1]:]) {
			return nil, fmt.Errorf(`%s:%d: only an agent's prompt has template variables, and only as in {{@state.name}} and {{@team}}; write \{{ for the braces themselves`,
				path, 1+strings.Count(content[:bodyAt+at[1]], "\n"))
		}
	}
	f.body = strings.TrimSpace(harmless.ReplaceAllString(body, ""))
	if !hasVariables.MatchString(f.body) || !templated {
		f.body = strings.ReplaceAll(f.body, `\{{`, "{{")
	}
	return f, nil
}

// Prompt returns the instructions with the session's state and the team filled in. Both stay text, whatever they hold.
func (a *Agent) Prompt(state json.RawMessage, team *Team) (string, error) {
	if !hasVariables.MatchString(a.Instructions) {
		return a.Instructions, nil
	}
	if before, after, _ := strings.Cut(a.Instructions, "{{@team}}"); !strings.Contains(before+after, "{{") && before != a.Instructions {
		return before + team.roster() + after, nil // the built-in team's prompt, which need not pay for a template on each turn
	}
	template, err := raymond.Parse(a.Instructions)
	if err != nil {
		return "", fmt.Errorf("the prompt is no valid template: %s", text.Line(err.Error(), 200))
	}
	value, err := tools.DecodeState[any](state)
	if err != nil {
		return "", err
	}
	frame := raymond.NewDataFrame()
	frame.Set("state", value)
	frame.Set("team", team.roster())
	return template.ExecWith(nil, frame, &raymond.ExecOptions{NoEscape: true})
}

// roster lists the team's members with their descriptions, a line each.
func (t *Team) roster() string {
	lines := make([]string, len(t.Agents))
	for i, a := range t.Agents {
		lines[i] = fmt.Sprintf("- %s: %s", a.Name, a.Description)
	}
	return strings.Join(lines, "\n")
}
