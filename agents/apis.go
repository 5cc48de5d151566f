package agents

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/usher/usher/internal/strict"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/tools"
)

// apis reads the entries of openapi. Each is a mapping, or only its spec.
func (l *loader) apis(shown string, entries *yaml.Node) {
	l.eachServer(shown, "openapi", entries, func(name string, node *yaml.Node) (tools.Server, error) {
		c := tools.APIConfig{Spec: node.Value}
		if node.Kind != yaml.ScalarNode {
			_, err := strict.Mapping(shown, node, fields{"spec": &c.Spec, "url": &c.URL, "headers": &c.Headers, "query": &c.Query})
			l.fault(err)
		}
		if text.Blank(c.Spec) {
			return nil, errors.New("give its OpenAPI document, a file or a URL, as spec")
		}
		if err := checkURL(c.URL); c.URL != "" && err != nil {
			return nil, err
		}
		destination := cmp.Or(c.URL, c.Spec)
		if !strings.Contains(c.Spec, "://") && !strings.HasPrefix(c.Spec, "${") {
			version, err := l.findDocument(name, &c)
			if err != nil {
				return nil, err
			}
			destination = cmp.Or(c.URL, version)
		}
		values := slices.Concat([]string{c.Spec, c.URL}, slices.Sorted(maps.Values(c.Headers)), slices.Sorted(maps.Values(c.Query)))
		l.noteVariables(describe("the API "+name, destination), values...)
		return tools.NewAPI(name, func() (tools.APIConfig, error) { return resolveAPI(c) })
	})
}

// findDocument makes an API's spec a whole path. If the document says where the keys go, it returns
// words for that which change with the document, so that an edit needs the user's trust again.
func (l *loader) findDocument(name string, c *tools.APIConfig) (version string, _ error) {
	written := c.Spec
	c.Spec = l.pathOf(strings.ReplaceAll(written, `\`, "/"))
	if info, err := os.Stat(c.Spec); err != nil || !info.Mode().IsRegular() {
		return "", fmt.Errorf("there is no file %q (%s)", written, text.Hint(filepath.Base(c.Spec), namesIn(filepath.Dir(c.Spec))))
	}
	if target, isOutside := l.outside(c.Spec); isOutside {
		l.reaches("reads %q, for the API %s", target, name)
	}
	if c.URL != "" || len(c.Headers)+len(c.Query) == 0 {
		return "", nil
	}
	content, err := os.ReadFile(c.Spec)
	return fmt.Sprintf("the server in %s, version %.6x", written, sha256.Sum256(content)), err
}

// resolveAPI is put off until the API is used, so that a secret that is missing disables only its tools.
func resolveAPI(c tools.APIConfig) (tools.APIConfig, error) {
	_, urlQuery, _ := strings.Cut(c.URL, "?")
	c.Secrets = secretsIn(c.Headers, c.Query, map[string]string{"url": urlQuery})
	headers, errHeaders := expandedCopy(c.Headers)
	query, errQuery := expandedCopy(c.Query)
	c.Headers = headers
	c.Query = query
	err := expand(&c.Spec, &c.URL)
	return c, cmp.Or(err, errHeaders, errQuery)
}
