package turn

import (
	"cmp"
	"reflect"
)

// Figures are what statistics need of a turn. They are stored beside its record, which takes far longer to read.
type Figures struct {
	Status Status  `json:"status"`
	By     Decider `json:"by,omitempty"`
	// Corrected is set if the user overruled an earlier choice.
	Corrected bool     `json:"corrected,omitempty"`
	Agents    []string `json:"agents,omitempty"`
	Usage     Usage    `json:"usage,omitzero"`
	// Routing is the part of Usage that went on asking a model who answers. It is nil if none was asked.
	Routing *Usage `json:"routing,omitempty"`
	// Shares are the parts of Usage that went on each answer. Read them with [Figures.AgentShares].
	Shares       []Share `json:"shares,omitzero"`
	FirstTokenMS float64 `json:"first,omitempty"`
	TotalMS      float64 `json:"total,omitempty"`
}

// Share is what one agent's answer took.
type Share struct {
	Agent string `json:"agent"`
	Usage Usage  `json:"usage"`
}

// Figures sums up the record.
func (r *Record) Figures() Figures {
	f := Figures{
		Status: r.Status, By: r.Route.By, Corrected: r.Route.Corrected, Agents: r.Agents(),
		Usage: r.Usage, Shares: []Share{}, FirstTokenMS: r.FirstTokenMS, TotalMS: r.TotalMS,
	}
	Walk(r.Steps, func(step *Step) {
		if step.Kind == RouteStep && step.Steps != nil {
			f.Routing = cmp.Or(f.Routing, new(Usage))
			f.Routing.Add(step.Spent())
		}
	})
	for _, step := range Answering(r.Steps) {
		f.Shares = append(f.Shares, Share{Agent: cmp.Or(step.Agent, r.Agent()), Usage: step.Spent()})
	}
	if reflect.DeepEqual(f.Shares, f.wholeShare()) { // as in most turns, which are then shorter to store and to read
		f.Shares = nil
	}
	return f
}

// AgentShares returns what each of the turn's answers took.
func (f Figures) AgentShares() []Share {
	if f.Shares == nil {
		return f.wholeShare()
	}
	return f.Shares
}

// wholeShare gives all the usage to the turn's first agent.
func (f Figures) wholeShare() []Share {
	if len(f.Agents) == 0 {
		return []Share{}
	}
	return []Share{{Agent: f.Agents[0], Usage: f.Usage}}
}
