package ushertest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

type ollama struct{}

func (ollama) parse(body []byte) (incoming, error) {
	var in struct {
		Model    string
		Tools    []functionTool
		Truncate *bool
		Options  struct {
			Window int `json:"num_ctx"`
		}
		Messages []struct {
			Role, Content string
			Images        [][]byte
			Tool          string `json:"tool_name"`
			Calls         []struct {
				Function struct {
					Name      string
					Arguments json.RawMessage
				}
			} `json:"tool_calls"`
		}
	}
	err := json.Unmarshal(body, &in)
	if err == nil && (in.Options.Window == 0 || in.Truncate == nil || *in.Truncate) {
		err = errors.New("the server would silently drop what does not fit")
	}
	r := incoming{Model: in.Model, Tools: namesOf(in.Tools)}
	for _, m := range in.Messages {
		message := Message{Role: m.Role, Text: m.Content, Images: m.Images, CallID: m.Tool}
		for _, c := range m.Calls {
			message.Calls = append(message.Calls, Call{ID: c.Function.Name, Name: c.Function.Name, Arguments: string(c.Function.Arguments)})
		}
		r.Messages = append(r.Messages, message)
	}
	return r, err
}

func (ollama) fail(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	send(w, `{"error": %v}`, message)
}

func (ollama) overflow(int, int) string { return "the input length exceeds the context length" }

func (ollama) refusal(parameter, _ string) string {
	return parameter + " is not supported by this model"
}

func (ollama) caching() caching { return byPrefix }

func (ollama) checkSignature(signedCall) error { return nil }

func (ollama) stream(w http.ResponseWriter, r outgoing) {
	message := func(format string, values ...any) {
		send(w, `{"message": {"role": "assistant", `+format+"}}\n", values...)
	}
	message(`"thinking": %v`, r.Reasoning)
	for piece := range r.text {
		message(`"content": %v`, piece)
	}
	if !r.pause() {
		return
	}
	for _, c := range r.Calls {
		message(`"tool_calls": [{"function": {"name": %v, "arguments": %v}}]`, c.Name, object(c.Arguments))
	}
	send(w, `{"done": true, "done_reason": %v, "prompt_eval_count": %v, "prompt_eval_duration": %v, "eval_count": 7}`+"\n",
		finish(r.Reply, "stop", "length"), r.tokens, r.readTime)
}

func (s *Server) show(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.missing {
		ollama{}.fail(w, http.StatusNotFound, "model 'test' not found")
		return
	}
	capabilities := []string{"completion"}
	window := 131072
	if !s.NoTools {
		capabilities = append(capabilities, "thinking", "tools")
	}
	if !s.NoImages {
		capabilities = append(capabilities, "vision")
	}
	if s.Announce {
		window = s.Window
	}
	fmt.Fprintf(w, `{"capabilities": %s, "model_info": {"general.architecture": "llama", "llama.context_length": %d, "general.parameter_count": %d}}`,
		toJSON(capabilities), window, s.Parameters)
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
