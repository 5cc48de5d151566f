package cmd

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/internal/words"
)

func (a *app) renameAgentCommand() *cobra.Command {
	cmd := command("rename OLD NEW", "Rename an agent in all the team's files; its sessions and lessons stay attached", cobra.ExactArgs(2), a.renameAgent)
	cmd.Example = "  usher agents rename billing payments --team support"
	cmd.ValidArgsFunction = a.completeAgents
	return cmd
}

// renamed is what agents rename prints.
type renamed struct {
	Old  string `json:"old"`
	New  string `json:"new"`
	Diff string `json:"diff"`
}

func (a *app) renameAgent(_ context.Context, args []string) error {
	team, err := a.teamToEdit(true)
	if err != nil {
		return err
	}
	r, err := team.Rename(args[0], args[1])
	if err != nil {
		return usage(err)
	}
	if err := team.Apply(r); err != nil {
		return err
	}
	if a.settings.json {
		return jsonvalue.WriteLines(a.out, renamed{Old: r.Old, New: r.New, Diff: diffOf(r.Changes)})
	}
	fmt.Fprintf(a.out, "Renamed %s to %s, and kept the old name as an alias.\n  %s → %s\n", r.Old, r.New, text.Plain(r.From), text.Plain(r.To))
	for _, c := range r.Changes {
		if c.Name != r.From {
			fmt.Fprintf(a.out, "  changed %s\n", text.Plain(c.Name))
		}
	}
	if mentions := promptsThatSay(team, path.Base(r.Old)); mentions != nil {
		a.console.Note(fmt.Sprintf("the word %q is left as it is in the prompts of %s; change it where it means the agent", path.Base(r.Old), strings.Join(mentions, ", ")))
	}
	return nil
}

// promptsThatSay lists whose prompts have a word. Only a person can tell whether that is a name or just the word.
func promptsThatSay(team *agents.Team, word string) (owners []string) {
	says := func(prompt string) bool {
		return strings.Contains(" "+strings.Join(words.Split(agents.RenameTool(prompt, word, "")), " ")+" ", " "+strings.Join(words.Split(word), " ")+" ")
	}
	if says(team.Routing) {
		owners = append(owners, "the supervisor")
	}
	for path, a := range team.All() {
		if says(a.Instructions) || a.Team != nil && says(a.Team.Routing) {
			owners = append(owners, path)
		}
	}
	return owners
}

// storedTeams gives the teams that stored turns were taken with, for the names that their agents have now.
type storedTeams struct {
	app   *app
	byDir map[string]*agents.Team
}

func (a *app) storedTeams() storedTeams { return storedTeams{app: a, byDir: map[string]*agents.Team{}} }

// in returns the team in a folder. One that is gone or broken is empty, and so leaves all names as they are.
func (s storedTeams) in(dir string) *agents.Team {
	if s.byDir[dir] == nil {
		team, _ := s.app.loadTeam(dir)
		s.byDir[dir] = cmp.Or(team, new(agents.Team))
	}
	return s.byDir[dir]
}
