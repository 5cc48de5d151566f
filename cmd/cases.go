package cmd

import (
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor/routing/eval"
)

// casesOptions say how eval and tune read someone's own export.
type casesOptions struct {
	inputColumn, agentColumn string
	labels                   []string
}

func (o *casesOptions) register(f *pflag.FlagSet) {
	f.StringVar(&o.inputColumn, "input-column", "", "the `column` with the message (default input, message, text, utterance, query or question)")
	f.StringVar(&o.agentColumn, "agent-column", "", "the `column` with the agent (default agent, expected, label, category or intent)")
	f.StringArrayVar(&o.labels, "label", nil, "give a label to an agent, as `OLD=AGENT`; OLD may be a list with commas, and may have *")
}

func (a *app) readCases(path string, team *agents.Team, o casesOptions) ([]agents.Case, error) {
	labels, err := eval.ParseRelabellings(o.labels, team)
	if err != nil {
		return nil, usage(fmt.Errorf("--label: %w", err))
	}
	f := a.in
	if path != "-" {
		f, err = os.Open(path)
		if err != nil {
			return nil, usage(err)
		}
		defer f.Close()
	}
	cases, err := eval.Format{InputColumn: o.inputColumn, AgentColumn: o.agentColumn, Labels: labels}.Read(path, f, team)
	if err == nil {
		a.noteForeignCases(team, cases)
	}
	return cases, usage(err)
}
