package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
)

// Search says where web_search looks: on a SearXNG server, or else with a key on Brave.
type Search struct {
	SearXNG  string `yaml:"searxng"`
	BraveKey string `yaml:"braveKey"`
	// BraveURL defaults to Brave's own.
	BraveURL string `yaml:"braveUrl"`
}

const mostResults = 5

type webQuery struct {
	Query string `json:"query"`
}

// page is a result. SearXNG calls its text content, and Brave description.
type page struct{ Title, URL, Content, Description string }

var markup = lazy.Regexp(`</?(strong|b|em)>`)

// Tool returns web_search.
func (s Search) Tool() ai.Tool {
	return ReadOnly(ai.NewTool("web_search", "Searches the web, and gives the first results with their addresses.", func(ctx *ai.ToolContext, q webQuery) (string, error) {
		pages, err := s.find(ctx, strings.TrimSpace(q.Query))
		var results []string
		for i, p := range pages[:min(len(pages), mostResults)] {
			plain := func(s string) string { return text.Line(html.UnescapeString(markup().ReplaceAllString(s, "")), 400) }
			results = append(results, fmt.Sprintf("%d. %s\n%s\n%s", i+1, plain(p.Title), text.Line(p.URL, 500), plain(cmp.Or(p.Content, p.Description))))
		}
		return cmp.Or(strings.Join(results, "\n\n"), "Nothing was found. Try other words."), err
	}))
}

func (s Search) find(ctx context.Context, query string) ([]page, error) {
	switch {
	case query == "" || len([]rune(query)) > 400 || len(strings.Fields(query)) > 50: // Brave's limits
		return nil, errors.New("give a query of 1 to 50 words, and at most 400 characters")
	case s.SearXNG != "":
		return s.onSearXNG(ctx, query)
	case s.BraveKey == "":
		return nil, errors.New("web search is not set up; tell the user to set search: in supervisor.prompt")
	}
	const key = "tell the user to check the key"
	brave := service{"Brave Search", cmp.Or(s.BraveURL, "https://api.search.brave.com"), http.Header{"X-Subscription-Token": {s.BraveKey}},
		map[int]string{http.StatusUnauthorized: key, http.StatusForbidden: key, http.StatusUnprocessableEntity: key}}
	var reply struct{ Web struct{ Results []page } }
	err := brave.get(ctx, "res/v1/web/search", url.Values{"q": {query}, "count": {fmt.Sprint(mostResults)}}, &reply)
	return reply.Web.Results, err
}

func (s Search) onSearXNG(ctx context.Context, query string) ([]page, error) {
	searxng := service{name: "SearXNG", url: s.SearXNG, advice: map[int]string{http.StatusForbidden: "tell the user to add json to search.formats in its settings.yml"}}
	var reply struct {
		Results      []page
		Unresponsive [][]any `json:"unresponsive_engines"`
	}
	err := searxng.get(ctx, "search", url.Values{"q": {query}, "format": {"json"}}, &reply)
	if err == nil && len(reply.Results) == 0 && len(reply.Unresponsive) > 0 { // which must not pass for "nothing was found"
		err = fmt.Errorf("SearXNG's engines did not answer (%s); tell the user to try again later", text.Line(fmt.Sprint(reply.Unresponsive), 200))
	}
	return reply.Results, err
}
