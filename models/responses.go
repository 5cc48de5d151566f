package models

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/firebase/genkit/go/ai"
	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/packages/param"
	"github.com/openai/openai-go/v4/responses"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/models/model"
)

// The metadata in which a reply of the Responses API keeps what must go back with it.
const (
	// reasoningItem is a whole item of encrypted reasoning, as JSON.
	reasoningItem = "reasoningItem"
	// phase tells a remark between calls from the final answer.
	phase = "phase"
)

// leastOutputTokens is the lowest limit that the Responses API takes.
const leastOutputTokens = 16

// respond makes a call by the Responses API. Nothing is stored there, so the model's reasoning travels with each request.
func (p *openAI) respond(ctx context.Context, call *model.Call) (*ai.ModelResponse, error) {
	call.Lacks(model.Setting("stopSequences"))
	call.Lacks(model.Setting("topK"))
	s := acceptedSettings(call)
	marks := p.marksCache && call.Use(model.Option{Name: "cache breakpoints", Phrase: "prompt_cache_breakpoint"})
	params := responses.ResponseNewParams{
		Model:       p.model,
		Input:       responses.ResponseNewParamsInputUnion{OfInputItemList: inputItems(call.Messages, marks)},
		Store:       openai.Bool(false),
		Temperature: optional(s.Temperature),
		TopP:        optional(s.TopP),
		Reasoning:   openai.ReasoningParam{Effort: effort(call)},
	}
	if call.Use(model.Option{Name: "encrypted reasoning", Parameters: []string{"include", "encrypted", "encrypted_content"}}) {
		params.Include = []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent}
	}
	if s.MaxOutputTokens > 0 {
		params.MaxOutputTokens = openai.Int(int64(max(s.MaxOutputTokens, leastOutputTokens)))
	}
	if keywords := call.Schema(); keywords != nil {
		params.Text.Format.OfJSONSchema = &responses.ResponseFormatTextJSONSchemaConfigParam{Name: "reply", Schema: keywords, Strict: strictness(keywords)}
	}
	for _, t := range call.Tools {
		// Left unset, strict is on, and makes every optional argument a required one.
		function := &responses.FunctionToolParam{Name: t.Name, Description: openai.String(t.Description), Parameters: t.InputSchema, Strict: openai.Bool(false)}
		params.Tools = append(params.Tools, responses.ToolUnionParam{OfFunction: function})
	}
	reply := responseReader{stream: call.Stream}
	err := p.post(ctx, "responses", params, func(data []byte) (bool, error) { return reply.take(ctx, data) })
	if err != nil || reply.response == nil {
		return nil, cmp.Or(err, model.ErrCut())
	}
	return reply.response, nil
}

// inputItems writes a request's messages. Newer models read their cache only at a breakpoint that an earlier request had too,
// and the newest message carries notes that the next turn will not repeat. So with marks, the text before it has breakpoints.
func inputItems(messages []*ai.Message, marks bool) (items responses.ResponseInputParam) {
	newest := lastUserMessage(messages)
	for i, m := range messages {
		switch m.Role {
		case ai.RoleModel:
			items = append(items, outputItems(m)...)
		case ai.RoleTool:
			for _, part := range m.Content {
				items = append(items, resultItem(part.ToolResponse))
			}
		default:
			text := &responses.ResponseInputTextParam{Text: m.Text()}
			if marks && (m.Role == ai.RoleSystem || i < newest) {
				text.PromptCacheBreakpoint = responses.NewResponseInputTextPromptCacheBreakpointParam()
			}
			content := responses.ResponseInputMessageContentListParam{{OfInputText: text}}
			for _, address := range model.ImagesIn(m.Content...) {
				image := &responses.ResponseInputImageParam{ImageURL: openai.String(address), Detail: responses.ResponseInputImageDetailAuto}
				content = append(content, responses.ResponseInputContentUnionParam{OfInputImage: image})
			}
			items = append(items, responses.ResponseInputItemParamOfMessage(content, responses.EasyInputMessageRole(m.Role)))
		}
	}
	return items
}

func resultItem(r *ai.ToolResponse) responses.ResponseInputItemUnionParam {
	item := responses.ResponseInputItemParamOfFunctionCallOutput(model.OutputOf(r))
	if images := model.ImagesIn(r.Content...); images != nil {
		parts := responses.ResponseFunctionCallOutputItemListParam{{OfInputText: &responses.ResponseInputTextContentParam{Text: model.OutputOf(r)}}}
		for _, address := range images {
			parts = append(parts, responses.ResponseFunctionCallOutputItemUnionParam{OfInputImage: &responses.ResponseInputImageContentParam{ImageURL: openai.String(address)}})
		}
		item = responses.ResponseInputItemParamOfFunctionCallOutput(parts)
	}
	item.OfFunctionCallOutput.CallID = openai.String(r.Ref)
	return item
}

// outputItems writes what the model has said, in the order in which it said it.
func outputItems(m *ai.Message) (items responses.ResponseInputParam) {
	for _, part := range m.Content {
		item, hasItem := part.Metadata[reasoningItem].(string)
		switch {
		case hasItem:
			items = append(items, param.Override[responses.ResponseInputItemUnionParam](json.RawMessage(item)))
		case part.IsToolRequest():
			r := part.ToolRequest
			items = append(items, responses.ResponseInputItemParamOfFunctionCall(jsonvalue.String(r.Input), r.Ref, r.Name))
		case part.IsText():
			said := responses.ResponseInputItemParamOfMessage(part.Text, responses.EasyInputMessageRoleAssistant)
			named, _ := part.Metadata[phase].(string)
			said.OfMessage.Phase = responses.EasyInputMessagePhase(named)
			items = append(items, said)
		}
	}
	return items
}

// responseReader gathers the events of a reply.
type responseReader struct {
	draft
	items []responses.ResponseOutputItemUnion
	// response is set when the reply has ended.
	response *ai.ModelResponse
}

func (r *responseReader) take(ctx context.Context, data []byte) (ended bool, err error) {
	var event struct {
		Type, Delta           string
		Item, Response, Error json.RawMessage
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return false, unreadable(err)
	}
	switch event.Type {
	case "response.output_text.delta", "response.refusal.delta":
		return false, r.add(ctx, event.Delta, "")
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		return false, r.add(ctx, "", event.Delta)
	case "response.function_call_arguments.delta": // the whole item follows
		return false, r.hold(len(event.Delta))
	case "response.output_item.done":
		if err := r.hold(len(event.Item) / 2); err != nil { // half, since its text has been counted before
			return false, err
		}
		var item responses.ResponseOutputItemUnion
		err = json.Unmarshal(event.Item, &item)
		r.items = append(r.items, item)
	case "response.completed", "response.incomplete", "response.failed":
		return true, r.end(event.Response)
	case "error":
		return false, model.Classify(0, nil, string(data))
	case "": // the server has not streamed
		return true, r.end(data)
	}
	if err != nil {
		return false, unreadable(err)
	}
	return false, nil
}

func (r *responseReader) end(data []byte) error {
	var whole responses.Response
	if err := json.Unmarshal(data, &whole); err != nil {
		return unreadable(err)
	}
	if whole.Error.Message != "" || whole.Status == responses.ResponseStatusFailed {
		return model.Classify(0, nil, cmp.Or(whole.Error.RawJSON(), "the server failed; try again"))
	}
	if r.items == nil {
		r.items = whole.Output
	}
	resp := &ai.ModelResponse{Message: ai.NewModelMessage(), FinishReason: ai.FinishReasonStop, Usage: &ai.GenerationUsage{
		InputTokens:         int(whole.Usage.InputTokens),
		CachedContentTokens: int(whole.Usage.InputTokensDetails.CachedTokens),
		OutputTokens:        int(whole.Usage.OutputTokens),
		Custom:              map[string]float64{model.CacheWriteKey: float64(whole.Usage.InputTokensDetails.CacheWriteTokens)},
	}}
	switch whole.IncompleteDetails.Reason {
	case "":
	case "content_filter":
		resp.FinishReason = ai.FinishReasonBlocked
	default:
		resp.FinishReason = ai.FinishReasonLength
	}
	for _, item := range r.items {
		if part := partOfItem(item); part != nil {
			resp.Message.Content = append(resp.Message.Content, part)
		}
	}
	if !slices.ContainsFunc(resp.Message.Content, (*ai.Part).IsText) && r.text.Len() > 0 { // an item that was cut off is never done
		resp.Message.Content = append(resp.Message.Content, ai.NewTextPart(r.text.String()))
	}
	r.response = resp
	return nil
}

// partOfItem returns nil for an item that is of no use to a later request.
func partOfItem(item responses.ResponseOutputItemUnion) *ai.Part {
	switch item.Type {
	case "function_call":
		call := item.AsFunctionCall()
		return ai.NewToolRequestPart(&ai.ToolRequest{Ref: call.CallID, Name: call.Name, Input: call.Arguments})
	case "message":
		message := item.AsMessage()
		part := ai.NewTextPart("")
		for _, content := range message.Content {
			part.Text += content.Text + content.Refusal
		}
		if message.Phase != "" {
			part.Metadata = map[string]any{phase: string(message.Phase)}
		}
		return part
	case "reasoning":
		// An item with neither kind of content is only a reference to what the server has not stored.
		if reasoning := item.AsReasoning(); reasoning.EncryptedContent != "" || len(reasoning.Content) > 0 {
			return &ai.Part{Kind: ai.PartReasoning, Metadata: map[string]any{reasoningItem: item.RawJSON()}}
		}
	}
	return nil
}
