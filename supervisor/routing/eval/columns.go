package eval

import (
	"fmt"
	"slices"
	"strings"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/internal/words"
)

// columns are the places of a case's parts among a table's columns or an object's keys, or -1.
type columns struct{ input, agent, history int }

// normal makes "Customer Message", customer_message and customer-message the same.
func normal(name string) string { return strings.Join(words.Split(name), " ") }

// findColumns looks among names for the format's columns, or else the usual ones.
func (f Format) findColumns(names []string) columns {
	find := func(chosen string, usual ...string) int {
		if chosen != "" {
			usual = []string{chosen}
		}
		for _, wanted := range usual {
			at := slices.IndexFunc(names, func(name string) bool { return normal(name) == normal(wanted) })
			if at >= 0 {
				return at
			}
		}
		return -1
	}
	return columns{
		input:   find(f.InputColumn, "input", "message", "text", "utterance", "query", "question"),
		agent:   find(f.AgentColumn, "agent", "agents", "expected", "label", "category", "intent"),
		history: find("", "history"),
	}
}

func (c columns) found() bool { return c.input >= 0 && c.agent >= 0 }

// checkColumns fails if the columns could be others than those found.
func (f Format) checkColumns(c columns, names []string) error {
	for _, at := range []int{c.input, c.agent} {
		if slices.ContainsFunc(names[at+1:], func(name string) bool { return normal(name) == normal(names[at]) }) {
			return fmt.Errorf("it names a column twice, %q; rename one", names[at])
		}
	}
	if c.input == c.agent {
		return fmt.Errorf("the message and the agent cannot both be in %q", names[c.input])
	}
	return text.Misspelt(names, []string{"history"})
}

// missing says which column is not among names, and what to do.
func (f Format) missing(c columns, names []string) error {
	what := "message"
	flag := "--input-column"
	chosen := f.InputColumn
	if c.input >= 0 {
		what = "agent"
		flag = "--agent-column"
		chosen = f.AgentColumn
	}
	if chosen != "" {
		return fmt.Errorf("%s: there is no column %q (%s)", flag, chosen, text.Hint(chosen, names))
	}
	return fmt.Errorf("no column has a usual name for the %s; name one with %s (%s)", what, flag, text.Hint("", names))
}
