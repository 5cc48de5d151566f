//go:build unix

package tools_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/usher/usher/internal/need"
	"github.com/usher/usher/tools"
)

func TestMain(m *testing.M) {
	if os.Getenv("PLAY_MCP_SERVER") == "" {
		m.Run()
		return
	}
	fmt.Println("a banner, which is no JSON")
	_ = playedServer().Run(context.Background(), &mcp.StdioTransport{})
}

func playedServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "played"}, nil)
	add := func(name string, readOnly bool, do func(*mcp.CallToolRequest) string) {
		mcp.AddTool(server, &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly}},
			func(_ context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: do(r)}}}, nil, nil
			})
	}
	add("pid", true, func(*mcp.CallToolRequest) string { return strconv.Itoa(os.Getpid()) })
	add("env", true, func(*mcp.CallToolRequest) string { return strings.Join(os.Environ(), "\n") })
	add("who.am.i", false, func(r *mcp.CallToolRequest) string { return fmt.Sprint(r.Params.Meta["usher/user"]) })
	add("die", false, func(*mcp.CallToolRequest) string { os.Exit(1); return "" })
	return server
}

func serverOf(t *testing.T, config tools.MCPConfig) *tools.MCPServer {
	server := must(tools.NewMCPServer("s", func() (tools.MCPConfig, error) { return config, nil }))
	t.Cleanup(server.Close)
	return server
}

func TestAStdioServerIsStartedRestartedAndStopped(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "SECRET")
	server := serverOf(t, tools.MCPConfig{Command: must(os.Executable()), Env: map[string]string{"PLAY_MCP_SERVER": "1"}})
	ctx := t.Context()
	all := must(server.Set("*").Tools(ctx))
	if env := use(ctx, all, "s__env", `{}`); strings.Contains(env, "SECRET") || !strings.Contains(env, "PLAY_MCP_SERVER=1") {
		t.Errorf("the environment: %s", env)
	}
	first := use(ctx, all, "s__pid", `{}`)
	holds(t, use(ctx, all, "s__die", `{}`), "unknown whether the call took effect")
	second := must(strconv.Atoi(use(ctx, all, "s__pid", `{}`)))
	server.Close()
	if first == strconv.Itoa(second) || syscall.Kill(second, 0) == nil {
		t.Errorf("the processes %s and %d: the second must be new, and gone", first, second)
	}
}

func TestAServerThatCannotStartSaysWhy(t *testing.T) {
	for want, config := range map[string]tools.MCPConfig{
		"executable file not found": {Command: "no-such-program"}, "no database": {Command: "sh", Args: []string{"-c", "echo no database >&2"}},
	} {
		_, err := serverOf(t, config).Set("*").Tools(t.Context())
		holds(t, fmt.Sprint(err), "the MCP server s is not available", want)
	}
}

func TestAnHTTPServerIsReconnectedTo(t *testing.T) {
	var handler atomic.Pointer[mcp.StreamableHTTPHandler]
	restart := func() {
		handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return playedServer() }, nil))
	}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		holds(t, r.Header.Get("Authorization"), "Bearer k")
		handler.Load().ServeHTTP(w, r)
	}))
	defer web.Close()
	restart()
	server := serverOf(t, tools.MCPConfig{URL: web.URL + "/SECRET?key=SECRET", Headers: map[string]string{"Authorization": "Bearer k"}})
	ctx := tools.WithCaller(t.Context(), tools.Caller{User: "u1"})
	one := must(server.Set("who.am.i").Tools(ctx))
	for range 2 {
		holds(t, use(ctx, one, one[0].Name(), `{}`), "u1")
		restart()
	}
	rules := tools.Approvals{Allow: []string{"s/*"}, Operators: []string{"s/who.am.i"}}
	if len(one) != 1 || !rules.Reserved(one[0]) || (tools.Approvals{}).Needed(must(server.Set("pid").Tools(ctx))[0]) {
		t.Errorf("the tools %v are not guarded as named", tools.Names(one))
	}
	server.Expect("s/dye")
	_, err := server.Set("*").Tools(ctx)
	holds(t, fmt.Sprint(err), `no tool "dye" (did you mean "die"?)`)
	web.Close()
	if got := use(ctx, one, one[0].Name(), `{}`); !strings.HasPrefix(got, "Error") || strings.Contains(got, "SECRET") {
		t.Errorf("with the server gone: %s", got)
	}
}

func TestTheOfficialServers(t *testing.T) {
	bin := filepath.Join(need.NodeModules(t), ".bin")
	root := t.TempDir()
	ctx := t.Context()
	files := must(serverOf(t, tools.MCPConfig{Command: filepath.Join(bin, "mcp-server-filesystem"), Args: []string{root}}).Set("*").Tools(ctx))
	holds(t, use(ctx, files, "s__write_file", fmt.Sprintf(`{"path": "%s/a.txt", "content": "hello"}`, root)), "a.txt")
	if got := use(ctx, files, "s__read_text_file", fmt.Sprintf(`{"path": "%s/a.txt"}`, root)); got != "hello" {
		t.Errorf("read %q", got)
	}
	holds(t, use(ctx, files, "s__read_text_file", fmt.Sprintf(`{"path": "%s/b.txt"}`, t.TempDir())), "Error: ", "denied")
	if rules := (tools.Approvals{}); !rules.Needed(must(tools.Find(files, "s__write_file"))) || rules.Needed(must(tools.Find(files, "s__read_text_file"))) {
		t.Error("only the write should need approval")
	}

	everything := must(serverOf(t, tools.MCPConfig{Command: filepath.Join(bin, "mcp-server-everything")}).Set("*").Tools(ctx))
	holds(t, use(ctx, everything, "s__get-sum", `{"a": 2, "b": 40}`), "42")
	holds(t, use(ctx, everything, "s__get-sum", `{"a": "x"}`), "Error: ")
	holds(t, use(ctx, everything, "s__get-structured-content", `{"location": "Chicago"}`), "temperature")
	holds(t, use(ctx, everything, "s__get-tiny-image", `{}`), "[image 1]")
}
