package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestSchemasAsPeopleWriteThem(t *testing.T) {
	const days = `{"type":"object","properties":{"why":{"type":"string"},"days":{"type":"integer"}}}`
	for written, want := range map[string]string{
		days: days,
		"// Leave.\n" + strings.Replace(days, "}}}", "},}}", 1):                         days,
		`{"name": "leave", "strict": true, "schema": ` + days + `}`:                     days,
		`{"type": "json_schema", "json_schema": {"name": "x", "schema": ` + days + `}}`: days,
		"properties:\n  why: {type: string}\n  days: {type: integer}\n":                 days,
		"type: string, the kind\ntitle: string": `{"properties":{"type":{"type":"string","description":"the kind"},"title":{"type":"string"}},` +
			`"additionalProperties":false,"type":"object","required":["title","type"]}`,
		"z?(array):\n  b: integer\n  a(enum): [x]": `{"properties":{"z":{"anyOf":[{"items":{"properties":{"b":{"type":"integer"},"a":{"enum":["x"]}},` +
			`"additionalProperties":false,"type":"object","required":["a","b"]},"type":"array"},{"type":"null"}]}},"additionalProperties":false,"type":"object"}`,
	} {
		if got, err := Parse(written); err != nil || string(got) != want {
			t.Errorf("%s\n got %s, %v\nwant %s", written, got, err, want)
		}
	}
}

func TestBadSchemasAreRefused(t *testing.T) {
	for written, want := range map[string]string{
		"":                                    "want a JSON schema",
		`{"type": "object"`:                   "neither JSON nor YAML",
		`{"name": "Ada"}`:                     "not a sample",
		"days: intger":                        `did you mean "integer"`,
		`{"type": "objet", "properties": {}}`: "/type",
		`{"$ref": "other.json"}`:              "the schema is not valid",
		`{"$ref": "file:///other.json"}`:      "only point into the schema itself",
	} {
		if _, err := Parse(written); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", written, err, want)
		}
	}
}

func TestAnswers(t *testing.T) {
	schema := json.RawMessage(`{"type":"object","required":["id"],"properties":{"id":{"type":"integer"},"on":{"type":"string","format":"date"}}}`)
	for reply, want := range map[string]string{
		"```json\n{ \"id\": 9007199254740993 }\n```": `{"id":9007199254740993}`,
		"{\"id\": 1, \"x\": \"\u009d<\"}":            `{"id":1,"x":"\u009d<"}`,
		`{"id": "1"}`:                                "at '/id': got string, want integer",
		`{}`:                                         "missing property 'id'",
		`{"id": 1, "on": "tomorrow"}`:                "is not valid date",
		`{"id": 1} and more`:                         "it is not JSON",
	} {
		if got, err := Answer(schema, reply); string(got) != want && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %s, %v; want %s", reply, got, err, want)
		}
	}
}

func TestASchemaCannotAskForEndlessWork(t *testing.T) {
	definitions := `"60":{}`
	for i := range 60 {
		definitions += fmt.Sprintf(`,"%d":{"allOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[2]d"}]}`, i, i+1)
	}
	for _, schema := range []string{`{"$ref":"#/$defs/0","$defs":{` + definitions + `}}`, `{"$ref":"#"}`} {
		if err := Check(json.RawMessage(schema), "1"); !errors.Is(err, ErrEndless) {
			t.Errorf("got %v", err)
		}
	}
}
