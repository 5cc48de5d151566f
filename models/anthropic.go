package models

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/usher/usher/internal/schema"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"
	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/dataurl"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/models/model"
)

// samplingVersion is the last version of Anthropic's API that has temperature, top_p and top_k.
const samplingVersion = "2023-06-01"

// claude speaks Anthropic's Messages API. Genkit's plugin cannot mark a prompt
// for the cache, and leaves cached tokens out of its count.
type claude struct {
	endpoint
	client anthropic.Client
	// longestReply is the limit that the API demands, where an agent sets none. It counts thinking too.
	longestReply int
}

func openAnthropic(_ context.Context, m *model.Model, e endpoint) error {
	options := []option.RequestOption{option.WithBaseURL(e.url + "/"), option.WithHTTPClient(e.http), option.WithMaxRetries(0)}
	if e.key != "" {
		options = append(options, option.WithAPIKey(e.key))
	}
	if e.key != "" && !e.official { // compatible servers may know only the older header
		options = append(options, option.WithHeader("X-Api-Key", e.key))
	}
	p := claude{endpoint: e, client: anthropic.Client{Options: options}, longestReply: 8192}
	if m.Server.ListedWindow > 0 { // Anthropic's own models can all write so much, and those of compatible servers may not
		p.longestReply = 32000
	}
	m.Server.Check = p.check
	m.Define(p.generate)
	return nil
}

func (p claude) check(ctx context.Context) (int, error) {
	var model struct {
		Window int `json:"max_input_tokens"`
	}
	err := p.getJSON(ctx, p.url+"/v1/models/"+url.PathEscape(p.model), http.Header{"X-Api-Key": {p.key}, "Anthropic-Version": {samplingVersion}}, &model)
	return model.Window, err
}

func (p claude) generate(ctx context.Context, call *model.Call) (*ai.ModelResponse, error) {
	s := acceptedSettings(call)
	params := p.params(call, s)
	options := []option.RequestOption{option.WithJSONSet("stream", true)}
	sample := func(name string, value any, given bool) {
		if given {
			options = append(options, option.WithJSONSet(name, value), option.WithHeader("Anthropic-Version", samplingVersion))
		}
	}
	sample("temperature", s.Temperature, s.Temperature != nil)
	sample("top_p", s.TopP, s.TopP != nil)
	sample("top_k", s.TopK, s.TopK > 0)
	var resp *http.Response
	if err := p.client.Post(ctx, "v1/messages", params, &resp, options...); err != nil {
		return nil, err
	}
	reply := claudeReader{stream: call.Stream}
	err := readEvents(resp, func(data []byte) (bool, error) { return reply.take(ctx, data) })
	if err != nil || !reply.ended {
		return nil, cmp.Or(err, model.ErrCut())
	}
	return reply.response(), nil
}

func (p claude) params(call *model.Call, s model.Settings) anthropic.MessageNewParams {
	params := anthropic.MessageNewParams{Model: p.model, MaxTokens: int64(cmp.Or(s.MaxOutputTokens, p.longestReply)), StopSequences: s.StopSequences}
	askToThink(call, &params)
	// The SDK's conversion closes every object, which would leave one with free keys empty.
	if keywords := call.Schema(); keywords != nil && schema.NamesProperties(jsonvalue.String(keywords)) {
		params.OutputConfig.Format.Schema, _ = anthropic.BetaJSONSchemaOutputFormat(keywords).Schema.(map[string]any)
	}
	for _, t := range call.Tools {
		input := param.Override[anthropic.ToolInputSchemaParam](json.RawMessage(jsonvalue.String(t.InputSchema)))
		tool := &anthropic.ToolParam{Name: t.Name, Description: anthropic.String(t.Description), InputSchema: input}
		params.Tools = append(params.Tools, anthropic.ToolUnionParam{OfTool: tool})
	}
	// A request may have four marks for the cache. The tools and the system text outlast a change of history. The newest
	// message carries notes that the next turn will not repeat, so the answer before it is marked, and then this turn's results.
	mark := anthropic.NewCacheControlEphemeralParam()
	if n := len(params.Tools); n > 0 {
		params.Tools[n-1].OfTool.CacheControl = mark
	}
	newest := lastUserMessage(call.Messages)
	for i, m := range call.Messages {
		blocks := claudeBlocks(m)
		endsPrefix := i == newest-1 || i > newest && i == len(call.Messages)-1
		if n := len(blocks); endsPrefix && n > 0 && blocks[n-1].GetCacheControl() != nil {
			*blocks[n-1].GetCacheControl() = mark
		}
		switch m.Role {
		case ai.RoleSystem:
			params.System = append(params.System, anthropic.TextBlockParam{Text: m.Text()})
		case ai.RoleModel:
			params.Messages = append(params.Messages, anthropic.NewAssistantMessage(blocks...))
		default:
			params.Messages = append(params.Messages, anthropic.NewUserMessage(blocks...))
		}
	}
	if n := len(params.System); n > 0 {
		params.System[n-1].CacheControl = mark
	}
	return params
}

// askToThink sets the amount of thinking in the first way that the model takes. Each generation of models has its own.
func askToThink(call *model.Call, params *anthropic.MessageNewParams) {
	r := call.Settings.Reasoning
	takes := func(family, level string) bool {
		option := reasoningOption(call, family, level, "thinking", "effort", "output_config")
		option.Family = ""
		if family == "adaptive thinking" { // the budget that follows it asks for the same
			option.Notice = ""
		}
		return call.Use(option)
	}
	budget := min(thinkingBudget(r), params.MaxTokens*3/4)
	switch {
	case r == "":
	case r.Off() && takes("thinking", "none"):
		params.Thinking.OfDisabled = new(anthropic.NewThinkingConfigDisabledParam())
	case r.Off() && takes("thinking", "between tools"):
		params.Thinking.OfBetweenTools = new(anthropic.NewThinkingConfigBetweenToolsParam())
	case r.Off() && takes("effort", "low"):
		params.OutputConfig.Effort = anthropic.OutputConfigEffortLow
	case r.Off():
	case takes("adaptive thinking", string(r)):
		params.Thinking.OfAdaptive = new(anthropic.ThinkingConfigAdaptiveParam)
		params.OutputConfig.Effort = anthropic.OutputConfigEffort(r)
	case budget >= thinkingBudget(model.ReasonLow) && takes("thinking budget", string(r)):
		params.Thinking = anthropic.ThinkingConfigParamOfEnabled(budget)
	}
}

func claudeBlocks(m *ai.Message) (blocks []anthropic.ContentBlockParamUnion) {
	for _, p := range m.Content {
		signature, signed := p.Metadata[model.SignatureKey].(string)
		redacted, isRedacted := p.Metadata[model.RedactedKey].(string)
		switch {
		case p.IsText():
			blocks = append(blocks, anthropic.NewTextBlock(p.Text))
		case p.IsToolRequest():
			r := p.ToolRequest
			blocks = append(blocks, anthropic.NewToolUseBlock(r.Ref, json.RawMessage(jsonvalue.String(r.Input)), r.Name))
		case p.IsToolResponse():
			result := anthropic.NewToolResultBlock(p.ToolResponse.Ref, model.OutputOf(p.ToolResponse), false)
			for _, address := range model.ImagesIn(p) {
				image := anthropic.NewImageBlockBase64(dataurl.Split(address)).OfImage
				result.OfToolResult.Content = append(result.OfToolResult.Content, anthropic.ToolResultBlockParamContentUnion{OfImage: image})
			}
			blocks = append(blocks, result)
		case p.IsMedia():
			blocks = append(blocks, anthropic.NewImageBlockBase64(dataurl.Split(p.Text)))
		case signed:
			blocks = append(blocks, anthropic.NewThinkingBlock(signature, p.Text))
		case isRedacted:
			blocks = append(blocks, anthropic.NewRedactedThinkingBlock(redacted))
		}
	}
	return blocks
}
