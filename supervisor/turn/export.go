package turn

import (
	"fmt"
	"time"

	"github.com/usher/usher/agents"
)

// Messages lists what was said in the turn.
func (e Exchange) Messages() []agents.Message {
	var messages []agents.Message
	if e.Input != "" {
		messages = append(messages, agents.Message{Role: agents.User, Text: e.Input, Time: Stamp(e.Time)})
	}
	for _, a := range e.Answers {
		if a.Time.IsZero() {
			a.Time = e.Time
		}
		if a.Text != "" {
			messages = append(messages, agents.Message{Role: agents.Assistant, Text: a.Text, Agent: a.Agent, Time: Stamp(a.Time)})
		}
	}
	return messages
}

// Append adds a message to turns. A user's message opens a turn, and an
// assistant's joins the last one, so roles need not alternate.
func Append(turns []Exchange, m agents.Message) ([]Exchange, error) {
	role, at, err := m.Parse()
	if err != nil {
		return nil, err
	}
	if role == agents.User || len(turns) == 0 {
		turns = append(turns, Exchange{Turn: len(turns) + 1, Time: at, Status: OK})
	}
	last := &turns[len(turns)-1]
	if role == agents.User {
		last.Input = m.Text
		return turns, nil
	}
	answer := Answer{Agent: m.Agent, Text: m.Text}
	if !at.Equal(last.Time) {
		answer.Time = at
	}
	last.Answers = append(last.Answers, answer)
	return turns, nil
}

// Stamp writes t as exports and the store hold it: RFC 3339, or "" for no time.
func Stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339Nano)
}

// ConversationOf returns a routing case's history as turns.
func ConversationOf(c agents.Case) (conversation Conversation, err error) {
	for _, m := range c.History {
		conversation.Turns, err = Append(conversation.Turns, m)
		if err != nil {
			return conversation, fmt.Errorf("history: %w", err)
		}
	}
	return conversation, nil
}
