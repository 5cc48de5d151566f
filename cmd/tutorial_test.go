//go:build unix

package cmd

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/usher/usher/internal/need"
	. "github.com/usher/usher/ushertest"
)

func TestTheTutorialAsItIsWritten(t *testing.T) {
	need.Program(t, "curl")
	m := newMachine(t, "PATH="+os.Getenv("PATH")).playing(func(r Request) Reply {
		if r.Routing() {
			return Use("ask_repairs", "")
		}
		return Say("I was told: " + r.System())
	})
	const defaultURL = "http://127.0.0.1:8080"
	var url, printed string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(must(os.ReadFile("../docs/tutorial.md")), -1) {
		script := string(block[1])
		// The server never ends, and its usual port may be taken.
		if team, serves := strings.CutPrefix(script, "usher serve --team "); serves {
			url = m.serve("--team", filepath.Join(m.home, strings.TrimSpace(team))).url
			continue
		}
		shell := exec.CommandContext(t.Context(), "sh", "-ec", strings.ReplaceAll(script, defaultURL, url))
		shell.Env = m.env
		shell.Dir = m.home
		output, err := shell.CombinedOutput()
		if err != nil {
			t.Fatalf("%s%v: %s", script, err, output)
		}
		printed += string(output)
	}
	holds(t, printed, "A puncture costs 12 euros", "TURN", "held-out cases", "The changes are written", `"agent":"repairs"`)
	holds(t, string(must(os.ReadFile(filepath.Join(m.home, "shop", "examples.jsonl")))), "my chain snapped")
}
