package importer

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/text"
)

// isNotSpoken reports whether a role is that of instructions or of a tool's result.
func isNotSpoken(role string) bool {
	return slices.Contains([]string{"system", "developer", "tool", "function"}, role)
}

// message reads one of usher's own messages, which has text, or one of OpenAI's, which has content.
func (r *reader) message(c *Conversation, value gjson.Result) error {
	if !value.IsObject() {
		return errors.New(`want a message, such as {"role": "user", "text": "…"}`)
	}
	fields := fieldsOf(value)
	role := strings.ToLower(strings.TrimSpace(fields["role"].Str))
	// The Responses API lists calls and reasoning beside the messages, each with a type and no role.
	isWork := role == "" && fields["type"].Exists() && !fields["text"].Exists() || fields["tool_calls"].IsArray() || fields["function_call"].IsObject()
	switch {
	case isNotSpoken(role):
		r.PassedOver++
		return nil
	case !fields["content"].Exists() && !isWork:
		var m agents.Message
		if err := text.Unmarshal([]byte(value.Raw), &m); err != nil {
			return err
		}
		return add(c, m)
	}
	said := r.textOf(fields["content"])
	if isWork || text.Blank(said) {
		r.PassedOver++
	}
	if role == "" && isWork || text.Blank(said) && (role == agents.Assistant || role == agents.User) {
		return nil
	}
	at := cmp.Or(stampOf(fields["time"]), stampOf(fields["created_at"]), stampOf(fields["timestamp"]))
	return add(c, agents.Message{Role: fields["role"].Str, Text: said, Agent: fields["agent"].Str, Time: at})
}

// textOf returns a content that is a text or a list of parts. A file leaves a mark, so that what is said of it still makes sense.
func (r *reader) textOf(content gjson.Result) string {
	var lines []string
	for _, part := range content.Array() { // a text counts as a list of one
		said := cmp.Or(part.Str, part.Get("text").Str, part.Get("text.value").Str, part.Get("refusal").Str)
		kind := part.Get("type").Str + part.Get("content_type").Str
		if said == "" && part.IsObject() && !strings.Contains(kind, "text") {
			r.PassedOver++
			if !strings.Contains(kind, "tool") && !strings.Contains(kind, "thinking") {
				said = "[an attachment]"
			}
		}
		if said != "" {
			lines = append(lines, said)
		}
	}
	return strings.Join(lines, "\n")
}
