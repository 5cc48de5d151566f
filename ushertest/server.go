package ushertest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"
)

// Server plays a script on loopback as OpenAI, Anthropic, Gemini and Ollama.
// Set its fields before the first request.
type Server struct {
	// URL is the base URL for every provider.
	URL string
	// Window, if set, is the most tokens that a request may have. It is told
	// beforehand only if Announce is set, and with Vague not even in the refusal.
	Window          int
	Announce, Vague bool
	// Key, if set, must come with every request.
	Key string
	// NoTools makes it refuse requests that offer tools.
	NoTools bool
	// Parameters, if set, is the model's size, which it tells as Ollama and llama.cpp do.
	Parameters int64

	tb     testing.TB
	script Script

	mu         sync.Mutex
	requests   []Request
	overflows  int
	missing    bool
	signatures map[string]string
}

// protocol is one provider's way of saying things.
type protocol interface {
	parse(body []byte) (Request, error)
	fail(w http.ResponseWriter, status int, message string)
	overflow(tokens, window int) string
	// stream sends the reply's text, calls pause, and sends the end if that returns true.
	stream(w http.ResponseWriter, reply Reply, tokens int, pause func() bool)
}

// NewServer starts a server that lasts as long as the test, and fails the test on an invalid request.
func NewServer(tb testing.TB, script Script) *Server {
	s := &Server{tb: tb, script: script, signatures: map[string]string{}}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/chat/completions", s.handle(openAI{}))
	mux.Handle("POST /v1/messages", s.handle(anthropic{}))
	mux.Handle("POST /v1beta/models/{model}", s.handle(gemini{}))
	mux.Handle("POST /api/chat", s.handle(ollama{}))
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
	return s.Key == "" || slices.Contains([]string{strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key")}, s.Key)
}

func (s *Server) handle(p protocol) http.HandlerFunc {
	return func(w http.ResponseWriter, hr *http.Request) {
		body, err := io.ReadAll(hr.Body)
		if err != nil {
			return
		}
		r, err := p.parse(body)
		r.Context = hr.Context()
		r.Body = string(body)
		status, message := s.admit(p, r, err)
		if !s.authorized(hr) {
			status = http.StatusUnauthorized
			message = "Incorrect API key provided: " + hr.Header.Get("Authorization")
		}
		reply := Reply{Status: status, Text: message}
		if status == 0 {
			reply = s.script(r)
		}
		if reply.Status != 0 {
			w.Header().Set("Retry-After", reply.RetryAfter)
			p.fail(w, reply.Status, reply.Text)
			return
		}
		s.sign(reply.Calls)
		p.stream(w, reply, r.Tokens(), func() bool {
			if reply.Hang {
				<-hr.Context().Done()
			}
			return !reply.Hang && !reply.Cut
		})
	}
}

// admit returns the status and message with which to refuse a request, or 0.
func (s *Server) admit(p protocol, r Request, err error) (int, string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		err = r.Validate()
	}
	for _, m := range r.Messages {
		for _, c := range m.Calls {
			if want := s.signatures[c.Name]; c.Signature != want {
				err = fmt.Errorf("the call of %s has the signature %q and not %q", c.Name, c.Signature, want)
			}
		}
	}
	switch {
	case err != nil:
		s.tb.Errorf("invalid request: %v\n%.2000s", err, r.Body)
		return http.StatusBadRequest, err.Error()
	case s.NoTools && len(r.Tools) > 0:
		return http.StatusBadRequest, "this model does not support tools"
	case s.Window > 0 && r.Tokens() > s.Window:
		s.overflows++
		if s.Vague {
			return http.StatusBadRequest, "the input exceeds the context window"
		}
		return http.StatusBadRequest, p.overflow(r.Tokens(), s.Window)
	}
	s.requests = append(s.requests, r)
	return 0, ""
}

func (s *Server) sign(calls []Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range calls {
		s.signatures[c.Name] = c.Signature
	}
}

func (s *Server) describeModels(mux *http.ServeMux) {
	describe := func(pattern, format string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			window := 0
			if s.Announce {
				window = s.Window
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

func (s *Server) show(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.missing {
		ollama{}.fail(w, http.StatusNotFound, "model 'test' not found")
		return
	}
	capabilities := `["completion", "thinking", "tools"]`
	window := 131072
	if s.NoTools {
		capabilities = `["completion"]`
	}
	if s.Announce {
		window = s.Window
	}
	fmt.Fprintf(w, `{"capabilities": %s, "model_info": {"general.architecture": "llama", "llama.context_length": %d, "general.parameter_count": %d}}`,
		capabilities, window, s.Parameters)
}

func (s *Server) pull(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintln(w, `{"status": "pulling manifest"}`)
	var in struct{ Model string }
	if json.NewDecoder(r.Body).Decode(&in) != nil || in.Model != "test" && !strings.HasSuffix(in.Model, "/library/test:latest") {
		fmt.Fprintln(w, `{"error": "pull model manifest: file does not exist"}`)
		return
	}
	for _, done := range []int{0, 1 << 20, 2 << 20} {
		fmt.Fprintf(w, `{"status": "pulling 0a1b", "digest": "sha256:0a1b", "total": %d, "completed": %d}`+"\n", 2<<20, done)
	}
	fmt.Fprintln(w, `{"status": "success"}`)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.missing = false
}
