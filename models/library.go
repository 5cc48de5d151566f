package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/ollama/ollama/api"
	ollamamodel "github.com/ollama/ollama/types/model"

	"github.com/usher/usher/models/model"
)

const (
	officialLibrary = "https://registry.ollama.ai"
	// libraryPatience is how long it may take to find that the library cannot be reached.
	libraryPatience = 4 * time.Second
)

// library is Ollama's model library, or a mirror of it.
type library struct{ url *url.URL }

func findLibrary() (library, error) {
	address := cmp.Or(os.Getenv("USHER_OLLAMA_LIBRARY"), officialLibrary)
	u, err := url.Parse(strings.TrimSuffix(strings.TrimSuffix(address, "/"), "/v2"))
	// Ollama writes a library's address into a model's name, which has no place for a path.
	if err != nil || u.Host == "" || u.Path != "" || u.Scheme != "http" && u.Scheme != "https" {
		return library{}, fmt.Errorf("USHER_OLLAMA_LIBRARY is %q; want an address without a path, such as %s", address, officialLibrary)
	}
	return library{u}, nil
}

// has asks the library for a model's manifest.
func (l library) has(ctx context.Context, name string) bool {
	n := ollamamodel.ParseName(name)
	address := l.url.JoinPath("v2", n.Namespace, n.Model, "manifests", n.Tag)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return false
	}
	req.Header.Set("Accept", "application/vnd.docker.distribution.manifest.v2+json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// pull has an Ollama fetch a model. One from a mirror then gets its usual name.
func (l library) pull(ctx context.Context, client *api.Client, name string, progress func(string, int64, int64)) error {
	request := &api.PullRequest{Model: name}
	n := ollamamodel.ParseName(name)
	mirrored := l.url.String() != officialLibrary && n.Host == ollamamodel.DefaultName().Host
	if mirrored {
		request.Model = fmt.Sprintf("%s/%s/%s:%s", l.url, n.Namespace, n.Model, n.Tag)
		request.Insecure = l.url.Scheme == "http"
	}
	finished := false
	err := client.Pull(ctx, request, func(r api.ProgressResponse) error {
		finished = r.Status == "success"
		progress("pulling "+name, r.Completed, r.Total)
		return nil
	})
	switch {
	case err != nil && strings.Contains(err.Error(), "file does not exist"):
		return &model.Error{Kind: model.Unknown, Message: "neither the server nor Ollama's library has this model"}
	case err != nil:
		return err
	case !finished:
		return errors.New("the download broke off; run usher again to resume it")
	case !mirrored:
		return nil
	}
	if _, err := client.Copy(ctx, &api.CopyRequest{Source: request.Model, Destination: name}); err != nil {
		return err
	}
	_ = client.Delete(ctx, &api.DeleteRequest{Model: request.Model}) // a spare name takes no room
	return nil
}
