package fetch

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/usher/usher/internal/lazy"
)

// ClientFor returns a client that adds headers to its requests. Since they may be keys, it then reaches only the server at an address.
func ClientFor(address string, headers map[string]string) *http.Client {
	home, err := url.Parse(address)
	if err != nil {
		home = new(url.URL) // the request will fail on the address
	}
	return SameHostClient(withHeaders{home: home, headers: headers})
}

type withHeaders struct {
	home    *url.URL
	headers map[string]string
}

func (h withHeaders) RoundTrip(r *http.Request) (*http.Response, error) {
	if len(h.headers) > 0 && (r.URL.Host != h.home.Host || h.home.Scheme == "https" && r.URL.Scheme != "https") {
		return nil, fmt.Errorf("the headers are for %s, and are not sent to %s", h.home.Host, r.URL.Host)
	}
	r = r.Clone(r.Context())
	for name, value := range h.headers {
		r.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(r)
}

var address = lazy.Regexp(`https?://\S+`)

// Plainly takes the path and the query, which may hold a key, out of the addresses in an error.
func Plainly(err error) error {
	return errors.New(address().ReplaceAllStringFunc(err.Error(), func(s string) string {
		u, err := url.Parse(strings.TrimRight(s, `":`))
		if err != nil {
			return "the server"
		}
		return u.Host + s[len(strings.TrimRight(s, `":`)):]
	}))
}

// Redact hides secrets in what a server has sent back, in each spelling that an echo is likely to have.
func Redact(s string, secrets []string) string {
	// A shorter value is no key, and hiding it would garble the text.
	const shortest = 6
	for _, secret := range secrets {
		if len(secret) < shortest {
			continue
		}
		quoted, _ := json.Marshal(secret) // a string cannot fail
		inJSON := string(quoted[1 : len(quoted)-1])
		for _, spelling := range []string{secret, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), url.QueryEscape(secret), url.PathEscape(secret)} {
			s = strings.ReplaceAll(s, spelling, "[key]")
		}
	}
	return s
}
