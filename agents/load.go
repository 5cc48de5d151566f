package agents

import (
	"github.com/usher/usher/internal/strict"

	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/text"
)

//go:embed builtin
var builtin embed.FS

const (
	supervisorFile = "supervisor.prompt"
	casesFile      = "examples.jsonl"
	heldOutFile    = "cases.jsonl"
)

// Faults are all that is wrong with a team's files, each with its file and line.
type Faults []error

func (f Faults) Error() string {
	if len(f) == 1 {
		return f[0].Error()
	}
	return fmt.Sprintf(`%v (and %d more, which "usher agents" lists)`, f[0], len(f)-1)
}

// Builtin returns the default team: time, general and summarizer.
func Builtin() (*Team, error) {
	files, err := fs.Sub(builtin, "builtin")
	if err != nil {
		return nil, err
	}
	return LoadFS(files, "builtin")
}

// Load reads the team in a folder, and starts nothing. Its agents may list the built-in tools and those given here.
func Load(dir string, more ...ai.Tool) (*Team, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder; a team is a folder of .prompt files", dir)
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	return loadInto(&Team{files: os.DirFS(dir), Dir: absolute}, dir, more)
}

// LoadFS is [Load] for the top of a file system, which errors call dir. Paths in it count from the working directory.
func LoadFS(files fs.FS, dir string, more ...ai.Tool) (*Team, error) {
	return loadInto(&Team{files: files}, dir, more)
}

func loadInto(team *Team, dir string, more []ai.Tool) (*Team, error) {
	l := &loader{team: team, top: team, shown: dir, faults: new(Faults), kit: newKit(team.Dir, more)}
	l.read()
	if *l.faults != nil {
		return nil, *l.faults
	}
	return team, nil
}

// loader reads one team's folder.
type loader struct {
	team *Team
	// top is the team that is being loaded, which holds this one.
	top *Team
	// shown is the folder as errors name it.
	shown   string
	entries []fs.DirEntry
	kit     kit
	faults  *Faults
	depth   int
}

func (l *loader) fault(err error) {
	if err != nil {
		*l.faults = append(*l.faults, err)
	}
}

// read fills in the team, and returns what the team above it knows of it.
func (l *loader) read() (self Agent) {
	entries, err := fs.ReadDir(l.team.files, ".")
	if err != nil {
		l.fault(fmt.Errorf("%s: %w", l.shown, err))
		return self
	}
	// Editors' locks, and macOS's ._ files.
	l.entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name()[0] == '.' && e.Name() != ".mcp.json" })
	before := len(*l.faults)
	head, err := l.supervisor(&self)
	l.fault(err)
	if err != nil { // the agents' tools depend on it
		return self
	}
	for _, entry := range l.entries {
		l.fault(l.member(entry.Name()))
	}
	switch {
	case len(*l.faults) > before: // the rest would only repeat them
	case len(l.team.Agents) == 0:
		l.fault(fmt.Errorf("%s has no agents; each is a file such as general.prompt", l.shown))
	default:
		l.fault(l.finish(head))
	}
	return self
}

// file returns how a name is spelt in the folder, or "" if it is not there.
func (l *loader) file(name string) string {
	if at := slices.IndexFunc(l.entries, func(e fs.DirEntry) bool { return NormalName(e.Name()) == NormalName(name) }); at >= 0 {
		return l.entries[at].Name()
	}
	return ""
}

func (l *loader) supervisor(self *Agent) (*promptFile, error) {
	t := l.team
	name := l.file(supervisorFile)
	var equipment equipment
	into := fields{
		"description": strict.Prose{Into: &self.Description}, "examples": strict.Prose{Into: &self.Examples},
		"aliases": &self.Aliases, "encoder": &t.Encoder,
		"default": &t.Default, "model": &t.Model, "config": &t.Settings,
		"reasoning": &t.Settings.Reasoning, "steps": &t.Steps, "threshold": &t.Threshold, "trust": &t.Trust,
		"allow": &t.Approvals.Allow, "confirm": &t.Approvals.Confirm, "operators": &t.Approvals.Operators,
	}
	maps.Copy(into, equipment.fields())
	file := &promptFile{path: filepath.Join(l.shown, supervisorFile)}
	if name != "" {
		var err error
		file, err = l.parse(name, into, false)
		if err != nil {
			return nil, err
		}
	}
	t.Routing = file.body
	switch {
	case t.Encoder != "" && t != l.top:
		return nil, file.errorAt("encoder", "all levels share one encoder; name it in the top team's %s", supervisorFile)
	case t.Steps < 0:
		return nil, file.errorAt("steps", "steps is a number of model calls")
	case file.lines["threshold"] > 0 && !(0 < t.Threshold && t.Threshold <= 1):
		return nil, file.errorAt("threshold", "threshold is a confidence above 0 and up to 1, such as 0.85")
	case t.Trust != nil && !(0 <= *t.Trust && *t.Trust <= 1):
		return nil, file.errorAt("trust", "trust is a weight from 0 to 1")
	}
	return file, l.equip(file, equipment)
}

// finish reads what refers to the agents.
func (l *loader) finish(head *promptFile) error {
	t := l.team
	t.keepOrder()
	t.Default = t.Current(NormalName(t.Default))
	for i, a := range t.Agents {
		t.Agents[i].Extends = t.Current(a.Extends)
	}
	if t.Default != "" && t.Member(t.Default) == nil {
		return head.errorAt("default", "unknown agent %q (%s)", t.Default, text.Hint(t.Default, t.Names()))
	}
	if err := t.Validate(); err != nil {
		return fmt.Errorf("%s: %w", l.shown, err)
	}
	if err := l.checkApprovals(head); err != nil || l.file(casesFile) == "" {
		return err
	}
	return l.cases(l.file(casesFile))
}

func (l *loader) member(file string) error {
	name, isPrompt := strings.CutSuffix(NormalName(file), ".prompt")
	isTeam := !isPrompt && holdsPrompts(l.team.files, file, 1) && !l.kit.writesTo(filepath.Join(l.team.Dir, file))
	switch {
	case strings.HasSuffix(name, ".prompt.txt"):
		return fmt.Errorf("%s: remove .txt from the name, or the agent is left out", filepath.Join(l.shown, file))
	case !isPrompt && !isTeam || strings.EqualFold(file, supervisorFile):
		return nil
	case CheckName(name) != nil:
		return fmt.Errorf("%s: rename it: %s", filepath.Join(l.shown, file), nameRule)
	case isTeam:
		return l.nested(file, name)
	}
	return l.agent(file, name)
}

// holdsPrompts reports whether a folder, or one up to depth below it, has a .prompt file.
func holdsPrompts(files fs.FS, dir string, depth int) bool {
	entries, _ := fs.ReadDir(files, dir) // what is no folder holds none
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return e.Name()[0] != '.' && (strings.EqualFold(path.Ext(e.Name()), ".prompt") ||
			depth > 0 && e.IsDir() && !strings.EqualFold(dir, skillsDir) && holdsPrompts(files, path.Join(dir, e.Name()), depth-1))
	})
}

func (l *loader) nested(folder, name string) error {
	const deepest = 6
	files, err := fs.Sub(l.team.files, folder)
	if err != nil || l.depth == deepest {
		return fmt.Errorf("%s: teams can be nested %d deep at most", filepath.Join(l.shown, folder), deepest)
	}
	team := &Team{files: files, folder: folder}
	if l.team.Dir != "" {
		team.Dir = filepath.Join(l.team.Dir, folder)
	}
	inner := &loader{team: team, top: l.top, shown: filepath.Join(l.shown, folder), kit: l.kit, faults: l.faults, depth: l.depth + 1}
	a := inner.read()
	a.Name = name
	a.Team = team
	a.Aliases = normalNames(a.Aliases)
	a.Description = strings.TrimSpace(a.Description)
	if a.Description == "" {
		for _, member := range team.Agents {
			a.Description = strings.TrimSpace(a.Description + " " + member.Description)
		}
	}
	l.team.Agents = append(l.team.Agents, a)
	return nil
}

func (l *loader) agent(fileName, name string) error {
	a := Agent{Name: name}
	var declared string
	var toolNames []string
	var documents paths
	var history *int
	file, err := l.parse(fileName, fields{
		"name": &declared, "description": strict.Prose{Into: &a.Description}, "examples": strict.Prose{Into: &a.Examples},
		"aliases": &a.Aliases, "tools": &toolNames, "steps": &a.Steps,
		"model": &a.Model, "fallback": &a.Fallback, "config": &a.Settings, "reasoning": &a.Settings.Reasoning,
		"history": &history, "summarizes": &a.Summarizes, "extends": &a.Extends,
		"knowledge": &documents, "knowledgeTokens": &a.KnowledgeTokens,
	}, true)
	switch {
	case err != nil:
		return err
	case declared != "" && NormalName(declared) != name:
		return file.errorAt("name", "the name is %q, but an agent is named after its file; make them agree", declared)
	case text.Blank(a.Description):
		return file.errorAt("description", "the agent needs a description, by which it is routed to")
	case file.lines["steps"] > 0 && a.Steps < 1:
		return file.errorAt("steps", "steps is a number of model calls, from 1")
	case a.Settings.Reasoning.Validate() != nil:
		return file.errorAt("reasoning", "%v", a.Settings.Reasoning.Validate())
	case history != nil && *history < 0:
		return file.errorAt("history", "history is a number of tokens, 0 for none")
	case history != nil && *history == 0:
		a.History = NoHistory
	case history != nil:
		a.History = *history
	}
	for _, toolName := range toolNames {
		if err := l.kit.give(&a, toolName); err != nil {
			return file.errorAt("tools", "%v", err)
		}
	}
	if err := l.readKnowledge(file, &a, documents); err != nil {
		return err
	}
	a.Instructions = file.body
	a.Description = strings.TrimSpace(a.Description)
	a.Extends = NormalName(a.Extends)
	a.Aliases = normalNames(a.Aliases)
	a.Examples = slices.DeleteFunc(a.Examples, text.Blank)
	if err := a.validate(); err != nil {
		return fmt.Errorf("%s: %w", file.path, err)
	}
	l.team.Agents = append(l.team.Agents, a)
	return nil
}

func (l *loader) cases(name string) error {
	l.noteLink(name)
	f, err := l.team.files.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	return text.JSONLines(filepath.Join(l.shown, name), f, func(line int, c Case) error {
		c.Source = fmt.Sprintf("%s:%d", name, line)
		err := l.team.Check(&c)
		l.team.Cases = append(l.team.Cases, c)
		return err
	})
}

// text returns a file's name as errors show it, and its content.
func (l *loader) text(name string) (shown, content string, err error) {
	l.noteLink(name)
	shown = filepath.Join(l.shown, name)
	f, err := l.team.files.Open(name)
	if err != nil {
		return "", "", fmt.Errorf("%s: %w", shown, errors.Unwrap(err))
	}
	defer f.Close()
	content, err = text.Read(f)
	if err != nil {
		return "", "", fmt.Errorf("%s: %w", shown, err)
	}
	return shown, content, nil
}

func (l *loader) parse(name string, into fields, templated bool) (*promptFile, error) {
	shown, content, err := l.text(name)
	if err != nil {
		return nil, err
	}
	return parsePrompt(shown, content, into, templated)
}
