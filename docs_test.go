package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/usher/usher/ushertest"
)

// The program at the top of docs/library.md is built as it stands, and run against a strict server for Gemini's protocol.
func TestTheLibrarysFirstProgramRuns(t *testing.T) {
	page, err := os.ReadFile("docs/library.md")
	if err != nil {
		t.Fatal(err)
	}
	program := filepath.Join(t.TempDir(), "main.go")
	if err := os.WriteFile(program, regexp.MustCompile("(?s)```go\n(.*?)```").FindSubmatch(page)[1], 0o600); err != nil {
		t.Fatal(err)
	}
	server := NewServer(t, func(Request) Reply { return Say("It is noon.") })
	run := exec.CommandContext(t.Context(), "go", "run", program)
	run.Env = append(os.Environ(), "GEMINI_API_KEY=test", "GOOGLE_GEMINI_BASE_URL="+strings.TrimSuffix(server.URL, "/v1"))
	run.Stderr = t.Output()
	out, err := run.Output()
	if want := "It is noon.\n(answered by time)\n"; string(out) != want || err != nil {
		t.Errorf("got %q and %v, want %q", out, err, want)
	}
}
