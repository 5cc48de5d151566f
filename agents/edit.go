package agents

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/usher/usher/internal/text"
)

// Change is a new content for one of a team's files. Both texts have Unix line ends.
type Change struct {
	Name, Old, New string
	crlf           bool
}

// Changes returns the edits that give the loaded team t the routing of next: its
// descriptions, routing prompt, threshold, trust and further cases. All else in
// the files stays as it is, comments too.
func (t *Team) Changes(next *Team) ([]Change, error) {
	e := &editor{team: t}
	for i, a := range next.Agents {
		name := t.fileOf(a.Name)
		was := t.Agents[i]
		if was.Team != nil {
			name = path.Join(was.Team.folder, supervisorFile)
			inner, errInner := was.Team.Changes(a.Team)
			for _, c := range inner {
				c.Name = path.Join(was.Team.folder, c.Name)
				e.changes = append(e.changes, c)
			}
			e.err = cmp.Or(e.err, errInner)
		}
		if a.Description != was.Description {
			e.edit(name, func(s string) string { return setKey(s, "description", a.Description) })
		}
	}
	e.edit(supervisorFile, func(s string) string {
		if next.Threshold != t.Threshold {
			s = setKey(s, "threshold", next.Threshold)
		}
		if next.Trust != nil && (t.Trust == nil || *t.Trust != *next.Trust) {
			s = setKey(s, "trust", *next.Trust)
		}
		if next.Routing != t.Routing {
			s = setBody(s, next.Routing)
		}
		return s
	})
	e.edit(casesFile, func(s string) string {
		var lines bytes.Buffer
		encoder := json.NewEncoder(&lines)
		encoder.SetEscapeHTML(false)
		for _, c := range next.Cases[len(t.Cases):] {
			e.err = cmp.Or(e.err, encoder.Encode(c))
		}
		if lines.Len() == 0 {
			return s
		}
		return text.Append(s, lines.String())
	})
	return e.changes, e.err
}

// editor gathers changes to a team's files, and the first error in reading them.
type editor struct {
	team    *Team
	changes []Change
	err     error
}

// edit changes a file, after any earlier edits of it, and returns its name as that is spelt on disk.
func (e *editor) edit(name string, change func(string) string) string {
	c, err := e.team.open(name)
	e.err = cmp.Or(e.err, err)
	c.New = c.Old
	at := slices.IndexFunc(e.changes, func(other Change) bool { return other.Name == c.Name })
	if at >= 0 {
		e.changes[at].New = change(e.changes[at].New)
		return c.Name
	}
	c.New = change(c.Old)
	if c.New != c.Old {
		e.changes = append(e.changes, c)
	}
	return c.Name
}

// open reads a file of the team, whatever the case of its name. One that is not there is empty.
func (t *Team) open(name string) (Change, error) {
	c := Change{Name: name}
	if t.files == nil {
		return c, errors.New("the team was not loaded from files")
	}
	entries, err := fs.ReadDir(t.files, path.Dir(name))
	at := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return NormalName(e.Name()) == NormalName(path.Base(name)) })
	if at < 0 {
		return c, err
	}
	c.Name = path.Join(path.Dir(name), entries[at].Name())
	data, err := fs.ReadFile(t.files, c.Name)
	if err == nil {
		c.crlf = bytes.ContainsRune(data, '\r')
		c.Old, err = text.Read(bytes.NewReader(data))
	}
	return c, err
}

// CasesFile is the path of the team's examples.jsonl, which need not exist.
func (t *Team) CasesFile() string {
	c, _ := t.open(casesFile) // it has the name in any case
	return filepath.Join(t.Dir, c.Name)
}

// HeldOutCases returns the team's cases.jsonl, if it has one: cases to measure it with, which teach it nothing.
func (t *Team) HeldOutCases() string {
	c, _ := t.open(heldOutFile)
	return c.Old
}

// SetHeldOutCases returns the change, if it is one, that gives the team's cases.jsonl a content.
func (t *Team) SetHeldOutCases(content string) ([]Change, error) {
	e := &editor{team: t}
	e.edit(heldOutFile, func(string) string { return content })
	return e.changes, e.err
}

// Save writes changes to the team's folder, each file whole or not at all.
func (t *Team) Save(changes []Change) error {
	if t.Dir == "" {
		return errors.New("the team has no folder")
	}
	for _, c := range changes {
		if c.crlf {
			c.New = strings.ReplaceAll(c.New, "\n", "\r\n")
		}
		if err := text.Replace(filepath.Join(t.Dir, c.Name), c.New); err != nil {
			return err
		}
	}
	return nil
}

// split returns a prompt file's opening, its front matter and all from the closing line on.
func split(content string) (before, front, after string) {
	start := opening().FindStringIndex(content)
	if start == nil {
		return "---\n", "", "---\n" + content
	}
	closed := closing().FindStringIndex(content[start[1]:])
	if closed == nil { // the file has been broken since it was loaded, and stays so
		return content, "", ""
	}
	end := start[1] + closed[0]
	return content[:start[1]], content[start[1]:end], content[end:]
}

// setKey replaces the lines of one key in the front matter, or adds it.
func setKey(content, key string, value any) string {
	before, front, after := split(content)
	if yaml.Unmarshal([]byte(front), new(yaml.Node)) != nil {
		front = quoteDescription(front)
	}
	line, _ := yaml.Marshal(map[string]any{key: value}) // a string, a number or a list of strings cannot fail
	var document yaml.Node
	if yaml.Unmarshal([]byte(front), &document) != nil || len(document.Content) == 0 {
		return before + front + string(line) + after
	}
	if mapping := document.Content[0]; mapping.Style == yaml.FlowStyle { // in {a: 1, b: 2}, a key's line holds others too
		mapping.Style = 0
		lines, _ := yaml.Marshal(&document) // it has just been read
		if len(mapping.Content) == 0 {
			lines = nil
		}
		return setKey(before+string(lines)+after, key, value)
	}
	for pair := range slices.Chunk(document.Content[0].Content, 2) {
		if !strings.EqualFold(pair[0].Value, key) {
			continue
		}
		lines := slices.Collect(strings.Lines(front))
		first := pair[0].Line - 1
		last := pair[0].Line - 1
		// The value goes on for as long as lines are blank, or indented further than its key, or are a list's items.
		for i := first + 1; i < len(lines) && strings.Trim(text.Head(lines[i], pair[0].Column), " \t\n-") == ""; i++ {
			if trimmed := strings.TrimSpace(lines[i]); trimmed != "" && (trimmed[0] != '#' || pair[1].Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0) {
				last = i
			}
		}
		replaced := strings.TrimSpace(string(bytes.TrimSpace(line)) + " " + cmp.Or(pair[1].LineComment, pair[0].LineComment))
		return before + strings.Join(slices.Replace(lines, first, last+1, strings.Repeat(" ", pair[0].Column-1)+replaced+"\n"), "") + after
	}
	return before + front + string(line) + after
}

// replaceKey is setKey for a key that the file has already.
func replaceKey(content, key string, value any) string {
	_, front, _ := split(content)
	if !regexp.MustCompile(`(?im)^\s*` + key + `\s*:`).MatchString(front) {
		return content
	}
	return setKey(content, key, value)
}

// flowList is a list that is written on one line.
func flowList(items []string) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, item := range items {
		list.Content = append(list.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: item})
	}
	return list
}

// setBody replaces the prompt, and keeps the comments that were in it.
func setBody(content, body string) string {
	before, front, after := split(content)
	parts := append(comment().FindAllString(after, -1), strings.ReplaceAll(body, "{{", `\{{`))
	return before + front + "---\n" + strings.Join(parts, "\n") + "\n"
}
