package agents

import (
	"github.com/tailscale/hujson"

	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/usher/usher/internal/strict"
	"github.com/usher/usher/tools"
)

// serversFile reads mcpServers from a file as other MCP clients write it.
func (l *loader) serversFile(name string) error {
	name = l.file(name)
	if name == "" {
		return nil
	}
	shown, content, err := l.text(name)
	if err != nil {
		return err
	}
	// Editors allow comments and trailing commas here. They become spaces, so lines keep their numbers.
	plain, err := hujson.Standardize([]byte(content))
	if err != nil {
		return fmt.Errorf("%s: bad JSON: %s", shown, strings.TrimPrefix(err.Error(), "hujson: "))
	}
	var servers yaml.Node
	lines, err := strict.Decode(shown, jsonString.ReplaceAllStringFunc(strings.ReplaceAll(string(plain), "\t", " "), requote), fields{"mcpServers": &servers, strict.Others: nil})
	if err == nil && lines["mcpServers"] == 0 {
		err = fmt.Errorf(`%s:1: want {"mcpServers": {…}}`, shown)
	}
	return cmp.Or(err, l.servers(shown, &servers))
}

var jsonString = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"`)

// requote spares the YAML reader, which knows the lines, the two escapes that only JSON has.
func requote(quoted string) string {
	var s string
	if json.Unmarshal([]byte(quoted), &s) != nil {
		return quoted
	}
	return strconv.Quote(s)
}

func (l *loader) servers(shown string, servers *yaml.Node) error {
	if servers.Kind != yaml.MappingNode && servers.Kind != 0 && servers.Tag != "!!null" {
		return fmt.Errorf("%s:%d: mcpServers must give each server under its name", shown, servers.Line)
	}
	for pair := range slices.Chunk(servers.Content, 2) {
		name := strings.ToLower(pair[0].Value)
		entry, err := readServer(shown, pair[1])
		if err != nil {
			return err
		}
		entry.pathOf = l.pathOf
		server, err := tools.NewMCPServer(name, entry.resolve)
		if l.team.servers[name] != nil {
			err = errors.New("it is declared twice")
		}
		if err := cmp.Or(err, entry.check()); err != nil {
			return fmt.Errorf("%s:%d: the MCP server %s: %w", shown, pair[0].Line, name, err)
		}
		if l.team.servers == nil {
			l.team.servers = map[string]*tools.MCPServer{}
		}
		l.noteServer(name, entry)
		l.team.servers[name] = server
		l.kit.servers[name] = server
	}
	return nil
}

type serverEntry struct {
	tools.MCPConfig
	transport string
	disabled  bool
	pathOf    func(string) string
}

func readServer(shown string, node *yaml.Node) (e serverEntry, err error) {
	into := strict.FieldsOf(&e.MCPConfig)
	maps.Copy(into, fields{"type": &e.transport, "transport": &e.transport, "disabled": &e.disabled, "serverUrl": &e.URL, "httpUrl": &e.URL})
	// Other clients' own. What they would approve is still asked about.
	for _, key := range []string{"autoApprove", "alwaysAllow", "timeout", "description"} {
		into[key] = new(yaml.Node)
	}
	_, err = strict.Mapping(shown, node, into)
	return e, err
}

func (e serverEntry) check() error {
	transport := strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(e.transport))
	u, err := url.Parse(e.URL)
	switch {
	case (e.Command == "") == (e.URL == ""):
		return errors.New("give a command or a url")
	case !slices.Contains([]string{"", "stdio", "http", "streamablehttp"}, transport):
		return fmt.Errorf("the type is %q; want stdio or http, which is streamable HTTP", e.transport)
	case e.URL != "" && !strings.Contains(e.URL, "${") && (err != nil || u.Scheme != "http" && u.Scheme != "https"):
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
	c.Env = maps.Clone(c.Env)
	c.Headers = maps.Clone(c.Headers)
	err := expand(&c.Command, &c.URL, &c.Dir)
	c.Dir = e.pathOf(c.Dir)
	for i := range c.Args {
		err = cmp.Or(err, expand(&c.Args[i]))
	}
	for _, settings := range []map[string]string{c.Env, c.Headers} {
		for name, value := range settings {
			err = cmp.Or(err, expand(&value))
			settings[name] = value
		}
	}
	return c, err
}

var reference = regexp.MustCompile(`\$\{(?:env:)?(\w+)(:-[^}]*)?\}`)

// expand fills in ${NAME} and ${NAME:-default} from the environment.
func expand(values ...*string) (err error) {
	for _, value := range values {
		*value = reference.ReplaceAllStringFunc(*value, func(s string) string {
			m := reference.FindStringSubmatch(s)
			setting, set := os.LookupEnv(m[1])
			if !set && m[2] == "" {
				err = fmt.Errorf("the environment variable %s is not set", m[1])
			}
			return cmp.Or(setting, strings.TrimPrefix(m[2], ":-"))
		})
	}
	return err
}
