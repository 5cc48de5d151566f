//go:build realmodel && unix

package cmd

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/models/local"
	"github.com/usher/usher/supervisor/turn"
)

// converse holds a chat with a real model, which it sets up in the user's cache if need be.
func converse(tb testing.TB, messages []string, args ...string) (records []turn.Record) {
	cmd := exec.CommandContext(tb.Context(), "usher", append(args, "chat", "--json")...)
	cmd.Env = append(os.Environ(), "USHER_HOME="+tb.TempDir())
	cmd.Stdin = strings.NewReader(strings.Join(messages, "\n"))
	cmd.Stderr = tb.Output()
	must(0, text.JSONLines("output", bytes.NewReader(must(cmd.Output())), func(_ int, r turn.Record) error {
		if r.Status != turn.OK {
			tb.Fatalf("%s: %s", r.Input, r.Error)
		}
		records = append(records, r)
		return nil
	}))
	return records
}

func checkConversation(t *testing.T, args ...string) []turn.Record {
	turns := []struct {
		message, agent, text string
		calls                int
	}{
		{"my name is Xavi", "general", "", 1},
		{"what is my name?", "general", "Xavi", 1},
		{"what time is it in Tokyo?", "time", "Tokyo", 0},
		{"summarize our chat", "summarizer", "", 1},
	}
	var messages []string
	for _, want := range turns {
		messages = append(messages, want.message)
	}
	records := converse(t, messages, args...)
	for i, want := range turns {
		r := records[i]
		t.Logf("%s\n%s: %s", r.Input, r.Agent(), r.Text())
		if r.Agent() != want.agent || !strings.Contains(r.Text(), want.text) || r.Usage.Calls != want.calls {
			t.Errorf("want %q from %s, in %d calls", want.text, want.agent, want.calls)
		}
	}
	return records
}

func TestRealStarter(t *testing.T) { checkConversation(t, "--model", "local/smollm2") }

func serveSmolLM2(t *testing.T) *local.Server {
	runtime := local.Runtime{Dir: findDirs().cache, Progress: func(string, int64, int64) {}}
	server := must(runtime.Serve(t.Context(), local.SmolLM2()))
	t.Cleanup(server.Close)
	return server
}

func TestRealOllama(t *testing.T) {
	checkConversation(t, "--model", "ollama/smollm2", "--base-url", serveSmolLM2(t).URL.String())
}

// The library is a loopback one that has SmolLM2 under the name of the model that suits any machine.
func TestRealOllamaPullsTheDefaultFromTheLibrary(t *testing.T) {
	serveSmolLM2(t).Close()
	cache := findDirs().cache
	store := filepath.Join(cache, "smollm2", "models")
	// Like the real library, it redirects a blob's download to another host.
	files := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(store, "blobs"))))
	defer files.Close()
	mux := http.NewServeMux()
	mux.HandleFunc("/v2/library/qwen3.5/manifests/0.8b", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, filepath.Join(store, "manifests", "registry.ollama.ai", "library", "smollm2", "latest"))
	})
	mux.HandleFunc("/v2/library/qwen3.5/blobs/{digest}", func(w http.ResponseWriter, r *http.Request) {
		address := strings.Replace(files.URL, "127.0.0.1", "localhost", 1) + "/" + strings.Replace(r.PathValue("digest"), ":", "-", 1)
		http.Redirect(w, r, address, http.StatusTemporaryRedirect)
	})
	library := httptest.NewServer(mux)
	defer library.Close()

	// The new cache shares the Ollama program and the encoder with the user's.
	fresh := filepath.Join(t.TempDir(), "usher")
	must(0, os.Mkdir(fresh, 0o700))
	for _, shared := range append(must(filepath.Glob(filepath.Join(cache, "ollama-*"))), filepath.Join(cache, "encoders")) {
		must(0, os.Symlink(shared, filepath.Join(fresh, filepath.Base(shared))))
	}
	t.Setenv("XDG_CACHE_HOME", filepath.Dir(fresh))
	t.Setenv("USHER_OLLAMA_LIBRARY", library.URL)
	t.Setenv("OLLAMA_HOST", files.URL) // no Ollama of the user's is running there
	records := checkConversation(t)
	if model := turn.Calls(records[0].Steps)[0].Name; model != "local/qwen3.5:0.8b" {
		t.Errorf("the default model is %s", model)
	}
}

// BenchmarkRealMemory states two facts at turns 2 and 3, corrects one at turn
// 25, and asks for them at turns 60 and 61, with a window of 4,096 tokens.
func BenchmarkRealMemory(b *testing.B) {
	topics := strings.Fields("volcanoes chess coffee bridges owls jazz glaciers paper bees Rome magnets rice comets cotton tides lenses wolves salt kites")
	var messages []string
	for i := range 59 {
		messages = append(messages, fmt.Sprintf("Give me one %s fact about %s.", []string{"short", "surprising", "useful", "historical"}[i/len(topics)], topics[i%len(topics)]))
	}
	messages[1] = "My sister's name is Ottoline."
	messages[2] = "My locker number is 417."
	messages[24] = "Correction: my locker number is now 902."
	records := converse(b, append(messages, "What is my sister's name?", "What is my locker number?"), "--model", "local/smollm2", "--context-tokens", "4096")
	for i, want := range []string{"Ottoline", "902"} {
		r := records[59+i]
		b.Logf("turn %d, %.0f ms to the first token, view %+v\n%s\n%s", r.Turn, r.FirstTokenMS, turn.Calls(r.Steps)[0].View, r.Input, r.Text())
		if !strings.Contains(r.Text(), want) {
			b.Errorf("want %s", want)
		}
	}
}

func TestRealStarterAnswersInJSON(t *testing.T) {
	const written = `{"type": "object", "properties": {"city": {"type": "string"}, "nights": {"type": "integer"}}, "required": ["city", "nights"]}`
	file := filepath.Join(t.TempDir(), "stay.json")
	must(0, os.WriteFile(file, []byte(written), 0o600))
	records := converse(t, []string{"@general I need a hotel in Porto for 3 nights"}, "--model", "local/smollm2", "--schema="+file)
	if output := string(records[0].Output); !strings.Contains(output, `"city":"Porto`) || !strings.Contains(output, `"nights":3`) {
		t.Errorf("got %s", output)
	}
}
