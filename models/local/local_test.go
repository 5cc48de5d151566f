//go:build linux

package local

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/ollama/ollama/api"
)

// TestMain lets the test binary stand in for Ollama, and for an usher that gets killed.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "serve":
		fakeOllama()
	case "hold":
		server := must(serve(context.Background(), os.Args[0], os.Args[1]))
		fmt.Println(server.URL.Host)
		time.Sleep(time.Minute)
	default:
		m.Run()
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(name, content string) {
	must(0, os.MkdirAll(filepath.Dir(name), 0o700))
	must(0, os.WriteFile(name, []byte(content), 0o700))
}

func fakeOllama() {
	if os.Getenv("OLLAMA_NO_CLOUD") != "1" || os.Getenv("OPENAI_API_KEY") != "" || !strings.HasPrefix(os.Getenv("OLLAMA_HOST"), "127.0.0.1:") {
		panic("not private")
	}
	models := os.Getenv("OLLAMA_MODELS")
	panic(http.ListenAndServe(os.Getenv("OLLAMA_HOST"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var create api.CreateRequest
		if json.NewDecoder(r.Body).Decode(&create) != nil {
			return
		}
		weights := must(os.ReadFile(filepath.Join(models, "blobs", strings.Replace(create.Files["weights"], ":", "-", 1))))
		write(filepath.Join(models, "blobs", "sha256-intermediate"), "large")
		write(filepath.Join(models, "blobs", "sha256-final"), string(weights[:4]))
		write(filepath.Join(models, "manifests/registry.ollama.ai/library", create.Model, "latest"), `{"layers": [{"digest": "sha256:final"}]}`)
		fmt.Fprintln(w, `{"status": "success"}`)
	})))
}

// world is a loopback Hugging Face and release page, and a machine with nothing on its PATH.
type world struct {
	Runtime
	source Source
	bin    string

	mu    sync.Mutex
	files map[string][]byte
	log   []string
	// cut, if set, answers for the weights with so many bytes, and then only with errors.
	cut int
}

func ollamaScript() string { return "#!/bin/sh\nexec " + must(os.Executable()) + " serve\n" }

func newWorld(t *testing.T) *world {
	var archive bytes.Buffer
	compressed := must(zstd.NewWriter(&archive))
	files := tar.NewWriter(compressed)
	must(0, files.WriteHeader(&tar.Header{Name: "bin/ollama", Mode: 0o755, Size: int64(len(ollamaScript()))}))
	must(files.Write([]byte(ollamaScript())))
	must(0, files.WriteHeader(&tar.Header{Name: "lib/libggml.so", Typeflag: tar.TypeSymlink, Linkname: "libggml.so.0"}))
	must(0, files.Close())
	must(0, compressed.Close())
	weights := bytes.Repeat([]byte("tiny"), 5000)
	w := &world{bin: t.TempDir(), files: map[string][]byte{
		"weights": weights, releaseAsset(): archive.Bytes(),
		"sha256sum.txt": fmt.Appendf(nil, "%x  ./%s\n", sha256.Sum256(archive.Bytes()), releaseAsset()),
	}}
	server := httptest.NewServer(w)
	t.Cleanup(server.Close)
	w.source = Source{Name: "tiny", Repo: "a/b", Revision: "r", Files: map[string]string{"weights": fmt.Sprintf("%x", sha256.Sum256(weights))}}
	w.Runtime = Runtime{Dir: t.TempDir(), Releases: server.URL, Progress: func(string, int64, int64) {}}
	t.Setenv("PATH", w.bin)
	t.Setenv("HF_ENDPOINT", server.URL)
	t.Setenv("OPENAI_API_KEY", "secret")
	t.Setenv("OLLAMA_HOST", "localhost:1")
	return w
}

func (w *world) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	name := path.Base(r.URL.Path)
	w.log = append(w.log, strings.TrimSpace(name+" "+r.Header.Get("Range")))
	switch {
	case name != "weights" || w.cut == 0:
		http.ServeContent(rw, r, name, time.Time{}, bytes.NewReader(w.files[name]))
	case r.Header.Get("Range") != "":
		rw.WriteHeader(http.StatusServiceUnavailable)
	default:
		rw.Header().Set("Content-Length", fmt.Sprint(len(w.files[name])))
		_, _ = rw.Write(w.files[name][:w.cut])
	}
}

func (w *world) start(ctx context.Context) error {
	server, err := w.Serve(ctx, w.source)
	if err == nil {
		server.Close()
	}
	return err
}

func TestTwoSetUpsAtOnceDownloadOnceAndLeaveNothingOver(t *testing.T) {
	w := newWorld(t)
	var group sync.WaitGroup
	for range 2 {
		group.Go(func() { must(0, w.start(t.Context())) })
	}
	group.Wait()
	if got, want := strings.Join(w.log, ", "), "sha256sum.txt, "+releaseAsset()+", weights"; got != want {
		t.Errorf("downloads: %s, want %s", got, want)
	}
	blobs := must(os.ReadDir(filepath.Join(w.Dir, "tiny/models/blobs")))
	if len(blobs) != 1 || blobs[0].Name() != "sha256-final" || !w.Has(w.source) {
		t.Errorf("blobs: %v", blobs)
	}
}

func TestAnInterruptedDownloadResumes(t *testing.T) {
	w := newWorld(t)
	w.cut = 7000
	if err := w.start(t.Context()); err == nil || !strings.Contains(err.Error(), "again to resume") || w.Has(w.source) {
		t.Fatalf("first try: %v", err)
	}
	w.cut, w.log = 0, nil
	must(0, w.start(t.Context()))
	if got := strings.Join(w.log, ", "); got != "weights bytes=7000-" {
		t.Errorf("second try: %s", got)
	}
}

func TestAWrongChecksumIsRefusedAndNotKept(t *testing.T) {
	for _, name := range []string{"weights", releaseAsset()} {
		w := newWorld(t)
		w.files[name][9]++
		if err := w.start(t.Context()); err == nil || !strings.Contains(err.Error(), "checksum") {
			t.Errorf("%s: %v", name, err)
		}
		w.files[name][9]--
		must(0, w.start(t.Context()))
	}
}

func TestOllamaComesFromPathThenCondaForge(t *testing.T) {
	w := newWorld(t)
	write(filepath.Join(w.Dir, "script"), ollamaScript())
	write(filepath.Join(w.bin, "mamba"), "#!/bin/sh\nexit 1\n")
	write(filepath.Join(w.bin, "pixi"), `#!/bin/sh
PATH=/usr/bin:/bin; case "$*" in *conda-forge*ollama=*) install -D `+w.Dir+`/script "$PIXI_HOME/envs/ollama/bin/ollama";; esac`)
	if got := must(w.ollama(t.Context())); !strings.HasSuffix(got, "conda/envs/ollama/bin/ollama") || w.log != nil {
		t.Errorf("with pixi: %s, after %v", got, w.log)
	}
	write(filepath.Join(w.bin, "ollama"), ollamaScript())
	if got := must(w.ollama(t.Context())); filepath.Dir(got) != w.bin {
		t.Errorf("with one on PATH: %s", got)
	}
}

func TestTheServerDiesWithUs(t *testing.T) {
	holder := exec.CommandContext(t.Context(), must(os.Executable()), t.TempDir(), "hold")
	output := must(holder.StdoutPipe())
	must(0, holder.Start())
	var address string
	must(fmt.Fscan(output, &address))
	must(0, holder.Process.Kill())
	_ = holder.Wait()
	for range 500 {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err != nil {
			return
		}
		conn.Close()
		time.Sleep(10 * time.Millisecond)
	}
	t.Error("the server outlived a killed usher")
}
