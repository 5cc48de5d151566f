package draft

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/tools"
)

//go:embed examples.txt
var instructions string

// kind is a sort of example. One request asks for one kind, which a small model can keep to.
type kind int

const (
	// short messages are on as many different subjects as the agent has, and long ones on further subjects.
	short kind = iota
	long
	// hardNegatives sound as if they were for a neighbouring agent.
	hardNegatives
	// followUps make sense only after the agent's answer.
	followUps
	// strangers are for nobody, and so for the default agent.
	strangers
)

// sampleQuestion shows a model the form of a follow-up, and is not kept if it comes back.
const sampleQuestion = "Which one do you mean?"

// request is one call for an agent's examples.
type request struct {
	path  string
	kind  kind
	lines int
	// neighbour is the agent that is most like this one.
	neighbour string
}

// others lists the other specialists. A small model writes messages for all that it is shown, so only the request for strangers has them.
func (r request) others(team *agents.Team) string {
	var b strings.Builder
	for path, a := range team.All() {
		if a.Team == nil && path != r.path {
			fmt.Fprintf(&b, "- %s\n", text.Line(a.Description, 300))
		}
	}
	return b.String()
}

// message is what the model is asked. Known are examples that the agent has already.
func (r request) message(team *agents.Team, known []string) string {
	a, _ := team.Agent(r.path) // requests are made from the team
	var b strings.Builder
	fmt.Fprintf(&b, "The specialist %s: %s\n", r.path, a.Description)
	if a.Instructions != "" {
		fmt.Fprintf(&b, "Its own instructions, which are not for you: %q\n", text.Line(a.Instructions, 600))
	}
	if names := toolNames(a); names != nil {
		fmt.Fprintf(&b, "Its tools: %s\n", text.Line(strings.Join(names, ", "), 300))
	}
	if known != nil && r.kind == short {
		fmt.Fprintf(&b, "It has messages like these already: %s\n", strings.Join(known, "; "))
	}
	switch r.kind {
	case short:
		fmt.Fprintf(&b, "List %d different requests and questions that users say to this specialist, each a whole sentence of four to nine words. "+
			"Go through the subjects of its description in turn, with one or two for each. No two may ask for the same thing.", r.lines)
	case long:
		fmt.Fprintf(&b, "List %d specific questions that users ask this specialist, all within the subjects of its description. "+
			"Write as people talk, in eight to fourteen words, each with a detail of its own. Start each with a different word.", r.lines)
	case hardNegatives:
		fmt.Fprintf(&b, "List %d short messages that are clearly a job for this specialist, although each has a word that sounds like %s.", r.lines, r.neighbour)
	case followUps:
		fmt.Fprintf(&b, "List %d short questions that this specialist asks a user, each with the user's brief reply on the same line, "+
			"in the form question | reply, as in:\n1. %s | The second one", r.lines, sampleQuestion)
	case strangers:
		fmt.Fprintf(&b, "Others take these subjects:\n%sList %d short messages that none of the other specialists could help with. "+
			"Take each from a different field of life or knowledge, and start each with a different word.", r.others(team), r.lines)
	}
	return b.String()
}

func toolNames(a *agents.Agent) (names []string) {
	names = append(names, tools.Names(a.Tools)...)
	for _, set := range a.Toolsets {
		names = append(names, set.Name())
	}
	return names
}

// tokens is more than the request's reply should take, in any language.
func (r request) tokens() int {
	if r.kind == long || r.kind == followUps {
		return 30 + 45*r.lines
	}
	return 30 + 25*r.lines
}

// cases reads the model's reply to the request.
func (r request) cases(reply string) (cases []agents.Case) {
	const longest = 400
	for _, item := range itemsOf(reply) {
		c := agents.Case{Input: unlabelled(item), Agents: agents.Labels{r.path}, ModelWritten: true}
		if r.kind == followUps {
			parts := partsOf(item)
			if len(parts) != 2 || parts[0] == sampleQuestion {
				continue
			}
			c.History = []agents.Message{{Role: agents.Assistant, Text: unlabelled(parts[0]), Agent: r.path}}
			c.Input = unlabelled(parts[1])
		}
		if words.Length(item) <= longest && len(cases) < r.lines {
			cases = append(cases, c)
		}
	}
	return cases
}
