package agents

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
)

// Renaming is all that changes when an agent is renamed.
type Renaming struct {
	// Old and New are the agent's paths, and From and To those of its file or folder within the team's.
	Old, New string
	From, To string
	// Changes name their files as they are before the move, and own is the agent's.
	Changes []Change
	own     string
}

// Rename plans to give an agent or a nested team another name, and to keep the old one as an alias.
func (t *Team) Rename(agent, name string) (Renaming, error) {
	old, a, err := t.find(agent)
	if err != nil {
		return Renaming{}, err
	}
	prefix := strings.TrimSuffix(old, a.Name)
	name = strings.TrimPrefix(NormalName(name), prefix)
	holder, _ := t.Holding(old)
	if err := holder.checkNewName(a, name); err != nil {
		return Renaming{}, err
	}
	r := Renaming{Old: old, New: prefix + name}
	e := &editor{team: t}
	folder := t.folderOf(prefix)
	own := path.Join(folder, holder.fileOf(a.Name))
	r.To = path.Join(folder, name+strings.ToLower(path.Ext(own)))
	if a.Team != nil {
		r.From = path.Join(folder, a.Team.folder)
		r.To = path.Join(folder, name)
		own = path.Join(r.From, supervisorFile)
	}
	aliases := slices.Clone(a.Aliases)
	if !slices.Contains(aliases, a.Name) {
		aliases = append(aliases, a.Name)
	}
	own = e.edit(own, func(s string) string { return replaceKey(setKey(s, "aliases", flowList(aliases)), "name", name) })
	r.From = cmp.Or(r.From, own)
	r.own = own
	if _, err := os.Lstat(filepath.Join(t.Dir, r.To)); err == nil {
		return Renaming{}, fmt.Errorf("%s is in the way", filepath.Join(t.Dir, r.To))
	}
	e.renameAmong(holder, folder, a.Name, name)
	e.relabel(r.Old, name)
	r.Changes = e.changes
	return r, e.err
}

// Apply renames the agent on disk. The alias is written first, so that a team which is left half done still knows the old name.
func (t *Team) Apply(r Renaming) error {
	var own, undo, others []Change
	for _, c := range r.Changes {
		if c.Name != r.own {
			others = append(others, c)
			continue
		}
		own = append(own, c)
		c.New = c.Old
		undo = append(undo, c)
	}
	if err := t.Save(own); err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(t.Dir, r.From), filepath.Join(t.Dir, r.To)); err != nil {
		return errors.Join(err, t.Save(undo))
	}
	return t.Save(others)
}

func (t *Team) checkNewName(a *Agent, name string) error {
	other := t.Member(t.Current(name))
	switch {
	case name == a.Name:
		return fmt.Errorf("the agent is named %s already", name)
	case other != nil && other != a:
		return fmt.Errorf("%q stands for the agent %s already", name, other.Name)
	case name+".prompt" == supervisorFile || a.Team != nil && name == skillsDir:
		return fmt.Errorf("%q has a meaning of its own in a team's folder; choose another name", name)
	}
	return CheckName(name)
}

// folderOf returns the folder of the nested team at a prefix, as it is spelt on disk.
func (t *Team) folderOf(prefix string) string {
	name, rest, _ := strings.Cut(prefix, "/")
	if name == "" {
		return "."
	}
	inner := t.Member(name).Team
	return path.Join(inner.folder, inner.folderOf(rest))
}

// renameAmong changes what the agent's own team says of it.
func (e *editor) renameAmong(team *Team, folder, old, name string) {
	e.edit(path.Join(folder, supervisorFile), func(s string) string {
		if team.DefaultName() == old && (len(team.Agents) > 1 || team.Default != "") {
			s = setKey(s, "default", name)
		}
		return RenameTool(s, old, name)
	})
	for _, other := range team.Agents {
		if other.Extends == old {
			e.edit(path.Join(folder, team.fileOf(other.Name)), func(s string) string { return setKey(s, "extends", name) })
		}
	}
}

var toolMention = lazy.Regexp(`\bask_[\w-]*\w`)

// RenameTool changes the mentions of one agent's tool in a routing prompt to another's.
func RenameTool(prompt, old, name string) string {
	if old == name {
		return prompt
	}
	return toolMention().ReplaceAllStringFunc(prompt, func(tool string) string {
		if tool == ToolName(old) {
			return ToolName(name)
		}
		return tool
	})
}

// agentKey matches a case's or a message's agent. Inside a text the quotes would be escaped, and would not match.
var agentKey = lazy.Regexp(`([{,]\s*"(?i:agent)"\s*:\s*)("[^"]*"|\[[^\]]*\])`)

// relabel changes the cases of each team that holds the agent at a path, and leaves the rest of each line as it is written.
func (e *editor) relabel(old, name string) {
	team := e.team
	folder := "."
	for {
		for _, file := range []string{casesFile, heldOutFile} {
			e.edit(path.Join(folder, file), func(s string) string {
				return agentKey().ReplaceAllStringFunc(s, func(pair string) string {
					m := agentKey().FindStringSubmatch(pair)
					return m[1] + jsonString().ReplaceAllStringFunc(m[2], func(written string) string { return team.relabelled(written, old, name) })
				})
			})
		}
		member, rest, nested := strings.Cut(old, "/")
		if !nested {
			return
		}
		team = team.Member(member).Team
		folder = path.Join(folder, team.folder)
		old = rest
	}
}

// relabelled returns a label in JSON as it is once the agent at the path old has another name.
func (t *Team) relabelled(written, old, name string) string {
	var label string
	if json.Unmarshal([]byte(written), &label) != nil || text.Blank(label) {
		return written
	}
	whole, err := t.Path(label)
	if err != nil || !Covers(old, whole) {
		return written
	}
	return `"` + path.Join(path.Dir(old), name) + strings.TrimPrefix(whole, old) + `"` // no name has anything to escape
}
