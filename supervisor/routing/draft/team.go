package draft

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
)

//go:embed team.txt
var teamInstructions string

var notInNames = lazy.Regexp(`[^\pL\pM\pN]+`)

// Team has the model draft specialists for a purpose, such as "a bike shop's support desk". It adds general, for what fits nobody.
func Team(ctx context.Context, write Writer, about string) ([]agents.Agent, error) {
	const most = 12
	const tokens = 800
	reply, err := write(ctx, teamInstructions, "Write three to six specialists, and no general one, for: "+about, tokens)
	if err != nil {
		return nil, err
	}
	var team agents.Team
	for line := range strings.Lines(text.Plain(text.Valid(reply))) {
		row := partsOf(line)
		if len(row) != 3 {
			continue
		}
		name := strings.Trim(notInNames().ReplaceAllString(agents.NormalName(row[0]), "_"), "_")
		reserved := name == "general" || name == "supervisor" || name == "name" // the last is a table's heading
		if agents.CheckName(name) == nil && !reserved && team.Member(name) == nil && len(team.Agents) < most {
			team.Agents = append(team.Agents, agents.Agent{Name: name, Description: row[1], Instructions: row[2]})
		}
	}
	if team.Agents == nil {
		return nil, errors.New("the model drafted no specialist in the form that was asked for; try again, or with another --model")
	}
	general := agents.Agent{
		Name:         "general",
		Description:  "Greetings, small talk, and anything that no other agent covers.",
		Instructions: fmt.Sprintf("You are the assistant of this team: %s\nAnswer briefly, in the user's language, and say so when you do not know something.", text.Line(about, 500)),
	}
	return append(team.Agents, general), nil
}
