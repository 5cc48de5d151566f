package cli

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	. "github.com/usher/usher/ushertest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"usher": func() { os.Exit(Main()) }})
}

// parrot says how many messages it saw and the last of them, unless that asks for something else.
func parrot(r Request) Reply {
	said := regexp.MustCompile(`(?m)^\[(Today|Result).*\n*`).ReplaceAllString(r.Last().Text, "")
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
	case said == "fail":
		return Reply{Status: 400, Text: "as asked"}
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
		"OLLAMA_HOST=" + strings.TrimSuffix(server.URL, "/v1"), "USHER_ENCODER=none", "GORACE=atexit_sleep_ms=0",
	}
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			server := NewServer(t, parrot)
			env.Vars, env.Values["server"] = append(env.Vars, environment(env.WorkDir+"/home", server)...), server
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
			// oversize FILE writes a line that is over the limit, and then a short one.
			"oversize": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Repeat("x", 9<<20)+"\n@general short\n"), 0o600))
			},
			"unpulled": func(ts *testscript.TestScript, _ bool, _ []string) { ts.Value("server").(*Server).Remove() },
		},
	})
}
