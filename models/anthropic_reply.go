package models

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/models/model"
)

// claudeReader gathers the events of a reply.
type claudeReader struct {
	draft
	whole anthropic.Message
	// streamed has each block's text, thinking or arguments. The SDK would copy all of a text again for each piece.
	streamed [][]byte
	ended    bool
}

func (r *claudeReader) take(ctx context.Context, data []byte) (ended bool, err error) {
	var event anthropic.MessageStreamEventUnion
	if err := json.Unmarshal(data, &event); err != nil {
		return false, unreadable(err)
	}
	switch event.Type {
	case "error":
		return false, model.Classify(0, nil, string(data))
	case "message": // the server has not streamed
		err = json.Unmarshal(data, &r.whole)
		r.ended = true
	case "message_stop":
		r.ended = true
	case "content_block_delta":
		return false, r.addDelta(ctx, event)
	case "content_block_start":
		if err := r.hold(len(data)); err != nil {
			return false, err
		}
		r.streamed = append(r.streamed, nil)
		err = r.whole.Accumulate(event)
	case "message_start", "message_delta":
		err = r.whole.Accumulate(event)
	}
	if err != nil {
		return false, unreadable(err)
	}
	return r.ended, nil
}

func (r *claudeReader) addDelta(ctx context.Context, event anthropic.MessageStreamEventUnion) error {
	i := int(event.Index)
	if i < 0 || i >= min(len(r.streamed), len(r.whole.Content)) {
		return unreadable(errors.New("a piece belongs to no block"))
	}
	delta := event.Delta
	r.streamed[i] = append(r.streamed[i], delta.Text+delta.Thinking+delta.PartialJSON...)
	r.whole.Content[i].Signature += delta.Signature
	return cmp.Or(r.hold(len(delta.PartialJSON)+len(delta.Signature)), r.add(ctx, delta.Text, delta.Thinking))
}

func (r *claudeReader) response() *ai.ModelResponse {
	m := r.whole
	resp := &ai.ModelResponse{Message: ai.NewModelMessage(), FinishReason: ai.FinishReasonStop, Usage: &ai.GenerationUsage{
		InputTokens:         int(m.Usage.InputTokens + m.Usage.CacheCreationInputTokens + m.Usage.CacheReadInputTokens),
		CachedContentTokens: int(m.Usage.CacheReadInputTokens),
		OutputTokens:        int(m.Usage.OutputTokens),
		Custom:              map[string]float64{model.CacheWriteKey: float64(m.Usage.CacheCreationInputTokens)},
	}}
	switch m.StopReason {
	case anthropic.StopReasonMaxTokens, "model_context_window_exceeded":
		resp.FinishReason = ai.FinishReasonLength
	case anthropic.StopReasonRefusal:
		resp.FinishReason = ai.FinishReasonBlocked
	default:
	}
	for i, b := range m.Content {
		var streamed string
		if i < len(r.streamed) {
			streamed = string(r.streamed[i])
		}
		var part *ai.Part
		switch b.Type {
		case "text":
			part = ai.NewTextPart(b.Text + streamed)
		case "tool_use":
			part = ai.NewToolRequestPart(&ai.ToolRequest{Ref: b.ID, Name: b.Name, Input: cmp.Or(streamed, string(b.Input))})
		case "thinking":
			part = &ai.Part{Kind: ai.PartReasoning, Text: b.Thinking + streamed, Metadata: map[string]any{model.SignatureKey: b.Signature}}
		case "redacted_thinking":
			part = &ai.Part{Kind: ai.PartReasoning, Metadata: map[string]any{model.RedactedKey: b.Data}}
		default:
			continue
		}
		resp.Message.Content = append(resp.Message.Content, part)
	}
	return resp
}
