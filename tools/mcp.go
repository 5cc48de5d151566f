package tools

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/firebase/genkit/go/ai"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/usher/usher/internal/dataurl"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/knowledge/picture"
)

// callFor bounds one call of an MCP tool.
const callFor = 10 * time.Minute

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// qualify names a server's tool as every provider allows.
func qualify(server, tool string) string {
	name := server + "__" + notInName.ReplaceAllString(tool, "_")
	if len(name) > 64 || notInName.MatchString(tool) { // and still unlike any other's
		name = fmt.Sprintf("%.57s_%.3x", name, sha256.Sum256([]byte(tool)))
	}
	return name
}

// Set returns one of the server's tools, or with "*" all, for an agent.
func (s *MCPServer) Set(tool string) Set { return mcpSet{s, s.name + "/" + tool} }

type mcpSet struct {
	server  *MCPServer
	pattern string
}

func (s mcpSet) Name() string { return s.pattern }

func (s mcpSet) Tools(ctx context.Context) ([]ai.Tool, error) {
	listed, err := s.server.tools(ctx)
	if err != nil {
		return nil, fmt.Errorf("the MCP server %s is not available: %w", s.server.name, err)
	}
	var all []ai.Tool
	var names []string
	for _, tool := range listed {
		all = append(all, s.server.toolOf(tool))
		names = append(names, tool.Name)
	}
	// A misspelt name must not leave a tool unguarded.
	for _, pattern := range append(slices.Clone(s.server.Named), s.pattern) {
		if !strings.HasSuffix(pattern, "/*") && !slices.ContainsFunc(all, func(t ai.Tool) bool { return matches(pattern, t.Name()) }) {
			_, name, _ := strings.Cut(pattern, "/")
			return nil, fmt.Errorf("the MCP server %s has no tool %q (%s)", s.server.name, name, text.Hint(name, names))
		}
	}
	return slices.DeleteFunc(all, func(t ai.Tool) bool { return !matches(s.pattern, t.Name()) }), nil
}

// mcpTool has the server's schema, which is the server's to apply.
type mcpTool struct {
	ai.Tool
	schema map[string]any
}

func (t mcpTool) Definition() *ai.ToolDefinition {
	return &ai.ToolDefinition{Name: t.Name(), Description: t.Tool.Definition().Description, InputSchema: t.schema}
}

// argumentsKey carries a call's arguments past Genkit, which would round their numbers and drop their nulls.
type argumentsKey struct{}

func (t mcpTool) RunRawMultipart(ctx context.Context, input any) (*ai.MultipartToolResponse, error) {
	return t.Tool.RunRawMultipart(context.WithValue(ctx, argumentsKey{}, input), input)
}

func (s *MCPServer) toolOf(t *mcp.Tool) ai.Tool {
	harmless := t.Annotations != nil && t.Annotations.ReadOnlyHint
	schema, _ := t.InputSchema.(map[string]any)
	tool := mcpTool{ai.NewMultipartTool(qualify(s.name, t.Name), t.Description, func(ctx *ai.ToolContext, arguments any) (*ai.MultipartToolResponse, error) {
		if exact := ctx.Value(argumentsKey{}); exact != nil {
			arguments = exact
		}
		return s.call(ctx, &mcp.CallToolParams{Name: t.Name, Arguments: arguments, Meta: mcp.Meta{"usher/user": CallerOf(ctx).User}}, harmless)
	}), schema}
	if harmless {
		return ReadOnly(tool)
	}
	return tool
}

// call is made again on a new connection only if it cannot have had an effect.
func (s *MCPServer) call(ctx context.Context, params *mcp.CallToolParams, harmless bool) (*ai.MultipartToolResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, callFor)
	defer cancel()
	for first := true; ; first = false {
		c, err := s.connection(ctx)
		if err != nil {
			return nil, fmt.Errorf("the server is not available: %w", err)
		}
		result, err := c.CallTool(ctx, params)
		switch {
		case err == nil && result.IsError:
			return nil, errors.New(cmp.Or(textOf(result), "the tool failed"))
		case err == nil:
			return &ai.MultipartToolResponse{Output: textOf(result), Content: imagesOf(result)}, nil
		case ctx.Err() == nil && c.answers(ctx):
			return nil, plainly(err)
		case ctx.Err() != nil || !first || !harmless && !errors.Is(err, mcp.ErrSessionMissing):
			return nil, fmt.Errorf("the server did not answer, so it is unknown whether the call took effect: %w", plainly(err))
		}
	}
}

func imagesOf(result *mcp.CallToolResult) (images []*ai.Part) {
	for _, content := range result.Content {
		switch c := content.(type) {
		case *mcp.ImageContent:
			images = append(images, ai.NewMediaPart(c.MIMEType, dataurl.Encode(c.MIMEType, c.Data)))
		case *mcp.EmbeddedResource:
			if r := c.Resource; r != nil && picture.Is(r.Blob) {
				images = append(images, ai.NewMediaPart(r.MIMEType, dataurl.Encode(r.MIMEType, r.Blob)))
			}
		}
	}
	return images
}

func textOf(result *mcp.CallToolResult) string {
	var parts []string
	for _, content := range result.Content {
		switch c := content.(type) {
		case *mcp.TextContent:
			parts = append(parts, c.Text)
		case *mcp.EmbeddedResource:
			if c.Resource != nil && !picture.Is(c.Resource.Blob) {
				parts = append(parts, cmp.Or(c.Resource.Text, "[the file "+c.Resource.URI+", which is not text]"))
			}
		case *mcp.ResourceLink:
			parts = append(parts, fmt.Sprintf("[%s: %s]", c.Name, c.URI))
		case *mcp.ImageContent:
		default:
			parts = append(parts, "[a sound, which cannot be shown]")
		}
	}
	// A server should repeat its structured content as text, and not all do.
	all := strings.Join(parts, "\n")
	if data, err := json.Marshal(result.StructuredContent); err == nil && result.StructuredContent != nil && !repeats(all, result.StructuredContent) {
		all = strings.TrimSpace(all + "\n" + string(data))
	}
	return all
}

func repeats(said string, structured any) bool {
	fields, _ := structured.(map[string]any)
	for _, value := range fields {
		if s, ok := value.(string); ok && s == said {
			return len(fields) == 1
		}
	}
	return json.Valid([]byte(said))
}
