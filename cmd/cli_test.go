package cmd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"

	. "github.com/usher/usher/ushertest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"usher": func() { os.Exit(Main()) }, "ledger": serveLedger})
}

// serveLedger is an MCP server whose one tool adds a line to a file, and hangs if told to.
func serveLedger() {
	server := mcp.NewServer(&mcp.Implementation{Name: "ledger"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "pay"}, func(_ context.Context, _ *mcp.CallToolRequest, in struct {
		Hang bool `json:"hang,omitempty"`
	}) (*mcp.CallToolResult, any, error) {
		f, err := os.OpenFile(os.Getenv("LEDGER"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		fmt.Fprintln(f, "paid by", os.Getpid())
		if in.Hang {
			time.Sleep(time.Hour)
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "paid"}}}, nil, err
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}

// parrot says how many messages it saw and the last of them, unless that asks for something else.
func parrot(r Request) Reply {
	said := regexp.MustCompile(`(?m)^\[(Today|Result|It is now).*\n*`).ReplaceAllString(r.Last().Text, "")
	switch {
	case r.Routing() && strings.Contains(r.System(), "Always general"):
		return Use("ask_general", "")
	case r.Routing():
		return Use("ask_time", "")
	case strings.HasPrefix(r.System(), "You improve"):
		return Say(`{"prompt": "Always general."}`)
	case r.Summarizing():
		return Say("a summary")
	case said == "note it":
		return Use("remember", `{"fact": "I like tea"}`)
	case strings.HasPrefix(said, "use "):
		tool, arguments, _ := strings.Cut(said[len("use "):], " ")
		return Use(tool, arguments)
	case said == "fail":
		return Reply{Status: 400, Text: "as asked"}
	case said == "think":
		return Reply{Reasoning: "let me see", Text: "**thought** through"}
	case said == "hang":
		return Reply{Text: "so far\n", Hang: true}
	case said == "escape":
		return Say("red \x1b[31m bell \a title \u009d0;x")
	case said == "system":
		return Say(r.System())
	}
	return Say(fmt.Sprintf("saw %d: %q", len(r.Messages), strings.TrimSpace(said)))
}

func environment(home string, server *Server) []string {
	return []string{
		"USHER_HOME=" + home, "XDG_CACHE_HOME=" + home + "/cache", "USHER_MODEL=openai/test", "USHER_BASE_URL=" + server.URL,
		"OLLAMA_HOST=" + strings.TrimSuffix(server.URL, "/v1"), "USHER_ENCODER=none", "USHER_OLLAMA_LIBRARY=" + strings.TrimSuffix(server.URL, "/v1"), "GORACE=atexit_sleep_ms=0",
	}
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			server := NewServer(t, parrot)
			env.Vars = append(env.Vars, environment(env.WorkDir+"/home", server)...)
			env.Values["server"] = server
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE COMMAND... runs a command that must fail with that code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				if err := ts.Exec(args[1], args[2:]...); fmt.Sprint(err) != "exit status "+args[0] {
					ts.Fatalf("got %v, want exit status %s", err, args[0])
				}
			},
			// capture NAME PATTERN sets a variable to the pattern's group in stdout.
			"capture": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))[1])
			},
			"capture-error": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stderr"))[1])
			},
			// oversize FILE writes a line that is over the limit, and then a short one.
			"oversize": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Repeat("x", 9<<20)+"\n@general short\n"), 0o600))
			},
			// await FILE waits until it has something in it.
			"await": func(ts *testscript.TestScript, _ bool, args []string) {
				for range 3000 {
					if data, _ := os.ReadFile(ts.MkAbs(args[0])); len(data) > 0 {
						return
					}
					time.Sleep(10 * time.Millisecond)
				}
				ts.Fatalf("%s stays empty", args[0])
			},
			// damage GLOB flips bits in the second half of each file.
			"damage": func(ts *testscript.TestScript, _ bool, args []string) {
				for _, name := range must(filepath.Glob(ts.MkAbs(args[0]))) {
					data := must(os.ReadFile(name))
					for i := len(data) / 2; i < len(data)*6/10; i++ {
						data[i] ^= 0x40
					}
					ts.Check(os.WriteFile(name, data, 0o600))
				}
			},
			"unlisted": func(ts *testscript.TestScript, _ bool, _ []string) { ts.Value("server").(*Server).HideModels() },
			"unpulled": func(ts *testscript.TestScript, _ bool, _ []string) { ts.Value("server").(*Server).Remove() },
		},
	})
}
