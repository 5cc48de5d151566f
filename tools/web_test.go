package tools_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/tools"
)

type canned struct {
	status int
	body   string
}

// answering serves the reply whose key is in the request's path and query.
func answering(t *testing.T, replies map[string]canned) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for key, reply := range replies {
			if strings.Contains(r.URL.String()+" key:"+r.Header.Get("X-Subscription-Token"), key) {
				w.WriteHeader(reply.status)
				fmt.Fprint(w, reply.body)
				return
			}
		}
		t.Errorf("unexpected request %s", r.URL)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestWeather(t *testing.T) {
	url := answering(t, map[string]canned{
		"/v1/search?count=20&name=Paris": {200, `{"results": [
			{"name": "Paris", "latitude": 48.85, "longitude": 2.35, "country_code": "FR", "admin1": "Île-de-France", "country": "France"},
			{"name": "Paris", "latitude": 33.66, "longitude": -95.56, "country_code": "US", "admin1": "Texas", "country": "United States"}]}`},
		"countryCode=PE&name=Paris": {200, `{}`},
		"count=20&name=London": {200, `{"results": [
			{"name": "London", "latitude": 42.98, "longitude": -81.23, "country_code": "CA", "admin1": "Ontario", "country": "Canada"},
			{"name": "London", "latitude": 51.5, "longitude": -0.12, "country_code": "GB", "admin1": "England", "country": "United Kingdom"}]}`},
		"count=20&name=Newport":       {200, `{"results": [{"name": "Newport", "country_code": "US", "admin1": "Oregon", "country": "United States"}]}`},
		"countryCode=IE&name=Newport": {200, `{"results": [{"name": "Newport", "latitude": 51.5, "country_code": "IE", "country": "Ireland"}]}`},
		"latitude=51.5":               {200, `{}`},
		"name=Nowhere":                {200, `{"generationtime_ms": 0.5}`},
		"name=Busy":                   {429, `{"error": true, "reason": "Minutely API request limit exceeded."}`},
		"name=Portal":                 {200, `<html>`},
		"forecast_days=2&latitude=33.66&longitude=-95.56&timezone=auto": {200, `{"current": {"time": "2027-01-02T07:00", "temperature_2m": -1.5, "weather_code": 0, "wind_speed_10m": 7.9},
			"daily": {"time": ["2027-01-02", "2027-01-03"], "weather_code": [61, null], "temperature_2m_min": [0, null], "temperature_2m_max": [9.1, 8], "precipitation_sum": [2.5, 0]}}`},
		"latitude=48.85": {400, `{"error": true, "reason": "Cannot initialize WeatherVariable"}`},
	})
	weather := []ai.Tool{tools.Weather{URL: url, GeocodingURL: url}.Tool()}
	for arguments, want := range map[string]string{
		`{"place": "Paris, texas", "days": 2}`: "Now in Paris, Texas, United States: clear, -1.5 °C, wind 7.9 km/h.\nSaturday 2 January: light rain, 0 °C to 9.1 °C, precipitation 2.5 mm.\nSunday 3 January: unknown sky, unknown to 8 °C",
		`{"place": "Paris"}`:                   "Error: Open-Meteo answered 400 (Cannot initialize", `{"place": "Paris, Peru"}`: "one of: Paris, Île-de-France, France; Paris, Texas",
		`{"place": "London, UK"}`:                "Now in London, England, United Kingdom",
		`{"place": "London, England, U.K."}`:     "Now in London, England",
		`{"place": "Paris, TX, USA", "days": 2}`: "Now in Paris, Texas",
		`{"place": "Newport, Ireland"}`:          "Now in Newport, Ireland",
		`{"place": "Nowhere"}`:                   "no place is called", `{"place": "Busy"}`: "limit exceeded.); tell the user to try again later",
		`{"place": "Portal"}`: "cannot be read", `{"place": "Paris", "days": 30}`: "16 days at most",
	} {
		holds(t, use(t.Context(), weather, "weather", arguments), want)
	}
}

func TestSearch(t *testing.T) {
	url := answering(t, map[string]canned{
		"/x/search?format=json&q=a%26b": {200, `{"query": "a&b", "results": [{"url": "https://a.example", "title": "A", "content": "About a."}], "unresponsive_engines": [["one", "timeout"]]}`},
		"q=blocked":                     {200, `{"results": [], "unresponsive_engines": [["one", "CAPTCHA"]]}`},
		"q=html":                        {403, `<!doctype html><title>403 Forbidden</title>`},
		"/res/v1/web/search?count=5&q=fish key:good": {200, `{"type": "search", "web": {"results": [{"title": "Fish &amp; chips", "url": "https://f.example", "description": "Good <strong>fish</strong>."}]}}`},
		"q=nothing": {200, `{"type": "search", "query": {"original": "nothing"}}`},
		"key:wrong": {422, `{"type": "ErrorResponse", "error": {"status": 422, "code": "SUBSCRIPTION_TOKEN_INVALID", "detail": "The provided subscription token is invalid."}}`},
		"q=often":   {429, `{"type": "ErrorResponse", "error": {"status": 429, "code": "RATE_LIMITED", "detail": "Request rate limit exceeded for plan."}}`},
	})
	gone := httptest.NewServer(nil)
	gone.Close()
	searxng := tools.Search{SearXNG: url + "/x/"}
	brave := tools.Search{BraveURL: url, BraveKey: "good"}
	for _, c := range []struct {
		search      tools.Search
		query, want string
	}{
		{searxng, "a&b", "1. A\nhttps://a.example\nAbout a."}, {searxng, "blocked", "Error: SearXNG's engines did not answer"}, {searxng, "html", "add json to search.formats"},
		{brave, "fish", "1. Fish & chips\nhttps://f.example\nGood fish."}, {brave, "nothing", "Nothing was found"}, {brave, "often", "try again later"},
		{tools.Search{BraveURL: url, BraveKey: "wrong"}, "a", "token is invalid.); tell the user to check the key"}, {brave, " ", "1 to 50 words"},
		{tools.Search{}, "a", "not set up"}, {tools.Search{SearXNG: gone.URL}, "a", "Error: SearXNG cannot be reached"},
	} {
		holds(t, use(t.Context(), []ai.Tool{c.search.Tool()}, "web_search", fmt.Sprintf(`{"query": %q}`, c.query)), c.want)
	}
}
