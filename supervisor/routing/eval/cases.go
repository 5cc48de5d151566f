package eval

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/usher/usher/internal/text"

	"github.com/usher/usher/agents"
)

// Read reads cases from JSON Lines, or from a table as a spreadsheet saves it,
// and passes each to check. Errors give name and the line.
func Read(name string, r io.Reader, check func(*agents.Case) error) (cases []agents.Case, err error) {
	content, err := text.Read(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	add := func(line int, c agents.Case) error {
		c.Source = fmt.Sprintf("%s:%d", filepath.Base(name), line)
		err := check(&c)
		cases = append(cases, c)
		return err
	}
	if strings.HasPrefix(strings.TrimSpace(content), "{") || strings.EqualFold(filepath.Ext(name), ".jsonl") {
		err = text.JSONLines(name, strings.NewReader(content), add)
	} else {
		err = readTable(name, content, add)
	}
	if err == nil && len(cases) == 0 {
		err = fmt.Errorf("%s has no cases", name)
	}
	return cases, err
}

// table says where a file's header is, and what it names.
type table struct {
	comma                 rune
	line, width           int
	input, agent, history int
}

// findHeader looks for the row that names both columns, under any title, with any usual separator.
func findHeader(content string) (t table, rest string, err error) {
	for rest = content; rest != "" && t.line < 50; {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		t.line++
		for _, t.comma = range ",;\t|" {
			row, _ := t.reader(line).Read() // a line that is no row is no header
			for i, cell := range row {
				row[i] = strings.ToLower(strings.TrimSpace(cell))
			}
			t.input = column(row, "input", "message", "text", "utterance")
			t.agent = column(row, "agent", "agents", "expected", "label")
			t.history = column(row, "history")
			t.width = len(row)
			if t.input < 0 || t.agent < 0 {
				continue
			}
			if slices.Contains(row[t.input+1:], row[t.input]) || slices.Contains(row[t.agent+1:], row[t.agent]) {
				return t, "", fmt.Errorf("line %d names a column twice; rename one", t.line)
			}
			return t, rest, text.Misspelt(row, []string{"history"})
		}
	}
	return t, "", errors.New("no row names the columns input and agent; add one at the top, or use JSON Lines")
}

// column returns the place of the first of names that row has, or -1.
func column(row []string, names ...string) int {
	for _, name := range names {
		if at := slices.Index(row, name); at >= 0 {
			return at
		}
	}
	return -1
}

func (t table) reader(content string) *csv.Reader {
	r := csv.NewReader(strings.NewReader(content))
	r.Comma = t.comma
	r.FieldsPerRecord = -1
	r.TrimLeadingSpace = t.comma != '\t'
	return r
}

func readTable(name, content string, add func(line int, c agents.Case) error) error {
	t, rest, err := findHeader(content)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for rows := t.reader(rest); ; {
		row, err := rows.Read()
		if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("%s:%d: %w; put the cell in quotes, and double those inside it", name, t.line+fault.StartLine, fault.Err)
		} else if row == nil { // the end, since a string cannot fail to be read
			return nil
		}
		if text.Blank(strings.Join(row, "")) {
			continue
		}
		line, _ := rows.FieldPos(0)
		c, err := t.caseIn(row)
		if err == nil {
			err = add(t.line+line, c)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", name, t.line+line, err)
		}
	}
}

var agentName = regexp.MustCompile(`[^\s\x{a0},;|+\[\]"']+`)

func (t table) caseIn(row []string) (c agents.Case, err error) {
	if !text.Blank(strings.Join(row[min(t.width, len(row)):], "")) {
		return c, fmt.Errorf("the row has %d cells and the header %d; put text that holds %q in quotes", len(row), t.width, t.comma)
	}
	row = append(row, make([]string, t.width)...)
	c = agents.Case{Input: strings.TrimSpace(row[t.input]), Agents: agentName.FindAllString(row[t.agent], -1)}
	if t.history < 0 || text.Blank(row[t.history]) {
		return c, nil
	}
	if err := text.Unmarshal([]byte(row[t.history]), &c.History); err != nil {
		return c, fmt.Errorf("history must be a JSON list of messages: %w", err)
	}
	return c, nil
}
