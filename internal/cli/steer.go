package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/usher/usher/supervisor"
)

func (c *chat) reroute(ctx context.Context, _ io.Writer, name string) error {
	agent, err := c.supervisor.Team().Agent(strings.TrimPrefix(name, "@"))
	if err != nil {
		return err
	}
	last, err := c.lastTurn(ctx)
	if err != nil {
		return err
	}
	return c.sayAgain(ctx, supervisor.Message{Text: last.Input, Agent: agent.Name, Corrects: true})
}

func (c *chat) pin(ctx context.Context, w io.Writer, name string) error {
	conversation, err := c.supervisor.Conversation(ctx, c.session)
	if err != nil {
		return err
	}
	if name = cmp.Or(strings.TrimPrefix(name, "@"), conversation.LastAnswer().Agent); name == "" {
		return errors.New("nobody has answered yet; name an agent, as in /pin general")
	}
	agent, err := c.supervisor.Team().Agent(name)
	if err == nil {
		c.settings.agent = agent.Name
		fmt.Fprintf(w, "Every message goes to %s, until /unpin.", agent.Name)
	}
	return err
}

func (c *chat) unpin(_ context.Context, w io.Writer, _ string) error {
	c.settings.agent = ""
	fmt.Fprint(w, "Messages are routed again.")
	return nil
}

// refreshTeam takes up edits to the team's files. A broken one is told once, and changes nothing.
func (c *chat) refreshTeam() {
	dir := c.supervisor.Team().Dir
	stamp := stampOf(dir)
	if stamp == c.teamStamp {
		return
	}
	c.teamStamp = stamp
	team, err := c.loadTeam(dir)
	if err == nil {
		err = c.supervisor.SetTeam(team)
	}
	if err != nil {
		c.console.note("keeping the last good team: " + oneLine(err))
		return
	}
	c.console.note("the team has changed, and is reloaded")
	c.supervisor.Prepare()
}

// stampOf changes whenever one of a team's files does.
func stampOf(dir string) string {
	var stamp strings.Builder
	entries, _ := os.ReadDir(dir) // the built-in team has none, and a fault is the loader's to tell
	for _, e := range entries {
		kind := strings.ToLower(filepath.Ext(e.Name()))
		if info, err := os.Stat(filepath.Join(dir, e.Name())); err == nil && e.Name()[0] != '.' && (kind == ".prompt" || kind == ".jsonl") {
			fmt.Fprintln(&stamp, e.Name(), info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp.String()
}
