// Package strict reads YAML settings so that no mistake passes in silence.
package strict

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
)

// Fields maps each allowed key to a pointer to where its value goes.
type Fields map[string]any

// Others is the key under which [Fields] allow all the keys that they do not name, and ignore them.
// If its value is an [Allow], that decides on each.
const Others = "*"

// Allow reports whether a key that has no field may be ignored.
type Allow func(key *yaml.Node) bool

// Reader is a field that reads its own value. Its errors must say where they are.
type Reader func(value *yaml.Node) error

// Names lists the keys that have a field.
func (f Fields) Names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(name string) bool { return name == Others })
}

// Resembles reports whether a key looks like a slip for one of the fields.
func (f Fields) Resembles(key string) bool {
	return slices.ContainsFunc(f.Names(), func(name string) bool { return text.Misspelt([]string{key}, []string{strings.ToLower(name)}) != nil })
}

func (f Fields) allows(key *yaml.Node) bool {
	others, given := f[Others]
	if allow, decides := others.(Allow); decides {
		return allow(key)
	}
	return given
}

// Has reports whether key, in any letter case, is one of the fields.
func (f Fields) Has(key string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(f)), func(name string) bool { return strings.EqualFold(name, key) })
}

var linePrefix = lazy.Regexp(`^yaml: (?:line (\d+): )?`)

// Decode reads a mapping, and returns the line of each key that was there. Keys
// match in any letter case. Errors start with path and a line.
func Decode(path, source string, into Fields) (lines map[string]int, err error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(source), &document); err != nil {
		line := 1
		if m := linePrefix().FindStringSubmatch(err.Error()); m != nil && m[1] != "" {
			line, _ = strconv.Atoi(m[1])
		}
		return nil, fmt.Errorf("%s:%d: bad YAML: %s; text that holds a colon or starts with a symbol needs quotes",
			path, line, linePrefix().ReplaceAllString(err.Error(), ""))
	}
	if len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
		return nil, nil
	}
	return Mapping(path, document.Content[0], into)
}

// Mapping is [Decode] for a value that was put off, by giving a [yaml.Node] as its field. It reads all that it can, and joins the errors.
func Mapping(path string, mapping *yaml.Node, into Fields) (map[string]int, error) {
	mapping = cmp.Or(mapping.Alias, mapping)
	if mapping.Kind != yaml.MappingNode {
		return nil, fmt.Errorf(`%s:%d: want lines of "key: value"`, path, mapping.Line)
	}
	known := into.Names()
	lines := map[string]int{}
	var faults []error
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := pair[0]
		at := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, key.Value) })
		switch {
		case at < 0 && into.allows(key):
		case at < 0:
			faults = append(faults, fmt.Errorf("%s:%d: unknown key %q (%s)", path, key.Line, key.Value, text.Hint(key.Value, known)))
		case lines[known[at]] > 0:
			faults = append(faults, fmt.Errorf("%s:%d: %s is set on line %d already", path, key.Line, known[at], lines[known[at]]))
		default:
			lines[known[at]] = key.Line
			faults = append(faults, decodeValue(path, known[at], pair[1], into[known[at]]))
		}
	}
	return lines, errors.Join(faults...)
}

// Prose is a field of free text, or a list of such. There a # is likelier to be a part of the text than to start a comment.
type Prose struct{ Into any }

func decodeValue(path, name string, value *yaml.Node, into any) error {
	switch field := into.(type) {
	case *yaml.Node:
		*field = *value
		return nil
	case Reader:
		if value.Tag == "!!null" {
			return nil
		}
		return field(value)
	case Prose:
		for _, node := range append([]*yaml.Node{value}, value.Content...) {
			if node.Kind == yaml.ScalarNode && node.Style == 0 && node.LineComment != "" {
				return fmt.Errorf("%s:%d: %q would be dropped from %s as a comment; put the text in quotes, and any comment after them", path, node.Line, node.LineComment, name)
			}
		}
		into = field.Into
	}
	target := reflect.TypeOf(into).Elem()
	if target.Kind() == reflect.Struct && value.Tag != "!!null" {
		_, err := Mapping(path, value, FieldsOf(into))
		return err
	}
	if value.Decode(into) != nil {
		return fmt.Errorf("%s:%d: %s must be %s", path, value.Line, name, describe(target))
	}
	return nil
}

// FieldsOf returns the fields of the struct that a pointer points to, by their yaml tags.
func FieldsOf(pointer any) Fields {
	fields := Fields{}
	for field, value := range reflect.ValueOf(pointer).Elem().Fields() {
		fields[field.Tag.Get("yaml")] = value.Addr().Interface()
	}
	return fields
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer:
		return describe(t.Elem())
	case reflect.Slice:
		return `a list of texts, such as ["one", "two"]`
	case reflect.Map:
		return `names with texts, such as {NAME: "value"}`
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "text"
	default:
		return "a number"
	}
}
