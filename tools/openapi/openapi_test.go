package openapi

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/usher/usher/internal/jsonvalue"
)

const library = `
openapi: 3.0.3
info: {title: Library, version: "1"}
paths:
  /shelves/{shelf}/books:
    parameters: [{name: shelf, in: path, required: true, schema: {type: string}}]
    get:
      operationId: books.list
      parameters:
        - {name: tags, in: query, schema: {type: array, items: {type: string}}}
        - {name: ids, in: query, explode: false, schema: {type: array, items: {type: integer}}}
        - {name: "filter[by]", in: query, schema: {type: string, enum: [2020-01-01, 1]}}
        - {name: page, in: query, schema: {type: object, properties: {size: {type: integer}}}}
        - {name: X-Trace, in: header, schema: {type: string}}
        - {name: Authorization, in: header, schema: {type: string}}
        - {name: key, in: query, required: true, schema: {type: string}}
    post:
      requestBody:
        required: true
        content: {application/xml: {}, application/json: {schema: {$ref: "#/components/schemas/Book"}}}
    put:
      operationId: form
      requestBody:
        content: {application/x-www-form-urlencoded: {schema: {type: object, properties: {meta: {type: object}}}}}
components:
  schemas:
    Book:
      allOf:
        - {type: object, required: [id, title], properties: {id: {type: integer, readOnly: true}, title: {type: string}}}
        - {properties: {shelf: {type: string, nullable: true}, sequel: {$ref: "#/components/schemas/Book"}}}
`

func operations(t *testing.T) map[string]*Operation {
	read, err := Read(library, "", []string{"key"})
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]*Operation{}
	for _, o := range read {
		byName[o.Name] = o
	}
	return byName
}

func address() *url.URL {
	return &url.URL{Scheme: "https", Host: "example.com", Path: "/v1/", RawQuery: "key=k"}
}

func TestSchemasAreWholeAndFinite(t *testing.T) {
	all := operations(t)
	const want = `{"properties":{"sequel":{},"shelf":{"type":"string"},"shelf_2":{"type":["string","null"]},"title":{"type":"string"}},"required":["shelf","title"],"type":"object"}`
	if got := jsonvalue.String(all["post_shelves_shelf_books"].Schema()); got != want {
		t.Errorf("got %s", got)
	}
	got := jsonvalue.String(all["books_list"].Schema())
	if strings.Contains(got, "Authorization") || strings.Contains(got, `"key"`) || !strings.Contains(got, `"filter_by":{"enum":["2020-01-01","1"]`) {
		t.Errorf("got %s", got)
	}
}

func TestRequests(t *testing.T) {
	all := operations(t)
	for _, c := range [][3]string{
		{"books_list", `{"shelf": "a/b?c#d", "tags": ["x&key=1", "y"], "ids": [9007199254740993, 2], "filter_by": "1", "page": {"size": 5}}`,
			"https://example.com/v1/shelves/a%2Fb%3Fc%23d/books?filter%5Bby%5D=1&ids=9007199254740993%2C2&key=k&size=5&tags=x%26key%3D1&tags=y "},
		{"post_shelves_shelf_books", `{"shelf": 1, "title": "T", "shelf_2": null}`, `/shelves/1/books?key=k {"shelf":null,"title":"T"}`},
		{"form", `{"shelf": 1, "meta": {"a": "b&c"}}`, ` meta%5Ba%5D=b%26c`},
		{"books_list", `{"shelf": ".."}`, "shelf cannot be empty, nor lead to another path"},
		{"books_list", `{"shelf": "a/%2e%2e/b"}`, "lead to another path"},
		{"books_list", `{"shelf": ""}`, "cannot be empty"},
		{"books_list", `{}`, "shelf is required"},
		{"books_list", `{"shelf": 1, "X-Trace": "a\r\nB: c"}`, "X-Trace must be one line"},
		{"books_list", `{"shelf": 1, "page": {"admin": true}}`, `page has no field "admin"`},
		{"books_list", `{"shelf": 1, "key": "mine"}`, `there is no argument "key"`},
	} {
		var given map[string]any
		_ = jsonvalue.Decode([]byte(c[1]), &given)
		request, err := all[c[0]].Request(t.Context(), address(), given)
		got := fmt.Sprint(err)
		if err == nil {
			body, _ := io.ReadAll(request.Body)
			got = request.URL.String() + " " + string(body)
		}
		if !strings.Contains(got, c[2]) {
			t.Errorf("%s\n got %s\nwant %s", c[1], got, c[2])
		}
	}
}

func TestNoArgumentLeavesItsPlace(t *testing.T) {
	list := operations(t)["books_list"]
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"/", "..", ".", "?", "#", "&", "=", "%", "%2f", " ", "\\", ";", "@", "{shelf}", "a", "é", "\n"}
	for range 2000 {
		value := ""
		for range 1 + random.IntN(4) {
			value += pieces[random.IntN(len(pieces))]
		}
		request, err := list.Request(t.Context(), address(), map[string]any{"shelf": value, "tags": value})
		if err != nil {
			continue
		}
		segments := strings.Split(request.URL.EscapedPath(), "/")
		shelf, _ := url.PathUnescape(segments[3])
		if query := request.URL.Query(); len(segments) != 5 || shelf != value || len(query) != 2 || query.Get("tags") != value {
			t.Fatalf("%q gave %s", value, request.URL)
		}
	}
}

func TestReferencesStayInTheDocumentsFolder(t *testing.T) {
	dir := t.TempDir()
	inner := filepath.Join(dir, "api")
	part := []byte("Book: {type: object, properties: {title: {type: string}}}")
	if err := errors.Join(os.Mkdir(inner, 0o700), os.WriteFile(filepath.Join(dir, "parts.yaml"), part, 0o600), os.WriteFile(filepath.Join(inner, "parts.yaml"), part, 0o600)); err != nil {
		t.Fatal(err)
	}
	for reference, want := range map[string]string{"parts.yaml#/Book": `"title"`, "../parts.yaml#/Book": "leads out", "#/components/schemas/None": "None"} {
		read, err := Read(strings.Replace(library, "#/components/schemas/Book", reference, 1), inner, nil)
		got := fmt.Sprint(err)
		if err == nil {
			got = jsonvalue.String(read[1].Schema())
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gave %s", reference, got)
		}
	}
}
