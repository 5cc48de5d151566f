// Package handoff passes a conversation to a person: it writes what their webhook is told, and delivers that.
package handoff

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/supervisor/internal/session"
	"github.com/usher/usher/supervisor/turn"
)

const (
	// A webhook is told so many turns before the message, and so many bytes of each message.
	recentTurns  = 10
	messageBytes = 16 << 10
)

// payload is the body of a request to a webhook.
type payload struct {
	ID string `json:"id"`
	// Type is handed_off, or message for each one after that.
	Type    string    `json:"type"`
	Time    time.Time `json:"time"`
	Session string    `json:"session"`
	Turn    int       `json:"turn"`
	User    string    `json:"user"`
	Agent   string    `json:"agent"`
	Message string    `json:"message"`
	// Attachments names the files that came with the message.
	Attachments []string `json:"attachments,omitempty"`
	// Conversation ends with the message, and Summary stands for what came before it.
	Summary      string           `json:"summary,omitempty"`
	Conversation []agents.Message `json:"conversation"`
}

// PassOn ends a turn in a session that a person has. No model is asked.
func PassOn(t *session.Turn) turn.Ending {
	t.Emit(turn.Event{Kind: turn.PassedOn, Agent: t.HandedTo})
	return turn.Ending{
		Status:       turn.HandedOff,
		FinishReason: "stop",
		HandedTo:     t.HandedTo,
		Route:        turn.Route{By: turn.ByUser, Confidence: 1, Reason: "a person has the conversation"},
		Answers:      []turn.Answer{{Agent: t.HandedTo}},
	}
}

// Notification returns what a webhook is to be told of a turn, or nil if it has not gone to a person who has one.
func Notification(t *session.Turn, team *agents.Team, handedTo string) *turn.Notification {
	if handedTo == "" {
		return nil
	}
	if human := team.HumanAt(handedTo); human == nil || human.Webhook == "" {
		return nil
	}
	record := t.Record
	earlier := t.Conversation.Turns[max(0, len(t.Conversation.Turns)-recentTurns):]
	latest := turn.Exchange{Time: record.Time, Input: record.Input}
	recent := turn.Conversation{Turns: append(slices.Clip(earlier), latest)}.Clipped(messageBytes)
	p := payload{
		ID: uuid.NewString(), Type: "handed_off", Time: record.Time, Session: record.Session, Turn: record.Turn,
		User: t.Caller.User, Agent: handedTo, Message: recent.Last().Input, Summary: t.Conversation.Summary.Text,
	}
	if t.HandedTo != "" {
		p.Type = "message"
	}
	for _, a := range record.Attachments {
		p.Attachments = append(p.Attachments, a.Name)
	}
	for _, e := range recent.Turns {
		p.Conversation = append(p.Conversation, e.Messages()...)
	}
	return &turn.Notification{ID: p.ID, Agent: handedTo, Body: json.RawMessage(jsonvalue.String(p))}
}
