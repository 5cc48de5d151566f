package openapi

import (
	"cmp"
	"maps"
	"slices"

	yaml "github.com/pb33f/go-yaml"
	"github.com/pb33f/libopenapi/datamodel/high/base"

	"github.com/usher/usher/internal/text"
)

const (
	longestDescription = 240
	// Below the deepest level, and once an operation has so many parts, an object is described without its fields.
	deepest   = 6
	mostParts = 300
)

// jsonSchema is the part of JSON Schema that helps a model, and that every provider takes. It has no references.
type jsonSchema struct {
	// Type is a name, or a list of them.
	Type        any                    `json:"type,omitempty"`
	Description string                 `json:"description,omitempty"`
	Format      string                 `json:"format,omitempty"`
	Enum        []any                  `json:"enum,omitempty"`
	Minimum     *float64               `json:"minimum,omitempty"`
	Maximum     *float64               `json:"maximum,omitempty"`
	Items       *jsonSchema            `json:"items,omitempty"`
	Properties  map[string]*jsonSchema `json:"properties,omitzero"`
	Required    []string               `json:"required,omitempty"`
	AnyOf       []*jsonSchema          `json:"anyOf,omitempty"`
}

// converter writes out the schemas of one operation.
type converter struct {
	// open has the reference, or "", of each schema that is being converted, outermost first.
	open  []string
	parts int
}

func (c *converter) convert(proxy *base.SchemaProxy) *jsonSchema {
	if proxy == nil || proxy.Schema() == nil {
		return new(jsonSchema)
	}
	from := proxy.Schema()
	to := plainPart(from)
	reference := proxy.GetReference()
	c.parts++
	if len(c.open) == deepest || c.parts > mostParts && len(c.open) > 0 || reference != "" && slices.Contains(c.open, reference) {
		return to
	}
	c.open = append(c.open, reference)
	c.addParts(from, to)
	c.open = c.open[:len(c.open)-1]
	return to
}

// plainPart converts all of a schema but those within it.
func plainPart(from *base.Schema) *jsonSchema {
	to := &jsonSchema{Description: text.Line(from.Description, longestDescription), Format: from.Format, Minimum: from.Minimum, Maximum: from.Maximum}
	types := slices.Clone(from.Type)
	for _, node := range from.Enum {
		to.Enum = append(to.Enum, enumValue(node, slices.Contains(types, "string")))
	}
	if from.Nullable != nil && *from.Nullable && types != nil {
		types = append(types, "null")
	}
	if len(types) == 1 {
		to.Type = types[0]
	} else if types != nil {
		to.Type = types
	}
	if slices.Contains(types, "array") { // OpenAI refuses an array that says nothing of its items
		to.Items = new(jsonSchema)
	}
	return to
}

func enumValue(node *yaml.Node, isText bool) (value any) {
	if isText && node.Tag != "!!null" || node.Decode(&value) != nil { // YAML would make a date or a number of some texts
		return node.Value
	}
	return value
}

func (c *converter) addParts(from *base.Schema, to *jsonSchema) {
	if from.Items != nil && from.Items.IsA() {
		to.Items = c.convert(from.Items.A)
	}
	if from.Properties != nil {
		to.Properties = map[string]*jsonSchema{}
	}
	for name, property := range from.Properties.FromOldest() {
		if described := property.Schema(); described == nil || described.ReadOnly == nil || !*described.ReadOnly {
			to.Properties[name] = c.convert(property)
		}
	}
	required := slices.Clone(from.Required)
	for _, proxy := range from.AllOf {
		part := c.convert(proxy)
		to.merge(part)
		required = append(required, part.Required...)
	}
	for _, choice := range slices.Concat(from.OneOf, from.AnyOf) {
		to.AnyOf = append(to.AnyOf, c.convert(choice))
	}
	slices.Sort(required)
	to.Required = slices.DeleteFunc(slices.Compact(required), func(name string) bool { return to.Properties[name] == nil })
}

// merge adds one part of an allOf.
func (s *jsonSchema) merge(part *jsonSchema) {
	if s.Type == nil {
		s.Type = part.Type
	}
	if s.Enum == nil {
		s.Enum = part.Enum
	}
	if s.Properties == nil {
		s.Properties = part.Properties
	}
	maps.Copy(s.Properties, part.Properties)
	s.Description = cmp.Or(s.Description, part.Description)
	s.Items = cmp.Or(part.Items, s.Items)
	s.AnyOf = append(s.AnyOf, part.AnyOf...)
}
