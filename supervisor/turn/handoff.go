package turn

import (
	"encoding/json"
	"errors"
	"slices"
)

// ErrNotHandedOff is for a person's reply in a session that no person has.
var ErrNotHandedOff = errors.New("the session is not with a person")

// PassedOnNotice tells a user why their message has no answer.
const PassedOnNotice = "A person has this conversation, and your message has been passed on."

// Reply is what a person writes in a session that has been handed off. It is stored as a turn without a message.
type Reply struct {
	// Operator is who they are.
	Operator string `json:"-"`
	Text     string `json:"text"`
	// Release gives the session back to the team. The text is then optional.
	Release bool `json:"release"`
}

// Notification is one request to a person's webhook. It is stored with its turn, and kept until the webhook has taken it.
type Notification struct {
	ID string
	// Agent is the path of the agent whose webhook it is for.
	Agent string
	Body  json.RawMessage
	// Attempts counts those that have been begun.
	Attempts int
}

// IsReply reports whether a turn may be a person's reply, and not a user's message.
func (e Exchange) IsReply() bool { return e.Input == "" && e.Answers != nil }

// Replies returns what a person has written since the user's last message, as events.
func (c Conversation) Replies() (events []Event) {
	for i, e := range slices.Backward(c.Turns) {
		if !e.IsReply() || i == 0 || c.Turns[i-1].Status != HandedOff {
			break
		}
		if e.Text() != "" {
			events = append(events, Event{Kind: Replied, Agent: e.Agent(), Text: e.Text()})
		}
	}
	slices.Reverse(events)
	return events
}
