package agents

import (
	"fmt"
	"slices"
	"strings"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/strict"
)

type fields = strict.Fields

// promptFile is a Dotprompt file. Genkit's own reader would take broken front
// matter for prompt text, and drop our keys.
type promptFile struct {
	path  string
	lines map[string]int
	// body is all that follows the front matter, and starts on bodyLine.
	body     string
	bodyLine int
}

// has reports whether the front matter has one of the keys.
func (f *promptFile) has(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return f.lines[key] > 0 })
}

func (f *promptFile) errorAt(key, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", f.path, max(1, f.lines[key]), fmt.Sprintf(format, args...))
}

var (
	opening = lazy.Regexp(`\A(?:\s*#[^\n]*\n)*\s*---[ \t]*\n`)
	closing = lazy.Regexp(`(?m)^---[ \t]*$`)
	comment = lazy.Regexp(`(?s)\{\{!--.*?--\}\}|\{\{!.*?\}\}`)
	// harmless are the parts of a template that need no data: comments and the system role.
	harmless = lazy.Regexp(comment().String() + `|\{\{\s*role\s+["']system["']\s*\}\}`)
	variable = lazy.Regexp(`(^|[^\\])\{\{`)
)

// parseFront reads the front matter into the given fields. With faults in single keys, it returns both the file and them.
func parseFront(path, content string, into fields) (*promptFile, error) {
	f := &promptFile{path: path, body: content, bodyLine: 1}
	start := opening().FindStringIndex(content)
	if start == nil {
		if key, _, _ := strings.Cut(strings.TrimSpace(content), ":"); into.Has(key) {
			return nil, fmt.Errorf("%s:1: the front matter needs a line of --- before it and after it", path)
		}
		return f, nil
	}
	// Blank lines in place of the opening keep YAML's line numbers the file's.
	skipped := strings.Repeat("\n", strings.Count(content[:start[1]], "\n"))
	end := closing().FindStringIndex(content[start[1]:])
	if end == nil {
		return nil, fmt.Errorf("%s:%d: the front matter never ends; close it with a line of ---", path, len(skipped))
	}
	lines, err := strict.Decode(path, skipped+content[start[1]:start[1]+end[0]], into)
	if lines == nil && err != nil {
		return nil, err
	}
	f.lines = lines
	f.body = content[start[1]+end[1]:]
	f.bodyLine += strings.Count(content[:start[1]+end[1]], "\n")
	return f, err
}

// plainBody returns a body that is no template as its text. At is where it has a template's braces, or -1.
func plainBody(body string) (plain string, at int) {
	blanked := harmless().ReplaceAllStringFunc(body, func(s string) string { return strings.Repeat(" ", len(s)) })
	if found := variable().FindStringIndex(blanked); found != nil {
		return "", found[1]
	}
	return strings.ReplaceAll(strings.TrimSpace(harmless().ReplaceAllString(body, "")), `\{{`, "{{"), -1
}
