package ushertest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"
)

// Server plays a script on loopback as OpenAI, Azure, Anthropic, Gemini and Ollama.
// Set its fields before the first request.
type Server struct {
	// URL is the base URL for every provider. With /responses after it, openai/… uses the Responses API.
	URL string
	// Window, if set, is the most tokens that a request may have. It is told
	// beforehand only if Announce is set, and with Vague not even in the refusal.
	Window          int
	Announce, Vague bool
	// Key, if set, must come with every request.
	Key string
	// NoTools makes it refuse requests that offer tools.
	NoTools bool
	// NoImages makes it refuse requests that have images.
	NoImages bool
	// Parameters, if set, is the model's size, which it tells as Ollama and llama.cpp do.
	Parameters int64
	// ReadRate, if set, is how many tokens a second it claims to have read, in Ollama's protocol. It takes no longer for that.
	ReadRate int
	// Thinks has it sign each reply that has calls, as a reasoning model does, and hold requests to the provider's rule for signatures.
	Thinks bool
	// Refuses lists what the model lacks, by paths in a request's JSON, such as "temperature" or "reasoning.effort=none".
	Refuses []string
	// Dialect is that of its chat completions.
	Dialect Dialect
	// Whole and NoResponses are gateways' ways: a reply in one JSON body, and no Responses API.
	Whole, NoResponses bool

	tb     testing.TB
	script Script

	mu        sync.Mutex
	requests  []Request
	overflows int
	missing   bool
	unlisted  atomic.Bool
	refusals  []string
	// issued has each signed call by its ID.
	issued map[string]issue
	calls  int
	cache  cache
}

// NewServer starts a server that lasts as long as the test, and fails the test on an invalid request.
func NewServer(tb testing.TB, script Script) *Server {
	s := &Server{tb: tb, script: script, issued: map[string]issue{}, cache: cache{}}
	always := func(p protocol) http.HandlerFunc { return s.handle(func(*http.Request) protocol { return p }) }
	mux := http.NewServeMux()
	mux.Handle("POST /v1/chat/completions", s.handle(func(*http.Request) protocol { return chat{s.Dialect} }))
	mux.Handle("POST /v1/responses", s.handle(func(*http.Request) protocol {
		if s.NoResponses {
			return nil
		}
		return responses{}
	}))
	mux.Handle("POST /openai/v1/chat/completions", always(chat{azure}))
	mux.Handle("POST /openai/deployments/{name}/chat/completions", s.handle(func(r *http.Request) protocol {
		if r.URL.Query().Get("api-version") == "" {
			return nil
		}
		return chat{azure}
	}))
	mux.Handle("POST /v1/messages", s.handle(func(r *http.Request) protocol { return anthropic{r.Header.Get("Anthropic-Version")} }))
	mux.Handle("POST /v1beta/models/{model}", always(gemini{}))
	mux.Handle("POST /v1/models/{model}", s.handle(func(r *http.Request) protocol {
		if strings.Contains(r.PathValue("model"), "-latest") { // only v1beta has these aliases
			return nil
		}
		return gemini{}
	}))
	mux.Handle("POST /api/chat", always(ollama{}))
	s.describeModels(mux)
	server := httptest.NewServer(mux)
	tb.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL + "/v1"
	return s
}

// Requests returns the requests that reached the script.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Remove makes Ollama lack the model until it has been pulled.
func (s *Server) Remove() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.missing = true
}

// HideModels makes it a gateway that has no list of models.
func (s *Server) HideModels() { s.unlisted.Store(true) }

// Overflows counts the requests that were refused for their size.
func (s *Server) Overflows() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.overflows
}

// Tokens is the server's count: four bytes of ASCII to a token, and a token for each other byte.
func (r Request) Tokens() int {
	quarters := 0
	for _, b := range []byte(r.Text()) {
		quarters++
		if b >= utf8.RuneSelf {
			quarters += 3
		}
	}
	return quarters/4 + 4*len(r.Messages) + 30*len(r.Tools)
}

func (s *Server) authorized(r *http.Request) bool {
	if strings.HasPrefix(r.URL.Path, "/openai/") {
		return r.Header.Get("Api-Key") == s.Key
	}
	given := []string{strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key")}
	return s.Key == "" || slices.Contains(given, s.Key)
}

// Refusals returns the messages of the requests that were refused for what the model lacks.
func (s *Server) Refusals() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.refusals)
}

// handle takes a function, since the server's fields are set after it has started.
func (s *Server) handle(protocolFor func(*http.Request) protocol) http.HandlerFunc {
	return func(w http.ResponseWriter, hr *http.Request) {
		p := protocolFor(hr)
		if p == nil {
			chat{}.fail(w, http.StatusNotFound, "Resource not found")
			return
		}
		body, err := io.ReadAll(hr.Body)
		if err != nil {
			return
		}
		if !s.authorized(hr) {
			p.fail(w, http.StatusUnauthorized, "Incorrect API key provided: "+hr.Header.Get("Authorization"))
			return
		}
		r, err := p.parse(body)
		schema, errSchema := heldTo(body)
		r.Schema = schema
		r.Context = hr.Context()
		r.Body = string(body)
		reply, err := s.admit(p, &r, cmp.Or(err, errSchema))
		if err != nil {
			p.fail(w, http.StatusBadRequest, err.Error())
			return
		}
		reply.Reply = s.script(r.Request)
		if reply.Status != 0 {
			w.Header().Set("Retry-After", reply.RetryAfter)
			p.fail(w, reply.Status, reply.Text)
			return
		}
		reply.Reply = s.sign(r, reply.Reply)
		reply.pause = func() bool {
			if reply.Hang {
				<-hr.Context().Done()
			}
			return !reply.Hang && !reply.Cut
		}
		p.stream(w, reply)
	}
}

// admit returns a reply that has only its counts, or the error with which to refuse the request.
func (s *Server) admit(p protocol, r *incoming, unreadable error) (outgoing, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := cmp.Or(unreadable, r.Validate(), s.checkSignatures(p, *r)); err != nil {
		s.tb.Errorf("invalid request: %v\n%.2000s", err, r.Body)
		return outgoing{}, err
	}
	if refusal := s.refusal(p, *r); refusal != "" {
		s.refusals = append(s.refusals, refusal)
		return outgoing{}, errors.New(refusal)
	}
	size := r.Tokens()
	if _, isChat := p.(chat); isChat { // the limit on the reply counts too
		limit, _ := strconv.Atoi(r.Parameter("max_tokens"))
		size += limit
	}
	if s.Window > 0 && size > s.Window {
		s.overflows++
		if s.Vague {
			return outgoing{}, errors.New("the input exceeds the context window")
		}
		return outgoing{}, errors.New(p.overflow(size, s.Window))
	}
	reply := outgoing{tokens: r.Tokens(), whole: s.Whole, ctx: r.Context}
	if s.ReadRate > 0 {
		reply.readTime = time.Duration(reply.tokens) * time.Second / time.Duration(s.ReadRate)
	}
	reply.cached, reply.written = s.cache.use(p.caching(), *r)
	r.Cached = reply.cached
	s.requests = append(s.requests, r.Request)
	return reply, nil
}

// refusal returns the provider's words for what a request has and the model lacks, or "".
func (s *Server) refusal(p protocol, r incoming) string {
	if s.NoTools && len(r.Tools) > 0 {
		return "this model does not support tools"
	}
	if s.NoImages && r.Images() != nil {
		return "Invalid content type. image_url is only supported by certain models."
	}
	for _, refused := range s.Refuses {
		parameter, value, _ := strings.Cut(refused, "=")
		if given := r.Parameter(parameter); given != "" && (value == "" || value == given) {
			return p.refusal(parameter, value)
		}
	}
	if c, ok := p.(chat); ok {
		return c.dialectRefusal(r)
	}
	return ""
}

func (s *Server) describeModels(mux *http.ServeMux) {
	describe := func(pattern, format string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			window := 0
			if s.Announce {
				window = s.Window
			}
			if s.unlisted.Load() {
				http.NotFound(w, r)
				return
			}
			if !s.authorized(r) {
				w.WriteHeader(http.StatusUnauthorized)
			}
			fmt.Fprintf(w, format, window, s.Parameters)
		})
	}
	describe("GET /v1/models", `{"data": [{"id": "test", "max_model_len": %d, "meta": {"n_params": %d}}]}`)
	describe("GET /v1/models/{model}", `{"max_input_tokens": %[1]d}`)
	describe("GET /v1beta/models/{model}", `{"inputTokenLimit": %[1]d}`)
	mux.HandleFunc("GET /api/tags", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"models": [{"name": "far:cloud", "remote_host": "https://cloud.example"}, {"name": "test"}]}`)
	})
	mux.HandleFunc("POST /api/show", s.show)
	mux.HandleFunc("POST /api/pull", s.pull)
	mux.HandleFunc("POST /api/copy", func(http.ResponseWriter, *http.Request) {})
}
