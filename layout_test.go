package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/usher/usher/"

// goList prints a line for each package, with the module's own paths shortened.
func goList(t *testing.T, args ...string) []string {
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(strings.ReplaceAll(string(out), module, "")), "\n")
}

// layers lists the folders from the top of the program to its ground. A package may import only from its own folder and later ones.
func layers() []string {
	return []string{
		"examples", "cmd", "cmd/terminal", "server",
		"supervisor/routing/tune", "supervisor/routing/draft", "supervisor/routing/eval", "supervisor",
		"supervisor/importer", "supervisor/internal/handoff", "supervisor/internal/delegate", "supervisor/internal/specialist", "supervisor/internal/session",
		"supervisor/routing", "supervisor/internal/llm", "supervisor/history", "supervisor/store", "supervisor/turn",
		"agents", "tools", "knowledge", "models", "models/model", "ushertest", "internal",
	}
}

// layerOf returns the place of the most specific folder that holds a package, or -1.
func layerOf(path string) int {
	for ; path != "."; path = filepath.ToSlash(filepath.Dir(path)) {
		if i := slices.Index(layers(), path); i >= 0 {
			return i
		}
	}
	return -1
}

func TestImportsRunOneWay(t *testing.T) {
	for _, line := range goList(t, "-f", `{{if .GoFiles}}{{.ImportPath}}{{range .Imports}} {{.}}{{end}}{{end}}`, "./...") {
		paths := strings.Fields(line)
		if len(paths) == 0 || paths[0]+"/" == module {
			continue
		}
		own := layerOf(paths[0])
		if own < 0 {
			t.Errorf("%s is in no layer; add it to layers", paths[0])
		}
		for _, imported := range paths[1:] {
			if theirs := layerOf(imported); 0 <= theirs && theirs < own {
				t.Errorf("%s imports %s, which is above it", paths[0], imported)
			}
		}
	}
}

func TestTheLibraryBringsNoProviderAndNoDriver(t *testing.T) {
	unwanted := regexp.MustCompile(`openai|anthropic|genai|ollama|pgx|sqlite|^supervisor/store$|^models$`)
	for _, path := range goList(t, "-deps", "./supervisor") {
		if unwanted.MatchString(path) {
			t.Errorf("supervisor depends on %s", path)
		}
	}
}

func TestTheSupervisorStaysSmall(t *testing.T) {
	const most = 1500
	lines := 0
	for _, name := range goList(t, "-f", `{{join .GoFiles "\n"}}`, "./supervisor") {
		content, err := os.ReadFile(filepath.Join("supervisor", name))
		if err != nil {
			t.Fatal(err)
		}
		lines += bytes.Count(content, []byte("\n"))
	}
	if lines > most {
		t.Errorf("the package has %d lines, and the limit is %d; move a job to the package that owns it", lines, most)
	}
}
