package agents

import (
	"io/fs"
	"path/filepath"

	"github.com/tailscale/hujson"

	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/strict"
	"github.com/usher/usher/tools"
)

// serverFiles are where other MCP clients keep their servers, within a project.
func serverFiles() []string {
	return []string{"mcp.json", ".mcp.json", ".vscode/mcp.json", ".cursor/mcp.json"}
}

// serversFile reads MCP servers from a file as other clients write it, if the team has that file.
func (l *loader) serversFile(name string) error {
	name = cmp.Or(l.file(name), name)
	if _, err := fs.Stat(l.team.files, name); err != nil {
		return nil //nolint:nilerr // each of the files is optional
	}
	shown, content, err := l.text(name)
	if err != nil {
		return err
	}
	// Editors allow comments and trailing commas here. They become spaces, so lines keep their numbers.
	plain, err := hujson.Standardize([]byte(content + "\n"))
	if err != nil {
		return fmt.Errorf("%s: bad JSON: %s", shown, strings.TrimPrefix(err.Error(), "hujson: "))
	}
	var document yaml.Node
	err = yaml.Unmarshal([]byte(jsonString().ReplaceAllStringFunc(strings.ReplaceAll(string(plain), "\t", " "), requote)), &document)
	if err != nil {
		return fmt.Errorf("%s: %w", shown, err)
	}
	servers := serversIn(document.Content[0])
	if servers == nil {
		return fmt.Errorf(`%s:1: want {"mcpServers": {…}}, with a command or a url for each server`, shown)
	}
	l.servers(shown, servers)
	return nil
}

// serversIn finds the servers under the key that one client or another has for them, or under none. It returns nil if there are none.
func serversIn(file *yaml.Node) *yaml.Node {
	bare := &yaml.Node{Kind: yaml.MappingNode}
	if file.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(file.Content, 2) {
		key := strings.ToLower(pair[0].Value)
		lines, _ := strict.Mapping("", pair[1], fields{"command": new(string), "url": new(string), "serverUrl": new(string), "httpUrl": new(string), strict.Others: nil})
		switch {
		case len(lines) > 0:
			bare.Content = append(bare.Content, pair...)
		case key == "mcpservers" || key == "mcp_servers" || key == "servers":
			return pair[1]
		case key == "mcp":
			return serversIn(pair[1])
		}
	}
	if bare.Content == nil && len(file.Content) > 0 {
		return nil
	}
	return bare
}

var jsonString = lazy.Regexp(`"(?:[^"\\\n]|\\.)*"`)

// requote spares the YAML reader, which knows the lines, the two escapes that only JSON has.
func requote(quoted string) string {
	var s string
	if json.Unmarshal([]byte(quoted), &s) != nil {
		return quoted
	}
	return strconv.Quote(s)
}

var notInServerName = lazy.Regexp(`[^a-z0-9_-]+|[_-]{2,}`)

// serverName is a server's name as agents list it. Other clients allow spaces, dots and slashes there.
func serverName(written string) string {
	name := strings.ToLower(written)
	for notInServerName().MatchString(name) {
		name = notInServerName().ReplaceAllString(name, "-")
	}
	return strings.Trim(name, "_-")
}

// eachServer reads the entries of mcpServers or openapi, and adds what each makes to the team's tools.
func (l *loader) eachServer(shown, key string, entries *yaml.Node, read func(name string, entry *yaml.Node) (tools.Server, error)) {
	if entries.Kind != yaml.MappingNode && entries.Kind != 0 && entries.Tag != "!!null" {
		l.faultf("%s:%d: %s must give each entry under its name", shown, entries.Line, key)
		return
	}
	for pair := range slices.Chunk(entries.Content, 2) {
		name := serverName(pair[0].Value)
		if name != strings.ToLower(pair[0].Value) {
			l.notef("%s:%d: agents list the tools of %q as %s/*", shown, pair[0].Line, pair[0].Value, name)
		}
		switch {
		case l.team.servers[name] != nil && shown != filepath.Join(l.shown, filepath.Base(shown)):
			l.notef("%s:%d: %s is passed over, since the team's folder declares it too", shown, pair[0].Line, name)
			continue
		case l.team.servers[name] != nil:
			l.faultf("%s:%d: %s is declared twice", shown, pair[0].Line, name)
			continue
		}
		server, err := read(name, pair[1])
		if err != nil {
			l.faultf("%s:%d: %s: %w", shown, pair[0].Line, name, err)
			continue
		}
		if l.team.servers == nil {
			l.team.servers = map[string]tools.Server{}
		}
		l.team.servers[name] = server
		l.kit.servers[name] = server
	}
}

func (l *loader) servers(shown string, entries *yaml.Node) {
	l.eachServer(shown, "mcpServers", entries, func(name string, node *yaml.Node) (tools.Server, error) {
		entry, err := l.readServer(shown, node)
		l.fault(err)
		if unusable := entry.check(); unusable != nil && err == nil {
			return nil, unusable
		}
		l.noteServer(name, entry)
		return tools.NewMCPServer(name, entry.resolve)
	})
}

type serverEntry struct {
	tools.MCPConfig
	transport string
	disabled  bool
	pathOf    func(string) string
}

func (l *loader) readServer(shown string, node *yaml.Node) (serverEntry, error) {
	e := serverEntry{pathOf: l.pathOf}
	enabled := true
	into := fields{
		"command": &e.Command, "args": &e.Args, "env": &e.Env, "cwd": &e.Dir, "url": &e.URL, "serverUrl": &e.URL, "httpUrl": &e.URL, "headers": &e.Headers,
		"type": &e.transport, "transport": &e.transport, "transportType": &e.transport, "disabled": &e.disabled, "enabled": &enabled,
	}
	// Other clients' own. What they would approve is still asked about.
	for _, key := range []string{"autoApprove", "alwaysAllow", "timeout", "description"} {
		into[key] = new(yaml.Node)
	}
	into[strict.Others] = l.passOverUnlessMisspelt(shown, into)
	_, err := strict.Mapping(shown, node, into)
	e.disabled = e.disabled || !enabled
	e.transport = strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(e.transport))
	address, _, _ := strings.Cut(e.URL, "?")
	e.SSE = e.transport == "sse" || e.transport == "" && strings.HasSuffix(strings.TrimSuffix(address, "/"), "/sse")

	for _, value := range []*string{&e.Command, &e.URL, &e.Dir} {
		*value = l.withEditorVariables(*value)
	}
	for i, value := range e.Args {
		e.Args[i] = l.withEditorVariables(value)
	}
	for _, settings := range []map[string]string{e.Env, e.Headers} {
		for name, value := range settings {
			settings[name] = l.withEditorVariables(value)
		}
	}
	return e, err
}

var (
	editorInput   = lazy.Regexp(`\$\{input:([^}]+)\}`)
	notInVariable = lazy.Regexp(`\W`)
)

// withEditorVariables fills in VS Code's variables. What that would ask its user for, as ${input:api-key}, comes from $API_KEY.
func (l *loader) withEditorVariables(value string) string {
	home, _ := os.UserHomeDir() // without one, the path is found missing when the server starts
	separator := string(filepath.Separator)
	value = strings.NewReplacer("${workspaceFolder}", l.team.Dir, "${workspaceRoot}", l.team.Dir, "${workspaceFolderBasename}", filepath.Base(l.team.Dir),
		"${userHome}", home, "${pathSeparator}", separator, "${/}", separator).Replace(value)
	return editorInput().ReplaceAllStringFunc(value, func(input string) string {
		return "${" + strings.ToUpper(notInVariable().ReplaceAllString(editorInput().FindStringSubmatch(input)[1], "_")) + "}"
	})
}

func (e serverEntry) check() error {
	switch {
	case (e.Command == "") == (e.URL == ""):
		return errors.New("give a command or a url")
	case !slices.Contains([]string{"", "stdio", "local", "http", "streamablehttp", "remote", "sse"}, e.transport):
		return fmt.Errorf("the type is %q; want stdio, http or sse", e.transport)
	case e.URL != "":
		return checkURL(e.URL)
	}
	return nil
}

// checkURL refuses an address that is not on the web. One with a variable in it is checked when it is used.
func checkURL(address string) error {
	u, err := url.Parse(address)
	if !strings.Contains(address, "${") && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "") {
		return errors.New("the url must start with http:// or https://")
	}
	return nil
}

// resolve is put off until the server starts, so that a secret that is missing disables only its tools.
func (e serverEntry) resolve() (tools.MCPConfig, error) {
	if e.disabled {
		return tools.MCPConfig{}, errors.New("it is disabled")
	}
	c := e.MCPConfig
	c.Args = slices.Clone(c.Args)
	env, errEnv := expandedCopy(c.Env)
	headers, errHeaders := expandedCopy(c.Headers)
	c.Env = env
	c.Headers = headers
	err := cmp.Or(expand(&c.Command, &c.URL, &c.Dir), errEnv, errHeaders)
	c.Dir = e.pathOf(c.Dir)
	for i := range c.Args {
		err = cmp.Or(err, expand(&c.Args[i]))
	}
	return c, err
}
