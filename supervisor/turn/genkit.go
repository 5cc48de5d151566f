package turn

import (
	"encoding/json"
	"time"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
)

// tags are the metadata of the messages in a Genkit session's state.
type tags struct {
	Turn   int       `json:"turn"`
	Time   time.Time `json:"time"`
	Status Status    `json:"status"`
	Agent  string    `json:"agent"`
	Error  string    `json:"error"`
	// Summary is the last turn that the message summarizes.
	Summary int `json:"summary"`
}

// Messages writes the conversation as the messages of a Genkit session.
func (c Conversation) Messages() []*ai.Message {
	var messages []*ai.Message
	add := func(role ai.Role, text string, metadata map[string]any) {
		messages = append(messages, ai.NewMessage(role, metadata, ai.NewTextPart(text)))
	}
	if c.Summary.Text != "" {
		add(ai.RoleUser, c.Summary.Text, map[string]any{"summary": c.Summary.Through})
	}
	for _, e := range c.Turns {
		if e.Input != "" {
			add(ai.RoleUser, e.Input, map[string]any{"turn": e.Turn, "time": e.Time, "status": e.Status})
		}
		for _, a := range e.Answers {
			metadata := map[string]any{"agent": a.Agent}
			if a.Error != "" {
				metadata["error"] = a.Error
			}
			if a.Text != "" {
				add(ai.RoleModel, a.Text, metadata)
			}
		}
	}
	return messages
}

// FromMessages reads a Genkit session's messages. A client may have written
// them, so tags are optional and only the user's and the model's text counts.
func FromMessages(messages []*ai.Message) Conversation {
	var c Conversation
	for _, m := range messages {
		if m == nil || Blank(m.Text()) {
			continue
		}
		t := tagsOf(m)
		next := Exchange{Turn: max(t.Turn, c.Last().Turn+1, c.Summary.Through+1), Time: t.Time, Status: t.Status}
		switch {
		case t.Summary > 0 && len(c.Turns) == 0:
			c.Summary = Summary{Through: t.Summary, Text: m.Text()}
		case m.Role == ai.RoleUser:
			next.Input = m.Text()
			c.Turns = append(c.Turns, next)
		case m.Role == ai.RoleModel:
			if len(c.Turns) == 0 {
				c.Turns = append(c.Turns, next)
			}
			last := &c.Turns[len(c.Turns)-1]
			last.Answers = append(last.Answers, Answer{Agent: t.Agent, Text: m.Text(), Error: t.Error})
		}
	}
	return c
}

func tagsOf(m *ai.Message) (t tags) {
	if data, err := json.Marshal(m.Metadata); err == nil {
		_ = json.Unmarshal(data, &t) // a tag of the wrong type is as good as none
	}
	return t
}

// AgentFinishReason is the finish reason in Genkit's words, which have no step limit.
func (o Outcome) AgentFinishReason() aix.AgentFinishReason {
	if o.FinishReason == StepLimit {
		return aix.AgentFinishReasonOther
	}
	return aix.AgentFinishReason(o.FinishReason)
}
