package turn

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Case is a message and the agents that should answer it.
type Case struct {
	Input   string    `json:"input"`
	Agents  Labels    `json:"agent"`
	History []Message `json:"history,omitempty"`
	// Source says where the case is from, such as a file and a line.
	Source string `json:"-"`
}

// Conversation returns the case's history as turns.
func (c Case) Conversation() (conversation Conversation, err error) {
	for _, m := range c.History {
		if conversation.Turns, err = Append(conversation.Turns, m); err != nil {
			return conversation, fmt.Errorf("history: %w", err)
		}
	}
	return conversation, nil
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
