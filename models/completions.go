package models

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/usher/usher/internal/schema"

	"github.com/firebase/genkit/go/ai"
	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"
	"github.com/openai/openai-go/v4/packages/param"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/models/model"
)

// The fields that compatible servers add to a reply, and want back with the results of its calls. They are metadata's keys too.
const (
	// extraContent is where Gemini's compatible server puts a call's signature.
	extraContent = "extra_content"
	// reasoningDetails is OpenRouter's.
	reasoningDetails = "reasoning_details"
	// reasoningContent is DeepSeek's and Kimi's.
	reasoningContent = "reasoning_content"
)

// complete makes a call by chat completions.
func (p *openAI) complete(ctx context.Context, call *model.Call, effort openai.ReasoningEffort) (*ai.ModelResponse, error) {
	s := acceptedSettings(call)
	params := openai.ChatCompletionNewParams{
		Model:           p.model,
		Messages:        chatMessages(call),
		ReasoningEffort: effort,
		Temperature:     optional(s.Temperature),
		TopP:            optional(s.TopP),
		Stop:            openai.ChatCompletionNewParamsStopUnion{OfStringArray: s.StopSequences},
	}
	p.limitTokens(call, &params)
	if call.Use(model.Option{Name: "token counts", Phrase: "stream_options"}) {
		params.StreamOptions.IncludeUsage = openai.Bool(true)
	}
	if keywords := call.Schema(); keywords != nil {
		params.ResponseFormat.OfJSONSchema = &openai.ResponseFormatJSONSchemaParam{
			JSONSchema: openai.ResponseFormatJSONSchemaJSONSchemaParam{Name: "reply", Schema: keywords, Strict: strictness(keywords)},
		}
	}
	for _, t := range call.Tools {
		function := openai.FunctionDefinitionParam{Name: t.Name, Description: openai.String(t.Description), Parameters: t.InputSchema}
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(function))
	}
	var extra []option.RequestOption
	if s.TopK > 0 { // OpenAI's protocol lacks it, and most compatible servers have it
		extra = append(extra, option.WithJSONSet("top_k", s.TopK))
	}
	reply := completion{stream: call.Stream}
	err := p.post(ctx, "chat/completions", params, func(data []byte) (bool, error) { return reply.take(ctx, data) }, extra...)
	if reply.finish == "" {
		return nil, cmp.Or(err, model.ErrCut())
	}
	return reply.response(), nil
}

// strictness has OpenAI enforce a schema that its strict mode takes. It would refuse any other in that mode.
func strictness(keywords map[string]any) param.Opt[bool] {
	return openai.Bool(schema.Strict(jsonvalue.String(keywords)))
}

func optional(value *float64) param.Opt[float64] {
	if value == nil {
		return param.Opt[float64]{}
	}
	return openai.Float(*value)
}

// limitTokens gives the limit the name that the server takes. OpenAI's newer models refuse the old one, and many other servers know no other.
func (p *openAI) limitTokens(call *model.Call, params *openai.ChatCompletionNewParams) {
	if call.Settings.MaxOutputTokens == 0 {
		return
	}
	names := []string{"max_tokens", "max_completion_tokens"}
	if p.azure {
		slices.Reverse(names)
	}
	name := names[0]
	if !call.Use(model.Option{Name: name, Parameters: names[:1], Notice: fmt.Sprintf("does not take %s, so the limit is sent as %s", name, names[1])}) {
		name = names[1]
	}
	limit := openai.Int(int64(call.Settings.MaxOutputTokens))
	if name == "max_tokens" {
		params.MaxTokens = limit
	} else {
		params.MaxCompletionTokens = limit
	}
}

func chatMessages(call *model.Call) (messages []openai.ChatCompletionMessageParamUnion) {
	for _, m := range call.Messages {
		switch m.Role {
		case ai.RoleSystem:
			messages = append(messages, openai.SystemMessage(m.Text()))
		case ai.RoleModel:
			messages = append(messages, assistantMessage(call, m))
		case ai.RoleTool:
			for _, part := range m.Content {
				messages = append(messages, openai.ToolMessage(model.OutputOf(part.ToolResponse), part.ToolResponse.Ref))
			}
			// Only a user's message can hold an image, and some servers let none follow a result.
			if images := model.ImagesIn(m.Content...); images != nil {
				messages = append(messages, openai.AssistantMessage("I will look at the images."), userMessage("These are the images of the tools' results.", images))
			}
		default:
			messages = append(messages, userMessage(m.Text(), model.ImagesIn(m.Content...)))
		}
	}
	return messages
}

func userMessage(text string, images []string) openai.ChatCompletionMessageParamUnion {
	if images == nil { // not every server takes a list of parts
		return openai.UserMessage(text)
	}
	parts := []openai.ChatCompletionContentPartUnionParam{openai.TextContentPart(text)}
	for _, address := range images {
		parts = append(parts, openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: address}))
	}
	return openai.UserMessage(parts)
}

func assistantMessage(call *model.Call, m *ai.Message) openai.ChatCompletionMessageParamUnion {
	var said openai.ChatCompletionAssistantMessageParam
	if text := textOf(m, (*ai.Part).IsText); text != "" {
		said.Content.OfString = openai.String(text)
	}
	extra := map[string]any{}
	for _, part := range m.Content {
		if details, ok := part.Metadata[reasoningDetails].(string); ok {
			extra[reasoningDetails] = json.RawMessage(details)
		}
		if part.IsToolRequest() {
			said.ToolCalls = append(said.ToolCalls, toolCall(part))
		}
	}
	// Some servers want reasoning with every call, even with one that another model made.
	withoutReasoning := model.Option{Name: "calls without reasoning", Phrase: reasoningContent}
	if m.Metadata["reasoningField"] == reasoningContent || said.ToolCalls != nil && !call.Use(withoutReasoning) {
		extra[reasoningContent] = cmp.Or(textOf(m, (*ai.Part).IsReasoning), " ")
	}
	said.SetExtraFields(extra)
	return openai.ChatCompletionMessageParamUnion{OfAssistant: &said}
}

func toolCall(part *ai.Part) openai.ChatCompletionMessageToolCallUnionParam {
	call := &openai.ChatCompletionMessageFunctionToolCallParam{ID: part.ToolRequest.Ref}
	call.Function.Name = part.ToolRequest.Name
	call.Function.Arguments = jsonvalue.String(part.ToolRequest.Input)
	if extra, ok := part.Metadata[extraContent]; ok {
		call.SetExtraFields(map[string]any{extraContent: extra})
	}
	return openai.ChatCompletionMessageToolCallUnionParam{OfFunction: call}
}
