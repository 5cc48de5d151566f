// Package schema reads the JSON schemas that people write, and checks answers and arguments against them.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/usher/usher/internal/text"
)

// MaxBytes is the size of the largest schema.
const MaxBytes = 256 << 10

// AnyObject is the schema of an answer that only has to be a JSON object.
const AnyObject = `{"type":"object"}`

// location stands for the schema's address, which the validator needs.
const location = "usher:///schema"

// Validate says what is wrong with a JSON schema.
func Validate(schema json.RawMessage) error {
	_, err := compile(schema)
	return err
}

// Check says how a JSON value does not fit a schema.
func Check(schema json.RawMessage, value string) (err error) {
	compiled, err := compile(schema)
	if err != nil {
		return err
	}
	decoded, err := jsonschema.UnmarshalJSON(strings.NewReader(value))
	if err != nil {
		return fmt.Errorf("it is not JSON: %w", err)
	}
	defer stopAtLimit(&err)
	return explain(compiled.Validate(decoded))
}

// Answer returns a model's reply as one line of JSON, if it fits a schema. The reply may be in a code fence.
func Answer(schema json.RawMessage, reply string) (json.RawMessage, error) {
	reply = strings.TrimSpace(reply)
	if opening, rest, _ := strings.Cut(reply, "\n"); strings.HasPrefix(opening, "```") {
		reply = strings.TrimSuffix(rest, "```")
	}
	if err := Check(schema, reply); err != nil {
		return nil, err
	}
	var line bytes.Buffer
	if err := json.Compact(&line, []byte(reply)); err != nil {
		return nil, err
	}
	return escapeControls(line.String()), nil
}

// escapeControls escapes what JSON allows in a string and a terminal would obey, so that printing need not change the value.
func escapeControls(value string) json.RawMessage {
	var escaped []byte
	for _, r := range value {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = append(escaped, string(r)...)
		}
	}
	return escaped
}

func compile(schema json.RawMessage) (*jsonschema.Schema, error) {
	if len(schema) > MaxBytes {
		return nil, fmt.Errorf("the schema is over the limit of %d KiB", MaxBytes>>10)
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	if _, isObject := document.(map[string]any); err != nil || !isObject {
		return nil, errors.New("the schema must be a JSON object")
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	compiler.AssertFormat()
	limitWork(compiler)
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(location)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		err = explain(invalid.Err)
	}
	if err != nil {
		return nil, fmt.Errorf("the schema is not valid: %s", strings.ReplaceAll(text.Line(err.Error(), 400), location, ""))
	}
	return compiled, nil
}

// noLoader keeps a client's schema from naming a file or a server to read.
type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a $ref may only point into the schema itself")
}

// explain puts the validator's tree of errors on one line.
func explain(err error) error {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	if hasCycle(invalid) {
		return ErrEndless
	}
	_, causes, _ := strings.Cut(invalid.Error(), "\n")
	var lines []string
	for line := range strings.Lines(text.Head(causes, 4000)) {
		line = strings.TrimPrefix(strings.Trim(line, " -\n"), "at '': ")
		if !strings.HasSuffix(line, " failed") { // such a line only opens a list of causes
			lines = append(lines, line)
		}
	}
	return errors.New(text.Line(strings.Join(lines, "; "), 500))
}
