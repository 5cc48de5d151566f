package local

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ollama/ollama/api"

	"github.com/usher/usher/internal/tether"
	"github.com/usher/usher/internal/text"
)

// Server is a private Ollama on loopback. It ends with this process, however that ends.
type Server struct {
	URL    *url.URL
	stop   func()
	exited chan struct{}
}

// Close stops the server and waits for it.
func (s *Server) Close() {
	s.stop()
	<-s.exited
}

func (s *Server) client() *api.Client { return api.NewClient(s.URL, http.DefaultClient) }

// serve starts program with its models, keys and log in dir.
func serve(ctx context.Context, program, dir string) (*Server, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	address, err := freeAddress(ctx)
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, "ollama.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	// The user's own settings could open it to the network, and their keys are none of its business.
	env := slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return strings.HasPrefix(name, "OLLAMA_") || strings.HasSuffix(name, "_KEY") || strings.HasSuffix(name, "_TOKEN")
	})
	env = append(env, "HOME="+dir, "USERPROFILE="+dir, "OLLAMA_HOST="+address, "OLLAMA_MODELS="+filepath.Join(dir, "models"),
		"OLLAMA_NO_CLOUD=1", "OLLAMA_NOPRUNE=1", "OLLAMA_KEEP_ALIVE=30m")
	cmd := exec.Command(program, "serve")
	cmd.Env = env
	cmd.Stdout = log
	cmd.Stderr = log
	stop, err := tether.Start(cmd)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", program, err)
	}
	s := &Server{URL: &url.URL{Scheme: "http", Host: address}, stop: stop, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(s.exited)
	}()
	if err := s.await(ctx, log.Name()); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func freeAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func (s *Server) await(ctx context.Context, log string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*time.Minute, fmt.Errorf("ollama did not start in two minutes; see %s", log))
	defer cancel()
	for s.client().Heartbeat(ctx) != nil {
		select {
		case <-s.exited:
			output, _ := os.ReadFile(log) // only for the message
			return fmt.Errorf("ollama stopped as it started: %s; see %s", text.Line(text.Tail(string(output), 200), 200), log)
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}
