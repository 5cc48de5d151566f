package fetch

import (
	"errors"
	"net/http"
)

// ErrRedirected is for a redirect to another host, or from HTTPS to HTTP.
var ErrRedirected = errors.New("it redirects elsewhere")

// SameHostClient follows no redirect that would show a request's keys and text to anyone else.
func SameHostClient(transport http.RoundTripper) *http.Client {
	const mostRedirects = 5
	return &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		first := via[0].URL
		if next.URL.Host != first.Host || first.Scheme == "https" && next.URL.Scheme != "https" || len(via) > mostRedirects {
			return ErrRedirected
		}
		return nil
	}}
}
