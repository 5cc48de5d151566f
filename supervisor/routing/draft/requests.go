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
var exampleInstructions string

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

// request is one call for an agent's examples.
type request struct {
	path  string
	kind  kind
	lines int
	// neighbour is the agent that is most like this one.
	neighbour string
}

// instructionsFor is the same for all of a team's requests, so that a model reads it only once.
func instructionsFor(team *agents.Team) string {
	var b strings.Builder
	b.WriteString(exampleInstructions)
	for path, a := range team.All() {
		if a.Team == nil {
			fmt.Fprintf(&b, "- %s: %s\n", path, text.Line(a.Description, 300))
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
	if known != nil && r.kind <= long {
		fmt.Fprintf(&b, "These subjects are taken: %s\n", strings.Join(known, "; "))
	}
	switch r.kind {
	case short:
		fmt.Fprintf(&b, "List %d different things that users ask of %s, each as a short message of three to eight words. "+
			"Cover every subject in the description, and then what else its users would need. No two may be about the same thing.", r.lines, r.path)
	case long:
		fmt.Fprintf(&b, "List %d more messages for %s, each on another of its subjects. Write as people talk, in ten to twenty words, "+
			"with a detail or a reason. Mix questions, commands and complaints, and start each with a different word.", r.lines, r.path)
	case hardNegatives:
		fmt.Fprintf(&b, "List %d short messages that are clearly a job for %s, although each has a word that sounds like %s.", r.lines, r.path, r.neighbour)
	case followUps:
		fmt.Fprintf(&b, "List %d short questions that %s asks a user, each with the user's brief reply, in the form: question | reply", r.lines, r.path)
	case strangers:
		fmt.Fprintf(&b, "List %d short messages that none of the other specialists could help with. Take each from a different field of life or knowledge.", r.lines)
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
		c := agents.Case{Input: item, Agents: agents.Labels{r.path}, ModelWritten: true}
		if r.kind == followUps {
			parts := partsOf(item)
			if len(parts) != 2 {
				continue
			}
			c.History = []agents.Message{{Role: agents.Assistant, Text: parts[0], Agent: r.path}}
			c.Input = parts[1]
		}
		if words.Length(item) <= longest && len(cases) < r.lines {
			cases = append(cases, c)
		}
	}
	return cases
}
