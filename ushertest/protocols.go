package ushertest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// protocol is one provider's way of saying things, and its rules.
type protocol interface {
	parse(body []byte) (incoming, error)
	stream(w http.ResponseWriter, r outgoing)
	fail(w http.ResponseWriter, status int, message string)
	// overflow and refusal are its words for a request that is too long, and for a parameter, or one value of it, that the model lacks.
	overflow(tokens, window int) string
	refusal(parameter, value string) string
	caching() caching
	// checkSignature applies its rule to a call that a request repeats.
	checkSignature(signedCall) error
}

// incoming is a request with what the server's rules need to know of it.
type incoming struct {
	Request
	// toolsJSON is all that is said of the tools.
	toolsJSON string
	// marks are the prefixes that are marked for the cache, as numbers of messages. The prefix 0 is the tools.
	marks []int
}

// outgoing is a reply with the server's counts.
type outgoing struct {
	Reply
	tokens, cached, written int
	readTime                time.Duration
	// whole has it sent as one JSON body.
	whole bool
	// pause is called after the text. The end is sent if it returns true.
	pause func() bool
	// ctx ends when the caller hangs up.
	ctx context.Context
}

// text yields the reply's text as a model would stream it.
func (r outgoing) text(yield func(string) bool) {
	for _, piece := range pieces(r.Text) {
		if !yield(piece) {
			return
		}
	}
	if r.More != nil {
		r.More(func(piece string) bool { return r.ctx.Err() == nil && yield(piece) })
	}
}

// signature is that of the reply's reasoning, which its first call carries.
func (r outgoing) signature() string {
	if len(r.Calls) == 0 {
		return ""
	}
	return r.Calls[0].Signature
}

// written fills in a format with its values as JSON.
func written(format string, values ...any) json.RawMessage {
	for i, v := range values {
		values[i] = toJSON(v)
	}
	return fmt.Appendf(nil, format, values...)
}

// send writes one piece of a stream, with its values as JSON.
func send(w http.ResponseWriter, format string, values ...any) {
	_, _ = w.Write(written(format, values...)) // the caller may have hung up
	_ = http.NewResponseController(w).Flush()
}

// sendEvent writes an event whose data names its type again, and then has more fields.
func sendEvent(w http.ResponseWriter, kind, more string, values ...any) {
	send(w, "event: "+kind+"\ndata: {\"type\": \""+kind+"\""+more+"}\n\n", values...)
}

// pieces splits text as a model would stream it.
func pieces(text string) []string {
	if text == "" {
		return nil
	}
	return strings.SplitAfter(text, " ")
}

func object(arguments string) json.RawMessage { return json.RawMessage(cmp.Or(arguments, "{}")) }

func finish(r Reply, stop, length string) string {
	if r.Length {
		return length
	}
	return stop
}

type functionTool struct {
	Function struct {
		Name, Description string
		Parameters        json.RawMessage
	}
}

func namesOf(tools []functionTool) (names []string) {
	for _, t := range tools {
		names = append(names, t.Function.Name)
	}
	return names
}
