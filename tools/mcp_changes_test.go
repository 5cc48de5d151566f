package tools_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/usher/usher/tools"
)

// eachProtocol serves an MCP server over HTTP with sessions, as before 2026, and then without.
func eachProtocol(t *testing.T, test func(t *testing.T, server *mcp.Server, set tools.Set, down *atomic.Bool)) {
	for _, stateless := range []bool{false, true} {
		t.Run(fmt.Sprint("stateless ", stateless), func(t *testing.T) {
			server := mcp.NewServer(&mcp.Implementation{Name: "changing"}, nil)
			addTool(server, "first")
			handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: stateless})
			var down atomic.Bool
			web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if down.Load() {
					w.WriteHeader(http.StatusBadGateway)
					return
				}
				handler.ServeHTTP(w, r)
			}))
			client := must(tools.NewMCPServer("s", func() (tools.MCPConfig, error) { return tools.MCPConfig{URL: web.URL}, nil }))
			t.Cleanup(web.Close)
			t.Cleanup(client.Close)
			test(t, server, client.Set("*"), &down)
		})
	}
}

func addTool(server *mcp.Server, name string) {
	mcp.AddTool(server, &mcp.Tool{Name: name}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "from " + name}}}, nil, nil
	})
}

func TestAServersToolsMayChange(t *testing.T) {
	eachProtocol(t, func(t *testing.T, server *mcp.Server, set tools.Set, _ *atomic.Bool) {
		must(set.Tools(t.Context()))
		server.RemoveTools("first")
		var names []string
		for range 500 { // the news travels on a stream that may still be opening
			addTool(server, "second")
			time.Sleep(20 * time.Millisecond)
			names = tools.Names(must(set.Tools(t.Context())))
			if slices.Equal(names, []string{"s__second"}) {
				return
			}
		}
		t.Errorf("the tools are still %v", names)
	})
}

func TestADeadServerIsNoticedDespiteTheCachedList(t *testing.T) {
	eachProtocol(t, func(t *testing.T, _ *mcp.Server, set tools.Set, down *atomic.Bool) {
		offered := must(set.Tools(t.Context()))
		down.Store(true)
		holds(t, use(t.Context(), offered, "s__first", `{}`), "unknown whether the call took effect")
		_, err := set.Tools(t.Context())
		holds(t, fmt.Sprint(err), "is not available")
		down.Store(false)
		holds(t, use(t.Context(), offered, "s__first", `{}`), "from first")
	})
}
