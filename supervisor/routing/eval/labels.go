package eval

import (
	"fmt"
	"path"
	"strings"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/lazy"
)

// Relabelling gives an export's label to an agent.
type Relabelling struct {
	// Label may have * for any text, as in card_*.
	Label, Agent string
}

// ParseRelabellings reads settings such as refund=billing, or refund,invoice=billing.
func ParseRelabellings(settings []string, team *agents.Team) (all []Relabelling, err error) {
	for _, setting := range settings {
		var labels []string
		for part := range strings.SplitSeq(setting, ",") {
			before, after, ok := strings.CutLast(part, "=")
			if !ok {
				labels = append(labels, part)
				continue
			}
			agent, err := team.Path(after)
			if err != nil {
				return nil, err
			}
			labels = append(labels, before)
			if len(labels) > 1 { // the commas may also be part of one label
				labels = append(labels, strings.Join(labels, ","))
			}
			for _, label := range labels {
				all = append(all, Relabelling{Label: label, Agent: agent})
			}
			labels = nil
		}
		if labels != nil {
			return nil, fmt.Errorf("%q names no agent; write it like refund=billing", setting)
		}
	}
	return all, nil
}

// relabelled returns the agent that a label is given to, or "". A whole label comes before a pattern, and a pattern never takes an agent's own name.
func (f Format) relabelled(label string, team *agents.Team) string {
	label = agents.NormalName(label)
	for _, r := range f.Labels {
		if agents.NormalName(r.Label) == label {
			return r.Agent
		}
	}
	if _, err := team.Path(label); err == nil || label == "" {
		return ""
	}
	for _, r := range f.Labels {
		if matches(agents.NormalName(r.Label), label) {
			return r.Agent
		}
	}
	return ""
}

// matches reports whether a label fits a pattern in which * stands for any text, and all else for itself.
func matches(pattern, label string) bool {
	plain := strings.NewReplacer("/", "\x00", `\`, `\\`, "[", `\[`, "?", `\?`)
	matched, _ := path.Match(plain.Replace(pattern), strings.ReplaceAll(label, "/", "\x00")) // all that could make it malformed is escaped
	return matched
}

var (
	listItem  = lazy.Regexp(`[^,;|+\[\]"']+`)
	separator = lazy.Regexp(`[\s\x{a0}_-]+`)
)

// agentsOf returns the agents that a label or a table's cell stands for. It may be a list, and "Credit cards" will do for credit_cards.
func (f Format) agentsOf(label string, team *agents.Team) ([]string, error) {
	if agent := f.agentOf(label, team); agent != "" && !strings.ContainsAny(label, ",;|+") {
		return []string{agent}, nil
	}
	for _, r := range f.Labels {
		if agents.NormalName(r.Label) == agents.NormalName(label) {
			return []string{r.Agent}, nil
		}
	}
	var found []string
	for _, item := range listItem().FindAllString(label, -1) {
		names := []string{item}
		if f.agentOf(item, team) == "" {
			names = strings.Fields(item)
		}
		for _, name := range names {
			agent := f.agentOf(name, team)
			if agent == "" {
				_, err := team.Path(item)
				return nil, fmt.Errorf("%w; --label %q gives a label to an agent", err, strings.TrimSpace(item)+"=AGENT")
			}
			found = append(found, agent)
		}
	}
	return found, nil
}

// agentOf returns the one agent that a label stands for, or "".
func (f Format) agentOf(label string, team *agents.Team) string {
	if agent := f.relabelled(label, team); agent != "" {
		return agent
	}
	label = strings.TrimSpace(label)
	for _, spelling := range []string{label, separator().ReplaceAllString(label, "_"), separator().ReplaceAllString(label, "-")} {
		if agent, err := team.Path(spelling); err == nil {
			return agent
		}
	}
	return ""
}
