package schema

import (
	"encoding/json"

	"github.com/tidwall/gjson"
)

// Keywords returns a schema as Genkit holds one. Its properties keep their order, in which a model then writes them.
func Keywords(schema json.RawMessage) map[string]any {
	keywords := map[string]any{}
	for name, value := range gjson.ParseBytes(schema).Map() {
		keywords[name] = value.Value()
		if value.Type == gjson.JSON {
			keywords[name] = json.RawMessage(value.Raw)
		}
	}
	return keywords
}

// NamesProperties reports whether each object in a schema lists its properties, and none is a map with free keys.
func NamesProperties(schema string) bool {
	return everyObject(gjson.Parse(schema), func(object gjson.Result) bool {
		return object.Get("properties").IsObject() && !object.Get("additionalProperties").IsObject()
	})
}

// Strict reports whether each object in a schema requires all its properties and allows no others, as OpenAI's strict mode demands.
func Strict(schema string) bool {
	return everyObject(gjson.Parse(schema), func(object gjson.Result) bool {
		complete := len(object.Get("required").Array()) == len(object.Get("properties").Map())
		return complete && object.Get("additionalProperties").Type == gjson.False
	})
}

func everyObject(part gjson.Result, holds func(gjson.Result) bool) bool {
	for _, kind := range part.Get("type").Array() {
		if kind.Str == "object" && !holds(part) {
			return false
		}
	}
	all := true
	part.ForEach(func(_, inner gjson.Result) bool {
		all = inner.Type != gjson.JSON || everyObject(inner, holds)
		return all
	})
	return all
}
