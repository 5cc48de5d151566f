package model

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"

	"github.com/usher/usher/internal/lazy"
)

// Provider sends one call to a model's server, and streams the reply.
type Provider func(context.Context, *Call) (*ai.ModelResponse, error)

// Call is a request as a [Provider] gets it.
type Call struct {
	*ai.ModelRequest
	Settings Settings
	Stream   ai.ModelStreamCallback

	quirks *Quirks
	// refused names the options that the server has refused during this call.
	refused []string
	// lacking names those that the protocol in use does not have.
	lacking []string
	// used and skipped are the options that the latest request had, and those that it went without.
	used, skipped []Option
}

// Option is a part of a request that some models refuse, such as a temperature or one amount of reasoning.
type Option struct {
	Name string
	// Parameters are the names by which a refusal may refer to it.
	Parameters []string
	// Phrase, if set, is what an error says when the option is at fault, whatever its other words.
	Phrase string
	// Path is set for an option that is a path on the server, which a 404 refuses.
	Path bool
	// Family is shared by the options that are values of one parameter. A model that lacks the parameter refuses them all.
	Family string
	// Notice, if set, follows the model's name to tell the user that it goes without the option.
	Notice string
}

// Setting returns the option for one of the user's settings, by its name in an agent's file and its names in the provider's API.
func Setting(name string, parameters ...string) Option {
	return Option{Name: name, Parameters: parameters, Notice: "does not take the setting " + name + ", so it is left out"}
}

// Use reports whether the request may have an option, and notes that it does.
func (c *Call) Use(o Option) bool {
	isRefused := func(name string) bool { return c.quirks.has(name) || slices.Contains(c.refused, name) }
	if isRefused(o.Name) || isRefused(o.Family) || slices.Contains(c.lacking, o.Name) {
		c.skipped = append(c.skipped, o)
		return false
	}
	c.used = append(c.used, o)
	return true
}

// Lacks notes that the protocol has no place for an option, so that Use turns it down.
func (c *Call) Lacks(o Option) { c.lacking = append(c.lacking, o.Name) }

// Schema returns the schema that the reply is held to, or nil.
func (c *Call) Schema() map[string]any {
	if c.Output == nil {
		return nil
	}
	return c.Output.Schema
}

// Define registers a provider as the Genkit model behind m.
func (m *Model) Define(provider Provider) {
	m.provider = provider
	supports := &ai.ModelSupports{Multiturn: true, SystemRole: true, Tools: true, Media: true, Constrained: ai.ConstrainedSupportAll}
	genkit.DefineModelAction(m.g, m.Name, &ai.ModelOptions{Supports: supports},
		func(ctx context.Context, req *ai.ModelRequest, s Settings, stream ai.ModelStreamCallback) (*ai.ModelResponse, error) {
			if stream == nil {
				stream = func(context.Context, *ai.ModelResponseChunk) error { return nil }
			}
			return m.send(ctx, &Call{ModelRequest: req, Settings: s, Stream: stream, quirks: &m.Quirks})
		})
}

// send repeats a call without each option that the server refuses. Refusals are remembered
// only if the request is then accepted, since an error may name an option that is not at fault.
func (m *Model) send(ctx context.Context, call *Call) (*ai.ModelResponse, error) {
	for {
		call.used = nil
		call.skipped = nil
		call.lacking = nil
		resp, err := m.provider(ctx, call)
		e, failed := errors.AsType[*Error](err)
		if !failed || e.Kind != Rejected && e.Kind != Unknown && e.Kind != NoTools {
			m.remember(call)
			return resp, err
		}
		name, found := refusedIn(e, call.used)
		if !found {
			return nil, err
		}
		call.refused = append(call.refused, name)
	}
}

func (m *Model) remember(call *Call) {
	for _, name := range call.refused {
		m.Quirks.add(name, "")
	}
	for _, o := range call.skipped {
		if o.Notice != "" {
			m.Quirks.add("told of "+o.Name, m.Name+" "+o.Notice)
		}
	}
}

var (
	// lacksParameter and lacksValue are how servers say that a model does not have something.
	lacksParameter = lazy.Regexp(`(?i)unsupported|not support|n't support|no longer supported|not (allowed|permitted|enabled|available)|deprecated|unrecogni[sz]ed|unknown (parameter|field|name|argument)|unexpected (keyword|field)|extra_forbidden`)
	lacksValue     = lazy.Regexp(`(?i)(unsupported|invalid) value|supported values|one of|input should be '|only the default|may only be set|only works in|budget 0|think value|thinking level \w+ is not`)
	// A value out of range is one sender's mistake, and must not cost everyone else the setting.
	outOfRange = lazy.Regexp(`(?i)(above|below) (max|min)imum|(less|greater) than|too (large|long|many)|at most|range|between \d`)
)

// refusedIn returns the name of the used option, or of its family, that an error refuses.
func refusedIn(e *Error, used []Option) (name string, found bool) {
	for _, o := range used {
		if o.Phrase != "" && strings.Contains(e.body, o.Phrase) || o.Path && e.NoSuchPath() {
			return o.Name, true
		}
	}
	onlyValue := lacksValue().MatchString(e.body)
	if !onlyValue && !lacksParameter().MatchString(e.body) || outOfRange().MatchString(e.Message) {
		return "", false
	}
	// The whole body may quote the request, so the error's own sentence is searched first.
	for _, said := range []string{e.Message, e.body} {
		words := strings.FieldsFunc(strings.ToLower(said), func(r rune) bool { return r != '_' && !unicode.IsLetter(r) })
		for _, o := range used {
			switch {
			case !slices.ContainsFunc(o.Parameters, func(p string) bool { return slices.Contains(words, strings.ToLower(p)) }):
			case onlyValue || o.Family == "":
				return o.Name, true
			default:
				return o.Family, true
			}
		}
	}
	return "", false
}
