package agents

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Stamp changes whenever one of the team's files does, or a file is added that would belong to it.
func (t *Team) Stamp() string {
	if t.Dir == "" {
		return ""
	}
	var stamp strings.Builder
	entries, _ := fs.ReadDir(t.files, ".") // a fault is the loader's to tell
	watched, _ := fs.Glob(t.files, "[Ss]kills/*/*.[Mm][Dd]")
	partials, _ := fs.Glob(t.files, partialsDir+"/_*")
	watched = slices.Concat(watched, partials, serverFiles())
	for _, e := range entries {
		kind := strings.ToLower(path.Ext(e.Name()))
		if e.Name()[0] != '.' && (slices.Contains([]string{".prompt", ".jsonl", ".json", ".md", ".yaml", ".yml"}, kind) || holdsFile(t.files, e.Name(), 0, isPromptFile)) {
			watched = append(watched, e.Name())
		}
	}
	for _, name := range watched {
		if info, err := fs.Stat(t.files, name); err == nil {
			fmt.Fprintln(&stamp, name, info.Size(), info.ModTime().UnixNano())
		}
	}
	for _, a := range t.Agents {
		if a.Team != nil {
			stamp.WriteString(a.Team.Stamp())
		}
	}
	return stamp.String()
}
