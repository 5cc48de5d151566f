package agents

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
)

// Reach lists, a line each, what the team's files have it do outside its own folder: the programs that it
// starts, the environment variables that it reads, and the other folders and files. Loading starts none of it.
func (t *Team) Reach() []string { return slices.Clone(t.reach) }

func (l *loader) reaches(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); !slices.Contains(l.top.reach, line) {
		l.top.reach = append(l.top.reach, line)
	}
}

// noteVariables notes the environment variables that a setting reads.
func (l *loader) noteVariables(use string, values ...string) {
	for _, value := range values {
		for _, m := range reference().FindAllStringSubmatch(value, -1) {
			l.reaches("reads $%s, for %s", m[1], use)
		}
	}
}

// outside returns where a path leads, if that is out of the top team's folder, by its spelling or by a link.
func (l *loader) outside(name string) (target string, isOutside bool) {
	follow := func(name string) string {
		target, _ := filepath.EvalSymlinks(name) // what does not exist is no link
		return cmp.Or(target, name)
	}
	target = follow(name)
	for _, top := range []string{follow(l.top.Dir), l.top.Dir} {
		if inside, err := filepath.Rel(top, target); err == nil && filepath.IsLocal(inside) {
			return target, false
		}
	}
	return target, l.top.Dir != ""
}

// noteLink notes one of the team's files or folders that is a link to somewhere else.
func (l *loader) noteLink(name string) {
	if target, isOutside := l.outside(filepath.Join(l.team.Dir, name)); isOutside {
		l.reaches("reads %q, to which its %s is a link", target, name)
	}
}

// noteTools notes what the settings of the built-in tools reach. Written are the settings before their variables were filled in.
func (l *loader) noteTools(written equipment) {
	search := written.search
	weather := written.weather
	l.noteVariables("the folder of its file tools", written.files.Root)
	l.noteVariables(describe("web search", search.SearXNG, search.BraveURL), search.SearXNG, search.BraveKey, search.BraveURL)
	l.noteVariables(describe("the weather", weather.URL, weather.GeocodingURL), weather.URL, weather.GeocodingURL)
	files := l.kit.files
	target, isOutside := l.outside(files.Root)
	if !isOutside {
		return
	}
	line := fmt.Sprintf("reads the folder %q", target)
	if files.Write {
		line = fmt.Sprintf("reads and writes the folder %q", target)
	}
	if files.Expose != nil {
		line += fmt.Sprintf(", and there the private files %q", files.Expose)
	}
	l.reaches("%s", line)
}

// describe names a service with the addresses that the team sends it to.
func describe(service string, addresses ...string) string {
	addresses = slices.Compact(slices.DeleteFunc(addresses, text.Blank))
	if len(addresses) == 0 {
		return service
	}
	return service + " at " + quoteAll(addresses)
}

func (l *loader) noteServer(name string, e serverEntry) {
	if e.disabled {
		return
	}
	values := slices.Concat([]string{e.Command, e.URL, e.Dir}, e.Args)
	var environment []string
	for _, key := range slices.Sorted(maps.Keys(e.Env)) {
		environment = append(environment, key+"="+e.Env[key])
	}
	for _, key := range slices.Sorted(maps.Keys(e.Headers)) {
		values = append(values, e.Headers[key])
	}
	if e.Command != "" {
		l.reaches("runs %s, in %q", quoteAll(slices.Concat(environment, []string{e.Command}, e.Args)), l.pathOf(e.Dir))
	}
	l.noteVariables(describe("the MCP server "+name, e.URL), append(values, environment...)...)
}

var plainWord = lazy.Regexp(`^[\w@%+=:,./${}-]+$`)

// quoteAll writes words so that none can hide in another, or among a terminal's own codes.
func quoteAll(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord().MatchString(word) {
			quoted[i] = strconv.Quote(word)
		}
	}
	return strings.Join(quoted, " ")
}
