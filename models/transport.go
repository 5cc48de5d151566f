package models

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/usher/usher/internal/fetch"

	"github.com/usher/usher/models/model"
)

// transport turns every provider's failures into an [*Error] before its client
// sees them, since the clients drop headers, and some drop the status too.
type transport struct {
	next http.RoundTripper
	// query is the base URL's, which the clients would drop.
	query url.Values
	// bearer, if set, is a key that the client does not send itself.
	bearer string
}

func newHTTPClient(silence time.Duration, query url.Values, bearer string) *http.Client {
	return fetch.SameHostClient(transport{next: fetch.Patient{Silence: silence}, query: query, bearer: bearer})
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if t.bearer != "" {
		req.Header.Set("Authorization", "Bearer "+t.bearer)
	}
	if len(t.query) > 0 {
		query := req.URL.Query()
		maps.Copy(query, t.query)
		req.URL.RawQuery = query.Encode()
	}
	resp, err := t.next.RoundTrip(req)
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		return nil, &model.Error{Kind: model.Unreachable, Message: fmt.Sprintf("cannot reach %s: %v", req.URL.Host, dial.Err)}
	}
	switch {
	case errors.Is(err, fetch.ErrSilent):
		return nil, model.AsError(err)
	case err != nil:
		return nil, &model.Error{Kind: model.Transient, Message: fmt.Sprintf("%s: %v", req.URL.Host, err)}
	case resp.StatusCode < http.StatusBadRequest:
		return resp, nil
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // the status is enough if this fails
	return nil, model.Classify(resp.StatusCode, resp.Header, string(body))
}
