package agents

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// members reads the folder's agents and nested teams, and leaves them in the order of their files.
func (l *loader) members() {
	names := make([]string, len(l.entries))
	for i, entry := range l.entries {
		names[i] = entry.Name()
	}
	// The .prompt files come first, since what they list as knowledge is never an agent.
	for _, name := range names {
		l.promptMember(name)
	}
	for _, name := range names {
		switch hasName, hasDescription := agentKeysIn(l.team.files, name); {
		case !hasName && !hasDescription || l.isMaterial(name):
		case hasName && hasDescription:
			l.markdownAgent(name)
		default:
			l.notef("%s is passed over, since an agent in Markdown needs both a name and a description", filepath.Join(l.shown, name))
		}
	}
	for _, name := range names {
		l.folderMember(name)
	}
	slices.SortStableFunc(l.team.Agents, func(a, b Agent) int { return strings.Compare(l.team.sources[a.Name], l.team.sources[b.Name]) })
}

func (l *loader) promptMember(file string) {
	shown := filepath.Join(l.shown, file)
	stem, isPrompt := strings.CutSuffix(NormalName(file), ".prompt")
	name, variant, _ := strings.Cut(stem, ".")
	switch {
	case strings.HasSuffix(stem, ".prompt.txt"):
		l.faultf("%s: remove .txt from the name, or the agent is left out", shown)
	case !isPrompt || file[0] == '_' || stem+".prompt" == supervisorFile:
	case CheckName(name) != nil:
		l.faultf("%s: rename it: %s", shown, nameRule)
	case variant != "" && (l.file(name+".prompt") != "" || l.team.Member(name) != nil || name+".prompt" == supervisorFile):
		l.notef("%s: this variant of %s is passed over; to use it, put it in the place of %[2]s.prompt", shown, name)
	default:
		l.promptAgent(file, name)
	}
}

func (l *loader) folderMember(folder string) {
	files := l.team.files
	isTeam := holdsFile(files, folder, 1, isPromptFile) || !l.isMaterial(folder) && holdsFile(files, folder, 0, isMarkdownAgentFile)
	switch {
	case !isTeam || l.kit.writesTo(filepath.Join(l.team.Dir, folder)):
	case CheckName(NormalName(folder)) != nil:
		l.faultf("%s: rename it: %s", filepath.Join(l.shown, folder), nameRule)
	default:
		l.team.sources[NormalName(folder)] = folder
		l.fault(l.nested(folder, NormalName(folder)))
	}
}

// isMaterial reports whether a file or a folder holds what agents read: skills, their tools' files, or their knowledge.
func (l *loader) isMaterial(name string) bool {
	full := filepath.Join(l.team.Dir, name)
	overlaps := func(other string) bool {
		return strings.HasPrefix(other+string(filepath.Separator), full+string(filepath.Separator))
	}
	return strings.EqualFold(name, skillsDir) || overlaps(l.kit.files.Root) || slices.ContainsFunc(l.team.Documents(), overlaps)
}

// holdsFile reports whether a folder, or one up to depth below it, has a file that matches.
func holdsFile(files fs.FS, dir string, depth int, matches func(files fs.FS, name string) bool) bool {
	entries, _ := fs.ReadDir(files, dir) // what is no folder holds none
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		name := path.Join(dir, e.Name())
		return e.Name()[0] != '.' && (matches(files, name) || depth > 0 && e.IsDir() && !strings.EqualFold(dir, skillsDir) && holdsFile(files, name, depth-1, matches))
	})
}

// isPromptFile is false for a partial.
func isPromptFile(_ fs.FS, name string) bool {
	return strings.EqualFold(path.Ext(name), ".prompt") && path.Base(name)[0] != '_'
}
