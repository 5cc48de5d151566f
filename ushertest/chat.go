package ushertest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
)

// Dialect is a server's departure from plain chat completions.
type Dialect string

// The dialects.
const (
	// GPT56 takes tools only with the reasoning effort none, as OpenAI's models do from GPT-5.6.
	GPT56 Dialect = "GPT-5.6"
	// Mistral sends content as a list of thinking and text, and takes only IDs of nine letters and digits.
	Mistral Dialect = "Mistral"
	// OpenRouter signs with reasoning_details, wraps errors, and tells the cost, which is always a cent.
	OpenRouter Dialect = "OpenRouter"
	// DeepSeek wants reasoning_content with every call.
	DeepSeek Dialect = "DeepSeek"
	// azure is the dialect of Azure's paths.
	azure Dialect = "Azure"
)

// chat is OpenAI's chat completions.
type chat struct{ dialect Dialect }

type chatMessage struct {
	Role    string
	Content openAIContent
	CallID  string `json:"tool_call_id"`
	Calls   []struct {
		ID       string
		Function struct{ Name, Arguments string }
		Extra    struct{ Signature string } `json:"extra_content"`
	} `json:"tool_calls"`
	Reasoning string                             `json:"reasoning_content"`
	Details   []struct{ Text, Signature string } `json:"reasoning_details"`
}

var mistralID = regexp.MustCompile(`^[A-Za-z0-9]{9}$`)

func (p chat) parse(body []byte) (incoming, error) {
	var in struct {
		Model    string
		Tools    []functionTool
		Messages []chatMessage
	}
	err := json.Unmarshal(body, &in)
	r := incoming{Model: in.Model, Tools: namesOf(in.Tools), toolsJSON: toJSON(in.Tools)}
	for _, t := range in.Tools {
		err = cmp.Or(err, checkObjectSchema(t.Function.Parameters))
	}
	for _, m := range in.Messages {
		message := Message{Role: m.Role, Text: m.Content.text, Images: m.Content.images, CallID: m.CallID}
		if m.Role == "tool" && message.Images != nil {
			err = errors.New("image URLs are only allowed for messages with role user")
		}
		for _, c := range m.Calls {
			message.Calls = append(message.Calls, Call{c.ID, c.Function.Name, c.Function.Arguments, c.Extra.Signature})
			if c.ID == "" || p.dialect == Mistral && !mistralID.MatchString(c.ID) {
				err = fmt.Errorf("a call has the ID %q", c.ID)
			}
		}
		if len(m.Details) > 1 {
			err = errors.New("the reasoning has come back in pieces, which its signature does not fit")
		} else if len(m.Details) == 1 && message.Calls != nil {
			message.Calls[0].Signature = m.Details[0].Signature
		}
		r.Messages = append(r.Messages, message)
	}
	return r, err
}

// checkObjectSchema is OpenAI's and Anthropic's rule for the schema of a tool's arguments.
func checkObjectSchema(data json.RawMessage) error {
	var schema struct {
		Type                string
		AnyOf, OneOf, AllOf json.RawMessage
	}
	if json.Unmarshal(data, &schema) != nil || schema.Type != "object" || len(schema.AnyOf)+len(schema.OneOf)+len(schema.AllOf) > 0 {
		return errors.New("a tool's schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf' at the top level")
	}
	return nil
}

func (p chat) dialectRefusal(r incoming) string {
	var messages []chatMessage
	_ = json.Unmarshal([]byte(r.Parameter("messages")), &messages) // parse has read them
	switch {
	case p.dialect == GPT56 && len(r.Tools) > 0 && r.Parameter("reasoning_effort") != "none":
		return "Function tools with reasoning_effort are not supported for test in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'."
	case p.dialect == azure && r.Parameter("max_tokens") != "":
		return p.refusal("max_tokens", "")
	case p.dialect == DeepSeek && slices.ContainsFunc(messages, func(m chatMessage) bool { return m.Calls != nil && m.Reasoning == "" }):
		return "The reasoning_content in the thinking mode must be passed back to the API."
	}
	return ""
}

func (p chat) fail(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	if p.dialect == OpenRouter {
		send(w, `{"error": {"message": "Provider returned error", "code": %v, "metadata": {"raw": %v}}}`, status, `{"error": {"message": `+toJSON(message)+`}}`)
		return
	}
	send(w, `{"error": {"message": %v, "type": "invalid_request_error"}}`, message)
}

func (chat) overflow(tokens, window int) string {
	return fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.", window, tokens)
}

func (chat) refusal(parameter, value string) string {
	switch {
	case value != "":
		return fmt.Sprintf("Unsupported value: '%s' does not support '%s' with this model.", parameter, value)
	case parameter == "max_tokens":
		return "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
	}
	return fmt.Sprintf("Unsupported parameter: '%s' is not supported with this model.", parameter)
}

func (chat) caching() caching { return byPrefix }

func (p chat) checkSignature(c signedCall) error {
	if p.dialect == OpenRouter { // it plays one of Anthropic's models
		return anthropic{}.checkSignature(c)
	}
	return c.comesBack()
}

func (p chat) stream(w http.ResponseWriter, r outgoing) {
	cost := json.RawMessage("null")
	if p.dialect == OpenRouter {
		cost = json.RawMessage("0.01")
	}
	usage := written(`{"prompt_tokens": %v, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": %v}, "cost": %v}`, r.tokens, r.cached, cost)
	if r.whole {
		p.sendWhole(w, r, usage)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	delta := func(format string, values ...any) {
		send(w, `data: {"choices": [{"delta": `+format+"}]}\n\n", values...)
	}
	send(w, ": keep-alive\n\n")
	p.streamReasoning(delta, r)
	for piece := range r.text {
		if p.dialect == Mistral {
			delta(`{"content": [{"type": "text", "text": %v}]}`, piece)
		} else {
			delta(`{"content": %v}`, piece)
		}
	}
	if !r.pause() {
		return
	}
	for i, c := range r.Calls {
		if p.dialect == OpenRouter {
			c.Signature = ""
		}
		half := len(c.Arguments) / 2
		delta(`{"tool_calls": [{"index": %v, "id": %v, "function": {"name": %v, "arguments": %v}, "extra_content": {"signature": %v}}]}`,
			i, c.ID, c.Name, c.Arguments[:half], c.Signature)
		delta(`{"tool_calls": [{"index": %v, "function": {"arguments": %v}}]}`, i, c.Arguments[half:])
	}
	delta(`{}, "finish_reason": %v`, finish(r.Reply, "stop", "length"))
	send(w, `data: {"choices": [], "usage": %v}`+"\n\ndata: [DONE]\n\n", usage)
}

func (p chat) streamReasoning(delta func(format string, values ...any), r outgoing) {
	const detail = `"reasoning_details": [{"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0, `
	switch p.dialect {
	case Mistral:
		delta(`{"content": [{"type": "thinking", "thinking": [{"type": "text", "text": %v}]}]}`, r.Reasoning)
	case OpenRouter:
		for _, piece := range pieces(r.Reasoning) {
			delta(`{"reasoning": %[1]v, `+detail+`"text": %[1]v}]}`, piece)
		}
		if r.signature() != "" {
			delta(`{`+detail+`"signature": %v}]}`, r.signature())
		}
	default:
		delta(`{"role": "assistant", "content": null, "reasoning_content": %v}`, r.Reasoning)
	}
}

func (chat) sendWhole(w http.ResponseWriter, r outgoing, usage json.RawMessage) {
	calls := []json.RawMessage{}
	for _, c := range r.Calls {
		calls = append(calls, written(`{"id": %v, "function": {"name": %v, "arguments": %v}, "extra_content": {"signature": %v}}`, c.ID, c.Name, c.Arguments, c.Signature))
	}
	send(w, `{"choices": [{"message": {"content": %v, "tool_calls": %v}, "finish_reason": %v}], "usage": %v}`, r.Text, calls, finish(r.Reply, "stop", "length"), usage)
}
