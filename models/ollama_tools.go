package models

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"

	"github.com/firebase/genkit/go/ai"
	"github.com/ollama/ollama/api"

	"github.com/usher/usher/internal/jsonvalue"
)

// ollamaTool describes a tool in the part of JSON Schema that Ollama can read. A property
// that it cannot, such as the schema true, is offered as one that takes any value.
func ollamaTool(t *ai.ToolDefinition) api.Tool {
	var schema struct {
		Defs       any `json:"$defs"`
		Required   []string
		Properties map[string]json.RawMessage
	}
	_ = jsonvalue.Convert(t.InputSchema, &schema) // a field of another type is left out
	parameters := api.ToolFunctionParameters{Type: "object", Defs: schema.Defs, Required: schema.Required, Properties: api.NewToolPropertiesMap()}
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		var property api.ToolProperty
		if json.Unmarshal(schema.Properties[name], &property) != nil {
			property = api.ToolProperty{Description: property.Description}
		}
		parameters.Properties.Set(name, property)
	}
	return api.Tool{Type: "function", Function: api.ToolFunction{Name: t.Name, Description: t.Description, Parameters: parameters}}
}

func ollamaCall(r *ai.ToolRequest, index int) api.ToolCall {
	call := api.ToolCall{ID: r.Ref, Function: api.ToolCallFunction{Index: index, Name: r.Name, Arguments: api.NewToolCallFunctionArguments()}}
	arguments, _ := r.Input.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		call.Function.Arguments.Set(name, arguments[name])
	}
	return call
}

// replyRecorder keeps the lines of a reply that have calls. Ollama's client rounds the numbers in a call's arguments, so calls are read from those.
type replyRecorder struct {
	next  http.RoundTripper
	reply bytes.Buffer
	// line is the one that has yet to end.
	line []byte
}

func (r *replyRecorder) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.next.RoundTrip(req)
	if err == nil {
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(resp.Body, r), resp.Body}
	}
	return resp, err
}

func (r *replyRecorder) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		r.line = append(r.line, piece...)
		if !bytes.HasSuffix(piece, []byte("\n")) {
			break
		}
		if bytes.Contains(r.line, []byte(`"tool_calls"`)) {
			r.reply.Write(r.line)
		}
		r.line = r.line[:0]
	}
	return len(p), nil
}

func (r *replyRecorder) calls() (calls []*ai.Part) {
	for line := range bytes.Lines(append(r.reply.Bytes(), r.line...)) {
		var chunk struct {
			Message struct {
				ToolCalls []callFragment `json:"tool_calls"`
			}
		}
		_ = json.Unmarshal(line, &chunk) // the client has read the same line
		for _, c := range chunk.Message.ToolCalls {
			calls = append(calls, ai.NewToolRequestPart(&ai.ToolRequest{Ref: c.ID, Name: c.Function.Name, Input: string(c.Function.Arguments)}))
		}
	}
	return calls
}
