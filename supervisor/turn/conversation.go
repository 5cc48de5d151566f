package turn

import (
	"slices"
	"strings"
	"time"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/knowledge/rank"
)

// Answer is what one agent said in a turn.
type Answer struct {
	Agent string `json:"agent,omitempty"`
	Text  string `json:"text"`
	// Error is why the agent stopped, in which case Text may be partial.
	Error string `json:"error,omitempty"`
	// Time is set on imported answers, which may have come long after the message.
	Time time.Time `json:"time,omitzero"`
}

// Exchange is what was said in one turn. Imported turns may lack either side.
type Exchange struct {
	// Turn counts from 1 along the conversation's path.
	Turn    int       `json:"turn"`
	Time    time.Time `json:"time,omitzero"`
	Input   string    `json:"input"`
	Answers []Answer  `json:"answers,omitempty"`
	Status  Status    `json:"status"`
}

// Text joins the answers in the order in which they were shown.
func (e Exchange) Text() string {
	var texts []string
	for _, a := range e.Answers {
		if a.Text != "" {
			texts = append(texts, a.Text)
		}
	}
	return strings.Join(texts, "\n\n")
}

// Agents lists those who were asked, each once.
func (e Exchange) Agents() []string {
	agents := []string{}
	for _, a := range e.Answers {
		if a.Agent != "" && !slices.Contains(agents, a.Agent) {
			agents = append(agents, a.Agent)
		}
	}
	return agents
}

// Agent is the first of [Exchange.Agents], or "".
func (e Exchange) Agent() string {
	if agents := e.Agents(); len(agents) > 0 {
		return agents[0]
	}
	return ""
}

// Summary stands for a conversation's turns from the first to Through.
type Summary struct {
	Through int    `json:"through"`
	Text    string `json:"text"`
}

// Conversation is the part of a session that is at hand for a turn: the newest
// summary, and the latest turns in order. They may overlap or leave a gap.
type Conversation struct {
	Summary Summary
	Turns   []Exchange
}

// Last returns the latest turn, which is the zero value if there is none.
func (c Conversation) Last() Exchange {
	if len(c.Turns) == 0 {
		return Exchange{}
	}
	return c.Turns[len(c.Turns)-1]
}

// LastAnswer returns the latest answer at hand, which is the zero value if there is none.
func (c Conversation) LastAnswer() Answer {
	for _, e := range slices.Backward(c.Turns) {
		if n := len(e.Answers); n > 0 {
			return e.Answers[n-1]
		}
	}
	return Answer{}
}

// Clipped returns the conversation with no message longer than size bytes.
func (c Conversation) Clipped(size int) Conversation {
	c.Turns = slices.Clone(c.Turns)
	for i, e := range c.Turns {
		c.Turns[i].Input = text.Clip(e.Input, size)
		c.Turns[i].Answers = slices.Clone(e.Answers)
		for j, a := range e.Answers {
			c.Turns[i].Answers[j].Text = text.Clip(a.Text, size)
		}
	}
	return c
}

// After returns the turns at hand that come after turn n.
func (c Conversation) After(n int) []Exchange {
	i, _ := slices.BinarySearchFunc(c.Turns, n+1, func(e Exchange, n int) int { return e.Turn - n })
	return c.Turns[i:]
}

// Through returns the turns at hand up to and with turn n.
func (c Conversation) Through(n int) []Exchange { return c.Turns[:len(c.Turns)-len(c.After(n))] }

// Limits is what has been learned about a model on one server.
type Limits struct {
	// Window is the most tokens that a call may plan for, or 0 if unknown.
	Window int `json:"window,omitempty"`
	// Ceiling is the most tokens that could work. It exceeds Window where that
	// is only a guess from a refusal that gave no figure.
	Ceiling int `json:"ceiling,omitempty"`
	// Ratio is the model's tokens to one of our estimate's.
	Ratio float64 `json:"ratio,omitempty"`
	// ReadRate is how many uncached prompt tokens the model reads a second.
	ReadRate float64 `json:"read_rate,omitempty"`
	// Quirks lists what the model has turned out to refuse or to need.
	Quirks string `json:"quirks,omitempty"`
}

// Vectors say what the two sides of a turn mean, to one encoder.
type Vectors struct {
	Turn     int
	Snapshot string
	// Each side has the vector of its whole message, and then one for each part if it has several.
	Input, Answer []rank.Vector
}
