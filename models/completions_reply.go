package models

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/models/model"
)

// completionChunk is a piece of a streamed chat completion, or a whole one, in any of the compatible servers' dialects.
type completionChunk struct {
	Choices []struct {
		Delta delta
		// Message is in the place of Delta when the server has not streamed.
		Message      *delta
		FinishReason string `json:"finish_reason"`
		Error        json.RawMessage
	}
	Usage *struct {
		PromptTokens     int `json:"prompt_tokens"`
		CompletionTokens int `json:"completion_tokens"`
		TotalTokens      int `json:"total_tokens"`
		Details          struct {
			CachedTokens     int `json:"cached_tokens"`
			CacheWriteTokens int `json:"cache_write_tokens"`
		} `json:"prompt_tokens_details"`
		// Cost is in dollars at OpenRouter, unless the user has brought a key of their own. Other servers put an object here.
		Cost   any
		OwnKey bool `json:"is_byok"`
	}
	// Timings is llama.cpp's.
	Timings struct {
		Read      int     `json:"prompt_n"`
		PerSecond float64 `json:"prompt_per_second"`
	}
	Error json.RawMessage
}

type delta struct {
	Content            content
	Refusal, Reasoning string
	ReasoningContent   string           `json:"reasoning_content"`
	ReasoningDetails   []map[string]any `json:"reasoning_details"`
	ToolCalls          []callFragment   `json:"tool_calls"`
}

// content is a string, or from Mistral's reasoning models a list of text and thinking.
type content struct{ text, thinking string }

func (c *content) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &c.text) == nil {
		return nil
	}
	var parts []struct {
		Text     string
		Thinking content
	}
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		c.text += part.Text
		c.thinking += part.Thinking.text
	}
	return err
}

type callFragment struct {
	Index    int
	ID       string
	Function struct {
		Name      string
		Arguments argumentText
	}
	Extra any `json:"extra_content"`
}

// argumentText is JSON in a string, which some servers send as the object itself.
type argumentText string

func (a *argumentText) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(a)) != nil {
		*a = argumentText(data)
	}
	return nil
}

// growingCall is a call whose arguments are still arriving.
type growingCall struct {
	callFragment
	arguments []byte
}

// growingDetail is a record of reasoning whose text is still arriving.
type growingDetail struct {
	fields map[string]any
	// textField names the field that text belongs in, if the record has one.
	textField string
	text      []byte
}

// completion gathers the chunks of a reply.
type completion struct {
	draft
	calls []*growingCall
	// details are OpenRouter's records of reasoning. Their fields vary with the provider behind it, and all must go back.
	details  []*growingDetail
	finish   ai.FinishReason
	usage    ai.GenerationUsage
	metadata map[string]any
}

func (c *completion) take(ctx context.Context, data []byte) (ended bool, err error) {
	if string(data) == "[DONE]" {
		c.finish = cmp.Or(c.finish, ai.FinishReasonStop)
		return true, nil
	}
	var chunk completionChunk
	if err := json.Unmarshal(data, &chunk); err != nil {
		return false, unreadable(err)
	}
	if isSet(chunk.Error) {
		return false, model.Classify(0, nil, string(data))
	}
	c.count(chunk)
	if len(chunk.Choices) == 0 {
		return false, nil
	}
	choice := chunk.Choices[0]
	switch {
	case isSet(choice.Error):
		return false, model.Classify(0, nil, string(choice.Error))
	case choice.FinishReason == "error":
		return false, model.ErrCut()
	case choice.FinishReason == "length" || choice.FinishReason == "model_length":
		c.finish = ai.FinishReasonLength
	case choice.FinishReason == "content_filter":
		c.finish = ai.FinishReasonBlocked
	case choice.FinishReason != "":
		c.finish = ai.FinishReasonStop
	}
	if reflect.ValueOf(choice.Delta).IsZero() && choice.Message != nil && c.text.Len() == 0 {
		c.finish = cmp.Or(c.finish, ai.FinishReasonStop)
		for i := range choice.Message.ToolCalls {
			choice.Message.ToolCalls[i].Index = i
		}
		return false, c.addDelta(ctx, *choice.Message)
	}
	return false, c.addDelta(ctx, choice.Delta)
}

func (c *completion) count(chunk completionChunk) {
	if c.usage.Custom == nil {
		c.usage.Custom = map[string]float64{}
	}
	if chunk.Timings.Read >= timedTokens {
		c.usage.Custom[model.ReadRateKey] = chunk.Timings.PerSecond
	}
	u := chunk.Usage
	if u == nil {
		return
	}
	c.usage.InputTokens = u.PromptTokens
	c.usage.OutputTokens = max(u.CompletionTokens, u.TotalTokens-u.PromptTokens) // some servers count reasoning only in the total
	c.usage.CachedContentTokens = u.Details.CachedTokens
	c.usage.Custom[model.CacheWriteKey] = float64(u.Details.CacheWriteTokens)
	if dollars, ok := u.Cost.(float64); ok && !u.OwnKey {
		c.usage.Custom[model.ChargedKey] = dollars
	}
}

func (c *completion) addDelta(ctx context.Context, d delta) error {
	for _, fragment := range d.ToolCalls {
		if err := c.hold(len(fragment.Function.Arguments) + len(fragment.Function.Name)); err != nil {
			return err
		}
		c.addFragment(fragment)
	}
	for _, detail := range d.ReasoningDetails {
		if err := c.hold(c.addDetail(detail)); err != nil {
			return err
		}
	}
	if d.ReasoningContent != "" {
		c.metadata = map[string]any{"reasoningField": reasoningContent}
	}
	return c.add(ctx, d.Content.text+d.Refusal, cmp.Or(d.ReasoningContent, d.Reasoning, d.Content.thinking))
}

// addFragment continues the latest call with the fragment's index. Some servers
// give every call index 0, so another ID, or a name after whole arguments, starts a new one.
func (c *completion) addFragment(f callFragment) {
	for _, call := range slices.Backward(c.calls) {
		if call.Index != f.Index {
			continue
		}
		namesAnother := f.Function.Name != "" && call.Function.Name != "" && (f.ID != call.ID || f.ID == "")
		if namesAnother && call.whole() {
			break
		}
		call.ID = cmp.Or(call.ID, f.ID)
		call.Function.Name = cmp.Or(call.Function.Name, f.Function.Name)
		call.arguments = append(call.arguments, f.Function.Arguments...)
		return
	}
	c.calls = append(c.calls, &growingCall{callFragment: f, arguments: []byte(f.Function.Arguments)})
}

// whole reports whether the arguments could end here. Some servers repeat the name with every fragment, so the cheap test comes first.
func (c *growingCall) whole() bool {
	return len(c.arguments) == 0 || bytes.HasSuffix(bytes.TrimSpace(c.arguments), []byte("}")) && json.Valid(c.arguments)
}

// addDetail joins the pieces in which a text of reasoning is streamed, since its signature is for the whole. It returns the piece's size.
func (c *completion) addDetail(piece map[string]any) int {
	kind, _ := piece["type"].(string)
	field := strings.TrimPrefix(kind, "reasoning.")
	if field != "text" && field != "summary" {
		c.details = append(c.details, &growingDetail{fields: piece})
		return len(jsonvalue.String(piece))
	}
	if n := len(c.details); n == 0 || c.details[n-1].textField != field || !jsonvalue.Equal(c.details[n-1].fields["index"], piece["index"]) {
		c.details = append(c.details, &growingDetail{fields: map[string]any{}, textField: field})
	}
	last := c.details[len(c.details)-1]
	more, _ := piece[field].(string)
	last.text = append(last.text, more...)
	for name, value := range piece {
		if value != nil && value != "" {
			last.fields[name] = value
		}
	}
	return len(more)
}

// detailsPart returns the records of reasoning as a part of the reply.
func (c *completion) detailsPart() *ai.Part {
	part := &ai.Part{Kind: ai.PartReasoning, Metadata: map[string]any{}}
	var all []map[string]any
	for _, detail := range c.details {
		if detail.textField != "" {
			detail.fields[detail.textField] = string(detail.text)
		}
		if format, _ := detail.fields["format"].(string); strings.HasPrefix(format, "anthropic") {
			part.Metadata[model.SignatureKey] = ""
		}
		all = append(all, detail.fields)
	}
	part.Metadata[reasoningDetails] = jsonvalue.String(all)
	return part
}

func (c *completion) response() *ai.ModelResponse {
	var parts []*ai.Part
	if c.details != nil {
		parts = append(parts, c.detailsPart())
	}
	for _, call := range c.calls {
		part := ai.NewToolRequestPart(&ai.ToolRequest{Ref: cmp.Or(call.ID, model.NewRef()), Name: call.Function.Name, Input: string(call.arguments)})
		if call.Extra != nil {
			part.Metadata = map[string]any{extraContent: call.Extra}
		}
		parts = append(parts, part)
	}
	message := c.message(parts)
	message.Metadata = c.metadata
	return &ai.ModelResponse{Message: message, FinishReason: c.finish, Usage: &c.usage}
}
