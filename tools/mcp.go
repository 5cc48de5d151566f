package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/usher/usher/internal/fetch"

	"github.com/firebase/genkit/go/ai"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/usher/usher/internal/dataurl"
	"github.com/usher/usher/knowledge/picture"
)

// callFor bounds one call of an MCP tool.
const callFor = 10 * time.Minute

func (s *MCPServer) listTools(ctx context.Context) (all []ai.Tool, _ error) {
	listed, err := s.tools(ctx)
	for _, tool := range listed {
		all = append(all, s.toolOf(tool))
	}
	return all, err
}

func (s *MCPServer) toolOf(t *mcp.Tool) ai.Tool {
	harmless := t.Annotations != nil && t.Annotations.ReadOnlyHint
	schema, _ := t.InputSchema.(map[string]any)
	call := func(ctx context.Context, arguments any) (*ai.MultipartToolResponse, error) {
		return s.call(ctx, &mcp.CallToolParams{Name: t.Name, Arguments: arguments, Meta: mcp.Meta{"usher/user": CallerOf(ctx).User}}, harmless)
	}
	tool := newRemoteTool(qualify(s.name, t.Name), t.Description, func() map[string]any { return schema }, call)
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
			return nil, fetch.Plainly(err)
		case ctx.Err() != nil || !first || !harmless && !errors.Is(err, mcp.ErrSessionMissing):
			return nil, fmt.Errorf("the server did not answer, so it is unknown whether the call took effect: %w", fetch.Plainly(err))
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
