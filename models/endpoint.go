package models

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/usher/usher/models/model"
)

// endpoint is where one model is served.
type endpoint struct {
	provider, model string
	// url has no query. The client adds the query to every request.
	url, host string
	query     url.Values
	// key is from keyVariable, which is "" if no key is meant for this server.
	key, keyVariable string
	// official is whether url is the provider's own.
	official bool
	window   int
	http     *http.Client
	progress func(what string, done, total int64)
}

func (s *Set) endpoint(p provider, id string) (endpoint, error) {
	e := endpoint{provider: p.name, model: id, window: s.config.ContextTokens, progress: s.config.Progress}
	address, query, _ := strings.Cut(cmp.Or(s.config.BaseURLs[p.name], os.Getenv(p.urlVariable), p.url), "?")
	e.url = strings.TrimSuffix(address, "/")
	if !p.versionInURL {
		e.url = strings.TrimSuffix(strings.TrimSuffix(e.url, "/v1"), "/v1beta")
	}
	e.official = e.url == p.url
	e.query, _ = url.ParseQuery(query) // what cannot be read is left out, and the server will say if it is needed
	e.http = newHTTPClient(s.config.Timeout, e.query, "")
	if p.name == "local" {
		return e, nil
	}
	u, err := url.Parse(e.url)
	switch {
	case e.url == "":
		return e, fmt.Errorf("%s/%s needs an address; set %s or --base-url", p.name, id, p.urlVariable)
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return e, fmt.Errorf("the base URL of %s is not an address such as http://localhost:8080/v1", p.name)
	}
	e.host = u.Hostname()
	e.keyVariable = s.keyVariable(p, u)
	e.key = strings.TrimSpace(os.Getenv(e.keyVariable))
	if e.key == "" && s.config.KeyVariables[p.name] != "" {
		return e, &model.Error{Kind: model.Auth, Message: fmt.Sprintf("%s/%s needs a key, and the variable that --api-key-env names is not set", p.name, id)}
	}
	if p.name == "ollama" { // its client has no place for a key
		e.http = newHTTPClient(s.config.Timeout, e.query, e.key)
	}
	if e.key == "" && e.official && p.keyVariables != nil {
		return e, &model.Error{Kind: model.Auth, Message: fmt.Sprintf("%s/%s needs a key; set %s", p.name, id, p.keyVariables[0])}
	}
	return e, nil
}

// keyVariable returns the environment variable whose key is meant for an address, or "". A provider's
// usual key goes to that provider, and to the address in its own variable, as with its SDK.
func (s *Set) keyVariable(p provider, address *url.URL) string {
	if variable := s.config.KeyVariables[p.name]; variable != "" {
		return variable
	}
	isUnder := func(domain string) bool {
		return address.Scheme == "https" && strings.HasSuffix("."+address.Hostname(), "."+domain)
	}
	isIn := func(variable string) bool {
		given, err := url.Parse(os.Getenv(variable))
		return err == nil && given.Scheme == address.Scheme && given.Host == address.Host
	}
	onAzure := isIn(azureURLVariable) || slices.ContainsFunc(azureDomains(), isUnder)
	switch {
	case onAzure && p.versionInURL && os.Getenv(azureKeyVariable) != "":
		return azureKeyVariable
	case p.keyVariables != nil && (isIn(p.urlVariable) || p.url != "" && isUnder(p.listedUnder) || p.name == "azure" && onAzure):
		return cmp.Or(p.setKeyVariable(), p.keyVariables[0])
	}
	return ""
}

// getJSON asks a server about a model, briefly, since a turn may be waiting. Only
// the provider's own server has to answer: any other may have no such list, and then into is left alone.
func (e endpoint) getJSON(ctx context.Context, address string, header http.Header, into any) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	req.Header = header
	resp, err := e.http.Do(req)
	if refusal, ok := errors.AsType[*model.Error](err); ok && !e.official && refusal.NoSuchPath() {
		return nil
	}
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if err := json.NewDecoder(resp.Body).Decode(into); e.official {
		return err
	}
	return nil
}
