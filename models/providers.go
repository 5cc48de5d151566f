package models

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/ollama/ollama/envconfig"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/models/model"
)

type provider struct {
	name, url string
	// versionInURL is set if the address ends with the API's version. The other providers' clients add it.
	versionInURL bool
	// listedUnder is the host under which the catalogue has the provider's own models.
	listedUnder string
	// urlVariable and keyVariables are the provider's usual environment variables.
	urlVariable  string
	keyVariables []string
	// suggested is a fast model to offer when a key is found.
	suggested string
	open      func(context.Context, *model.Model, endpoint) error
}

func providers() []provider {
	return []provider{
		{name: "local", open: openOllama},
		{name: "ollama", url: envconfig.ConnectableHost().String(), open: openOllama},
		{
			name: "openai", url: "https://api.openai.com/v1", versionInURL: true, open: openOpenAI, suggested: "gpt-6-luna",
			urlVariable: "OPENAI_BASE_URL", keyVariables: []string{"OPENAI_API_KEY"}, listedUnder: "api.openai.com",
		},
		{
			name: "azure", versionInURL: true, open: openOpenAI,
			urlVariable: azureURLVariable, keyVariables: []string{azureKeyVariable}, listedUnder: "api.openai.com",
		},
		{
			name: "anthropic", url: "https://api.anthropic.com", open: openAnthropic, suggested: "claude-haiku-5-5",
			urlVariable: "ANTHROPIC_BASE_URL", keyVariables: []string{"ANTHROPIC_API_KEY"}, listedUnder: "api.anthropic.com",
		},
		{
			name: "googleai", url: "https://generativelanguage.googleapis.com", open: openGemini, suggested: "gemini-3.8-flash",
			urlVariable: "GOOGLE_GEMINI_BASE_URL", keyVariables: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}, listedUnder: "generativelanguage.googleapis.com",
		},
	}
}

// setKeyVariable returns the first of the provider's variables that holds a key, or "".
func (p provider) setKeyVariable() string {
	for _, variable := range p.keyVariables {
		if strings.TrimSpace(os.Getenv(variable)) != "" {
			return variable
		}
	}
	return ""
}

// CheckName finds what is wrong with a model's name alone.
func CheckName(name string) error {
	_, _, err := parse(name)
	return err
}

func parse(name string) (provider, string, error) {
	prefix, id, _ := strings.Cut(name, "/")
	var names []string
	for _, p := range providers() {
		if p.name == prefix && id != "" {
			return p, id, nil
		}
		names = append(names, p.name)
	}
	if id == "" {
		return provider{}, "", fmt.Errorf("the model %q needs a provider and a name, as in ollama/qwen3.5:4b; the providers are %s", name, strings.Join(names, ", "))
	}
	return provider{}, "", fmt.Errorf("the model %q has an unknown provider (%s)", name, text.Hint(prefix, names))
}

func (p provider) advice(e endpoint) map[model.Kind]string {
	advice := map[model.Kind]string{
		model.Unreachable: "check that the server is running, and --base-url",
		model.Unknown:     "check the name in --model, and --base-url",
		model.Transient:   "try again",
		model.OutOfCredit: "check the account's billing",
	}
	switch p.name {
	case "ollama":
		advice[model.Unreachable] = `start it with "ollama serve", or check --base-url`
		advice[model.Unknown] = `check the name with "ollama list", or at ollama.com/library`
	case "local":
		advice[model.Unreachable] = "the model's server has stopped; start usher again with --continue"
		advice[model.Unknown] = "use " + Starter + ", or a name from ollama.com/library"
	}
	advice[model.Auth] = "check " + e.keyVariable
	if e.keyVariable == "" {
		advice[model.Auth] = "no key is meant for this server; put its key in a variable, and name that with --api-key-env"
	}
	return advice
}
