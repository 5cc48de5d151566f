package ushertest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
)

// anthropic is the Messages API, in the version that a request has asked for.
type anthropic struct{ version string }

type anthropicBlock struct {
	Type, Text, ID, Name, Signature string
	Input                           json.RawMessage
	CallID                          string `json:"tool_use_id"`
	Content                         []anthropicBlock
	Source                          struct {
		Type string `json:"media_type"`
		Data []byte
	}
	Mark json.RawMessage `json:"cache_control"`
}

var anthropicID = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func (p anthropic) parse(body []byte) (incoming, error) {
	var in struct {
		Model       string
		MaxTokens   int `json:"max_tokens"`
		Temperature *float64
		Thinking    struct {
			Budget int `json:"budget_tokens"`
		}
		System []anthropicBlock
		Tools  []struct {
			Name, Description string
			Schema            json.RawMessage `json:"input_schema"`
			Mark              json.RawMessage `json:"cache_control"`
		}
		Messages []struct {
			Role    string
			Content []anthropicBlock
		}
	}
	err := json.Unmarshal(body, &in)
	r := incoming{Model: in.Model}
	for _, t := range in.Tools {
		r.Tools = append(r.Tools, t.Name)
		r.toolsJSON += t.Name + t.Description + string(t.Schema)
		r.noteMark(t.Mark)
		err = cmp.Or(err, checkObjectSchema(t.Schema))
	}
	for _, b := range in.System {
		r.Messages = append(r.Messages, Message{Role: "system", Text: b.Text})
		r.noteMark(b.Mark)
	}
	for _, m := range in.Messages {
		err = cmp.Or(err, r.addBlocks(m.Role, m.Content))
	}
	switch {
	case in.MaxTokens <= in.Thinking.Budget:
		err = errors.New("max_tokens is required, and must be greater than thinking.budget_tokens")
	case in.Temperature != nil && p.version != "2023-06-01":
		err = fmt.Errorf("version %q of the API has no temperature", p.version)
	case len(r.marks) > 4:
		err = errors.New("a maximum of 4 blocks with cache_control may be provided")
	}
	return r, err
}

// noteMark marks the request so far for the cache, if its last block had a mark.
func (r *incoming) noteMark(mark json.RawMessage) {
	if mark != nil {
		r.marks = append(r.marks, len(r.Messages))
	}
}

func (r *incoming) addBlocks(role string, blocks []anthropicBlock) error {
	if len(blocks) == 0 {
		return errors.New("a message has no content")
	}
	message := Message{Role: role}
	signature := ""
	for _, b := range blocks {
		message.Text += b.Text
		switch {
		case b.Type == "thinking":
			signature = b.Signature
		case b.Type == "tool_use" && !anthropicID.MatchString(b.ID):
			return fmt.Errorf("the ID %q does not match the pattern", b.ID)
		case b.Type == "tool_use":
			message.Calls = append(message.Calls, Call{b.ID, b.Name, string(b.Input), signature})
			signature = ""
		case b.Type == "tool_result":
			result := Message{Role: "tool", Text: b.Content[0].Text, CallID: b.CallID}
			for _, image := range b.Content[1:] {
				result.Images = append(result.Images, typed(image.Source.Type, image.Source.Data))
			}
			r.Messages = append(r.Messages, result)
		case b.Type == "image":
			message.Images = append(message.Images, typed(b.Source.Type, b.Source.Data))
		}
	}
	if blocks[0].Type != "tool_result" {
		r.Messages = append(r.Messages, message)
	}
	r.noteMark(blocks[len(blocks)-1].Mark)
	return nil
}

func (anthropic) fail(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	send(w, `{"type": "error", "error": {"type": "invalid_request_error", "message": %v}}`, message)
}

func (anthropic) overflow(tokens, window int) string {
	return fmt.Sprintf("prompt is too long: %d tokens > %d maximum", tokens, window)
}

func (anthropic) refusal(parameter, value string) string {
	if value != "" {
		return fmt.Sprintf(`"%s.%s" is not supported for this model.`, parameter, value)
	}
	return fmt.Sprintf("`%s` is deprecated for this model.", parameter)
}

func (anthropic) caching() caching { return nearMarks }

// checkSignature holds thinking to the request that it was done for. After any change to that, it must be left out.
func (anthropic) checkSignature(c signedCall) error {
	switch {
	case !c.moved:
		return c.comesBack()
	case c.Signature != "":
		return errors.New("invalid `signature` in `thinking` block: the block is bound to a different conversation")
	}
	return nil
}

func (p anthropic) stream(w http.ResponseWriter, r outgoing) {
	usage := written(`{"input_tokens": %v, "cache_read_input_tokens": %v, "cache_creation_input_tokens": %v, "output_tokens": 7}`, r.tokens-r.cached-r.written, r.cached, r.written)
	if r.whole {
		p.sendWhole(w, r, usage)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	index := -1
	block := func(start json.RawMessage, deltas ...json.RawMessage) {
		index++
		sendEvent(w, "content_block_start", `, "index": %v, "content_block": %v`, index, start)
		for _, d := range deltas {
			sendEvent(w, "content_block_delta", `, "index": %v, "delta": %v`, index, d)
		}
		sendEvent(w, "content_block_stop", `, "index": %v`, index)
	}
	sendEvent(w, "message_start", `, "message": {"role": "assistant", "content": [], "usage": %v}`, usage)
	sendEvent(w, "ping", "")
	if r.signature() != "" || r.Reasoning != "" {
		block(written(`{"type": "thinking", "thinking": ""}`), written(`{"type": "thinking_delta", "thinking": %v}`, r.Reasoning),
			written(`{"type": "signature_delta", "signature": %v}`, r.signature()))
	}
	index++
	sendEvent(w, "content_block_start", `, "index": %v, "content_block": {"type": "text", "text": ""}`, index)
	for piece := range r.text {
		sendEvent(w, "content_block_delta", `, "index": %v, "delta": {"type": "text_delta", "text": %v}`, index, piece)
	}
	sendEvent(w, "content_block_stop", `, "index": %v`, index)
	if !r.pause() {
		return
	}
	for i, c := range r.Calls {
		block(toolUse(i, c, "{}"), written(`{"type": "input_json_delta", "partial_json": %v}`, c.Arguments))
	}
	sendEvent(w, "message_delta", `, "delta": {"stop_reason": %v}, "usage": {"output_tokens": 7}`, finish(r.Reply, "end_turn", "max_tokens"))
	sendEvent(w, "message_stop", "")
}

func toolUse(i int, c Call, input string) json.RawMessage {
	return written(`{"type": "tool_use", "id": %v, "name": %v, "input": %v}`, cmp.Or(c.ID, fmt.Sprint("toolu_", i)), c.Name, object(input))
}

func (anthropic) sendWhole(w http.ResponseWriter, r outgoing, usage json.RawMessage) {
	blocks := []json.RawMessage{written(`{"type": "text", "text": %v}`, r.Text)}
	for i, c := range r.Calls {
		blocks = append(blocks, toolUse(i, c, c.Arguments))
	}
	send(w, `{"type": "message", "role": "assistant", "content": %v, "stop_reason": %v, "usage": %v}`, blocks, finish(r.Reply, "end_turn", "max_tokens"), usage)
}
