package agents

import (
	"cmp"

	"github.com/usher/usher/internal/strict"

	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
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

func (f Faults) Error() string { return errors.Join(f...).Error() }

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
	team.given = more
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

// fault notes an error, or each of several that are joined. A partial's is noted once, however many agents include it.
func (l *loader) fault(err error) {
	if joined, several := err.(interface{ Unwrap() []error }); several {
		for _, each := range joined.Unwrap() {
			l.fault(each)
		}
		return
	}
	if err != nil && !slices.ContainsFunc(*l.faults, func(other error) bool { return other.Error() == err.Error() }) {
		*l.faults = append(*l.faults, err)
	}
}

func (l *loader) faultf(format string, args ...any) { l.fault(fmt.Errorf(format, args...)) }

func (l *loader) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(l.top.notes, note) {
		l.top.notes = append(l.top.notes, note)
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
	l.entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name()[0] == '.' })
	before := len(*l.faults)
	l.team.sources = map[string]string{}
	head := l.supervisor(&self)
	l.kit.broken = l.kit.broken || len(*l.faults) > before
	l.readPartials()
	l.members()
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

// supervisor reads the team's own settings, and what the team above it knows of it.
func (l *loader) supervisor(self *Agent) *promptFile {
	t := l.team
	name := l.file(supervisorFile)
	file := &promptFile{path: filepath.Join(l.shown, cmp.Or(name, supervisorFile))}
	var equipment equipment
	into := fields{
		"description": strict.Prose{Into: &self.Description}, "examples": strict.Prose{Into: &self.Examples},
		"aliases": &self.Aliases, "encoder": &t.Encoder,
		"default": &t.Default, "model": &t.Model, "config": l.configReader(file.path, &t.Settings),
		"reasoning": &t.Settings.Reasoning, "steps": &t.Steps, "threshold": &t.Threshold, "trust": &t.Trust,
		"allow": &t.Approvals.Allow, "confirm": &t.Approvals.Confirm, "operators": &t.Approvals.Operators,
		strict.Others: l.passOver(file.path, func(key string) bool { return key == "name" || isGenkitsKey(key) }),
	}
	maps.Copy(into, equipment.fields())
	if name != "" {
		parsed, err := l.parse(name, into)
		l.fault(err)
		file = cmp.Or(parsed, file)
	}
	routing, braces := plainBody(file.body)
	t.Routing = routing
	if braces >= 0 {
		l.faultf(`%s:%d: only an agent's prompt has template variables; write \{{ for the braces themselves`, file.path, file.bodyLine+strings.Count(file.body[:braces], "\n"))
	}
	l.check(file, t.Encoder == "" || t == l.top, "encoder", "all levels share one encoder; name it in the top team's "+supervisorFile)
	l.check(file, t.Steps >= 0, "steps", "steps is a number of model calls")
	l.check(file, !file.has("threshold") || 0 < t.Threshold && t.Threshold <= 1, "threshold", "threshold is a confidence above 0 and up to 1, such as 0.85")
	l.check(file, t.Trust == nil || 0 <= *t.Trust && *t.Trust <= 1, "trust", "trust is a weight from 0 to 1")
	l.fault(l.equip(file, equipment))
	return file
}

// check notes a fault at a key, unless a rule holds.
func (l *loader) check(file *promptFile, holds bool, key, rule string) {
	if !holds {
		l.fault(file.errorAt(key, "%s", rule))
	}
}

// finish reads what refers to the agents.
func (l *loader) finish(head *promptFile) error {
	t := l.team
	t.keepOrder()
	t.Default = t.Current(NormalName(t.Default))
	for i, a := range t.Agents {
		t.Agents[i].Extends = t.Current(a.Extends)
	}
	if t.Default == "" && t.Member(t.DefaultName()) == nil && !holdsFile(t.files, ".", 1, isPromptFile) { // they are all Claude Code's
		t.Default = t.Agents[0].Name
		l.notef("%s: no agent is named general, so %s takes what fits nobody; default: in %s names another", l.shown, t.Default, supervisorFile)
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

func (l *loader) parse(name string, into fields) (*promptFile, error) {
	shown, content, err := l.text(name)
	if err != nil {
		return nil, err
	}
	return parseFront(shown, content, into)
}
