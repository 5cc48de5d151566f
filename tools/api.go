package tools

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/fetch"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/tools/openapi"
)

const (
	// apiCallFor bounds one request to an API.
	apiCallFor = time.Minute
	// mostDocumentBytes and mostReplyBytes are how much is read of an API's document, and of one of its replies.
	mostDocumentBytes = 64 << 20
	mostReplyBytes    = 4 << 20
)

// APIConfig describes a REST API.
type APIConfig struct {
	// Spec is the path or the URL of its OpenAPI 3 document.
	Spec string
	// URL is where its paths start. Default the document's first server.
	URL string
	// Headers and Query go with every request, and are never shown to a model.
	Headers, Query map[string]string
	// Secrets are hidden wherever the API sends them back.
	Secrets []string
}

// API has a tool for each operation of a REST API. Its document is read on first use. It is safe for concurrent use.
type API struct {
	server
	config func() (APIConfig, error)

	mu    sync.Mutex
	tools []ai.Tool
}

// NewAPI reads nothing yet. Config is asked on first use, so it may look up secrets then.
func NewAPI(name string, config func() (APIConfig, error)) (*API, error) {
	if err := checkServerName(name); err != nil {
		return nil, err
	}
	api := &API{config: config}
	api.server = server{kind: "API", name: name, list: api.listTools}
	return api, nil
}

// Close implements [Server]. An API holds nothing open.
func (*API) Close() {}

func (api *API) listTools(ctx context.Context) ([]ai.Tool, error) {
	api.mu.Lock()
	known := api.tools
	api.mu.Unlock()
	if known != nil {
		return known, nil
	}
	config, err := api.config()
	if err != nil {
		return nil, err
	}
	operations, err := config.operations(ctx)
	if err != nil {
		return nil, config.hide(err)
	}
	for _, o := range operations {
		address, err := config.address(o)
		if err != nil {
			return nil, config.hide(err)
		}
		known = append(known, config.toolOf(qualify(api.name, o.Name), o, address))
	}
	api.mu.Lock()
	defer api.mu.Unlock()
	api.tools = known
	return known, nil
}

func (c APIConfig) hide(err error) error {
	return errors.New(fetch.Redact(fetch.Plainly(err).Error(), c.Secrets))
}

func (c APIConfig) toolOf(name string, o *openapi.Operation, address *url.URL) ai.Tool {
	tool := newRemoteTool(name, o.Description, sync.OnceValue(o.Schema), func(ctx context.Context, arguments any) (*ai.MultipartToolResponse, error) {
		given, _ := arguments.(map[string]any) // a call may have none
		reply, err := c.call(ctx, o, address, given)
		return &ai.MultipartToolResponse{Output: reply}, err
	})
	if o.ReadOnly() {
		return ReadOnly(tool)
	}
	return tool
}

func (c APIConfig) call(ctx context.Context, o *openapi.Operation, address *url.URL, given map[string]any) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, apiCallFor)
	defer cancel()
	request, err := o.Request(ctx, address, given)
	if err != nil {
		return "", c.hide(err)
	}
	request.Header.Set(openapi.UserHeader, url.PathEscape(CallerOf(ctx).User))
	response, err := fetch.ClientFor(address.String(), c.Headers).Do(request)
	if err != nil && !o.ReadOnly() {
		return "", fmt.Errorf("the API did not answer, so it is unknown whether the call took effect: %w", c.hide(err))
	} else if err != nil {
		return "", fmt.Errorf("the API did not answer: %w", c.hide(err))
	}
	defer response.Body.Close()
	reply := fetch.Redact(replyText(response), c.Secrets)
	status := fmt.Sprintf("HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	if response.StatusCode >= http.StatusMultipleChoices {
		return "", errors.New(strings.TrimSuffix(status+": "+reply, ": "))
	}
	return cmp.Or(reply, status), nil
}

// replyText returns a reply's body as a model is to read it. JSON loses its indentation, which would only cost tokens.
func replyText(response *http.Response) string {
	data, err := io.ReadAll(io.LimitReader(text.Decode(response.Body), mostReplyBytes))
	var compact bytes.Buffer
	switch {
	case text.Binary(string(data)):
		return fmt.Sprintf("[a file of type %s, which cannot be shown]", text.Line(response.Header.Get("Content-Type"), 80))
	case err != nil || len(data) == mostReplyBytes:
		return string(data) + "\n[the rest of the reply was not read]"
	case json.Compact(&compact, data) == nil:
		return compact.String()
	}
	return strings.TrimSpace(string(data))
}
