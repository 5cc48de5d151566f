package turn

import (
	"fmt"
	"strings"
	"time"
)

// The roles of a [Message].
const (
	User      = "user"
	Assistant = "assistant"
)

// Message is one line of an export, and of a routing case's history.
type Message struct {
	Role  string `json:"role"`
	Text  string `json:"text"`
	Agent string `json:"agent,omitempty"`
	Time  string `json:"time,omitempty"`
}

// Messages lists what was said in the turn.
func (e Exchange) Messages() []Message {
	var messages []Message
	if e.Input != "" {
		messages = append(messages, Message{Role: User, Text: e.Input, Time: Stamp(e.Time)})
	}
	for _, a := range e.Answers {
		if a.Time.IsZero() {
			a.Time = e.Time
		}
		if a.Text != "" {
			messages = append(messages, Message{Role: Assistant, Text: a.Text, Agent: a.Agent, Time: Stamp(a.Time)})
		}
	}
	return messages
}

// Append adds a message to turns. A user's message opens a turn, and an
// assistant's joins the last one, so roles need not alternate.
func Append(turns []Exchange, m Message) ([]Exchange, error) {
	role := strings.ToLower(strings.TrimSpace(m.Role))
	if role != User && role != Assistant {
		return nil, fmt.Errorf("role is %q; want %q or %q", m.Role, User, Assistant)
	}
	if Blank(m.Text) {
		return nil, fmt.Errorf("the %s message has no text", role)
	}
	at, err := parseTime(m.Time)
	if err != nil {
		return nil, err
	}
	if role == User || len(turns) == 0 {
		turns = append(turns, Exchange{Turn: len(turns) + 1, Time: at, Status: OK})
	}
	last := &turns[len(turns)-1]
	if role == User {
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

// parseTime reads ISO 8601. A time without an offset is local.
func parseTime(s string) (time.Time, error) {
	if s == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(s, " ", "T", 1), time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("time is %q; write it like 2006-01-02T15:04:05Z", s)
}
