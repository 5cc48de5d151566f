package tools

import (
	"github.com/usher/usher/internal/fetch"

	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/usher/usher/internal/tether"
	"github.com/usher/usher/internal/text"
)

const (
	// startFor is long enough for npx to download a server.
	startFor = time.Minute
	// restFor keeps a server that hangs as it starts from holding up every turn.
	restFor = 30 * time.Second
)

// MCPConfig is one entry of mcpServers: a Command to start, or the URL of an HTTP server.
type MCPConfig struct {
	Command string   `yaml:"command"`
	Args    []string `yaml:"args"`
	// Env is all that the program gets, beside PATH and HOME.
	Env map[string]string `yaml:"env"`
	Dir string            `yaml:"cwd"`

	URL     string            `yaml:"url"`
	Headers map[string]string `yaml:"headers"`
	// SSE chooses the transport that came before streamable HTTP.
	SSE bool `yaml:"-"`
}

// MCPServer is started or connected to on first use, and again after it has gone. It is safe for concurrent use.
type MCPServer struct {
	server
	config func() (MCPConfig, error)
	// turn is held while the fields below are used, and can be waited for with a context.
	turn    chan struct{}
	current *connection
	err     error
	retryAt time.Time
	closed  bool
}

// NewMCPServer starts nothing yet. Config is asked at each start, so it may look up secrets then.
func NewMCPServer(name string, config func() (MCPConfig, error)) (*MCPServer, error) {
	if err := checkServerName(name); err != nil {
		return nil, err
	}
	s := &MCPServer{config: config, turn: make(chan struct{}, 1)}
	s.server = server{kind: "MCP server", name: name, list: s.listTools}
	return s, nil
}

// Close stops the server for good.
func (s *MCPServer) Close() {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.closed = true
	if s.current != nil {
		s.current.end()
	}
}

func (s *MCPServer) connection(ctx context.Context) (*connection, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.closed {
		return nil, errors.New("it has been stopped")
	}
	if s.current != nil {
		select {
		case <-s.current.gone:
		default:
			return s.current, nil
		}
	}
	if time.Now().Before(s.retryAt) {
		return nil, s.err
	}
	starting, cancel := context.WithTimeout(ctx, startFor)
	defer cancel()
	s.current, s.err = s.connect(starting)
	if s.err != nil && ctx.Err() == nil && starting.Err() != nil {
		s.err = fmt.Errorf("it did not answer in %s", startFor)
		s.retryAt = time.Now().Add(restFor)
	}
	return s.current, s.err
}

func (s *MCPServer) connect(ctx context.Context) (*connection, error) {
	config, err := s.config()
	if err != nil {
		return nil, err
	}
	web := fetch.ClientFor(config.URL, config.Headers)
	var transport mcp.Transport = &mcp.StreamableClientTransport{Endpoint: config.URL, HTTPClient: web, MaxRetries: -1, DisableStandaloneSSE: true}
	if config.SSE {
		transport = &mcp.SSEClientTransport{Endpoint: config.URL, HTTPClient: web}
	}
	stop := func() string { return "" }
	if config.Command != "" {
		transport, stop, err = config.start()
		if err != nil {
			return nil, err
		}
	}
	c := &connection{gone: make(chan struct{})}
	client := mcp.NewClient(&mcp.Implementation{Name: "usher", Version: "1"}, &mcp.ClientOptions{
		Capabilities:           &mcp.ClientCapabilities{},
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { c.changed.Store(true) },
	})
	c.ClientSession, err = client.Connect(ctx, transport, nil)
	if err != nil {
		return nil, errors.New(cmp.Or(stop(), fetch.Plainly(err).Error()))
	}
	c.end = sync.OnceFunc(func() {
		close(c.gone)
		stop() // first, since closing waits for the calls under way
		_ = c.Close()
	})
	go func() {
		_ = c.Wait()
		c.end()
	}()
	// On older versions of MCP, an HTTP server tells of changes on a stream of their own. usher opens none, since a break in it ends the session.
	capabilities := c.InitializeResult().Capabilities
	c.unheard = config.Command == "" && !config.SSE && !c.stateless() && capabilities != nil && capabilities.Tools != nil && capabilities.Tools.ListChanged
	return c, nil
}

// tools returns what the server has now. If its session has gone, it is asked once more on a new one.
func (s *MCPServer) tools(ctx context.Context) ([]*mcp.Tool, error) {
	for first := true; ; first = false {
		c, err := s.connection(ctx)
		if err != nil {
			return nil, err
		}
		listed, err := c.tools(ctx)
		if err == nil || ctx.Err() != nil || c.answers(ctx) || !first {
			return listed, err
		}
	}
}

// start runs the command. Stop ends it, and returns the last that it wrote to stderr.
func (c MCPConfig) start() (_ mcp.Transport, stop func() string, err error) {
	cmd := exec.Command(c.Command, c.Args...)
	var complaints tail
	cmd.Dir = c.Dir
	cmd.Env = c.environment()
	cmd.Stderr = &complaints
	cmd.WaitDelay = time.Second
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	if err := cmp.Or(errIn, errOut); err != nil {
		return nil, nil, err
	}
	kill, err := tether.Start(cmd)
	if err != nil {
		return nil, nil, err
	}
	return &mcp.IOTransport{Reader: io.NopCloser(&jsonLines{lines: bufio.NewReader(out)}), Writer: in}, func() string {
		_ = in.Close() // which asks it to leave
		impatience := time.AfterFunc(time.Second, kill)
		_ = cmd.Wait()
		impatience.Stop()
		kill() // its children
		return text.Line(string(complaints), 400)
	}, nil
}

func (c MCPConfig) environment() (env []string) {
	needed := []string{"PATH", "HOME"} // or npx and uvx would not run
	if runtime.GOOS == "windows" {
		needed = []string{"PATH", "PATHEXT", "SYSTEMROOT", "COMSPEC", "TEMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA"}
	}
	for _, name := range needed {
		env = append(env, name+"="+os.Getenv(name))
	}
	for name, value := range c.Env {
		env = append(env, name+"="+value)
	}
	return env
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = []byte(text.Tail(string(*t)+string(p), 400))
	return len(p), nil
}

// jsonLines leaves out the banners and logs that servers print among their messages.
type jsonLines struct {
	lines *bufio.Reader
	rest  []byte
}

func (j *jsonLines) Read(p []byte) (n int, err error) {
	for len(j.rest) == 0 {
		j.rest, err = j.lines.ReadBytes('\n')
		if err != nil {
			return 0, err
		}
		if !bytes.HasPrefix(j.rest, []byte("{")) || !bytes.Contains(j.rest, []byte(`"jsonrpc"`)) {
			j.rest = nil
		}
	}
	n = copy(p, j.rest)
	j.rest = j.rest[n:]
	return n, nil
}
