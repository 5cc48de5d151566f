package agents

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/usher/usher/internal/lazy"
)

var reference = lazy.Regexp(`\$\{(?:env:)?(\w+)(:-[^}]*)?\}`)

// expand fills in ${NAME} and ${NAME:-default} from the environment.
func expand(values ...*string) (err error) {
	for _, value := range values {
		*value = reference().ReplaceAllStringFunc(*value, func(s string) string {
			m := reference().FindStringSubmatch(s)
			setting, set := os.LookupEnv(m[1])
			if !set && m[2] == "" {
				err = fmt.Errorf("the environment variable %s is not set", m[1])
			}
			return cmp.Or(setting, strings.TrimPrefix(m[2], ":-"))
		})
	}
	return err
}

// expandedCopy returns settings with their variables filled in.
func expandedCopy(settings map[string]string) (_ map[string]string, err error) {
	settings = maps.Clone(settings)
	for name, value := range settings {
		err = cmp.Or(err, expand(&value))
		settings[name] = value
	}
	return settings, err
}

// secretsIn returns the values of the variables that settings read. They are kept out of what a service sends back.
func secretsIn(settings ...map[string]string) (secrets []string) {
	for _, each := range settings {
		for _, value := range each {
			for _, m := range reference().FindAllStringSubmatch(value, -1) {
				secrets = append(secrets, os.Getenv(m[1]))
			}
		}
	}
	return secrets
}
