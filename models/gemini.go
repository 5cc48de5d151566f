package models

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"

	"github.com/firebase/genkit/go/ai"
	"google.golang.org/genai"

	"github.com/usher/usher/internal/dataurl"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/models/model"
)

// The metadata of a part of Gemini's reply.
const (
	// thoughtSignature is in base64, so that it is the same after it has been stored.
	thoughtSignature = "signature"
	// withoutID marks a call to which Gemini gave no ID, so that none goes back.
	withoutID = "withoutID"
)

// foreignSignature is what Gemini takes in place of a signature, on a call that another model made.
const foreignSignature = "skip_thought_signature_validator"

// gemini speaks the Gemini API in the SDK's types. It sends them itself, since
// the SDK's client passes every request and reply through float64s.
type gemini struct{ endpoint }

type geminiRequest struct {
	SafetySettings    []model.SafetySetting  `json:"safetySettings,omitempty"`
	SystemInstruction *genai.Content         `json:"systemInstruction,omitempty"`
	Contents          []*genai.Content       `json:"contents"`
	Tools             []*genai.Tool          `json:"tools,omitempty"`
	GenerationConfig  genai.GenerationConfig `json:"generationConfig"`
}

func openGemini(_ context.Context, m *model.Model, e endpoint) error {
	p := gemini{e}
	m.Server.Check = p.check
	m.Server.Provider = "gcp.gemini"
	m.Define(p.generate)
	return nil
}

// address is on v1beta, since v1 lacks the -latest aliases and some previews.
func (p gemini) address() string {
	return p.url + "/v1beta/models/" + url.PathEscape(strings.TrimPrefix(p.model, "models/"))
}

func (p gemini) check(ctx context.Context) (int, error) {
	var model struct{ InputTokenLimit int }
	err := p.getJSON(ctx, p.address(), http.Header{"X-Goog-Api-Key": {p.key}}, &model)
	return model.InputTokenLimit, err
}

func (p gemini) generate(ctx context.Context, call *model.Call) (*ai.ModelResponse, error) {
	body, err := json.Marshal(geminiRequestOf(call))
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.address()+":streamGenerateContent?alt=sse", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{"X-Goog-Api-Key": {p.key}, "Content-Type": {"application/json"}}
	resp, err := p.http.Do(req) //nolint:bodyclose // readEvents closes it
	if err != nil {
		return nil, err
	}
	reply := geminiReader{stream: call.Stream, response: ai.ModelResponse{Message: ai.NewModelMessage()}}
	err = readEvents(resp, func(data []byte) (bool, error) { return false, reply.take(ctx, data) })
	if reply.response.FinishReason == "" {
		return nil, cmp.Or(err, model.ErrCut())
	}
	return &reply.response, nil
}

func geminiRequestOf(call *model.Call) geminiRequest {
	s := acceptedSettings(call)
	r := geminiRequest{SafetySettings: s.SafetySettings, GenerationConfig: genai.GenerationConfig{
		MaxOutputTokens: int32(min(s.MaxOutputTokens, math.MaxInt32)),
		StopSequences:   s.StopSequences,
		ThinkingConfig:  thinkingConfig(call),
	}}
	config := &r.GenerationConfig
	if s.Temperature != nil {
		config.Temperature = new(float32(*s.Temperature))
	}
	if s.TopP != nil {
		config.TopP = new(float32(*s.TopP))
	}
	if s.TopK > 0 {
		config.TopK = new(float32(s.TopK))
	}
	if schema := call.Schema(); schema != nil {
		config.ResponseMIMEType = "application/json"
		config.ResponseJsonSchema = schema
	}
	var functions []*genai.FunctionDeclaration
	for _, t := range call.Tools {
		functions = append(functions, &genai.FunctionDeclaration{Name: t.Name, Description: t.Description, ParametersJsonSchema: t.InputSchema})
	}
	if functions != nil {
		r.Tools = []*genai.Tool{{FunctionDeclarations: functions}}
	}
	ids := map[string]string{}
	for _, m := range call.Messages {
		if m.Role == ai.RoleSystem {
			r.SystemInstruction = &genai.Content{Parts: []*genai.Part{{Text: m.Text()}}}
		} else {
			r.Contents = append(r.Contents, geminiContent(m, ids))
		}
	}
	return r
}

// thinkingConfig asks for an amount of thinking in the first way that the model takes. Gemini 3 has levels, and Gemini 2.5 has budgets.
func thinkingConfig(call *model.Call) *genai.ThinkingConfig {
	r := call.Settings.Reasoning
	for _, level := range levelsFor(r, "minimal", "low") {
		option := reasoningOption(call, "thinking level", level, "thinking", "thinking_level", "thinkingLevel", "thinkingConfig")
		option.Notice = "" // the budget that follows it asks for the same
		if call.Use(option) {
			return &genai.ThinkingConfig{ThinkingLevel: genai.ThinkingLevel(strings.ToUpper(level))}
		}
	}
	for _, level := range levelsFor(r, "none", "minimal") {
		option := reasoningOption(call, "thinking budget", level, "thinking", "budget", "thinking_budget", "thinkingBudget", "thinkingConfig")
		if call.Use(option) {
			return &genai.ThinkingConfig{ThinkingBudget: new(int32(thinkingBudget(model.Reasoning(level))))}
		}
	}
	return nil
}

// geminiContent writes one message. It adds to ids, by their refs, the IDs of its calls, which their results must repeat.
func geminiContent(m *ai.Message, ids map[string]string) *genai.Content {
	content := &genai.Content{Role: genai.RoleUser}
	if m.Role == ai.RoleModel {
		content.Role = genai.RoleModel
	}
	firstCall := true
	for _, p := range m.Content {
		encoded, _ := p.Metadata[thoughtSignature].(string)
		part := new(genai.Part)
		part.ThoughtSignature, _ = base64.StdEncoding.DecodeString(encoded) // partOf wrote it
		switch {
		case p.IsToolRequest():
			r := p.ToolRequest
			if p.Metadata[withoutID] == nil {
				ids[r.Ref] = r.Ref
			}
			arguments, _ := r.Input.(map[string]any)
			part.FunctionCall = &genai.FunctionCall{ID: ids[r.Ref], Name: r.Name, Args: arguments}
			if firstCall && encoded == "" { // of calls made together, Gemini signs only the first
				part.ThoughtSignature = []byte(foreignSignature)
			}
			firstCall = false
		case p.IsToolResponse():
			r := p.ToolResponse
			part.FunctionResponse = &genai.FunctionResponse{ID: ids[r.Ref], Name: r.Name, Response: map[string]any{"content": model.OutputOf(r)}}
		case p.IsText():
			part.Text = p.Text
		default:
			continue
		}
		content.Parts = append(content.Parts, part)
	}
	// A result's images follow it, since only the newer models take them within it.
	for _, address := range model.ImagesIn(m.Content...) {
		mediaType, data, _ := dataurl.Decode(address) // usher has written it
		content.Parts = append(content.Parts, genai.NewPartFromBytes(data, mediaType))
	}
	return content
}

// geminiReader gathers the events of a reply.
type geminiReader struct {
	draft
	response ai.ModelResponse
}

func (r *geminiReader) take(ctx context.Context, data []byte) error {
	var event struct {
		Candidates []struct {
			Content       struct{ Parts []genai.Part }
			FinishReason  genai.FinishReason
			FinishMessage string
		}
		PromptFeedback genai.GenerateContentResponsePromptFeedback
		UsageMetadata  *genai.GenerateContentResponseUsageMetadata
		Error          json.RawMessage
	}
	if err := jsonvalue.Decode(data, &event); err != nil {
		return unreadable(err)
	}
	if isSet(event.Error) {
		return model.Classify(0, nil, string(data))
	}
	if u := event.UsageMetadata; u != nil {
		r.response.Usage = &ai.GenerationUsage{
			InputTokens:         int(u.PromptTokenCount),
			CachedContentTokens: int(u.CachedContentTokenCount),
			OutputTokens:        int(u.CandidatesTokenCount + u.ThoughtsTokenCount),
		}
	}
	if reason := event.PromptFeedback.BlockReason; reason != "" {
		r.response.FinishReason = ai.FinishReasonBlocked
		r.response.FinishMessage = string(reason)
	}
	if len(event.Candidates) == 0 {
		return nil
	}
	candidate := event.Candidates[0]
	for _, part := range candidate.Content.Parts {
		if err := r.addPart(ctx, part); err != nil {
			return err
		}
	}
	return r.finish(candidate.FinishReason, candidate.FinishMessage)
}

func (r *geminiReader) addPart(ctx context.Context, from genai.Part) error {
	if from.Thought {
		return r.add(ctx, "", from.Text)
	}
	if from.FunctionCall != nil || from.Text == "" {
		if err := r.hold(len(jsonvalue.String(from))); err != nil {
			return err
		}
	}
	r.response.Message.Content = append(r.response.Message.Content, partOf(from))
	return r.add(ctx, from.Text, "")
}

func partOf(from genai.Part) *ai.Part {
	part := ai.NewTextPart(from.Text)
	metadata := map[string]any{}
	if call := from.FunctionCall; call != nil {
		part = ai.NewToolRequestPart(&ai.ToolRequest{Ref: cmp.Or(call.ID, model.NewRef()), Name: call.Name, Input: call.Args})
		if call.ID == "" {
			metadata[withoutID] = true
		}
	}
	if len(from.ThoughtSignature) > 0 {
		metadata[thoughtSignature] = base64.StdEncoding.EncodeToString(from.ThoughtSignature)
	}
	if len(metadata) > 0 {
		part.Metadata = metadata
	}
	return part
}

func (r *geminiReader) finish(reason genai.FinishReason, message string) error {
	switch reason {
	case "", genai.FinishReasonUnspecified:
	case genai.FinishReasonStop:
		r.response.FinishReason = ai.FinishReasonStop
	case genai.FinishReasonMaxTokens:
		r.response.FinishReason = ai.FinishReasonLength
	case genai.FinishReasonMalformedFunctionCall, genai.FinishReasonMalformedResponse, genai.FinishReasonUnexpectedToolCall, genai.FinishReasonOther:
		return &model.Error{Kind: model.Blank, Message: fmt.Sprintf("the model's reply went wrong (%s); try again, or try another model", reason)}
	default:
		r.response.FinishReason = ai.FinishReasonBlocked
		r.response.FinishMessage = cmp.Or(message, string(reason))
	}
	return nil
}
