package agents

import (
	"encoding/json"
	"errors"
	"slices"
)

// Case is a message and the agents that should answer it.
type Case struct {
	Input   string    `json:"input"`
	Agents  Labels    `json:"agent"`
	History []Message `json:"history,omitempty"`
	// ModelWritten marks an example that no person wrote. Such examples are more alike than people's, so the router is less sure by them.
	ModelWritten bool `json:"model_written,omitempty"`
	// Source says where the case is from, such as a file and a line.
	Source string `json:"-"`
}

// Labels are agents' names. In JSON, one stands alone and several are a list.
type Labels []string

// UnmarshalJSON takes a name or a list of names.
func (l *Labels) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, &one) == nil {
		*l = Labels{one}
		return nil
	}
	if json.Unmarshal(data, (*[]string)(l)) != nil {
		return errors.New("agent must be a name or a list of names")
	}
	return nil
}

// MarshalJSON writes a single name without a list.
func (l Labels) MarshalJSON() ([]byte, error) {
	if len(l) == 1 {
		return json.Marshal(l[0])
	}
	return json.Marshal([]string(l))
}

// Within returns the case as the team at prefix knows it, or false if it is for outsiders.
func (c Case) Within(prefix string) (Case, bool) {
	var labels Labels
	for _, agent := range c.Agents {
		if name := Member(prefix, agent); name != "" && !slices.Contains(labels, name) {
			labels = append(labels, name)
		}
	}
	c.Agents = labels
	c.History = slices.Clone(c.History)
	for i, m := range c.History {
		c.History[i].Agent = Member(prefix, m.Agent)
	}
	return c, labels != nil
}

// Under returns a case of the team at prefix as the team above it writes it.
func (c Case) Under(prefix string) Case {
	c.Source = prefix + c.Source
	c.Agents = slices.Clone(c.Agents)
	c.History = slices.Clone(c.History)
	for i, agent := range c.Agents {
		c.Agents[i] = prefix + agent
	}
	for i, m := range c.History {
		if m.Agent != "" {
			c.History[i].Agent = prefix + m.Agent
		}
	}
	return c
}
