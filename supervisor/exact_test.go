package supervisor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/core/status"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/models"
	"github.com/usher/usher/models/model"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
	. "github.com/usher/usher/ushertest"
)

const exactArguments = `{"id":9007199254740993,"note":null,"parts":[{"of":null,"price":1.10}]}`

// echoServer is an MCP server with one tool of the given schema, which returns its arguments as structured content.
func echoServer(t *testing.T, schema string) tools.Set {
	server := mcp.NewServer(&mcp.Implementation{Name: "echo"}, nil)
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: json.RawMessage(schema)}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{StructuredContent: r.Params.Arguments}, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	client := must(tools.NewMCPServer("s", func() (tools.MCPConfig, error) { return tools.MCPConfig{URL: web.URL}, nil }))
	t.Cleanup(web.Close)
	t.Cleanup(client.Close)
	return client.Set("*")
}

func TestNumbersAndNullsArriveAsTheyWereWritten(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		config := alone(model)
		config.Team.Agents[0].Toolsets = []tools.Set{echoServer(t, `{"type": "object", "properties": {"id": {"type": "integer"}, "note": {"type": ["string", "null"]}}}`)}
		b := newBench(t, config, inOrder(Use("s__echo", exactArguments), Say("ok")))
		equal(t, "what is asked about", string(b.say("go").Pending[0].Input), exactArguments)
		b = b.restart()
		must(b.decide(t.Context(), turn.Yes, ""))
		equal(t, "the result", b.request().Last().Text, exactArguments)
		equal(t, "the call as it goes back", b.request().Messages[2].Calls[0].Arguments, exactArguments)
		record := b.records()[0]
		contains(t, jsonvalue.String(record), `"input":`+exactArguments)
		sent := must(history.Rebuild(t.Context(), b.store, &record, turn.Calls(record.Steps)[1]))
		contains(t, jsonvalue.String(sent.Messages), exactArguments)
	})
}

func TestAGoToolGetsAndGivesLargeNumbersExactly(t *testing.T) {
	type order struct {
		ID   int64  `json:"id"`
		Note string `json:"note,omitempty"`
	}
	config := alone("")
	config.Team.Agents[0].Tools = []ai.Tool{tools.ReadOnly(ai.NewTool("next", "", func(_ *ai.ToolContext, o order) (order, error) {
		return order{ID: o.ID + 9007199254740993}, nil
	}))}
	for arguments, want := range map[string]string{
		`{"id": 2, "note": null}`:                `{"id":9007199254740995}`,
		`{"id": 9007199254740993, "note": null}`: `{"id":18014398509481986}`,
		`{"ID2": 9007199254740993}`:              "Error: the arguments do not fit",
		`{"id": 99007199254740993000000}`:        "Error: the arguments do not fit",
	} {
		b := newBench(t, config, inOrder(Use("next", arguments), Say("ok")))
		b.say("go")
		contains(t, b.request().Last().Text, want)
	}
}

func TestNoSchemaStopsATurn(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		for _, schema := range []string{
			`{"type": "object", "properties": {"a": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "object", "properties": {"n": {"$ref": "#/$defs/n"}}}}}`,
			`{"type": "object", "properties": {"a": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"allOf": [{"$ref": "#/$defs/n"}]}}}`,
			`{"type": "object", "properties": {"a": true, "b": false, "c": {"type": "array", "items": true}}}`,
			`{"type": "object", "properties": null, "required": null}`,
			`{"type": "object", "properties": {"a": {"type": 5, "required": true, "pattern": "(?<=x"}}}`,
			`{"type": "object", "oneOf": [{"properties": {"a": {"type": "object"}}, "required": ["a"]}, {"required": ["b"]}]}`,
		} {
			config := alone(model)
			config.Team.Agents[0].Toolsets = []tools.Set{echoServer(t, schema)}
			b := newBench(t, config, inOrder(Use("s__echo", `{"a": {}}`), Say("ok")))
			b.say("go")
			must(b.decide(t.Context(), turn.Yes, ""))
			equal(t, schema, b.request().Last().Text, `{"a":{}}`)
		}
	})
}

// panicking is middleware that panics where it is told to.
type panicking struct{ where *atomic.Value }

func (panicking) Name() string { return "panicking" }

func (p panicking) New(context.Context) (*ai.Hooks, error) {
	if p.where.Load() == "setting up" {
		panic("boom")
	}
	return &ai.Hooks{WrapModel: func(ctx context.Context, params *ai.ModelParams, next ai.ModelNext) (*ai.ModelResponse, error) {
		if p.where.Load() == "the call" {
			panic("boom")
		}
		return next(ctx, params)
	}}, nil
}

func TestAPanicFailsItsTurnAlone(t *testing.T) {
	var where atomic.Value
	config := supervisor.Config{Team: teamOf("a", "b"), Router: supervisor.RouteModel, Middleware: []ai.Middleware{panicking{&where}}}
	b := newBench(t, config, inOrder(Say("ok")))
	for _, place := range []string{"setting up", "the call"} {
		where.Store(place)
		for _, message := range []string{"routed", "@a named"} {
			equal(t, "fault", b.fail(message, "crashed: boom", "panicking").Fault.Status, status.Internal)
		}
	}
	where.Store("nowhere")
	equal(t, "the next turn", b.say("@a hello").Turn, 5)
}

func TestNoReplyCrashesAClient(t *testing.T) {
	replies := []string{
		``, `null`, `[]`, `[null]`, `{}`, `<html>`, `{"choices": [null]}`, `{"choices": [{"delta": {"content": 5}}]}`,
		`{"choices": [{"delta": {"tool_calls": [null], "reasoning_details": [null, {"type": []}]}, "finish_reason": "stop"}]}`,
		`{"candidates": [{"content": {"parts": [null, {"functionCall": null}]}, "finishReason": "STOP"}]}`,
		`{"type": "content_block_delta", "index": -1, "delta": {"type": "text_delta"}}`, `{"type": "message", "content": [null]}`,
		`{"type": "response.completed"}`, `{"type": "response.completed", "response": {"output": [null, {"type": "message"}]}}`,
		`{"message": {"tool_calls": [null]}, "done": true}`, `{"error": {"metadata": {"raw": null}, "message": {"error": {}}}}`,
	}
	var body atomic.Value
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/show" {
			fmt.Fprint(w, "{}")
			return
		}
		fmt.Fprint(w, body.Load())
	}))
	defer web.Close()
	for _, c := range [][2]string{{"openai", ""}, {"openai", "/responses"}, {"anthropic", ""}, {"googleai", ""}, {"ollama", ""}} {
		m := must(models.New(newGenkit(), models.Config{BaseURLs: map[string]string{c[0]: web.URL + c[1]}}).Open(t.Context(), c[0]+"/test"))
		for _, reply := range replies {
			for _, form := range []string{"%s", "data: %s\n\n"} {
				body.Store(fmt.Sprintf(form, reply))
				got, err := m.Generate(t.Context(), model.Request{Messages: []*ai.Message{ai.NewUserTextMessage("hi")}})
				if err == nil && got.Text != "" || err != nil && model.AsError(err).Kind == model.Crashed {
					t.Errorf("%v on %q: %+v, %v", c, body.Load(), got, err)
				}
			}
		}
	}
}
