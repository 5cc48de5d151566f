package tools

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/usher/usher/internal/fetch"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// statelessProtocol is the first version of MCP that has no ping, and sends changes to those who subscribe.
const statelessProtocol = "2026-07-28"

// connection is one session with an MCP server.
type connection struct {
	*mcp.ClientSession
	// gone is closed by end.
	gone chan struct{}
	end  func()

	// changed is set when the server has said that its tools are no longer those listed.
	changed atomic.Bool
	// unheard is set if the server's tools may change without usher being told.
	unheard bool
	listed  atomic.Pointer[[]*mcp.Tool]
}

// tools returns the server's tools, and asks for them only if they may have changed.
func (c *connection) tools(ctx context.Context) ([]*mcp.Tool, error) {
	changed := c.changed.Swap(false)
	if listed := c.listed.Load(); listed != nil && !changed && !c.unheard {
		return *listed, nil
	}
	ctx, cancel := context.WithTimeout(ctx, startFor)
	defer cancel()
	var all []*mcp.Tool
	for tool, err := range c.Tools(ctx, nil) {
		if err != nil {
			c.changed.Store(true)
			return nil, fetch.Plainly(err)
		}
		all = append(all, tool)
	}
	c.listed.Store(&all)
	return all, nil
}

func (c *connection) stateless() bool {
	return c.InitializeResult().ProtocolVersion >= statelessProtocol
}

// answers reports whether the server is still there, and otherwise ends the connection.
// The list of tools would not tell, since the SDK answers that from its cache.
func (c *connection) answers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var err error
	if c.stateless() {
		_, err = c.Discover(ctx, nil)
	} else {
		err = c.Ping(ctx, nil)
	}
	if reply, ok := errors.AsType[*jsonrpc.Error](err); err == nil || ok && reply.Code == jsonrpc.CodeMethodNotFound {
		return true
	}
	c.end()
	return false
}
