package models

import (
	"cmp"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"

	"github.com/usher/usher/models/catalog"
	"github.com/usher/usher/models/model"
)

func TestEachSuggestedModelHasAPriceAndAWindow(t *testing.T) {
	for _, p := range providers() {
		if entry, _ := catalog.Find(p.listedUnder, p.suggested); p.suggested != "" && (entry.Window == 0 || entry.Price.Cached == nil) {
			t.Errorf("%s has %+v", p.suggested, entry)
		}
	}
}

// answerWith is a transport that makes no connection.
type answerWith func(*http.Request) string

func (a answerWith) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(a(r)))}, nil
}

func TestOpenAIsOwnServiceIsCalledByResponses(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "key")
	t.Setenv("OPENAI_BASE_URL", "")
	g := genkit.Init(t.Context())
	p, id, _ := parse("openai/gpt-6-luna")
	e, err := New(g, Config{}).endpoint(p, id)
	var asked string
	e.http = &http.Client{Transport: answerWith(func(r *http.Request) string {
		asked = r.URL.String() + " " + r.Header.Get("Authorization")
		return `{"output": [{"type": "message", "content": [{"type": "output_text", "text": "hello"}]}]}`
	})}
	m := model.New(g, "openai/gpt-6-luna")
	if err := cmp.Or(err, openOpenAI(t.Context(), m, e)); err != nil {
		t.Fatal(err)
	}
	reply, err := m.Generate(t.Context(), model.Request{Messages: []*ai.Message{ai.NewUserTextMessage("hi")}})
	if err != nil || reply.Text != "hello" || asked != "https://api.openai.com/v1/responses Bearer key" {
		t.Errorf("asked %s, and got %+v and %v", asked, reply, err)
	}
}
