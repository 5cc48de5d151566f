package routing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// Guide is the routing call for a small model, which routes badly from descriptions alone.
// It is shown each agent's example that is most like the message, and must name one agent.
func (l *Local) Guide(among []string, message string, c turn.Conversation) tools.Guide {
	const mostExamples = 6
	const longest = 400
	lines := []string{cmp.Or(l.roster.Prompt, DefaultPrompt) + " Reply with one JSON tool call. The specialists are:"}
	var g tools.Guide
	for _, m := range l.roster.Members {
		if slices.Contains(among, m.Name) {
			lines = append(lines, fmt.Sprintf("- %s: %s", agents.ToolName(m.Name), m.Description))
			g.Forms = append(g.Forms, tools.Form{Tool: agents.ToolName(m.Name)})
		}
	}
	g.Instructions = strings.Join(lines, "\n")
	shown := map[string]int{}
	for _, n := range l.Neighbours(message, 200) {
		if n.Text == "" || !slices.Contains(among, n.Agent) || shown[n.Agent] >= max(2, mostExamples/len(among)) || len(g.Examples) == mostExamples {
			continue
		}
		shown[n.Agent]++
		g.Examples = slices.Insert(g.Examples, 0, tools.Example{Message: text.Clip(n.Text, longest), Reply: fmt.Sprintf(`{"tool":%q}`, agents.ToolName(n.Agent))})
	}
	g.Message = text.Clip(message, longest)
	if last := c.LastAnswer(); last.Agent != "" {
		g.Message = fmt.Sprintf("(A follow-up goes to %s, who has just said: %s)\n%s", agents.ToolName(last.Agent), text.Clip(last.Text, longest/2), g.Message)
	}
	return g
}
