package models

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"strings"

	"github.com/firebase/genkit/go/ai"
	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/models/model"
)

// openAI speaks OpenAI's two protocols: Responses to OpenAI itself, and chat completions to compatible servers and to Azure.
type openAI struct {
	endpoint
	client openai.Client
	// responses is set where every call goes to the Responses API.
	responses bool
	azure     bool
	// marksCache is unset for a model that is known to cache without being told where.
	marksCache bool
}

// thinkingFamilies have members whose chat template opens <think> itself.
var thinkingFamilies = lazy.Regexp(`(?i)qwq|qwen3\.[5-9]|thinking|deepseek-r1|r1-distill`)

func openOpenAI(ctx context.Context, m *model.Model, e endpoint) error {
	p := &openAI{endpoint: e, azure: e.isAzure()}
	// People paste the whole address of an endpoint, as a provider's page shows it.
	p.url, p.responses = strings.CutSuffix(strings.TrimSuffix(e.url, "/chat/completions"), "/responses")
	p.responses = p.responses || e.official
	p.marksCache = m.Price == nil || m.Price.CacheWrite != nil
	if p.azure {
		p.url = azureBase(p.url, e.model, e.query)
		m.Server.Provider = "azure.ai.openai"
	}
	p.client = openai.Client{Options: []option.RequestOption{option.WithBaseURL(p.url + "/"), option.WithHTTPClient(p), option.WithMaxRetries(0)}}
	m.Server.Check = p.check
	m.Server.HidesWindow = e.official || p.azure
	m.Server.MayStartInThought = !p.responses && thinkingFamilies().MatchString(e.model)
	// A server of the user's own may run a small model. Those behind TLS are mostly gateways, whose lists are long and tell no size.
	if strings.HasPrefix(e.url, "http://") {
		if listed, err := p.describe(ctx); err == nil && listed.Meta.Parameters > 0 { // the call that follows will meet any real fault
			m.Parameters = listed.Meta.Parameters
			m.Schemas = true
		}
	}
	m.Define(p.generate)
	return nil
}

// Do sends the SDK's requests with the key that was given for this address. The SDK sends keys only
// over HTTPS, and a vLLM or a gateway on the user's own network often takes its key without that.
func (p *openAI) Do(request *http.Request) (*http.Response, error) {
	maps.Copy(request.Header, p.header())
	return p.http.Do(request)
}

func (p *openAI) header() http.Header {
	switch {
	case p.key == "":
		return http.Header{}
	case p.azure:
		return http.Header{"Api-Key": {p.key}}
	}
	return http.Header{"Authorization": {"Bearer " + p.key}}
}

// generate chooses the protocol. From GPT-5.6 on, chat completions takes tools only with reasoning off,
// so behind a gateway such a model goes to the Responses API if there is one, and otherwise does not reason.
func (p *openAI) generate(ctx context.Context, call *model.Call) (*ai.ModelResponse, error) {
	toolsInChat := model.Option{Name: "tools in chat completions", Phrase: "/v1/responses"}
	responsesAPI := model.Option{Name: "the Responses API", Path: true, Notice: "takes tools on this server only with reasoning off, so it does not reason when it has tools"}
	switch {
	case p.responses:
		return p.respond(ctx, call)
	case len(call.Tools) == 0 || call.Use(toolsInChat):
		return p.complete(ctx, call, effort(call))
	case call.Use(responsesAPI):
		return p.respond(ctx, call)
	}
	return p.complete(ctx, call, "none")
}

// post sends a request whose reply is streamed, and gives take each event.
func (p *openAI) post(ctx context.Context, path string, params any, take func([]byte) (bool, error), options ...option.RequestOption) error {
	var resp *http.Response
	if err := p.client.Post(ctx, path, params, &resp, append(options, option.WithJSONSet("stream", true))...); err != nil {
		return err
	}
	return readEvents(resp, take)
}

// effort returns the reasoning effort to ask for, or "" to leave it to the model.
func effort(call *model.Call) openai.ReasoningEffort {
	for _, level := range levelsFor(call.Settings.Reasoning, "none", "minimal", "low") {
		if call.Use(reasoningOption(call, "effort", level, "reasoning_effort", "reasoningEffort", "reasoning", "effort")) {
			return openai.ReasoningEffort(level)
		}
	}
	return ""
}

// listedModel has the window under the names that vLLM, OpenRouter, Groq and Mistral give it. Meta is llama.cpp's.
type listedModel struct {
	ID               string
	MaxModelLen      int `json:"max_model_len"`
	ContextLength    int `json:"context_length"`
	ContextWindow    int `json:"context_window"`
	MaxContextLength int `json:"max_context_length"`
	Meta             struct {
		Window     int   `json:"n_ctx"`
		Parameters int64 `json:"n_params"`
	}
}

func (p *openAI) check(ctx context.Context) (int, error) {
	m, err := p.describe(ctx)
	return cmp.Or(m.MaxModelLen, m.ContextLength, m.ContextWindow, m.MaxContextLength, m.Meta.Window), err
}

// describe finds the model in the server's list.
func (p *openAI) describe(ctx context.Context) (listedModel, error) {
	var list struct{ Data []listedModel }
	if err := p.getJSON(ctx, p.url+"/models", p.header(), &list); err != nil {
		return listedModel{}, err
	}
	for _, m := range list.Data {
		if m.ID == p.model || len(list.Data) == 1 { // a server of one model takes any name
			return m, nil
		}
	}
	if p.official {
		return listedModel{}, &model.Error{Kind: model.Unknown, Message: "the server does not list this model"}
	}
	return listedModel{}, nil
}
