package models

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"unicode"

	"github.com/openai/openai-go/v4/packages/ssestream"

	"github.com/usher/usher/models/model"
)

// readEvents gives take the JSON of each event in a reply, until take says that the reply has ended, and closes it.
//
// The SDKs' own readers take a cut stream for a whole one, round large numbers, and find nothing in the
// reply of a gateway that has ignored the request to stream. Such a reply is read here as one event.
func readEvents(resp *http.Response, take func(data []byte) (ended bool, err error)) error {
	defer resp.Body.Close()
	body := bufio.NewReader(resp.Body)
	if startsWithJSON(body) {
		return readWhole(body, take)
	}
	events := ssestream.NewDecoder(&http.Response{Body: io.NopCloser(body)})
	for events.Next() {
		data := bytes.TrimSpace(events.Event().Data)
		if len(data) == 0 {
			continue
		}
		if ended, err := take(data); ended || err != nil {
			return err
		}
	}
	return events.Err()
}

// startsWithJSON passes over the blank space with which some gateways keep a connection open.
func startsWithJSON(body *bufio.Reader) bool {
	for {
		first, err := body.Peek(1)
		if err != nil {
			return false
		}
		if !unicode.IsSpace(rune(first[0])) {
			return first[0] == '{' || first[0] == '['
		}
		_, _ = body.Discard(1) // the byte has been read already
	}
}

// readWhole reads one JSON value, which in Gemini's case is a list of events.
func readWhole(body io.Reader, take func([]byte) (bool, error)) error {
	const longest = 32 << 20
	var whole json.RawMessage
	if err := json.NewDecoder(io.LimitReader(body, longest)).Decode(&whole); err != nil {
		return unreadable(err)
	}
	var events []json.RawMessage
	if json.Unmarshal(whole, &events) != nil {
		events = []json.RawMessage{whole}
	}
	for _, data := range events {
		if ended, err := take(data); ended || err != nil {
			return err
		}
	}
	return nil
}

func unreadable(err error) error {
	return &model.Error{Kind: model.Transient, Message: "the reply cannot be read: " + err.Error()}
}

// isSet reports whether a field of a reply has a value.
func isSet(field json.RawMessage) bool { return len(field) > 0 && string(field) != "null" }
