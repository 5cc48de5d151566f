// Package importer reads conversations from usher's exports, from OpenAI's messages and from ChatGPT's conversations.json.
package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/turn"
)

// Conversation is one that is to become a session.
type Conversation struct {
	// Title may be "".
	Title string
	Turns []turn.Exchange
}

// File is all that a file holds.
type File struct {
	Conversations []Conversation
	// PassedOver counts the system messages, the tools' calls and results, and the files, none of which is imported.
	PassedOver int
}

// reader gathers a file's conversations.
type reader struct {
	File
	// loose has the messages that stand in the file by themselves.
	loose Conversation
}

// Read takes JSON values one after another: messages, conversations, or lists of either. Errors start with name and a line.
func Read(name, content string) (File, error) {
	r := new(reader)
	lineAt := func(offset int64) int { return 1 + strings.Count(content[:offset], "\n") }
	decoder := json.NewDecoder(strings.NewReader(content))
	for {
		var value json.RawMessage
		start := decoder.InputOffset()
		start += int64(len(content[start:]) - len(strings.TrimLeft(content[start:], " \t\n")))
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return File{}, fmt.Errorf("%s:%d: want JSON, or one JSON object a line: %w", name, lineAt(start), err)
		}
		if err := r.value(gjson.ParseBytes(value)); err != nil {
			return File{}, fmt.Errorf("%s:%d: %w", name, lineAt(start), err)
		}
	}
	r.keep(r.loose)
	if r.Conversations == nil {
		return File{}, fmt.Errorf("%s has no messages", name)
	}
	return r.File, nil
}

func (r *reader) keep(c Conversation) {
	if c.Turns != nil {
		r.Conversations = append(r.Conversations, c)
	}
}

func (r *reader) value(value gjson.Result) error {
	if value.IsArray() {
		return r.list(value.Array())
	}
	switch fields := fieldsOf(value); {
	case fields["mapping"].IsObject():
		return r.chatGPT(fields)
	case fields["messages"].IsArray():
		return r.conversation(fields["title"].Str, fields["messages"].Array())
	case fields["conversations"].IsArray():
		return r.list(fields["conversations"].Array())
	}
	return r.message(&r.loose, value)
}

// list reads one conversation's messages, or else several conversations.
func (r *reader) list(items []gjson.Result) error {
	if len(items) > 0 && fieldsOf(items[0])["role"].Exists() {
		return r.conversation("", items)
	}
	for i, item := range items {
		if err := r.value(item); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return nil
}

func (r *reader) conversation(title string, messages []gjson.Result) error {
	c := Conversation{Title: title}
	for i, message := range messages {
		if err := r.message(&c, message); err != nil {
			return fmt.Errorf("message %d: %w", i+1, err)
		}
	}
	r.keep(c)
	return nil
}

// fieldsOf returns an object's fields by their names in lower case.
func fieldsOf(object gjson.Result) map[string]gjson.Result {
	fields := map[string]gjson.Result{}
	object.ForEach(func(name, value gjson.Result) bool {
		fields[strings.ToLower(name.Str)] = value
		return object.IsObject()
	})
	return fields
}

func add(c *Conversation, m agents.Message) (err error) {
	if len(m.Text) > turn.MaxMessageBytes {
		return turn.ErrTooLong
	}
	m.Text = text.Valid(m.Text)
	c.Turns, err = turn.Append(c.Turns, m)
	return err
}

// stampOf writes a time that is a text, or Unix time in seconds or milliseconds, as a message has it.
func stampOf(value gjson.Result) string {
	const latestInSeconds = 1e11
	if value.Type != gjson.Number || value.Num <= 0 {
		return value.Str
	}
	milliseconds := value.Num
	if value.Num < latestInSeconds {
		milliseconds *= 1000
	}
	return turn.Stamp(time.UnixMilli(int64(math.Round(milliseconds))).UTC())
}
