package models

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/firebase/genkit/go/genkit"
	"github.com/ollama/ollama/api"
	ollamamodel "github.com/ollama/ollama/types/model"

	"github.com/usher/usher/internal/jsonvalue"
)

// fakeOllama has some models, and pulls others from the library that their names give, as Ollama does.
type fakeOllama struct {
	mu sync.Mutex
	// sizes holds each model's bytes. One named "plain" cannot call tools.
	sizes map[string]int64
}

func (o *fakeOllama) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var in struct {
		Model, Source, Destination string
		Insecure                   bool
	}
	_ = json.NewDecoder(r.Body).Decode(&in) // a GET has no body
	switch _, has := o.sizes[in.Model]; r.URL.Path {
	case "/api/tags":
		var list api.ListResponse
		for name, size := range o.sizes {
			list.Models = append(list.Models, api.ListModelResponse{Name: name, Size: size})
		}
		fmt.Fprint(w, jsonvalue.String(list))
	case "/api/show":
		switch {
		case !has:
			http.Error(w, `{"error": "model not found"}`, http.StatusNotFound)
		case in.Model == "plain":
			fmt.Fprint(w, `{"capabilities": ["completion"]}`)
		default:
			fmt.Fprint(w, `{"capabilities": ["completion", "tools"], "details": {"parameter_size": "3.1B"}}`)
		}
	case "/api/pull":
		n := ollamamodel.ParseName(in.Model)
		if n.ProtocolScheme != "http" || !in.Insecure || !(library{n.BaseURL()}).has(r.Context(), in.Model) {
			fmt.Fprintln(w, `{"error": "pull model manifest: file does not exist"}`)
			return
		}
		o.sizes[in.Model] = 1
		fmt.Fprintln(w, `{"status": "success"}`)
	case "/api/copy":
		o.sizes[in.Destination] = o.sizes[in.Source]
	case "/api/delete":
		delete(o.sizes, in.Model)
	}
}

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

// smallestOnly is a mirror of the library that has only the model that suits any machine.
func smallestOnly(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/v2/library/qwen3.5/manifests/0.8b" {
		http.NotFound(w, r)
	}
}

func newSet(t *testing.T, ollama http.Handler, library http.HandlerFunc) *Set {
	t.Setenv("USHER_OLLAMA_LIBRARY", serve(t, library))
	t.Setenv("OPENAI_API_KEY", "never used unasked")
	return New(genkit.Init(t.Context()), Config{BaseURLs: map[string]string{"ollama": serve(t, ollama)}, CacheDir: t.TempDir()})
}

func defaultOf(t *testing.T, s *Set) string {
	choices, err := s.Choices(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defaults := slices.DeleteFunc(choices, func(c Choice) bool { return !c.Default })
	if len(defaults) != 1 {
		t.Fatalf("defaults: %v", defaults)
	}
	return defaults[0].Name
}

func TestTheDefaultIsPulledFromTheLibrary(t *testing.T) {
	ollama := &fakeOllama{sizes: map[string]int64{"plain": 3e9}}
	s := newSet(t, ollama, smallestOnly)
	name := defaultOf(t, s)
	m, err := s.Open(t.Context(), name)
	if name != "ollama/qwen3.5:0.8b" || err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	if got := fmt.Sprint(ollama.sizes); got != "map[plain:3000000000 qwen3.5:0.8b:1]" {
		t.Errorf("Ollama has %s", got)
	}
	if !m.Small() || m.Tiny() || !m.ForcesCalls() || m.Window != 8192 {
		t.Errorf("the profile of a model of 3.1B parameters: %+v", m.Profile)
	}
}

func TestTheOrderOfDefaults(t *testing.T) {
	stopped := http.NotFoundHandler()
	unasked := func(http.ResponseWriter, *http.Request) { t.Error("the library was asked") }
	silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	for _, c := range []struct {
		ollama  http.Handler
		library http.HandlerFunc
		want    string
	}{
		{&fakeOllama{sizes: map[string]int64{"plain": 3e9, "huge": 400e9, "fitting": 3e9, "toy": 1e7}}, unasked, "ollama/fitting"},
		{stopped, smallestOnly, "local/qwen3.5:0.8b"},
		{stopped, http.NotFound, "local/smollm"},
		{&fakeOllama{}, silent, "local/smollm"},
	} {
		if got := defaultOf(t, newSet(t, c.ollama, c.library)); !strings.HasPrefix(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestABadLibraryAddressIsNamed(t *testing.T) {
	s := newSet(t, http.NotFoundHandler(), smallestOnly)
	t.Setenv("USHER_OLLAMA_LIBRARY", "mirror.example/ollama")
	if _, err := s.Choices(t.Context()); err == nil || !strings.Contains(err.Error(), "USHER_OLLAMA_LIBRARY") {
		t.Errorf("got %v", err)
	}
}

func TestASlowServerHoldsUpOnlyItsOwnModel(t *testing.T) {
	asked := make(chan struct{})
	release := make(chan struct{})
	s := newSet(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		close(asked)
		<-release
		fmt.Fprint(w, `{}`)
	}), smallestOnly)
	var slow sync.WaitGroup
	for range 2 {
		slow.Go(func() {
			if _, err := s.Open(t.Context(), "ollama/slow"); err != nil {
				t.Error(err)
			}
		})
	}
	<-asked
	if _, err := s.Open(t.Context(), "openai/other"); err != nil {
		t.Error(err)
	}
	close(release)
	slow.Wait()
}
