package agents

import (
	"fmt"
	"strings"
	"time"

	"github.com/usher/usher/internal/text"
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

// Parse checks the message, and returns its role in lower case and its time, which may be zero.
func (m Message) Parse() (role string, at time.Time, err error) {
	role = strings.ToLower(strings.TrimSpace(m.Role))
	if role != User && role != Assistant {
		return "", at, fmt.Errorf("role is %q; want %q or %q", m.Role, User, Assistant)
	}
	if text.Blank(m.Text) {
		return "", at, fmt.Errorf("the %s message has no text", role)
	}
	at, err = ParseTime(m.Time)
	return role, at, err
}

// ParseTime reads ISO 8601. A time without an offset is local.
func ParseTime(s string) (time.Time, error) {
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
