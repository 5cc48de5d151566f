package models

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/models/model"
)

// claude speaks Anthropic's Messages API. Genkit's plugin cannot mark a prompt
// for the cache, and leaves cached tokens out of its count.
type claude struct {
	endpoint
	messages anthropic.MessageService
}

func openAnthropic(_ context.Context, m *model.Model, e endpoint) error {
	p := claude{e, anthropic.NewMessageService(
		option.WithBaseURL(e.url+"/"), option.WithAPIKey(e.key), option.WithHTTPClient(e.http), option.WithMaxRetries(0))}
	m.Server.Check = p.check
	m.Define(p.generate)
	return nil
}

func (p claude) check(ctx context.Context) (int, error) {
	var model struct {
		Window int `json:"max_input_tokens"`
	}
	err := getJSON(ctx, p.http, p.url+"/v1/models/"+url.PathEscape(p.model), http.Header{"X-Api-Key": {p.key}, "Anthropic-Version": {"2023-06-01"}}, &model)
	return model.Window, err
}

func (p claude) generate(ctx context.Context, req *ai.ModelRequest, s model.Settings, stream ai.ModelStreamCallback) (*ai.ModelResponse, error) {
	params, err := p.params(req, s)
	if err != nil {
		return nil, err
	}
	events := p.messages.NewStreaming(ctx, params)
	defer events.Close()
	var message anthropic.Message
	reply := draft{stream: stream}
	for events.Next() {
		event := events.Current()
		switch event.Type {
		case "message_stop":
			return claudeResponse(message), nil
		case "content_block_stop": // the client would fail here on arguments that the length limit cut
			continue
		}
		if err := cmp.Or(message.Accumulate(event), reply.add(ctx, event.Delta.Text, event.Delta.Thinking)); err != nil {
			return nil, err
		}
	}
	return nil, cmp.Or(events.Err(), model.ErrCut())
}

func (p claude) params(req *ai.ModelRequest, s model.Settings) (anthropic.MessageNewParams, error) {
	params := anthropic.MessageNewParams{
		Model: anthropic.Model(p.model), MaxTokens: int64(cmp.Or(s.MaxOutputTokens, 8192)), StopSequences: s.StopSequences,
	}
	if s.Temperature != nil {
		params.Temperature = anthropic.Float(*s.Temperature)
	}
	if s.TopP != nil {
		params.TopP = anthropic.Float(*s.TopP)
	}
	if s.TopK > 0 {
		params.TopK = anthropic.Int(int64(s.TopK))
	}
	for _, t := range req.Tools {
		tool := &anthropic.ToolParam{Name: t.Name, Description: anthropic.String(t.Description)}
		if err := jsonvalue.Convert(t.InputSchema, &tool.InputSchema); err != nil {
			return params, err
		}
		if defs, ok := t.InputSchema["$defs"]; ok {
			tool.InputSchema.ExtraFields = map[string]any{"$defs": defs}
		}
		params.Tools = append(params.Tools, anthropic.ToolUnionParam{OfTool: tool})
	}
	for _, m := range req.Messages {
		switch m.Role {
		case ai.RoleSystem:
			params.System = append(params.System, anthropic.TextBlockParam{Text: m.Text()})
		case ai.RoleModel:
			params.Messages = append(params.Messages, anthropic.NewAssistantMessage(claudeBlocks(m)...))
		default:
			params.Messages = append(params.Messages, anthropic.NewUserMessage(claudeBlocks(m)...))
		}
	}
	// The newest message carries notes that the next turn will not repeat, so
	// the cached prefix ends with the answer before it.
	for i := len(params.Messages) - 2; i >= 0; i-- {
		if m := params.Messages[i]; m.Role == anthropic.MessageParamRoleAssistant && len(m.Content) == 1 && m.Content[0].OfText != nil {
			m.Content[0].OfText.CacheControl = anthropic.NewCacheControlEphemeralParam()
			break
		}
	}
	return params, nil
}

func claudeBlocks(m *ai.Message) (blocks []anthropic.ContentBlockParamUnion) {
	for _, p := range m.Content {
		signature, signed := p.Metadata["thinkingSignature"].(string)
		redacted, isRedacted := p.Metadata["redactedThinking"].(string)
		switch {
		case p.IsText():
			blocks = append(blocks, anthropic.NewTextBlock(p.Text))
		case p.IsToolRequest():
			blocks = append(blocks, anthropic.NewToolUseBlock(p.ToolRequest.Ref, p.ToolRequest.Input, p.ToolRequest.Name))
		case p.IsToolResponse():
			blocks = append(blocks, anthropic.NewToolResultBlock(p.ToolResponse.Ref, model.OutputOf(p.ToolResponse), false))
		case signed:
			blocks = append(blocks, anthropic.NewThinkingBlock(signature, p.Text))
		case isRedacted:
			blocks = append(blocks, anthropic.NewRedactedThinkingBlock(redacted))
		}
	}
	return blocks
}

func claudeResponse(m anthropic.Message) *ai.ModelResponse {
	resp := &ai.ModelResponse{Message: ai.NewModelMessage(), FinishReason: ai.FinishReasonStop, Usage: &ai.GenerationUsage{
		InputTokens:         int(m.Usage.InputTokens + m.Usage.CacheCreationInputTokens + m.Usage.CacheReadInputTokens),
		CachedContentTokens: int(m.Usage.CacheReadInputTokens),
		OutputTokens:        int(m.Usage.OutputTokens),
	}}
	switch m.StopReason {
	case anthropic.StopReasonMaxTokens, "model_context_window_exceeded":
		resp.FinishReason = ai.FinishReasonLength
	case anthropic.StopReasonRefusal:
		resp.FinishReason = ai.FinishReasonBlocked
	default:
	}
	for _, b := range m.Content {
		var part *ai.Part
		switch b.Type {
		case "text":
			part = ai.NewTextPart(b.Text)
		case "tool_use":
			part = ai.NewToolRequestPart(&ai.ToolRequest{Ref: b.ID, Name: b.Name, Input: string(b.Input)})
		case "thinking":
			part = &ai.Part{Kind: ai.PartReasoning, Text: b.Thinking, Metadata: map[string]any{"thinkingSignature": b.Signature}}
		case "redacted_thinking":
			part = &ai.Part{Kind: ai.PartReasoning, Metadata: map[string]any{"redactedThinking": b.Data}}
		default:
			continue
		}
		resp.Message.Content = append(resp.Message.Content, part)
	}
	return resp
}
