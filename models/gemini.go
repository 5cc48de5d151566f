package models

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/api"
	"github.com/firebase/genkit/go/plugins/googlegenai"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/models/model"
)

// openGemini wraps Genkit's plugin, which is started only now because it panics without a key.
func openGemini(ctx context.Context, m *model.Model, e endpoint) error {
	plugin := &googlegenai.GoogleAI{APIKey: cmp.Or(e.key, "none"), BaseURL: e.url, HTTPClient: e.http}
	plugin.Init(ctx)
	inner, ok := plugin.ResolveAction(api.ActionTypeModel, e.model).(ai.Model)
	if !ok {
		return fmt.Errorf("%s is not a chat model", m.Name)
	}
	m.Server.Check = func(ctx context.Context) (int, error) {
		var model struct{ InputTokenLimit int }
		err := getJSON(ctx, e.http, e.url+"/v1beta/models/"+url.PathEscape(e.model), http.Header{"X-Goog-Api-Key": {e.key}}, &model)
		return model.InputTokenLimit, err
	}
	m.Define(func(ctx context.Context, req *ai.ModelRequest, s model.Settings, stream ai.ModelStreamCallback) (*ai.ModelResponse, error) {
		var config map[string]any
		if err := jsonvalue.Convert(s, &config); err != nil {
			return nil, err
		}
		configured := *req
		configured.Config = config
		resp, err := inner.Generate(ctx, &configured, stream)
		if err != nil {
			return nil, err
		}
		if resp.FinishReason == "" { // the client ends a cut stream without an error
			return nil, model.ErrCut()
		}
		resp.Usage.OutputTokens += resp.Usage.ThoughtsTokens
		return resp, nil
	})
	return nil
}
