package agents

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/knowledge/document"
)

// DefaultKnowledgeTokens is the default of [Agent.KnowledgeTokens].
const DefaultKnowledgeTokens = 1500

// leastKnowledgeTokens is room for one passage.
const leastKnowledgeTokens = 300

// Documents returns the agent's [Agent.Knowledge], or for a nested team that of all its members.
func (a *Agent) Documents() []string {
	if a.Team == nil {
		return a.Knowledge
	}
	return a.Team.Documents()
}

// Documents returns the files and folders that any of the team's agents answers from.
func (t *Team) Documents() (paths []string) {
	for i := range t.Agents {
		paths = append(paths, t.Agents[i].Documents()...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// textOrList reads a YAML list of texts, or a single one.
type textOrList []string

func (p *textOrList) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*p = textOrList{node.Value}
		return nil
	}
	return node.Decode((*[]string)(p))
}

// readKnowledge gives an agent the paths that its file lists.
func (l *loader) readKnowledge(file *promptFile, a *Agent, written []string) error {
	switch given := file.lines["knowledgeTokens"] > 0; {
	case given && written == nil:
		return file.errorAt("knowledgeTokens", "the agent has no knowledge: for this to bound")
	case given && a.KnowledgeTokens < leastKnowledgeTokens:
		return file.errorAt("knowledgeTokens", "knowledgeTokens is a number of tokens, from %d, which one passage may take", leastKnowledgeTokens)
	}
	for _, name := range written {
		path := l.pathOf(strings.ReplaceAll(strings.TrimSpace(name), `\`, "/"))
		info, err := os.Stat(path)
		switch {
		case err != nil || text.Blank(name):
			return file.errorAt("knowledge", "there is no file or folder %q (%s)", name, text.Hint(filepath.Base(path), namesIn(filepath.Dir(path))))
		case !info.IsDir() && document.FormatOf(path) == "":
			return file.errorAt("knowledge", "%s: %v", name, document.ErrFormat)
		}
		if target, isOutside := l.outside(path); isOutside {
			l.reaches("reads %q, for the knowledge of %s", target, a.Name)
		}
		a.Knowledge = append(a.Knowledge, path)
	}
	return nil
}

func namesIn(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // the folder may be what is missing
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}
