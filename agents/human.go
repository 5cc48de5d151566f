package agents

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/usher/usher/internal/strict"
)

// DefaultHandOffMessage is the default of [Human.Message].
const DefaultHandOffMessage = "I have passed this conversation to a person, who will answer here."

// Human is an agent that hands the session to a person. All but Message may read the environment, as in ${NAME}.
type Human struct {
	// Message is what the user is told.
	Message string `yaml:"message"`
	// Webhook, if set, is told of the hand-off and of each further message.
	Webhook string            `yaml:"webhook"`
	Headers map[string]string `yaml:"headers"`
	// Secret, if set, signs each request as Standard Webhooks describes.
	Secret string `yaml:"secret"`
}

// Resolved returns the settings with their variables filled in.
func (h Human) Resolved() (Human, error) {
	headers, errHeaders := expandedCopy(h.Headers)
	h.Headers = headers
	err := expand(&h.Webhook, &h.Secret)
	return h, cmp.Or(err, errHeaders)
}

// humanReader reads human, which is a mapping or only its webhook.
func (l *loader) humanReader(shown string, a *Agent) strict.Reader {
	return func(node *yaml.Node) error {
		h := &Human{Webhook: node.Value}
		a.Human = h
		if node.Kind != yaml.ScalarNode {
			if _, err := strict.Mapping(shown, node, strict.FieldsOf(h)); err != nil {
				return err
			}
		}
		if err := checkURL(h.Webhook); h.Webhook != "" && err != nil {
			return fmt.Errorf("%s:%d: the webhook: %w", shown, node.Line, err)
		}
		l.noteVariables(describe("the webhook", h.Webhook), append(slices.Sorted(maps.Values(h.Headers)), h.Webhook, h.Secret)...)
		return nil
	}
}

// HumanAt returns the settings of the agent at a path, if that hands sessions to a person, and otherwise nil.
func (t *Team) HumanAt(path string) *Human {
	path = t.Current(path)
	for at, a := range t.All() {
		if at == path {
			return a.Human
		}
	}
	return nil
}
