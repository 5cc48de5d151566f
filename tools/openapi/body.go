package openapi

import (
	"fmt"
	"maps"
	"mime/multipart"
	"net/url"
	"slices"
	"strings"

	"github.com/usher/usher/internal/jsonvalue"
)

// encodeBody returns the body in the operation's media type, and sets that header if there is one.
func (d *draft) encodeBody(s signature) (string, error) {
	body := d.body
	if body == nil && (len(d.fields) > 0 || s.needsBody) {
		body = d.fields
	}
	if body == nil {
		return "", nil
	}
	d.header.Set("Content-Type", s.mediaType)
	if isJSON(s.mediaType) {
		return jsonvalue.String(body), nil
	}
	fields, isObject := body.(map[string]any)
	form := url.Values{}
	for name, value := range fields {
		addNested(form, name, value)
	}
	switch {
	case !isObject:
		return textOf(body), nil
	case strings.HasPrefix(s.mediaType, "application/x-www-form-urlencoded"):
		return form.Encode(), nil
	case strings.HasPrefix(s.mediaType, "multipart/form-data"):
		return d.encodeParts(form), nil
	}
	return "", fmt.Errorf("usher cannot write an object as %s", s.mediaType)
}

func (d *draft) encodeParts(form url.Values) string {
	var body strings.Builder
	parts := multipart.NewWriter(&body)
	for _, name := range slices.Sorted(maps.Keys(form)) {
		for _, value := range form[name] {
			_ = parts.WriteField(name, value) // writing to memory cannot fail
		}
	}
	_ = parts.Close()
	d.header.Set("Content-Type", parts.FormDataContentType())
	return body.String()
}

// addNested adds a value to a form, with the parts of an object as name[field].
func addNested(form url.Values, name string, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for field, inner := range value {
			addNested(form, name+"["+field+"]", inner)
		}
	case []any:
		for i, item := range value {
			if _, isObject := item.(map[string]any); isObject || strings.HasSuffix(name, "]") {
				addNested(form, fmt.Sprintf("%s[%d]", name, i), item)
			} else {
				form.Add(name, textOf(item))
			}
		}
	default:
		form.Add(name, textOf(value))
	}
}

// listOf returns a list's items, an object's names and values in turn, or else the one value.
func listOf(value any) (items []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			items = append(items, textOf(item))
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			items = append(items, name, textOf(value[name]))
		}
	default:
		items = []string{textOf(value)}
	}
	return items
}

func textOf(value any) string {
	if s, isText := value.(string); isText {
		return s
	}
	return jsonvalue.String(value)
}
