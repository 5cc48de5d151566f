package openapi

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/pb33f/libopenapi/datamodel/high/base"
	v3 "github.com/pb33f/libopenapi/datamodel/high/v3"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
)

// Operation is one method on one path.
type Operation struct {
	Name, Description string
	Method, Path      string
	// Server is the address that the document gives it, which may be relative or "".
	Server string

	// signature is worked out on first use, since an agent uses few of a large API's operations.
	signature func() signature
}

// The places that an argument can go, beside OpenAPI's own names for those of parameters.
const (
	inBodyField = "body field"
	inBody      = "body"
)

// argument is one value that a model can give.
type argument struct {
	// key is its name for the model, and name its name in the request.
	key, name, in string
	required      bool
	schema        *jsonSchema
	// style and explode say how a list or an object is written. AsJSON has it written as JSON.
	style           string
	explode, asJSON bool
}

type signature struct {
	arguments []argument
	// mediaType is the body's, and needsBody is set if an empty one must be sent.
	mediaType string
	needsBody bool
}

func newOperation(method, path string, described *v3.Operation, parameters []*v3.Parameter, reserved []string) *Operation {
	about := strings.TrimSpace(described.Summary + "\n" + strings.TrimPrefix(described.Description, described.Summary))
	return &Operation{
		Method: method, Path: path, Description: text.Line(cmp.Or(about, method+" "+path), 600),
		signature: sync.OnceValue(func() signature { return signatureOf(path, parameters, described.RequestBody, reserved) }),
	}
}

// ReadOnly reports whether the operation's method promises to change nothing.
func (o *Operation) ReadOnly() bool { return o.Method == http.MethodGet || o.Method == http.MethodHead }

// Schema returns the JSON schema of the operation's arguments.
func (o *Operation) Schema() (keywords map[string]any) {
	all := jsonSchema{Type: "object", Properties: map[string]*jsonSchema{}}
	for _, a := range o.signature().arguments {
		all.Properties[a.key] = a.schema
		if a.required {
			all.Required = append(all.Required, a.key)
		}
	}
	_ = jsonvalue.Convert(all, &keywords) // it has only JSON's types
	return keywords
}

var pathVariable = lazy.Regexp(`\{([^{}]+)\}`)

func signatureOf(path string, parameters []*v3.Parameter, body *v3.RequestBody, reserved []string) (s signature) {
	// Documents often leave a path's variable undeclared.
	for _, m := range pathVariable().FindAllStringSubmatch(path, -1) {
		parameters = append(parameters, &v3.Parameter{Name: m[1], In: "path"})
	}
	var schemas converter
	for _, p := range parameters {
		declared := slices.ContainsFunc(s.arguments, func(a argument) bool { return a.name == p.Name && a.in == p.In })
		if !declared && isModelsToSet(p, reserved) {
			s.arguments = append(s.arguments, argumentOf(p, &schemas))
		}
	}
	if body != nil {
		s.addBody(body, &schemas)
	}
	taken := map[string]bool{}
	for i, a := range s.arguments {
		s.arguments[i].key = freeName(text.Head(cmp.Or(plainName(a.name), "argument"), 60), taken)
	}
	return s
}

// isModelsToSet is false for a key, and for a header that says where a request goes or what it is.
func isModelsToSet(p *v3.Parameter, reserved []string) bool {
	if p.In == "header" {
		reserved = slices.Concat(reserved, []string{"Authorization", "Cookie", "Host", "Accept", "Content-Type", "Content-Length", "Transfer-Encoding", "X-HTTP-Method-Override", UserHeader})
	}
	return p.In == "path" || !slices.ContainsFunc(reserved, func(name string) bool { return strings.EqualFold(name, p.Name) })
}

func argumentOf(p *v3.Parameter, schemas *converter) argument {
	a := argument{name: p.Name, in: p.In, style: p.Style, required: p.In == "path" || p.Required != nil && *p.Required}
	a.explode = p.In == "query" && cmp.Or(p.Style, "form") == "form"
	if p.Explode != nil {
		a.explode = *p.Explode
	}
	described := p.Schema
	for _, media := range p.Content.FromOldest() {
		described = media.Schema
		a.asJSON = true
	}
	a.schema = schemas.convert(described)
	if described == nil {
		a.schema.Type = "string"
	}
	a.schema.Description = cmp.Or(text.Line(p.Description, longestDescription), a.schema.Description)
	return a
}

// addBody makes an argument of each field of the body, or one of the whole body if it has no fixed fields.
func (s *signature) addBody(body *v3.RequestBody, schemas *converter) {
	var described *base.SchemaProxy
	for mediaType, media := range body.Content.FromOldest() {
		if s.mediaType == "" || isJSON(mediaType) && !isJSON(s.mediaType) {
			s.mediaType = mediaType
			described = media.Schema
		}
	}
	if strings.Contains(s.mediaType, "*") {
		s.mediaType = "application/json"
	}
	s.needsBody = body.Required != nil && *body.Required
	schema := schemas.convert(described)
	switch {
	case s.mediaType == "":
	case schema.Properties == nil || schema.AnyOf != nil:
		s.arguments = append(s.arguments, argument{name: inBody, in: inBody, required: s.needsBody, schema: schema})
	default:
		for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
			s.arguments = append(s.arguments, argument{name: name, in: inBodyField, required: slices.Contains(schema.Required, name), schema: schema.Properties[name]})
		}
	}
}

func isJSON(mediaType string) bool { return strings.Contains(mediaType, "json") }
