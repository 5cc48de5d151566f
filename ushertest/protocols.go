package ushertest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// send writes one piece of a stream. Arguments are written as JSON.
func send(w http.ResponseWriter, format string, values ...any) {
	for i, v := range values {
		values[i] = toJSON(v)
	}
	fmt.Fprintf(w, format, values...)
	_ = http.NewResponseController(w).Flush() // the caller may have hung up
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

type functionTool struct{ Function struct{ Name string } }

func namesOf(tools []functionTool) (names []string) {
	for _, t := range tools {
		names = append(names, t.Function.Name)
	}
	return names
}

type openAI struct{}

func (openAI) parse(body []byte) (Request, error) {
	var in struct {
		Model  string
		Tools  []functionTool
		Format struct {
			Named struct{ Schema json.RawMessage } `json:"json_schema"`
		} `json:"response_format"`
		Messages []struct {
			Role, Content string
			CallID        string `json:"tool_call_id"`
			Calls         []struct {
				ID       string
				Function struct{ Name, Arguments string }
				Extra    struct{ Signature string } `json:"extra_content"`
			} `json:"tool_calls"`
		}
	}
	err := json.Unmarshal(body, &in)
	r := Request{Model: in.Model, Tools: namesOf(in.Tools), Schema: string(in.Format.Named.Schema)}
	for _, m := range in.Messages {
		message := Message{Role: m.Role, Text: m.Content, CallID: m.CallID}
		for _, c := range m.Calls {
			message.Calls = append(message.Calls, Call{c.ID, c.Function.Name, c.Function.Arguments, c.Extra.Signature})
			if c.ID == "" {
				err = errors.New("a call has no ID")
			}
		}
		r.Messages = append(r.Messages, message)
	}
	return r, err
}

func (openAI) fail(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	send(w, `{"error": {"message": %v, "type": "invalid_request_error"}}`, message)
}

func (openAI) overflow(tokens, window int) string {
	return fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.", window, tokens)
}

func (openAI) stream(w http.ResponseWriter, r Reply, tokens int, pause func() bool) {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	delta := func(format string, values ...any) {
		send(w, `data: {"choices": [{"delta": `+format+"}]}\n\n", values...)
	}
	send(w, ": keep-alive\n\n")
	delta(`{"role": "assistant", "content": null, "reasoning_content": %v}`, r.Reasoning)
	for _, piece := range pieces(r.Text) {
		delta(`{"content": %v}`, piece)
	}
	if !pause() {
		return
	}
	for i, c := range r.Calls {
		half := len(c.Arguments) / 2
		delta(`{"tool_calls": [{"index": %v, "id": %v, "function": {"name": %v, "arguments": %v}, "extra_content": {"signature": %v}}]}`,
			i, c.ID, c.Name, c.Arguments[:half], c.Signature)
		delta(`{"tool_calls": [{"index": %v, "function": {"arguments": %v}}]}`, i, c.Arguments[half:])
	}
	delta(`{}, "finish_reason": %v`, finish(r, "stop", "length"))
	send(w, `data: {"choices": [], "usage": {"prompt_tokens": %v, "completion_tokens": 7}}`+"\n\ndata: [DONE]\n\n", tokens)
}

type anthropic struct{}

func (anthropic) parse(body []byte) (Request, error) {
	type block struct {
		Type, Text, ID, Name, Signature string
		Input                           json.RawMessage
		CallID                          string `json:"tool_use_id"`
		Content                         []struct{ Text string }
	}
	var in struct {
		Model     string
		MaxTokens int `json:"max_tokens"`
		System    []block
		Tools     []struct{ Name string }
		Messages  []struct {
			Role    string
			Content []block
		}
	}
	err := json.Unmarshal(body, &in)
	if err == nil && in.MaxTokens == 0 {
		err = errors.New("max_tokens is required")
	}
	r := Request{Model: in.Model}
	for _, t := range in.Tools {
		r.Tools = append(r.Tools, t.Name)
	}
	for _, b := range in.System {
		r.Messages = append(r.Messages, Message{Role: "system", Text: b.Text})
	}
	for _, m := range in.Messages {
		message := Message{Role: m.Role}
		signature := ""
		for _, b := range m.Content {
			message.Text += b.Text
			switch b.Type {
			case "thinking":
				signature = b.Signature
			case "tool_use":
				message.Calls = append(message.Calls, Call{b.ID, b.Name, string(b.Input), signature})
			case "tool_result":
				r.Messages = append(r.Messages, Message{Role: "tool", Text: b.Content[0].Text, CallID: b.CallID})
			}
		}
		if m.Content[0].Type != "tool_result" {
			r.Messages = append(r.Messages, message)
		}
	}
	return r, err
}

func (anthropic) fail(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	send(w, `{"type": "error", "error": {"type": "invalid_request_error", "message": %v}}`, message)
}

func (anthropic) overflow(tokens, window int) string {
	return fmt.Sprintf("prompt is too long: %d tokens > %d maximum", tokens, window)
}

func (anthropic) stream(w http.ResponseWriter, r Reply, tokens int, pause func() bool) {
	w.Header().Set("Content-Type", "text/event-stream")
	event := func(kind, format string, values ...any) {
		send(w, "event: "+kind+"\ndata: {\"type\": \""+kind+"\""+format+"}\n\n", values...)
	}
	index := -1
	block := func(start string, deltas ...string) {
		index++
		event("content_block_start", `, "index": %v, "content_block": %v`, index, json.RawMessage(start))
		for _, d := range deltas {
			event("content_block_delta", `, "index": %v, "delta": %v`, index, json.RawMessage(d))
		}
		event("content_block_stop", `, "index": %v`, index)
	}
	event("message_start", `, "message": {"role": "assistant", "content": [], "usage": {"input_tokens": 1, "cache_read_input_tokens": %v}}`, tokens-1)
	event("ping", "")
	if len(r.Calls) > 0 && r.Calls[0].Signature != "" || r.Reasoning != "" {
		block(`{"type": "thinking", "thinking": ""}`, `{"type": "thinking_delta", "thinking": `+toJSON(r.Reasoning)+`}`,
			`{"type": "signature_delta", "signature": `+toJSON(append(r.Calls, Call{})[0].Signature)+`}`)
	}
	var deltas []string
	for _, piece := range pieces(r.Text) {
		deltas = append(deltas, `{"type": "text_delta", "text": `+toJSON(piece)+`}`)
	}
	block(`{"type": "text", "text": ""}`, deltas...)
	if !pause() {
		return
	}
	for i, c := range r.Calls {
		block(fmt.Sprintf(`{"type": "tool_use", "id": "toolu_%d", "name": %v, "input": {}}`, i, toJSON(c.Name)),
			`{"type": "input_json_delta", "partial_json": `+toJSON(c.Arguments)+`}`)
	}
	event("message_delta", `, "delta": {"stop_reason": %v}, "usage": {"output_tokens": 7}`, finish(r, "end_turn", "max_tokens"))
	event("message_stop", "")
}

type gemini struct{}

func (gemini) parse(body []byte) (Request, error) {
	type content struct {
		Role  string
		Parts []struct {
			Text             string
			Thought          bool
			ThoughtSignature []byte
			FunctionCall     *struct {
				Name string
				Args json.RawMessage
			}
			FunctionResponse *struct {
				Name     string
				Response struct{ Content string }
			}
		}
	}
	var in struct {
		SystemInstruction content
		Contents          []content
		Tools             []struct{ FunctionDeclarations []struct{ Name string } }
	}
	err := json.Unmarshal(body, &in)
	var r Request
	for _, t := range in.Tools {
		for _, f := range t.FunctionDeclarations {
			r.Tools = append(r.Tools, f.Name)
		}
	}
	for _, p := range in.SystemInstruction.Parts {
		r.Messages = append(r.Messages, Message{Role: "system", Text: p.Text})
	}
	for _, c := range in.Contents {
		message := Message{Role: strings.Replace(c.Role, "model", "assistant", 1)}
		for _, p := range c.Parts {
			switch {
			case p.FunctionCall != nil:
				message.Calls = append(message.Calls, Call{p.FunctionCall.Name, p.FunctionCall.Name, string(object(string(p.FunctionCall.Args))), string(p.ThoughtSignature)})
			case p.FunctionResponse != nil:
				r.Messages = append(r.Messages, Message{Role: "tool", Text: p.FunctionResponse.Response.Content, CallID: p.FunctionResponse.Name})
			case !p.Thought:
				message.Text += p.Text
			}
		}
		if c.Parts[0].FunctionResponse == nil {
			r.Messages = append(r.Messages, message)
		}
	}
	return r, err
}

func (gemini) fail(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	send(w, `{"error": {"code": %v, "message": %v, "status": "INVALID_ARGUMENT"}}`, status, message)
}

func (gemini) overflow(tokens, window int) string {
	return fmt.Sprintf("The input token count (%d) exceeds the maximum number of tokens allowed (%d).", tokens, window)
}

func (gemini) stream(w http.ResponseWriter, r Reply, tokens int, pause func() bool) {
	w.Header().Set("Content-Type", "text/event-stream")
	part := func(format string, values ...any) {
		send(w, `data: {"candidates": [{"content": {"role": "model", "parts": [`+format+"]}}]}\r\n\r\n", values...)
	}
	if r.Reasoning != "" {
		part(`{"text": %v, "thought": true}`, r.Reasoning)
	}
	for _, piece := range pieces(r.Text) {
		part(`{"text": %v}`, piece)
	}
	if !pause() {
		return
	}
	for _, c := range r.Calls {
		part(`{"functionCall": {"name": %v, "args": %v}, "thoughtSignature": %v}`, c.Name, object(c.Arguments), []byte(c.Signature))
	}
	send(w, `data: {"candidates": [{"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": %v}], "usageMetadata": {"promptTokenCount": %v, "candidatesTokenCount": 7}}`+"\r\n\r\n",
		finish(r, "STOP", "MAX_TOKENS"), tokens)
}

type ollama struct{}

func (ollama) parse(body []byte) (Request, error) {
	var in struct {
		Model    string
		Tools    []functionTool
		Format   json.RawMessage
		Truncate *bool
		Options  struct {
			Window int `json:"num_ctx"`
		}
		Messages []struct {
			Role, Content string
			Tool          string `json:"tool_name"`
			Calls         []struct {
				Function struct {
					Name      string
					Arguments json.RawMessage
				}
			} `json:"tool_calls"`
		}
	}
	err := json.Unmarshal(body, &in)
	if err == nil && (in.Options.Window == 0 || in.Truncate == nil || *in.Truncate) {
		err = errors.New("the server would silently drop what does not fit")
	}
	r := Request{Model: in.Model, Tools: namesOf(in.Tools), Schema: string(in.Format)}
	for _, m := range in.Messages {
		message := Message{Role: m.Role, Text: m.Content, CallID: m.Tool}
		for _, c := range m.Calls {
			message.Calls = append(message.Calls, Call{ID: c.Function.Name, Name: c.Function.Name, Arguments: string(c.Function.Arguments)})
		}
		r.Messages = append(r.Messages, message)
	}
	return r, err
}

func (ollama) fail(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	send(w, `{"error": %v}`, message)
}

func (ollama) overflow(int, int) string { return "the input length exceeds the context length" }

func (ollama) stream(w http.ResponseWriter, r Reply, tokens int, pause func() bool) {
	message := func(format string, values ...any) {
		send(w, `{"message": {"role": "assistant", `+format+"}}\n", values...)
	}
	message(`"thinking": %v`, r.Reasoning)
	for _, piece := range pieces(r.Text) {
		message(`"content": %v`, piece)
	}
	if !pause() {
		return
	}
	for _, c := range r.Calls {
		message(`"tool_calls": [{"function": {"name": %v, "arguments": %v}}]`, c.Name, object(c.Arguments))
	}
	send(w, `{"done": true, "done_reason": %v, "prompt_eval_count": %v, "eval_count": 7}`+"\n", finish(r, "stop", "length"), tokens)
}
