package openapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
)

// UserHeader names the user whom a request is made for. No argument can set it.
const UserHeader = "Usher-User"

// draft is a request that is being written.
type draft struct {
	// path has the escaped value of each of its variables.
	path    map[string]string
	query   url.Values
	header  http.Header
	cookies []*http.Cookie
	// body is whole, or else made of fields.
	body   any
	fields map[string]any
}

// Request returns the request for a model's arguments, to the API at an address. Each argument stays in its own place.
func (o *Operation) Request(ctx context.Context, address *url.URL, given map[string]any) (*http.Request, error) {
	s := o.signature()
	if err := s.check(given); err != nil {
		return nil, err
	}
	d := &draft{path: map[string]string{}, query: url.Values{}, header: http.Header{}, fields: map[string]any{}}
	for _, a := range s.arguments {
		value, isGiven := given[a.key]
		if !isGiven || value == nil && a.in != inBodyField {
			continue
		}
		if err := d.set(a, value); err != nil {
			return nil, fmt.Errorf("%s %w", a.key, err)
		}
	}
	target, err := d.url(address, o.Path)
	if err != nil {
		return nil, err
	}
	body, err := d.encodeBody(s)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, o.Method, target, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = d.header
	request.Header.Set("Accept", "application/json, */*;q=0.5")
	for _, cookie := range d.cookies {
		request.AddCookie(cookie)
	}
	return request, nil
}

// check refuses an unknown argument, since a filter that was dropped would give the wrong records without a word.
func (s signature) check(given map[string]any) error {
	var keys []string
	for _, a := range s.arguments {
		keys = append(keys, a.key)
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(keys, key) {
			return fmt.Errorf("there is no argument %q (%s)", key, text.Hint(key, keys))
		}
	}
	for _, a := range s.arguments {
		if value, isGiven := given[a.key]; a.required && (!isGiven || value == nil && a.in != inBodyField) {
			return fmt.Errorf("%s is required", a.key)
		}
	}
	return nil
}

func (d *draft) set(a argument, value any) error {
	if a.asJSON {
		value = jsonvalue.String(value)
	}
	switch a.in {
	case inBody:
		d.body = value
	case inBodyField:
		d.fields[a.name] = value
	case "path":
		return d.setInPath(a, value)
	case "header":
		written := strings.Join(listOf(value), ",")
		if !httpguts.ValidHeaderFieldValue(written) {
			return errors.New("must be one line")
		}
		d.header.Set(a.name, written)
	case "cookie":
		cookie := &http.Cookie{Name: a.name, Value: strings.Join(listOf(value), ",")}
		if cookie.Valid() != nil {
			return errors.New("has a character that a cookie cannot hold")
		}
		d.cookies = append(d.cookies, cookie)
	default:
		return d.setInQuery(a, value)
	}
	return nil
}

func (d *draft) setInPath(a argument, value any) error {
	items := listOf(value)
	// Some servers decode a path, even twice, before they resolve its dots.
	written := strings.Join(items, ",")
	decoded, _ := url.PathUnescape(written) // what is no escape is not decoded
	for _, spelling := range []string{written, decoded} {
		segments := strings.FieldsFunc(spelling, func(r rune) bool { return r == '/' || r == '\\' || r == ';' })
		if slices.Contains(segments, "..") || slices.Contains(segments, ".") || strings.Trim(written, `/\`) == "" {
			return errors.New("cannot be empty, nor lead to another path")
		}
	}
	for i, item := range items {
		items[i] = strings.ReplaceAll(url.QueryEscape(item), "+", "%20")
	}
	prefix := map[string]string{"label": ".", "matrix": ";" + a.name + "="}[a.style]
	d.path[a.name] = prefix + strings.Join(items, ",")
	return nil
}

func (d *draft) setInQuery(a argument, value any) error {
	fields, isObject := value.(map[string]any)
	switch {
	case a.style == "deepObject" || isObject && a.schema.Properties == nil:
		addNested(d.query, a.name, value)
	case isObject && a.explode: // its fields become parameters, so only its own may be given
		for name, field := range fields {
			if a.schema.Properties[name] == nil {
				return fmt.Errorf("has no field %q", name)
			}
			d.query[name] = listOf(field)
		}
	case a.explode:
		d.query[a.name] = listOf(value)
	default:
		separator := map[string]string{"spaceDelimited": " ", "pipeDelimited": "|"}[a.style]
		d.query.Set(a.name, strings.Join(listOf(value), cmp.Or(separator, ",")))
	}
	return nil
}

// url puts the path after the address. The parameters that the address has stay as they are.
func (d *draft) url(address *url.URL, path string) (string, error) {
	path, _, _ = strings.Cut(path, "#") // documents tell two operations on one path apart with it
	filled, err := url.Parse("/" + strings.TrimLeft(pathVariable().ReplaceAllStringFunc(path, func(variable string) string { return d.path[strings.Trim(variable, "{}")] }), "/"))
	if err != nil {
		return "", err
	}
	maps.Copy(d.query, filled.Query())
	maps.Copy(d.query, address.Query())
	target := *address
	target.RawPath = strings.TrimSuffix(address.EscapedPath(), "/") + filled.EscapedPath()
	target.Path = strings.TrimSuffix(address.Path, "/") + filled.Path
	target.RawQuery = d.query.Encode()
	return target.String(), nil
}
