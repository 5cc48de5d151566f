package turn

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/usher/usher/internal/text"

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

// MessagesOf lists what was said in all the turns.
func MessagesOf(records []Record) []agents.Message {
	var messages []agents.Message
	for _, r := range records {
		messages = append(messages, r.Messages()...)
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

// WriteMarkdown writes a session's messages as a page. It fences each, so that none can pose as another speaker or load an image.
func WriteMarkdown(w io.Writer, session string, messages []agents.Message) {
	backticks := regexp.MustCompile("`+")
	unsafe := regexp.MustCompile(`[^\pL\pN _/.-]`)
	fmt.Fprintf(w, "# Session %s\n", unsafe.ReplaceAllString(session, "?"))
	for _, m := range messages {
		fence := "```"
		for _, run := range backticks.FindAllString(m.Text, -1) {
			fence = max(fence, run+"`")
		}
		who := m.Role
		if m.Agent != "" {
			who = unsafe.ReplaceAllString(m.Agent, "?")
		}
		if len(m.Time) > len("2006-01-02T15:04") {
			who += ", " + m.Time[:10] + " " + m.Time[11:16]
		}
		fmt.Fprintf(w, "\n## %s\n\n%stext\n%s\n%s\n", who, fence, strings.TrimRight(text.Plain(m.Text), "\n"), fence)
	}
}
