package agents

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/firebase/genkit/go/ai"
	"go.yaml.in/yaml/v3"

	"github.com/usher/usher/internal/strict"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/tools"
)

const skillsDir = "skills"

// mostSkillBytes is less than what is kept of a tool's result, so that a skill is never cut there.
const mostSkillBytes = 240 << 10

// kit is what a team's agents may list as tools. A nested team starts from a copy of its parent's.
type kit struct {
	given []ai.Tool
	// clock makes the time tools once, since their schemas are slow to derive.
	clock   func() []ai.Tool
	files   tools.Files
	search  tools.Search
	weather tools.Weather
	skills  []tools.Skill
	// servers are the MCP servers and the APIs.
	servers  map[string]tools.Server
	partials map[string]*promptFile
	// broken is set if the tools' set-up has a fault, which an unknown tool would only repeat.
	broken bool
}

func newKit(dir string, given []ai.Tool) kit {
	return kit{given: given, clock: sync.OnceValue(tools.Time), files: tools.Files{Root: filepath.Join(dir, "files"), Guarded: dir}, servers: map[string]tools.Server{}}
}

// tool makes only the one that is asked for, since a schema takes a while to derive.
func (k kit) tool(name string) ai.Tool {
	for _, group := range k.groups() {
		all := group()
		if at := slices.IndexFunc(all, func(t ai.Tool) bool { return strings.EqualFold(t.Name(), name) }); at >= 0 {
			return all[at]
		}
	}
	return nil
}

func (k kit) groups() []func() []ai.Tool {
	return []func() []ai.Tool{
		func() []ai.Tool { return k.given }, k.clock, k.files.Tools, tools.Artifacts,
		func() []ai.Tool {
			return []ai.Tool{tools.Calculator(), k.weather.Tool(), k.search.Tool(), tools.Skills(k.skills)}
		},
	}
}

func (k kit) unknown(name string) error {
	var names []string
	for _, group := range k.groups() {
		names = append(names, tools.Names(group())...)
	}
	for server := range k.servers {
		names = append(names, server+"/*")
	}
	if writable := (tools.Files{Write: true}); slices.Contains(tools.Names(writable.Tools()), strings.ToLower(name)) {
		return fmt.Errorf("%s needs writes switched on; add \"files: {write: true}\" to supervisor.prompt", name)
	}
	return fmt.Errorf("unknown tool %q (%s)", name, text.Hint(name, names))
}

// give adds a tool to an agent: a built-in or given one, or an MCP server's as server/tool, server/* or server.
func (k kit) give(a *Agent, name string) error {
	name = strings.TrimSpace(name)
	serverName, remote, _ := strings.Cut(name, "/")
	tool := k.tool(name)
	server := k.servers[strings.ToLower(serverName)]
	switch {
	case server != nil && tool != nil:
		return fmt.Errorf("%q is both a tool and a server; rename the server, or write %s/*", name, name)
	case server != nil:
		a.Toolsets = append(a.Toolsets, server.Set(cmp.Or(remote, "*")))
	case tool == nil:
		return k.unknown(name)
	case tool.Name() == tools.SkillTool && k.skills == nil:
		return errors.New("use_skill has no skills; each is a file such as skills/review/SKILL.md")
	case !slices.Contains(tools.Names(a.Tools), tool.Name()):
		a.Tools = append(a.Tools, tool)
	}
	return nil
}

// writesTo reports whether agents write in a folder, whose files must then never become a team's.
func (k kit) writesTo(dir string) bool { return k.files.Write && sameFolder(dir, k.files.Root) }

func sameFolder(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// equipment is the part of supervisor.prompt that sets up tools.
type equipment struct {
	files struct {
		Root   string   `yaml:"root"`
		Write  bool     `yaml:"write"`
		Shared bool     `yaml:"shared"`
		Expose []string `yaml:"expose"`
	}
	search        tools.Search
	weather       tools.Weather
	servers, apis yaml.Node
}

func (e *equipment) fields() fields {
	return fields{"files": &e.files, "search": &e.search, "weather": &e.weather, "mcpServers": &e.servers, "openapi": &e.apis}
}

func (l *loader) equip(file *promptFile, e equipment) error {
	k := &l.kit
	written := e
	for key, values := range map[string][]*string{
		"files": {&e.files.Root}, "search": {&e.search.SearXNG, &e.search.BraveKey, &e.search.BraveURL}, "weather": {&e.weather.URL, &e.weather.GeocodingURL},
	} {
		if err := expand(values...); err != nil {
			return file.errorAt(key, "%v", err)
		}
	}
	k.search = cmp.Or(e.search, k.search)
	k.weather = cmp.Or(e.weather, k.weather)
	if e.files.Root != "" {
		k.files.Root = l.pathOf(e.files.Root)
	}
	if file.lines["files"] > 0 {
		k.files.Write = e.files.Write
		k.files.Shared = e.files.Shared
		k.files.Expose = e.files.Expose
	}
	l.noteTools(written)
	if k.writesTo(l.team.Dir) {
		return file.errorAt("files", "agents must not write to the team's own folder; give a subfolder or another folder as root")
	}
	k.servers = maps.Clone(k.servers)
	l.servers(file.path, &e.servers)
	for _, name := range serverFiles() {
		l.fault(l.serversFile(name))
	}
	l.apis(file.path, &e.apis)
	return l.skills()
}

// pathOf reads a path that is written in one of the team's files.
func (l *loader) pathOf(written string) string {
	if home, err := os.UserHomeDir(); err == nil && (written == "~" || strings.HasPrefix(written, "~/")) {
		return filepath.Join(home, written[1:])
	}
	if filepath.IsAbs(written) {
		return written
	}
	return filepath.Join(l.team.Dir, written)
}

func (l *loader) skills() error {
	dir := l.file(skillsDir)
	folders, _ := fs.ReadDir(l.team.files, dir) // there may be none
	for _, folder := range folders {
		home := path.Join(dir, folder.Name())
		entries, _ := fs.ReadDir(l.team.files, home)
		at := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), "SKILL.md") })
		if at < 0 || folder.Name()[0] == '.' {
			continue
		}
		shown, content, err := l.text(path.Join(home, entries[at].Name()))
		if err != nil {
			return err
		}
		skill := tools.Skill{Name: folder.Name()}
		file, err := parseFront(shown, content, fields{"description": strict.Prose{Into: &skill.Description}, strict.Others: nil}) // other programs read skills too
		if err != nil {
			return err
		}
		skill.Description = text.Line(skill.Description, 1024)
		skill.Instructions = strings.TrimSpace(file.body)
		if skill.Description == "" {
			return file.errorAt("description", "the skill needs a description, by which a model knows when to load it")
		}
		if len(skill.Instructions) > mostSkillBytes {
			return fmt.Errorf("%s has %d bytes, and the limit is %d; move some of it to files beside it", shown, len(skill.Instructions), mostSkillBytes)
		}
		l.noteLink(home)
		if l.team.Dir != "" {
			skill.Dir = filepath.Join(l.team.Dir, home)
		}
		l.kit.skills = append(slices.DeleteFunc(slices.Clone(l.kit.skills), func(s tools.Skill) bool { return s.Name == skill.Name }), skill)
	}
	return nil
}

// checkApprovals spells each name as its tool does, since one that matched nothing would leave a tool unguarded.
func (l *loader) checkApprovals(head *promptFile) error {
	rules := l.team.Approvals
	for key, names := range map[string][]string{"allow": rules.Allow, "confirm": rules.Confirm, "operators": rules.Operators} {
		for i, name := range names {
			var err error
			names[i], err = l.ruleFor(strings.TrimSpace(name))
			if err != nil {
				return head.errorAt(key, "%v", err)
			}
		}
	}
	return nil
}

func (l *loader) ruleFor(name string) (string, error) {
	// A model's and a pending call's spelling is server__tool.
	serverName, remote, _ := strings.Cut(strings.Replace(name, "__", "/", 1), "/")
	serverName = strings.ToLower(serverName)
	if tool := l.kit.tool(name); tool != nil {
		return tool.Name(), nil
	}
	found := false
	for _, declared := range l.below() {
		if server := declared[serverName]; server != nil {
			name = serverName + "/" + cmp.Or(remote, "*")
			found = true
			server.Expect(name)
		}
	}
	for _, a := range l.team.All() { // a nested team may have switched writes on
		found = found || slices.Contains(tools.Names(a.Tools), name)
		if found {
			break
		}
	}
	if !found {
		return "", l.kit.unknown(name)
	}
	return name, nil
}

// below returns the MCP servers that the team and those nested in it can use.
func (l *loader) below() []map[string]tools.Server {
	all := []map[string]tools.Server{l.kit.servers}
	for _, a := range l.team.All() {
		if a.Team != nil {
			all = append(all, a.Team.servers)
		}
	}
	return all
}
