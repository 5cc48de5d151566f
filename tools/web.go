package tools

import (
	"github.com/usher/usher/internal/fetch"

	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/usher/usher/internal/text"
)

// service is a web API that answers a GET with JSON.
type service struct {
	name, url string
	header    http.Header
	// advice says what a status means for this service.
	advice map[int]string
}

// get fails with words for a model, which hold neither the address nor a key.
func (s service) get(ctx context.Context, path string, query url.Values, into any) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	address, err := url.Parse(s.url)
	if err != nil {
		return fmt.Errorf("the address of %s is no URL", s.name)
	}
	maps.Copy(query, address.Query()) // such as a paid plan's key
	address = address.JoinPath(path)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return fmt.Errorf("the address of %s is no URL", s.name)
	}
	if s.header != nil {
		request.Header = s.header.Clone()
	}
	request.Header.Set("Accept", "application/json")
	response, err := fetch.SameHostClient(nil).Do(request)
	if err != nil {
		return fmt.Errorf("%s cannot be reached; tell the user so, and do not guess", s.name)
	}
	defer response.Body.Close()
	body := json.NewDecoder(io.LimitReader(response.Body, 4<<20))
	if response.StatusCode != http.StatusOK {
		return s.refusal(response.StatusCode, body)
	}
	if body.Decode(into) != nil {
		return fmt.Errorf("%s gave a reply that cannot be read; tell the user so, and do not guess", s.name)
	}
	return nil
}

func (s service) refusal(code int, body *json.Decoder) error {
	var said struct {
		Reason string                  // Open-Meteo's
		Error  struct{ Detail string } // Brave's
	}
	_ = body.Decode(&said) // what does not fit is left out
	why := text.Line(cmp.Or(said.Reason, said.Error.Detail, http.StatusText(code)), 200)
	advice := s.advice[code]
	if code == http.StatusTooManyRequests || code >= http.StatusInternalServerError {
		advice = "tell the user to try again later"
	}
	return fmt.Errorf("%s answered %d (%s); %s", s.name, code, why, cmp.Or(advice, "do not guess"))
}
