package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tailscale/hujson"

	yamljson "github.com/goccy/go-yaml"
	"github.com/google/dotprompt/go/dotprompt"
	"github.com/invopop/jsonschema"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/usher/usher/internal/crash"
	"github.com/usher/usher/internal/text"
)

// Parse reads a file of JSON Schema or Picoschema, in JSON or YAML. The schema may be wrapped as in OpenAI's response_format.
func Parse(content string) (json.RawMessage, error) {
	if len(content) > 4*MaxBytes {
		return nil, fmt.Errorf("the schema is over the limit of %d KiB", MaxBytes>>10)
	}
	if plain, err := hujson.Standardize([]byte(content + "\n")); err == nil { // editors allow comments and trailing commas
		content = string(plain)
	} else {
		converted, err := yamljson.YAMLToJSON([]byte(content))
		if err != nil {
			return nil, fmt.Errorf("it is neither JSON nor YAML: %s", yamljson.FormatError(err, false, false))
		}
		content = string(converted)
	}
	written := gjson.Parse(content)
	if wrapped := written.Get("json_schema"); wrapped.IsObject() {
		written = wrapped
	}
	if wrapped := written.Get("schema"); wrapped.IsObject() && isJSONSchema(wrapped) {
		written = wrapped
	}
	if !written.IsObject() {
		return nil, errors.New(`want a JSON schema, such as {"type": "object", "properties": {"days": {"type": "integer"}}}`)
	}
	schema, named, err := convert(written)
	if named != nil {
		return nil, fmt.Errorf("%q is no type; want a JSON schema, and not a sample of the answer", named[0])
	}
	return schema, err
}

// FromYAML reads the schema in a Dotprompt file. Named are the types that a Genkit program would define in its code. They allow any value.
func FromYAML(node *yaml.Node) (schema json.RawMessage, named []string, err error) {
	source, err := yaml.Marshal(node)
	if err != nil {
		return nil, nil, err
	}
	converted, err := yamljson.YAMLToJSON(source)
	if err != nil {
		return nil, nil, errors.New(yamljson.FormatError(err, false, false))
	}
	return convert(gjson.ParseBytes(converted))
}

func convert(written gjson.Result) (schema json.RawMessage, named []string, err error) {
	if !isJSONSchema(written) {
		return fromPicoschema(written)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(written.Raw)); err != nil {
		return nil, nil, err
	}
	schema = compact.Bytes()
	if written.Get("properties").IsObject() && !written.Get("type").Exists() {
		schema = append([]byte(`{"type":"object",`), schema[1:]...)
	}
	return schema, nil, Validate(schema)
}

// isJSONSchema tells JSON Schema from Picoschema, in which "type: string" beside other keys is a property named type.
func isJSONSchema(written gjson.Result) bool {
	keys := written.Map()
	has := func(name string) bool { return keys[name].Exists() }
	kind := keys["type"]
	return kind.Str == "object" || kind.Str == "array" || kind.IsArray() || has("type") && len(keys) == 1 || keys["properties"].IsObject() ||
		slices.ContainsFunc([]string{"$schema", "$ref", "$defs", "anyOf", "oneOf", "allOf", "enum", "pattern", "minimum", "maximum", "maxLength"}, func(name string) bool {
			return has(name) && (name[0] == '$' || keys[name].Type != gjson.String || has("type"))
		})
}

func fromPicoschema(written gjson.Result) (schema json.RawMessage, named []string, err error) {
	resolve := func(name string) (*jsonschema.Schema, error) {
		if name == "" || !unicode.IsUpper([]rune(name)[0]) {
			return nil, fmt.Errorf("unknown type %q (%s)", name, text.Hint(name, dotprompt.JSONSchemaScalarTypes))
		}
		named = append(named, name)
		return &jsonschema.Schema{Description: name}, nil
	}
	var parent *jsonschema.Schema
	err = crash.Guard("reading the schema", func() (err error) {
		// As the value of a property, the schema cannot be mistaken for JSON Schema.
		parent, err = dotprompt.Picoschema(map[string]any{"root": written.Value()}, &dotprompt.PicoschemaOptions{SchemaResolver: resolve})
		return err
	})
	if err != nil {
		return nil, nil, errors.New(strings.TrimPrefix(text.Line(err.Error(), 300), "Picoschema: "))
	}
	root := parent.Properties.Value("root")
	arrange(root, written)
	schema, err = json.Marshal(root)
	if string(schema) == "true" || written.Type == gjson.String && named != nil {
		schema = json.RawMessage(AnyObject)
	}
	return schema, named, err
}

// arrange completes what the Dotprompt library makes of an object. It puts the properties in the written order,
// where the library's is random, lets optional ones be null, and allows no others.
func arrange(object *jsonschema.Schema, written gjson.Result) {
	if !written.IsObject() || object.Properties == nil {
		return
	}
	if object.AdditionalProperties == nil {
		object.AdditionalProperties = jsonschema.FalseSchema
	}
	written.ForEach(func(key, value gjson.Result) bool {
		name, _, _ := strings.Cut(key.Str, "(")
		property, listed := object.Properties.Delete(strings.TrimSuffix(name, "?"))
		if !listed {
			arrange(object.AdditionalProperties, value)
			return true
		}
		arrange(property, value)
		if property.Items != nil {
			property.Type = "array"
			arrange(property.Items, value)
		}
		if property.AnyOf != nil {
			property.AnyOf = nil
			property = &jsonschema.Schema{AnyOf: []*jsonschema.Schema{property, {Type: "null"}}}
		}
		object.Properties.Set(strings.TrimSuffix(name, "?"), property)
		return true
	})
}
