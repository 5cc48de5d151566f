package ushertest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// responses is OpenAI's Responses API, which shares the words of chat completions.
type responses struct{ chat }

type responsesItem struct {
	Type, Role, Name, Arguments string
	Output                      openAIContent
	CallID                      string `json:"call_id"`
	Encrypted                   string `json:"encrypted_content"`
	Summary, Content            json.RawMessage
}

func (responses) parse(body []byte) (incoming, error) {
	var in struct {
		Model string
		Store *bool
		Stop  json.RawMessage
		Tools []struct {
			Name, Description string
			Strict            *bool
			Parameters        json.RawMessage
		}
		Input []responsesItem
	}
	err := json.Unmarshal(body, &in)
	switch {
	case in.Store == nil || *in.Store:
		err = errors.New("the conversation would be stored at the provider")
	case in.Stop != nil:
		err = errors.New("the Responses API has no parameter stop")
	}
	r := incoming{Model: in.Model, toolsJSON: toJSON(in.Tools)}
	for _, t := range in.Tools {
		r.Tools = append(r.Tools, t.Name)
		err = cmp.Or(err, checkObjectSchema(t.Parameters))
		if t.Strict == nil || *t.Strict {
			err = errors.New("in strict mode, every argument of a tool would be required")
		}
	}
	signature := ""
	for _, item := range in.Input {
		switch {
		case item.Type == "reasoning" && (item.Encrypted == "" || item.Summary == nil):
			err = errors.New("the reasoning item is not whole, and items are not persisted when store is false")
		case item.Type == "reasoning":
			signature = item.Encrypted
		case item.Type == "function_call":
			r.addCall(Call{item.CallID, item.Name, item.Arguments, signature})
			signature = ""
		case item.Type == "function_call_output":
			r.Messages = append(r.Messages, Message{Role: "tool", Text: item.Output.text, Images: item.Output.images, CallID: item.CallID})
		default:
			err = cmp.Or(err, r.addItem(item))
		}
	}
	return r, err
}

// addCall adds a call to the model's last message, or to a new one.
func (r *incoming) addCall(c Call) {
	if len(r.Messages) == 0 || r.Last().Role != "assistant" {
		r.Messages = append(r.Messages, Message{Role: "assistant"})
	}
	last := &r.Messages[len(r.Messages)-1]
	last.Calls = append(last.Calls, c)
}

func (r *incoming) addItem(item responsesItem) error {
	message := Message{Role: item.Role}
	if json.Unmarshal(item.Content, &message.Text) == nil {
		r.Messages = append(r.Messages, message)
		return nil
	}
	var parts []struct {
		Type, Text string
		Image      string          `json:"image_url"`
		Mark       json.RawMessage `json:"prompt_cache_breakpoint"`
	}
	err := json.Unmarshal(item.Content, &parts)
	for _, part := range parts {
		message.Text += part.Text
		if part.Mark != nil {
			r.marks = append(r.marks, len(r.Messages)+1)
		}
		if part.Type == "input_image" {
			message.Images = append(message.Images, imageOf(part.Image))
		} else if (part.Type == "input_text") == (item.Role == "assistant") {
			err = fmt.Errorf("a message of the %s cannot have %s", item.Role, part.Type)
		}
	}
	r.Messages = append(r.Messages, message)
	return err
}

func (responses) caching() caching { return atMarks }

func (responses) stream(w http.ResponseWriter, r outgoing) {
	items := []json.RawMessage{}
	if r.signature() != "" {
		items = append(items, written(`{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": %v}`, r.signature()))
	}
	if r.Text != "" {
		items = append(items, written(`{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": %v}]}`, r.Text))
	}
	for i, c := range r.Calls {
		id := cmp.Or(c.ID, fmt.Sprint("call_", i))
		items = append(items, written(`{"type": "function_call", "id": "fc_1", "call_id": %v, "name": %v, "arguments": %v}`, id, c.Name, c.Arguments))
	}
	status := finish(r.Reply, "completed", "incomplete")
	details := json.RawMessage(finish(r.Reply, "null", `{"reason": "max_output_tokens"}`))
	usage := written(`{"input_tokens": %v, "output_tokens": 7, "input_tokens_details": {"cached_tokens": %v, "cache_write_tokens": %v}}`, r.tokens, r.cached, r.written)
	whole := written(`{"object": "response", "status": %v, "error": null, "incomplete_details": %v, "output": %v, "usage": %v}`, status, details, items, usage)
	if r.whole {
		send(w, "%v", whole)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	sendEvent(w, "response.created", `, "response": {"status": "in_progress"}`)
	sendEvent(w, "response.reasoning_summary_text.delta", `, "delta": %v`, r.Reasoning)
	for piece := range r.text {
		sendEvent(w, "response.output_text.delta", `, "delta": %v`, piece)
	}
	if !r.pause() {
		return
	}
	for _, item := range items {
		sendEvent(w, "response.output_item.done", `, "item": %v`, item)
	}
	sendEvent(w, "response."+status, `, "response": %v`, whole)
}
