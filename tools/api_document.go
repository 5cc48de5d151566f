package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/usher/usher/internal/crash"
	"github.com/usher/usher/internal/fetch"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/tools/openapi"
)

// specURL is nil if the document is a file.
func (c APIConfig) specURL() *url.URL {
	u, err := url.Parse(c.Spec)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return nil
	}
	return u
}

func (c APIConfig) operations(ctx context.Context) (operations []*openapi.Operation, _ error) {
	ctx, cancel := context.WithTimeout(ctx, apiCallFor)
	defer cancel()
	document, dir, err := c.openDocument(ctx)
	if err != nil {
		return nil, err
	}
	defer document.Close()
	content, err := text.Read(http.MaxBytesReader(nil, document, mostDocumentBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		err = fmt.Errorf("it is over the limit of %d MiB", mostDocumentBytes>>20)
	}
	if err != nil {
		return nil, fmt.Errorf("its document: %w", err)
	}
	reserved := slices.AppendSeq(slices.Collect(maps.Keys(c.Headers)), maps.Keys(c.Query))
	err = crash.Guard("reading its document", func() (err error) {
		operations, err = openapi.Read(content, dir, reserved)
		return err
	})
	return operations, err
}

// openDocument also returns the folder of a document that is a file.
func (c APIConfig) openDocument(ctx context.Context) (_ io.ReadCloser, dir string, _ error) {
	spec := c.specURL()
	if spec == nil {
		f, err := os.Open(c.Spec)
		dir, _ = filepath.Abs(filepath.Dir(c.Spec)) // without it, only references to other files fail
		return f, dir, err
	}
	headers := c.Headers
	if api, err := url.Parse(cmp.Or(c.URL, c.Spec)); err != nil || api.Host != spec.Host { // the keys are for the API alone
		headers = nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.Spec, nil)
	if err != nil {
		return nil, "", err
	}
	client := http.DefaultClient // a public document has often moved
	if len(headers) > 0 {
		client = fetch.ClientFor(c.Spec, headers)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, "", err
	}
	if response.StatusCode != http.StatusOK {
		return nil, "", errors.Join(fmt.Errorf("its document cannot be fetched: %s", response.Status), response.Body.Close())
	}
	return response.Body, "", nil
}

// address returns where an operation's path starts, with the parameters that every request has.
func (c APIConfig) address(o *openapi.Operation) (*url.URL, error) {
	address, err := url.Parse(cmp.Or(c.URL, o.Server, "/"))
	if err != nil {
		return nil, err
	}
	if spec := c.specURL(); spec != nil && c.URL == "" {
		address = spec.ResolveReference(address)
		if address.Host != spec.Host && len(c.Headers)+len(c.Query) > 0 {
			return nil, fmt.Errorf("its document would have the keys sent to %s; if that is right, give it as url", address.Host)
		}
	}
	if address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("it has no address that starts with http:// or https://; give one as url")
	}
	query := address.Query()
	for name, value := range c.Query {
		query.Set(name, value)
	}
	address.RawQuery = query.Encode()
	return address, nil
}
