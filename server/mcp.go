package server

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

type question struct {
	Message string `json:"message" jsonschema:"What to ask"`
	Session string `json:"session,omitempty" jsonschema:"The session of an earlier answer, to go on with that conversation"`
}

type answer struct {
	Text    string   `json:"text"`
	Agent   string   `json:"agent"`
	Agents  []string `json:"agents"`
	Session string   `json:"session"`
}

// MCP returns a server with the tool ask, which routes, and one for each of the team's
// members. Its turns are caller's. A call that needs approval is refused.
func MCP(s *supervisor.Supervisor, caller tools.Caller, version string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "usher", Version: version}, nil)
	handlers := &mcpTools{supervisor: s, caller: caller}
	handlers.unstored, _ = lru.New[string, *supervisor.Session](256) // only a size of 0 fails
	team := s.Team()
	if caller.Agents != nil {
		team = team.Only(caller.Agents)
	}
	var members []string
	for _, a := range team.Agents {
		members = append(members, "- "+a.Name+": "+a.Description)
		mcp.AddTool(server, &mcp.Tool{Name: agents.ToolName(a.Name), Description: a.Description}, handlers.ask(a.Name))
	}
	mcp.AddTool(server, &mcp.Tool{Name: "ask", Description: "Asks a team, which chooses who answers:\n" + strings.Join(members, "\n")}, handlers.ask(""))
	return server
}

type mcpTools struct {
	supervisor *supervisor.Supervisor
	caller     tools.Caller
	// unstored are the latest sessions of a supervisor without a store, which take one turn at a time.
	unstored *lru.Cache[string, *supervisor.Session]
	mu       sync.Mutex
}

func (d *mcpTools) ask(agent string) mcp.ToolHandlerFor[question, answer] {
	return func(ctx context.Context, _ *mcp.CallToolRequest, q question) (*mcp.CallToolResult, answer, error) {
		ctx = tools.WithCaller(ctx, d.caller)
		stored := d.supervisor.Agent().Store() != nil
		if !stored {
			d.mu.Lock()
			defer d.mu.Unlock()
		}
		session, known := d.unstored.Get(q.Session)
		if !known {
			session = &supervisor.Session{ID: q.Session}
		}
		if q.Session != "" && !known { // a model that garbles the ID must not get an empty conversation without a word
			if _, _, err := d.supervisor.Locate(ctx, session); err != nil {
				return nil, answer{}, fmt.Errorf("%s; leave session out to start a new one", turn.FaultOf(err).Message)
			}
		}
		var said []string // a person's replies, and then the answer
		r, err := d.supervisor.Send(ctx, session, supervisor.Message{Text: q.Message, Agent: agent, Unattended: true}, func(e turn.Event) {
			if e.Kind == turn.Replied {
				said = append(said, e.Text)
			}
		})
		if !stored && r != nil {
			d.unstored.Add(session.ID, session)
		}
		if err != nil {
			return nil, answer{}, refusalOf(err)
		}
		whole := strings.Join(append(said, cmp.Or(r.Text(), turn.PassedOnNotice)), "\n\n")
		note := fmt.Sprintf("[answered by %s; session %s]", strings.Join(r.Agents(), ", "), r.Session)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: whole}, &mcp.TextContent{Text: note}}}, answer{whole, r.Agent(), r.Agents(), r.Session}, nil
	}
}
