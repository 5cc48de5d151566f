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

// Lesson is something that the local router has learned from a turn.
type Lesson struct {
	ID int64 `json:"id"`
	Case
	// By is ByModel for the routing model's decision, or ByUser for a correction.
	By Decider `json:"by"`
	// Sure is the agent of whom the local router was sure at the time, if any:
	// for a correction, the one that had an example with these words.
	Sure    string `json:"sure,omitempty"`
	Session string `json:"session"`
	Turn    int    `json:"turn"`
	// Vector is the message's, from the sentence encoder with the ID Encoder.
	Vector  []float32 `json:"-"`
	Encoder string    `json:"-"`
}

// Overrules reports whether the lesson says that the local router was wrong.
func (l Lesson) Overrules() bool { return l.By == ByUser || l.Sure != "" && l.Sure != l.Agents[0] }

// Scope says whose lessons are meant.
type Scope struct {
	Owner string
	// Team is the team's folder, or "" for one that has none.
	Team string
	// Version is a hash of the routing prompt, the roster and the descriptions,
	// and Prompt is one of the routing prompt alone.
	Version, Prompt string
}

// Learning is how far the learning in a scope has come. It changes whenever the lessons do.
type Learning struct {
	Lessons int
	Last    int64
	// Edited is set if this version of the team came with, or after, an edit of the routing prompt.
	Edited bool
}
