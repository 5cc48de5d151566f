package agents

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/usher/usher/internal/strict"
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
)

// parsePrompt reads the front matter into the given fields.
func parsePrompt(path, content string, into fields) (*promptFile, error) {
	f := &promptFile{path: path}
	bodyAt := 0
	if start := opening.FindStringIndex(content); start != nil {
		// Blank lines in place of the opening keep YAML's line numbers the file's.
		skipped := strings.Repeat("\n", strings.Count(content[:start[1]], "\n"))
		end := closing.FindStringIndex(content[start[1]:])
		if end == nil {
			return nil, fmt.Errorf("%s:%d: the front matter never ends; close it with a line of ---", path, len(skipped))
		}
		var err error
		if f.lines, err = strict.Decode(path, skipped+content[start[1]:start[1]+end[0]], into); err != nil {
			return nil, err
		}
		bodyAt = start[1] + end[1]
	} else if key, _, _ := strings.Cut(strings.TrimSpace(content), ":"); into[strings.ToLower(key)] != nil {
		return nil, fmt.Errorf("%s:1: the front matter needs a line of --- before it and after it", path)
	}

	body := content[bodyAt:]
	blanked := harmless.ReplaceAllStringFunc(body, func(s string) string { return strings.Repeat(" ", len(s)) })
	if at := variable.FindStringIndex(blanked); at != nil {
		return nil, fmt.Errorf(`%s:%d: a prompt has no template variables; write \{{ for the braces themselves`,
			path, 1+strings.Count(content[:bodyAt+at[1]], "\n"))
	}
	f.body = strings.TrimSpace(strings.ReplaceAll(harmless.ReplaceAllString(body, ""), `\{{`, "{{"))
	return f, nil
}
