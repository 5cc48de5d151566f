package routing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/agents"
)

// DefaultPrompt is the routing prompt of a team that has none.
const DefaultPrompt = "You route the user's latest message to the specialist best suited to it."

// Prompt adds how to use the tools to a team's routing prompt.
func Prompt(own, fallback string) string {
	return cmp.Or(own, DefaultPrompt) + "\n\n" +
		"Reply only with tool calls, never with an answer. Specialists see the conversation and answer the user themselves, so arguments are seldom needed. " +
		"A follow-up goes to whoever spoke last, and what fits nobody to " + agents.ToolName(fallback) + ". " +
		"For several requests make several calls, each with its part as task. " +
		"Set report_back only if another specialist will need the result."
}

// Arguments are those of a delegation tool. All are optional, since output
// tokens are what make a routing call slow.
type Arguments struct {
	// Task is the agent's part of the message.
	Task string `json:"task,omitempty"`
	// ReportBack asks for control back when the agent has answered.
	ReportBack bool `json:"report_back,omitempty"`
}

// Tools describes the members as tools. The prompt explains the arguments once, and not each tool again.
func Tools(r Roster) []*ai.ToolDefinition {
	type schema = map[string]any
	arguments := schema{"type": "object", "properties": schema{"task": schema{"type": "string"}, "report_back": schema{"type": "boolean"}}}
	tools := make([]*ai.ToolDefinition, len(r.Members))
	for i, m := range r.Members {
		tools[i] = &ai.ToolDefinition{Name: agents.ToolName(m.Name), Description: m.Description, InputSchema: arguments}
		if !strings.HasSuffix(tools[i].Name, m.Name) { // the conversation shows who answered by the real name
			tools[i].Description = m.Name + ": " + m.Description
		}
	}
	return tools
}

// Turns is how far back routing looks.
const Turns = 3

// Tail returns what the routing model sees: the last turns, short and with who
// answered, and the two ends of the message.
func Tail(c turn.Conversation, message string) (turn.Conversation, string) {
	const bytes = 240
	const messageBytes = 1500
	var tail turn.Conversation
	for _, e := range c.After(c.Last().Turn - Turns) {
		short := turn.Exchange{Turn: e.Turn, Input: text.Clip(e.Input, bytes)}
		for _, a := range e.Answers {
			short.Answers = append(short.Answers, turn.Answer{Text: fmt.Sprintf("[%s] %s", cmp.Or(a.Agent, agents.Assistant), text.Clip(a.Text, bytes))})
		}
		tail.Turns = append(tail.Turns, short)
	}
	return tail, text.Clip(message, messageBytes)
}

// Choices reads the routing model's calls.
func Choices(calls []*ai.ToolRequest, names []string, fallback string) []Choice {
	choices := make([]Choice, len(calls))
	for i, call := range calls {
		c := Choice{Agent: fallback, Call: call, Route: turn.Route{By: turn.ByFallback, Reason: fmt.Sprintf("the routing model called %q, which is no agent", call.Name)}}
		if at := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(agents.ToolName(name), call.Name) }); at >= 0 {
			c.Agent = names[at]
			c.Route = turn.Route{By: turn.ByModel, Reason: "the routing model called " + call.Name}
		}
		_ = jsonvalue.Convert(call.Input, &c.Arguments) // without them the agent gets the whole message, which is safe
		choices[i] = c
	}
	return choices
}
