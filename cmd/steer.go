package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/usher/usher/supervisor"
)

func (c *chat) reroute(ctx context.Context, _ io.Writer, name string) error {
	agent, err := c.supervisor.Team().Path(strings.TrimPrefix(name, "@"))
	if err != nil {
		return err
	}
	last, err := c.lastTurn(ctx)
	if err != nil {
		return err
	}
	return c.sayAgain(ctx, supervisor.Message{Text: last.Input, Attached: last.Attachments, Agent: agent, Corrects: true})
}

func (c *chat) pin(ctx context.Context, w io.Writer, name string) error {
	conversation, err := c.supervisor.Conversation(ctx, c.session)
	if err != nil {
		return err
	}
	name = cmp.Or(strings.TrimPrefix(name, "@"), conversation.LastAnswer().Agent)
	if name == "" {
		return errors.New("nobody has answered yet; name an agent, as in /pin general")
	}
	agent, err := c.supervisor.Team().Path(name)
	if err == nil {
		c.settings.agent = agent
		fmt.Fprintf(w, "Every message goes to %s, until /unpin.", agent)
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
	old := c.supervisor.Team()
	switch changed, err := c.teamFiles.refresh(); {
	case !changed:
	case err != nil:
		c.console.Note("keeping the last good team: " + oneLine(err))
	default:
		old.Close()
		c.console.Note("the team has changed, and is reloaded")
	}
}
