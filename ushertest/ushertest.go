// Package ushertest has a scripted model, for usher's tests and its users'.
//
// A [Script] can answer in process through [Define], or behind a [Server] that
// speaks the providers' protocols and is as strict as the strictest of them.
package ushertest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
)

// Script plays a model. It may be called concurrently.
type Script func(Request) Reply

// Request is what a model was sent, whatever the protocol.
type Request struct {
	// Context ends when the caller hangs up.
	Context  context.Context
	Model    string
	Tools    []string
	Messages []Message
	// Schema is the JSON schema that the reply is held to, if there is one.
	Schema string
	// Body is the request as it came over HTTP.
	Body string
	// Cached is how many of its tokens a [Server] found in its prompt cache.
	Cached int
}

// Message has the role system, user, assistant or tool. A tool message is one call's result.
type Message struct {
	Role  string
	Text  string
	Calls []Call
	// Images are the files of its images.
	Images [][]byte
	// CallID says which call a tool message answers.
	CallID string
}

// Call is a tool call. Its arguments are JSON, or anything else if the test wants.
type Call struct {
	ID, Name, Arguments string
	// Signature must come back with the call, byte for byte.
	Signature string
}

// Reply is what a script answers.
type Reply struct {
	Text, Reasoning string
	Calls           []Call
	// Length ends the reply at the length limit, and Cut breaks the stream after the text.
	Length, Cut bool
	// Status, if set, fails the call with the message Text.
	Status     int
	RetryAfter string
	// Hang keeps the stream open after the text, until the caller hangs up.
	Hang bool
	// More, if set, has a [Server] stream its pieces after the text, for as long as the caller listens.
	More iter.Seq[string]
}

// Say answers with text.
func Say(text string) Reply { return Reply{Text: text} }

// Use answers with one tool call.
func Use(tool, arguments string) Reply {
	return Reply{Calls: []Call{{Name: tool, Arguments: arguments}}}
}

var dateLine = regexp.MustCompile(`\n\nToday is \w+ \d+ \w+ \d+\.`)

// System returns the system text, without the date that follows an agent's instructions.
func (r Request) System() string {
	if r.Messages[0].Role == "system" {
		return dateLine.ReplaceAllString(r.Messages[0].Text, "")
	}
	return ""
}

// Last returns the newest message.
func (r Request) Last() Message { return r.Messages[len(r.Messages)-1] }

// Text returns the text of all the messages.
func (r Request) Text() string {
	var all strings.Builder
	for _, m := range r.Messages {
		all.WriteString(m.Text + "\n")
	}
	return all.String()
}

// Parameter returns the value at a path in the body, such as "reasoning.effort", or "". A string has no quotes.
func (r Request) Parameter(path string) string {
	value := json.RawMessage(r.Body)
	for name := range strings.SplitSeq(path, ".") {
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(value, &fields) // what is no object has no fields
		value = fields[name]
	}
	return strings.Trim(string(value), `"`)
}

// Routing reports whether this is the supervisor's routing call.
func (r Request) Routing() bool {
	return slices.ContainsFunc(r.Tools, func(name string) bool { return strings.HasPrefix(name, "ask_") })
}

// Summarizing reports whether this call is for the conversation's rolling summary.
func (r Request) Summarizing() bool {
	return strings.HasPrefix(r.System(), "You keep the running summary")
}

// Validate applies the providers' rules together: one leading system message,
// alternating roles, no blank text, one result for each call, and the user or a tool last.
func (r Request) Validate() error {
	previous := ""
	var open []Call
	for i, m := range r.Messages {
		allowed := map[string][]string{"system": {""}, "user": {"", "system", "assistant"}, "assistant": {"user", "tool"}, "tool": {"assistant", "tool"}}
		switch {
		case !slices.Contains(allowed[m.Role], previous):
			return fmt.Errorf("message %d: %s cannot follow %q", i, m.Role, previous)
		case strings.TrimSpace(m.Text) == "" && (m.Text != "" || len(m.Calls) == 0):
			return fmt.Errorf("message %d is blank", i)
		case m.Role == "tool" && (len(open) == 0 || open[0].ID != m.CallID):
			return fmt.Errorf("message %d answers no call", i)
		case m.Role == "tool":
			open = open[1:]
		case len(open) > 0:
			return fmt.Errorf("message %d follows a call without a result", i)
		default:
			open = m.Calls
		}
		if err := checkImages(m); err != nil {
			return fmt.Errorf("message %d: %w", i, err)
		}
		for _, c := range m.Calls {
			if !json.Valid([]byte(c.Arguments)) || !strings.HasPrefix(c.Arguments, "{") {
				return fmt.Errorf("message %d has a call whose arguments are no object", i)
			}
		}
		previous = m.Role
	}
	if previous != "user" && previous != "tool" || len(open) > 0 {
		return errors.New("the last message must be the user's, or a call's last result")
	}
	return nil
}

// RequestOf reads Genkit's messages as a request.
func RequestOf(messages []*ai.Message) Request {
	var r Request
	for _, m := range messages {
		message := Message{Role: strings.Replace(string(m.Role), "model", "assistant", 1)}
		for _, p := range m.Content {
			switch {
			case p.IsText():
				message.Text += p.Text
			case p.IsMedia():
				message.Images = append(message.Images, imageOf(p.Text))
			case p.IsToolRequest():
				message.Calls = append(message.Calls, Call{ID: p.ToolRequest.Ref, Name: p.ToolRequest.Name, Arguments: toJSON(p.ToolRequest.Input)})
			case p.IsToolResponse():
				result := Message{Role: "tool", Text: fmt.Sprint(p.ToolResponse.Output), CallID: p.ToolResponse.Ref}
				for _, image := range p.ToolResponse.Content {
					result.Images = append(result.Images, imageOf(image.Text))
				}
				r.Messages = append(r.Messages, result)
			}
		}
		if m.Role != ai.RoleTool {
			r.Messages = append(r.Messages, message)
		}
	}
	return r
}

// Define registers script as a Genkit model. It refuses requests that are not valid.
func Define(g *genkit.Genkit, name string, script Script) {
	options := &ai.ModelOptions{Supports: &ai.ModelSupports{Multiturn: true, SystemRole: true, Tools: true, Media: true}}
	genkit.DefineModelAction(g, name, options, func(ctx context.Context, req *ai.ModelRequest, _ any, stream ai.ModelStreamCallback) (*ai.ModelResponse, error) {
		r := RequestOf(req.Messages)
		r.Context = ctx
		r.Model = name
		for _, t := range req.Tools {
			r.Tools = append(r.Tools, t.Name)
		}
		if err := r.Validate(); err != nil {
			return nil, err
		}
		return script(r).respond(ctx, stream, r.Tokens())
	})
}

func (r Reply) respond(ctx context.Context, stream ai.ModelStreamCallback, tokens int) (*ai.ModelResponse, error) {
	if r.Status != 0 {
		return nil, errors.New(r.Text)
	}
	parts := []*ai.Part{ai.NewReasoningPart(r.Reasoning, nil), ai.NewTextPart(r.Text)}
	if stream != nil {
		if err := stream(ctx, &ai.ModelResponseChunk{Content: parts}); err != nil {
			return nil, err
		}
	}
	if r.Hang {
		<-ctx.Done()
	}
	if r.Hang || r.Cut {
		return nil, errors.New("unexpected EOF")
	}
	for _, c := range r.Calls {
		parts = append(parts, ai.NewToolRequestPart(&ai.ToolRequest{Ref: c.ID, Name: c.Name, Input: c.Arguments}))
	}
	resp := &ai.ModelResponse{Message: ai.NewModelMessage(parts...), FinishReason: ai.FinishReasonStop, Usage: &ai.GenerationUsage{InputTokens: tokens}}
	if r.Length {
		resp.FinishReason = ai.FinishReasonLength
	}
	return resp, nil
}

func toJSON(v any) string {
	data, _ := json.Marshal(v) // only what came from JSON is passed
	return string(data)
}
