package models

import (
	"cmp"
	"context"
	"fmt"
	"net/url"

	"github.com/ollama/ollama/api"

	"github.com/usher/usher/models/local"
	"github.com/usher/usher/models/model"
)

// Examine says how a model stands, without downloading, starting or spending
// anything.
func (s *Set) Examine(ctx context.Context, name string) (string, error) {
	if err := s.Validate(name); err != nil {
		return "", err
	}
	p, id, _ := parse(name)
	source, isStarter := local.Find(id)
	switch {
	case p.name == "local" && (isStarter && s.runtime().Has(source) || s.runtime().HasPulled(id)):
		return "ready", nil
	case p.name == "local":
		return "set up on first use, if it has not been", nil
	case p.name == "ollama":
		_, err := s.ollamaClient().Show(ctx, &api.ShowRequest{Model: id})
		if err != nil && model.AsError(err).Kind == model.Unknown {
			return "the server is running, and will be asked to pull it on first use", nil
		}
	}
	m, err := s.Open(ctx, name)
	if err != nil {
		return "", err
	}
	window, err := m.Check(ctx)
	window = cmp.Or(window, m.Server.ListedWindow)
	if window == 0 {
		return "reachable; the server does not tell its window", err
	}
	return fmt.Sprintf("reachable, with a window of %d tokens", window), err
}

// ollamaClient is for the user's own Ollama. With a bad address, its calls fail.
func (s *Set) ollamaClient() *api.Client {
	p, id, _ := parse("ollama/any")
	e, _ := s.endpoint(p, id)
	base, err := url.Parse(e.url)
	if err != nil {
		base = new(url.URL)
	}
	return api.NewClient(base, e.http)
}
