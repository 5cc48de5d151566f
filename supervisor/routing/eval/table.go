package eval

import (
	"encoding/csv"
	"errors"
	"fmt"
	"strings"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/text"
)

// table says where a file's header is, and what it names.
type table struct {
	columns
	comma       rune
	line, width int
}

// findHeader looks for the row that names both columns, under any title, with any usual separator.
func (f Format) findHeader(content string) (t table, rest string, err error) {
	const furthest = 50
	// Failing that, the header is the first row that names one of them, or else the first of the widest rows.
	var likeliest []string
	halfFound := false
	for rest = content; rest != "" && t.line < furthest; {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		t.line++
		for _, t.comma = range ",;\t|" {
			row, _ := t.reader(line).Read() // a line that is no row is no header
			t.columns = f.findColumns(row)
			t.width = len(row)
			if t.found() {
				if err := f.checkColumns(t.columns, row); err != nil {
					return t, "", fmt.Errorf("line %d: %w", t.line, err)
				}
				return t, rest, nil
			}
			half := len(row) > 1 && (t.input >= 0 || t.agent >= 0)
			if !halfFound && (half || len(row) > max(1, len(likeliest))) {
				likeliest = row
				halfFound = half
			}
		}
	}
	if likeliest == nil {
		return t, "", errors.New("no row names the columns input and agent; add one at the top, or use JSON Lines")
	}
	return t, "", fmt.Errorf("no row names the columns input and agent: %w", f.missing(f.findColumns(likeliest), likeliest))
}

func (t table) reader(content string) *csv.Reader {
	r := csv.NewReader(strings.NewReader(content))
	r.Comma = t.comma
	r.FieldsPerRecord = -1
	r.TrimLeadingSpace = t.comma != '\t'
	return r
}

func (f Format) readTable(name, content string, add func(line int, c agents.Case) error) error {
	t, rest, err := f.findHeader(content)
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

func (t table) caseIn(row []string) (c agents.Case, err error) {
	if !text.Blank(strings.Join(row[min(t.width, len(row)):], "")) {
		return c, fmt.Errorf("the row has %d cells and the header %d; put text that holds %q in quotes", len(row), t.width, t.comma)
	}
	row = append(row, make([]string, t.width)...)
	c = agents.Case{Input: strings.TrimSpace(row[t.input]), Agents: agents.Labels{row[t.agent]}}
	if t.history < 0 || text.Blank(row[t.history]) {
		return c, nil
	}
	if err := text.Unmarshal([]byte(row[t.history]), &c.History); err != nil {
		return c, fmt.Errorf("history must be a JSON list of messages: %w", err)
	}
	return c, nil
}
