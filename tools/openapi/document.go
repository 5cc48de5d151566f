// Package openapi reads an OpenAPI 3 document as operations, and writes a model's arguments as requests to them.
package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pb33f/libopenapi"
	"github.com/pb33f/libopenapi/datamodel"
	v3 "github.com/pb33f/libopenapi/datamodel/high/v3"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
)

// Read returns a document's operations. Dir, if set, is its folder, in which its references may name other files.
// Reserved are the names of headers and query parameters that are set for every request, and so are no arguments.
func Read(content, dir string, reserved []string) ([]*Operation, error) {
	config := &datamodel.DocumentConfiguration{
		BasePath: dir, SkipCircularReferenceCheck: true, SkipJSONConversion: true, SkipMetadataCollection: true, ExcludeExtensionRefs: true,
		Logger: slog.New(slog.DiscardHandler),
	}
	document, err := libopenapi.NewDocumentWithConfiguration([]byte(content), config)
	if err != nil {
		return nil, fmt.Errorf("it is no OpenAPI document: %s", text.Line(err.Error(), 300))
	}
	if version := document.GetVersion(); !strings.HasPrefix(version, "3") {
		return nil, fmt.Errorf("the document is of version %s; convert it to OpenAPI 3", text.Line(version, 20))
	}
	built, err := document.BuildV3Model()
	if err != nil {
		return nil, fmt.Errorf("the document cannot be read: %s", text.Line(err.Error(), 300))
	}
	for _, index := range document.GetRolodex().GetIndexes() {
		if inside, err := filepath.Rel(dir, index.GetSpecAbsolutePath()); err != nil || !filepath.IsLocal(inside) {
			return nil, errors.New("a $ref leads out of the document's folder")
		}
	}
	operations := operationsOf(&built.Model, reserved)
	if operations == nil {
		return nil, errors.New("the document has no operations")
	}
	return operations, nil
}

func operationsOf(document *v3.Document, reserved []string) (operations []*Operation) {
	if document.Paths == nil {
		return nil
	}
	taken := map[string]bool{}
	for path, item := range document.Paths.PathItems.FromOldest() {
		for method, described := range item.GetOperations().FromOldest() {
			o := newOperation(strings.ToUpper(method), path, described, slices.Concat(described.Parameters, item.Parameters), reserved)
			o.Name = freeName(cmp.Or(plainName(described.OperationId), plainName(method+" "+path)), taken)
			o.Server = firstServer(slices.Concat(described.Servers, item.Servers, document.Servers))
			operations = append(operations, o)
		}
	}
	return operations
}

var notInName = lazy.Regexp(`[^A-Za-z0-9_-]+`)

// plainName keeps what providers allow in the name of a tool or an argument.
func plainName(name string) string { return strings.Trim(notInName().ReplaceAllString(name, "_"), "_") }

// freeName numbers a name that is taken, and marks the result as taken.
func freeName(name string, taken map[string]bool) string {
	free := name
	for n := 2; taken[free]; n++ {
		free = fmt.Sprintf("%s_%d", name, n)
	}
	taken[free] = true
	return free
}

func firstServer(servers []*v3.Server) string {
	if len(servers) == 0 {
		return ""
	}
	address := servers[0].URL
	for name, variable := range servers[0].Variables.FromOldest() {
		address = strings.ReplaceAll(address, "{"+name+"}", variable.Default)
	}
	return address
}
