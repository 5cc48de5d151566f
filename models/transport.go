package models

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/usher/usher/internal/fetch"

	"github.com/usher/usher/models/model"
)

// transport turns every provider's failures into an [*Error] before its client
// sees them, since the clients drop headers, and some drop the status too.
type transport struct{ next http.RoundTripper }

func newHTTPClient(silence time.Duration) *http.Client {
	return &http.Client{Transport: transport{fetch.Patient{Silence: silence}}}
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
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

// getJSON asks a server about itself, briefly, since a turn may be waiting.
func getJSON(ctx context.Context, client *http.Client, url string, header http.Header, into any) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	req.Header = header
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return json.NewDecoder(resp.Body).Decode(into)
}
