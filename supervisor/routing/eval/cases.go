package eval

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/text"
)

// Format says how to read someone's own export. The zero value finds the usual columns, whose labels must be agents.
type Format struct {
	// InputColumn and AgentColumn name a table's columns, or an object's keys.
	InputColumn, AgentColumn string
	Labels                   []Relabelling
}

// Read reads a team's cases from JSON Lines, a JSON list, or a table as a spreadsheet saves it. Errors give name and the line.
func (f Format) Read(name string, r io.Reader, team *agents.Team) (cases []agents.Case, err error) {
	content, err := text.Read(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	resolved := map[string][]string{} // a large export has the same few labels many times
	add := func(line int, c agents.Case) (err error) {
		labels := c.Agents
		c.Agents = nil
		for _, label := range labels {
			if resolved[label] == nil {
				resolved[label], err = f.agentsOf(label, team)
			}
			if err != nil {
				return err
			}
			for _, agent := range resolved[label] {
				if !slices.Contains(c.Agents, agent) {
					c.Agents = append(c.Agents, agent)
				}
			}
		}
		c.Source = fmt.Sprintf("%s:%d", filepath.Base(name), line)
		err = team.Check(&c)
		cases = append(cases, c)
		return err
	}
	addObject := func(line int, o object) error {
		c, err := f.caseOf(o)
		if err != nil {
			return err
		}
		return add(line, c)
	}
	start := strings.TrimSpace(content)
	switch {
	case strings.HasPrefix(start, "[") && (json.Valid([]byte(start)) || strings.EqualFold(filepath.Ext(name), ".json")):
		err = readList(name, content, addObject)
	case strings.HasPrefix(start, "{") || strings.EqualFold(filepath.Ext(name), ".jsonl"):
		err = text.JSONLines(name, strings.NewReader(content), addObject)
	default:
		err = f.readTable(name, content, add)
	}
	if err == nil && len(cases) == 0 {
		err = fmt.Errorf("%s has no cases", name)
	}
	return cases, err
}

// object is a case in JSON, whose keys may be anyone's.
type object map[string]json.RawMessage

func readList(name, content string, each func(line int, o object) error) error {
	decoder := json.NewDecoder(strings.NewReader(content))
	_, _ = decoder.Token() // it is the list's opening bracket
	line := 1
	counted := 0
	for decoder.More() {
		var raw json.RawMessage
		var o object
		err := decoder.Decode(&raw)
		start := int(decoder.InputOffset()) - len(raw)
		line += strings.Count(content[counted:start], "\n")
		counted = start
		if err == nil {
			err = json.Unmarshal(raw, &o)
		}
		if err == nil {
			err = each(line, o)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", name, line, err)
		}
	}
	if _, err := decoder.Token(); err != nil {
		return fmt.Errorf("%s: the list never ends", name)
	}
	return nil
}

func (f Format) caseOf(o object) (c agents.Case, err error) {
	keys := slices.Sorted(maps.Keys(o))
	at := f.findColumns(keys)
	if !at.found() {
		return c, cmp.Or(text.Misspelt(keys, []string{"input", "agent"}), f.missing(at, keys))
	}
	if err := f.checkColumns(at, keys); err != nil {
		return c, err
	}
	if json.Unmarshal(o[keys[at.input]], &c.Input) != nil {
		return c, fmt.Errorf("%s must be text", keys[at.input])
	}
	label := bytes.TrimSpace(o[keys[at.agent]])
	if json.Unmarshal(label, new(float64)) == nil && string(label) != "null" { // data sets often number their labels
		c.Agents = agents.Labels{string(label)}
	} else if err := json.Unmarshal(label, &c.Agents); err != nil {
		return c, err
	}
	if at.history >= 0 {
		err = text.Unmarshal(o[keys[at.history]], &c.History)
	}
	return c, err
}
