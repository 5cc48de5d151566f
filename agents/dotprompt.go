package agents

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/usher/usher/internal/schema"
	"github.com/usher/usher/internal/strict"
	"github.com/usher/usher/models/model"
)

// partialsDir is where Genkit projects often keep their partials.
const partialsDir = "partials"

// passOver allows the keys of which meaningless is true, with a note.
func (l *loader) passOver(shown string, meaningless func(key string) bool) strict.Allow {
	return func(key *yaml.Node) bool {
		if !meaningless(key.Value) {
			return false
		}
		l.notef("%s:%d: %s means nothing to usher, and is passed over", shown, key.Line, key.Value)
		return true
	}
}

// passOverUnlessMisspelt is for a mapping in which other programs have any number of keys of their own.
func (l *loader) passOverUnlessMisspelt(shown string, known fields) strict.Allow {
	return l.passOver(shown, func(key string) bool { return !known.Resembles(key) })
}

// isGenkitsKey reports whether a key is in a namespace, or is one of Dotprompt's or Genkit's that usher has no use for.
func isGenkitsKey(key string) bool {
	unused := []string{"variant", "version", "metadata", "ext", "raw", "tooldefs", "toolchoice", "returntoolrequests", "use", "docs", "resources", "cache", "candidates"}
	return strings.Contains(key, ".") || slices.Contains(unused, strings.ToLower(key))
}

// configReader reads config, whose keys are usher's settings under any provider's names, or a provider's own.
func (l *loader) configReader(shown string, s *model.Settings) strict.Reader {
	return func(node *yaml.Node) error {
		into := strict.FieldsOf(s)
		maps.Copy(into, fields{
			"top_p": &s.TopP, "top_k": &s.TopK, "stop": (*textOrList)(&s.StopSequences),
			"maxTokens": &s.MaxOutputTokens, "max_tokens": &s.MaxOutputTokens, "max_output_tokens": &s.MaxOutputTokens,
			"thinkingConfig": l.thinkingReader(shown, &s.Reasoning),
			"safetySettings": strict.Reader(func(list *yaml.Node) error {
				if list.Decode(&s.SafetySettings) != nil {
					return fmt.Errorf("%s:%d: safetySettings is a list, each with a category and a threshold", shown, list.Line)
				}
				return nil
			}),
		})
		into[strict.Others] = l.passOverUnlessMisspelt(shown, into)
		_, err := strict.Mapping(shown, node, into)
		return err
	}
}

// thinkingReader reads Gemini's thinkingConfig as the nearest amount of reasoning.
func (l *loader) thinkingReader(shown string, reasoning *model.Reasoning) strict.Reader {
	return func(node *yaml.Node) error {
		var level model.Reasoning
		budget := -1 // which leaves it to the model
		into := fields{"thinkingLevel": &level, "thinkingBudget": &budget}
		into[strict.Others] = l.passOverUnlessMisspelt(shown, into)
		_, err := strict.Mapping(shown, node, into)
		switch {
		case level == "minimal" || budget == 0:
			level = model.ReasonNone
		case budget > 8192:
			level = model.ReasonHigh
		case budget > 2048:
			level = model.ReasonMedium
		case budget > 0:
			level = model.ReasonLow
		}
		*reasoning = cmp.Or(*reasoning, level)
		return err
	}
}

func inputReader(shown string, declared *inputs) strict.Reader {
	return func(node *yaml.Node) error {
		var written yaml.Node
		_, err := strict.Mapping(shown, node, fields{"schema": &written, "jsonSchema": &written, "default": &declared.defaults})
		// The schema only gives the inputs' names, so one that cannot be read costs nothing.
		described, _, _ := schema.FromYAML(&written)
		declared.names = slices.Sorted(maps.Keys(gjson.GetBytes(described, "properties").Map()))
		return err
	}
}

func (l *loader) outputReader(shown string, output *json.RawMessage) strict.Reader {
	return func(node *yaml.Node) error {
		var format string
		var written yaml.Node
		into := fields{"format": &format, "schema": &written, "jsonSchema": &written}
		into[strict.Others] = l.passOver(shown, func(key string) bool {
			return slices.Contains([]string{"constrained", "instructions", "contentType"}, key)
		})
		if _, err := strict.Mapping(shown, node, into); err != nil {
			return err
		}
		hasSchema := written.Kind != 0 && written.Tag != "!!null"
		switch format = strings.ToLower(format); {
		case slices.Contains([]string{"media", "jsonl"}, format):
			l.notef("%s:%d: the output format %s is passed over, and the agent answers with text", shown, node.Line, format)
		case !slices.Contains([]string{"", "text", "json", "array", "enum"}, format):
			return fmt.Errorf("%s:%d: the output format is %q; want json or text", shown, node.Line, format)
		case format == "text":
		case hasSchema:
			return l.readSchema(shown, &written, output)
		case format == "array":
			*output = json.RawMessage(`{"type":"array"}`)
		case format == "json":
			*output = json.RawMessage(schema.AnyObject)
		}
		return nil
	}
}

func (l *loader) readSchema(shown string, written *yaml.Node, output *json.RawMessage) error {
	read, named, err := schema.FromYAML(written)
	if err != nil {
		return fmt.Errorf("%s:%d: %w", shown, written.Line, err)
	}
	for _, name := range named {
		l.notef("%s:%d: the schema %s is defined in a program, so any JSON passes for it; write it out to have it checked", shown, written.Line, name)
	}
	*output = read
	return nil
}

// readPartials adds the folder's _name.prompt files to those of the teams above.
func (l *loader) readPartials() {
	inherited := l.kit.partials
	l.kit.partials = map[string]*promptFile{}
	maps.Copy(l.kit.partials, inherited)
	for _, dir := range []string{partialsDir, "."} {
		entries, _ := fs.ReadDir(l.team.files, dir) // there may be no such folder
		for _, entry := range entries {
			name := entry.Name()
			if name[0] != '_' || !strings.EqualFold(path.Ext(name), ".prompt") {
				continue
			}
			file, err := l.parse(path.Join(dir, name), fields{strict.Others: nil})
			l.fault(err)
			if file != nil {
				l.kit.partials[strings.TrimSuffix(name[1:], path.Ext(name))] = file
			}
		}
	}
}
