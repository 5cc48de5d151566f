package agents

import (
	"bytes"
	"cmp"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/usher/usher/tools"

	"go.yaml.in/yaml/v3"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
)

var (
	nameKey        = lazy.Regexp(`(?im)^["']?name["']?\s*:`)
	descriptionKey = lazy.Regexp(`(?im)^["']?description["']?\s*:[ \t]*`)
	// laterKey ends a description that is not valid YAML, whose own lines may start with "user:" and the like.
	laterKey = lazy.Regexp(`(?im)^(name|tools|disallowedTools|model|color|permissionMode|maxTurns|skills|mcpServers|hooks|memory|effort|aliases)\s*:`)

	firstExample = lazy.Regexp(`(?is)(\s*examples?( include)?:?[\s-]*)?<example>.*`)
	userSays     = lazy.Regexp(`(?is)\buser:\s*["'“](.+?)["'”]\s*(?:assistant:|<)`)
)

// agentKeysIn reports which of an agent's two keys a Markdown file has in its front matter. A skill has the same, and is no agent.
func agentKeysIn(files fs.FS, name string) (hasName, hasDescription bool) {
	if !strings.EqualFold(path.Ext(name), ".md") || strings.EqualFold(path.Base(name), "SKILL.md") {
		return false, false
	}
	data, _ := fs.ReadFile(files, name)                          // what cannot be read has no keys
	decoded, _ := io.ReadAll(text.Decode(bytes.NewReader(data))) // a file in another encoding is refused once it is known to be an agent
	content := text.Newlines(string(decoded))
	start := opening().FindStringIndex(content)
	if start == nil {
		return false, false
	}
	front := closing().Split(content[start[1]:], 2)[0]
	return nameKey().MatchString(front), descriptionKey().MatchString(front)
}

// isMarkdownAgentFile reports whether a file is an agent as Claude Code keeps them.
func isMarkdownAgentFile(files fs.FS, name string) bool {
	hasName, hasDescription := agentKeysIn(files, name)
	return hasName && hasDescription
}

// withValidYAML returns a Markdown agent with its description quoted, if YAML would refuse or shorten that. Claude Code writes it bare.
func withValidYAML(content string) string {
	start := opening().FindStringIndex(content)[1]
	end := closing().FindStringIndex(content[start:])
	if end == nil {
		return content
	}
	return content[:start] + quoteDescription(content[start:start+end[0]]) + content[start+end[0]:]
}

// quoteDescription leaves each other line of the front matter at its number.
func quoteDescription(front string) string {
	key := descriptionKey().FindStringIndex(front)
	if key == nil {
		return front
	}
	written := front[key[1]:]
	firstLine, _, _ := strings.Cut(written, "\n")
	valid := yaml.Unmarshal([]byte(front), new(yaml.Node)) == nil
	switch {
	case strings.IndexAny(written, `"'|>`) == 0, valid && !strings.Contains(firstLine, " #") && !strings.Contains(written, "\n<example>"):
		return front
	case valid && !strings.Contains(written, "\n<example>"):
		written = firstLine + "\n"
	default:
		written = laterKey().Split(written, 2)[0]
	}
	return front[:key[1]] + strconv.Quote(strings.TrimSpace(written)) + strings.Repeat("\n", strings.Count(written, "\n")) + front[key[1]+len(written):]
}

// takeExamples moves what the user says in a description's <example> blocks to the agent's examples.
func takeExamples(a *Agent) {
	description := strings.NewReplacer(`\\n`, "\n", `\n`, "\n", `\"`, `"`).Replace(a.Description)
	for _, m := range userSays().FindAllStringSubmatch(firstExample().FindString(description), -1) {
		a.Examples = append(a.Examples, m[1])
	}
	if short := firstExample().ReplaceAllString(description, ""); !text.Blank(short) {
		a.Description = short
	}
}

// ourToolName returns usher's name for one of Claude Code's tools, and any other name as it is.
func ourToolName(name string) string {
	if rest, ofServer := strings.CutPrefix(name, "mcp__"); ofServer {
		server, tool, _ := strings.Cut(rest, "__")
		return serverName(server) + "/" + cmp.Or(tool, "*")
	}
	ours := map[string]string{
		"read": "read_file", "grep": "search_files", "glob": "list_files", "ls": "list_files", "write": "write_file",
		"edit": "edit_file", "multiedit": "edit_file", "websearch": "web_search", "skill": "use_skill",
	}
	return cmp.Or(ours[strings.ToLower(name)], name)
}

// giveMarkdownTools gives an agent those of its tools that the team has, and names the rest in a note.
func (l *loader) giveMarkdownTools(file *promptFile, a *Agent, listed, disallowed []string) {
	var lacking []string
	for _, name := range listed {
		ours := ourToolName(name)
		// Half of a server's tools cannot be withheld, so then none of them is given.
		overlaps := func(other string) bool {
			other = ourToolName(other)
			return strings.HasPrefix(other, strings.TrimSuffix(ours, "*")) || strings.HasPrefix(ours, strings.TrimSuffix(other, "*"))
		}
		if slices.ContainsFunc(disallowed, overlaps) || ours == "web_search" && l.kit.search == (tools.Search{}) || l.kit.give(a, ours) != nil {
			lacking = append(lacking, name)
		}
	}
	if lacking != nil {
		l.notef("%s:%d: %s goes without the tools %s, which this team does not have or allow", file.path, file.lines["tools"], a.Name, strings.Join(lacking, ", "))
	}
	if !file.has("tools") && a.UsesModel() {
		l.notef("%s: %s lists no tools, and so has none", file.path, a.Name)
	}
}

// commaList reads a YAML list, or names with commas between them.
type commaList []string

var listedName = lazy.Regexp(`[^,\s(][^,(]*(\([^)]*\))?`)

func (c *commaList) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return node.Decode((*[]string)(c))
	}
	for _, name := range listedName().FindAllString(node.Value, -1) {
		*c = append(*c, strings.TrimSpace(name))
	}
	return nil
}
