package tools

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
)

var validServerName = lazy.Regexp(`^[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*$`)

// server is what MCP servers and APIs have in common.
type server struct {
	// kind is what messages call it.
	kind, name string
	// list returns all its tools.
	list     func(context.Context) ([]ai.Tool, error)
	expected []string
}

func checkServerName(name string) error {
	if !validServerName().MatchString(name) || len(name) > 40 {
		return fmt.Errorf("%q cannot be a server's name: a name has up to 40 letters and digits, with single - or _ between", name)
	}
	return nil
}

// Set implements [Server].
func (s *server) Set(pattern string) Set { return serverSet{s, s.name + "/" + pattern} }

// Expect implements [Server].
func (s *server) Expect(pattern string) { s.expected = append(s.expected, pattern) }

type serverSet struct {
	server  *server
	pattern string
}

func (s serverSet) Name() string { return s.pattern }

func (s serverSet) Tools(ctx context.Context) ([]ai.Tool, error) {
	all, err := s.server.list(ctx)
	if err != nil {
		return nil, fmt.Errorf("the %s %s is not available: %w", s.server.kind, s.server.name, err)
	}
	// A misspelt name must not leave a tool unguarded.
	for _, pattern := range append(slices.Clone(s.server.expected), s.pattern) {
		if strings.HasSuffix(pattern, "/*") || slices.ContainsFunc(all, func(t ai.Tool) bool { return matches(pattern, t.Name()) }) {
			continue
		}
		names := Names(all)
		for i, name := range names {
			names[i] = strings.TrimPrefix(name, qualify(s.server.name, ""))
		}
		_, name, _ := strings.Cut(pattern, "/")
		return nil, fmt.Errorf("the %s %s has no tool %q (%s)", s.server.kind, s.server.name, name, text.Hint(name, names))
	}
	return slices.DeleteFunc(slices.Clone(all), func(t ai.Tool) bool { return !matches(s.pattern, t.Name()) }), nil
}

var notInName = lazy.Regexp(`[^A-Za-z0-9_-]`)

// qualify names a server's tool as every provider allows.
func qualify(server, tool string) string {
	name := server + "__" + notInName().ReplaceAllString(tool, "_")
	if len(name) > 64 || notInName().MatchString(tool) { // and still unlike any other's
		name = fmt.Sprintf("%.57s_%.3x", name, sha256.Sum256([]byte(tool)))
	}
	return name
}

// remoteTool has a server's schema, which is the server's to apply.
type remoteTool struct {
	ai.Tool
	// schema is asked only when the tool is offered or called, since an API may have thousands.
	schema func() map[string]any
}

// newRemoteTool returns a tool whose function gets the arguments exactly as the model wrote them.
func newRemoteTool(name, description string, schema func() map[string]any, run func(ctx context.Context, arguments any) (*ai.MultipartToolResponse, error)) ai.Tool {
	return remoteTool{schema: schema, Tool: ai.NewMultipartTool(name, description, func(ctx *ai.ToolContext, arguments any) (*ai.MultipartToolResponse, error) {
		if exact := ctx.Value(argumentsKey{}); exact != nil {
			arguments = exact
		}
		return run(ctx, arguments)
	})}
}

func (t remoteTool) Definition() *ai.ToolDefinition {
	return &ai.ToolDefinition{Name: t.Name(), Description: t.Tool.Definition().Description, InputSchema: t.schema()}
}

// argumentsKey carries a call's arguments past Genkit, which would round their numbers and drop their nulls.
type argumentsKey struct{}

func (t remoteTool) RunRawMultipart(ctx context.Context, input any) (*ai.MultipartToolResponse, error) {
	return t.Tool.RunRawMultipart(context.WithValue(ctx, argumentsKey{}, input), input)
}
