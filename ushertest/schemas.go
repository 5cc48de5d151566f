package ushertest

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"
)

// heldTo returns the schema of a request's reply, wherever its protocol has that, or says why the provider would refuse it.
func heldTo(body []byte) (schema string, _ error) {
	request := gjson.ParseBytes(body)
	if format := request.Get("output_config.format"); format.Exists() {
		return format.Get("schema").Raw, eachPart(format.Get("schema"), checkForAnthropic)
	}
	for _, format := range []gjson.Result{request.Get("response_format.json_schema"), request.Get("text.format")} {
		if format.Get("strict").Bool() {
			return format.Get("schema").Raw, eachPart(format.Get("schema"), checkStrict)
		}
		schema = cmp.Or(schema, format.Get("schema").Raw)
	}
	return cmp.Or(schema, request.Get("generationConfig.responseJsonSchema").Raw, request.Get("format").Raw), nil
}

// eachPart checks a schema and those within it.
func eachPart(schema gjson.Result, check func(gjson.Result) error) error {
	err := check(schema)
	for _, inner := range append(schema.Get("properties.@values").Array(), append(schema.Get("anyOf").Array(), schema.Get("items").Array()...)...) {
		err = cmp.Or(err, eachPart(inner, check))
	}
	return err
}

func checkClosed(schema gjson.Result) error {
	if schema.Get("type").Str == "object" && schema.Get("additionalProperties").Type != gjson.False {
		return errors.New("'additionalProperties' is required to be supplied and to be false")
	}
	return nil
}

// checkStrict is OpenAI's rule for a schema in strict mode.
func checkStrict(schema gjson.Result) error {
	if len(schema.Get("required").Array()) != len(schema.Get("properties").Map()) {
		return errors.New("'required' must include every key in properties")
	}
	return checkClosed(schema)
}

func checkForAnthropic(schema gjson.Result) error {
	for _, keyword := range []string{"minimum", "maximum", "multipleOf", "minLength", "maxLength", "maxItems"} {
		if schema.Get(keyword).Exists() {
			return fmt.Errorf("output_config.format.schema: the property %q is not supported", keyword)
		}
	}
	return checkClosed(schema)
}
