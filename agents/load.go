package agents

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

//go:embed builtin
var builtin embed.FS

// Builtin returns the default team: time, general and summarizer.
func Builtin() (*Team, error) {
	files, err := fs.Sub(builtin, "builtin")
	if err != nil {
		return nil, err
	}
	return LoadFS(files, "builtin")
}

// Load reads the team in a folder. Its agents may list the time tools and those given here.
func Load(dir string, more ...ai.Tool) (*Team, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder; a team is a folder of .prompt files", dir)
	}
	team, err := LoadFS(os.DirFS(dir), dir, more...)
	if err != nil {
		return nil, err
	}
	team.Dir, err = filepath.Abs(dir)
	return team, err
}

// LoadFS is [Load] for the top of a file system, which errors call dir.
func LoadFS(files fs.FS, dir string, more ...ai.Tool) (*Team, error) {
	entries, err := fs.ReadDir(files, ".")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	l := loader{files: files, dir: dir, tools: append(tools.Time(), more...), team: &Team{files: files}}
	// Agents first, since the other files refer to them.
	for _, pass := range []func(fs.DirEntry) error{l.agent, l.other} {
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), ".") { // editors' locks, and macOS's ._ files
				continue
			}
			if err := pass(entry); err != nil {
				return nil, err
			}
		}
	}
	if len(l.team.Agents) == 0 {
		return nil, fmt.Errorf("%s has no agents; each is a file such as general.prompt", dir)
	}
	if err := l.team.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return l.team, nil
}

type loader struct {
	files fs.FS
	dir   string
	tools []ai.Tool
	team  *Team
}

const supervisorFile, casesFile = "supervisor.prompt", "examples.jsonl"

func (l loader) agent(entry fs.DirEntry) error {
	name, isPrompt := strings.CutSuffix(strings.ToLower(entry.Name()), ".prompt")
	if !isPrompt || strings.EqualFold(entry.Name(), supervisorFile) {
		return nil
	}
	a := Agent{Name: name}
	var declared string
	var toolNames []string
	var history *int
	file, err := l.parse(entry.Name(), fields{
		"name": &declared, "description": &a.Description, "examples": &a.Examples, "tools": &toolNames,
		"model": &a.Model, "config": &a.Settings, "history": &history, "summarizes": &a.Summarizes,
	})
	switch {
	case err != nil:
		return err
	case !validName.MatchString(name):
		return fmt.Errorf("%s: rename the file: %s", file.path, nameRule)
	case declared != "" && !strings.EqualFold(declared, name):
		return file.errorAt("name", "the name is %q, but an agent is named after its file; make them agree", declared)
	case turn.Blank(a.Description):
		return file.errorAt("description", "the agent needs a description, by which it is routed to")
	case history != nil && *history < 0:
		return file.errorAt("history", "history is a number of tokens, 0 for none")
	case history != nil && *history == 0:
		a.History = NoHistory
	case history != nil:
		a.History = *history
	}
	for _, toolName := range toolNames {
		at := slices.Index(tools.Names(l.tools), toolName)
		if at < 0 {
			return file.errorAt("tools", "unknown tool %q (%s)", toolName, text.Hint(toolName, tools.Names(l.tools)))
		}
		if !slices.Contains(tools.Names(a.Tools), toolName) {
			a.Tools = append(a.Tools, l.tools[at])
		}
	}
	a.Instructions, a.Description = file.body, strings.TrimSpace(a.Description)
	a.Examples = slices.DeleteFunc(a.Examples, turn.Blank)
	l.team.Agents = append(l.team.Agents, a)
	return nil
}

func (l loader) other(entry fs.DirEntry) error {
	switch name := strings.ToLower(entry.Name()); {
	case name == supervisorFile:
		return l.supervisor(entry.Name())
	case name == casesFile:
		return l.cases(entry.Name())
	case strings.HasSuffix(name, ".prompt.txt"):
		return fmt.Errorf("%s: remove .txt from the name, or the agent is left out", filepath.Join(l.dir, entry.Name()))
	case entry.IsDir():
		if nested, _ := fs.Glob(l.files, path.Join(entry.Name(), "*.prompt")); nested != nil {
			return fmt.Errorf("%s: a team cannot hold another team; move its agents up", filepath.Join(l.dir, entry.Name()))
		}
	}
	return nil
}

func (l loader) supervisor(name string) error {
	t := l.team
	file, err := l.parse(name, fields{
		"description": new(string), "default": &t.Default, "model": &t.Model, "config": &t.Settings, "steps": &t.Steps,
		"threshold": &t.Threshold, "trust": &t.Trust,
	})
	if err != nil {
		return err
	}
	switch {
	case t.Steps < 0:
		return file.errorAt("steps", "steps is a number of model calls")
	case file.lines["threshold"] > 0 && !(0 < t.Threshold && t.Threshold <= 1):
		return file.errorAt("threshold", "threshold is a confidence above 0 and up to 1, such as 0.85")
	case t.Trust != nil && !(0 <= *t.Trust && *t.Trust <= 1):
		return file.errorAt("trust", "trust is a weight from 0 to 1")
	}
	t.Routing = file.body
	if t.Default != "" {
		a, err := t.Agent(t.Default)
		if err != nil {
			return file.errorAt("default", "%v", err)
		}
		t.Default = a.Name
	}
	return nil
}

func (l loader) cases(name string) error {
	f, err := l.files.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	return text.JSONLines(filepath.Join(l.dir, name), f, func(line int, c turn.Case) error {
		c.Source = fmt.Sprintf("%s:%d", name, line)
		err := l.team.Check(&c)
		l.team.Cases = append(l.team.Cases, c)
		return err
	})
}

func (l loader) parse(name string, into fields) (*promptFile, error) {
	shown := filepath.Join(l.dir, name)
	f, err := l.files.Open(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", shown, errors.Unwrap(err))
	}
	defer f.Close()
	content, err := text.Read(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", shown, err)
	}
	return parsePrompt(shown, content, into)
}
