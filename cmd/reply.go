package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/usher/usher/cmd/terminal"
	"github.com/usher/usher/internal/background"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

func (a *app) replyCommand() *cobra.Command {
	var release bool
	cmd := command("reply [SESSION [TEXT]]", "Answer as a person in a session that was handed off, or list those sessions", cobra.ArbitraryArgs, func(ctx context.Context, args []string) error {
		if len(args) == 0 && !release {
			return a.listHandOffs(ctx)
		}
		return a.reply(ctx, args, release)
	})
	cmd.Example = "  usher reply\n  usher reply 3f2a \"Your refund is on its way.\"\n  usher reply 3f2a --release"
	cmd.Flags().BoolVar(&release, "release", false, "give the session back to the team")
	return a.takesSession(cmd)
}

func (a *app) reply(ctx context.Context, args []string, release bool) error {
	if len(args) == 0 || args[0] == "" { // an unset shell variable must not answer whoever is latest
		return usagef(`give a session's ID; "usher reply" lists them`)
	}
	session, err := a.sessionNamed(ctx, args[0])
	if err != nil {
		return err
	}
	record, err := a.store.Reply(ctx, session.ID, turn.Reply{Operator: tools.LocalUser, Text: strings.Join(args[1:], " "), Release: release})
	switch {
	case errors.Is(err, turn.ErrNotHandedOff):
		return usagef(`%w; "usher reply" lists those that are`, err)
	case err != nil:
		return err
	case a.settings.json:
		return jsonvalue.WriteLines(a.out, record)
	case release:
		a.console.Note("the team has the session again")
	default:
		a.console.Note("sent; the session stays with you until --release")
	}
	return nil
}

func (a *app) listHandOffs(ctx context.Context) error {
	s, err := a.openStore(ctx)
	if err != nil {
		return err
	}
	waiting, err := s.HandOffs(ctx, a.whose())
	if err != nil || a.settings.json {
		return errors.Join(err, jsonvalue.WriteLines(a.out, waiting...))
	}
	if len(waiting) == 0 {
		a.console.Note("no session is with a person")
		return nil
	}
	return terminal.Table(a.out, func(w io.Writer) {
		fmt.Fprintln(w, "ID\tUSER\tLAST USED\tSTATE\tTITLE")
		for _, h := range waiting {
			state := "answered"
			if h.Unanswered {
				state = "needs a reply"
			}
			if h.Undelivered > 0 {
				state += ", webhook not told yet"
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", terminal.ShortID(h.ID), text.Line(h.User, 24), humanize.Time(h.Updated), state, text.Line(h.Title, 48))
		}
	})
}

// handOff is how far a chat has shown a session that a person has. It is the zero value for any other.
type handOff struct {
	session string
	shown   int
}

// noteHandOff starts to follow a session whose last turn has left it with a person.
func (c *chat) noteHandOff(last turn.Exchange) {
	if last.Status == turn.HandedOff && c.handOff.session != c.session.ID {
		c.handOff = handOff{session: c.session.ID, shown: last.Turn}
	}
}

// recallHandOff follows a resumed session that a person has. Outside a terminal, which has
// printed the last turns, it also has their replies since the user's last message shown.
func (c *chat) recallHandOff(ctx context.Context) error {
	if c.store == nil || c.session.ID == "" {
		return nil
	}
	conversation, err := c.supervisor.Conversation(ctx, c.session)
	c.noteHandOff(conversation.Last())
	if c.interactive || c.settings.json {
		return err
	}
	for _, reply := range conversation.Replies() {
		c.renderer.ShowReply(reply.Agent, reply.Text, false)
	}
	return err
}

// showReplies shows what a person has written since the chat last looked. The next look makes up for one that fails.
func (c *chat) showReplies(ctx context.Context) {
	if c.handOff.session == "" || c.handOff.session != c.session.ID {
		c.handOff = handOff{}
		return
	}
	records, _ := c.store.Records(ctx, c.session.ID, c.handOff.shown)
	for _, r := range records {
		c.handOff.shown = r.Turn
		switch {
		case !r.IsReply():
		case c.settings.json:
			_ = jsonvalue.WriteLines(c.out, r) // the chat ends when its output is lost
		default:
			c.renderer.ShowReply(r.Agent(), r.Text(), r.Status != turn.HandedOff)
		}
	}
	if n := len(records); n > 0 && records[n-1].Status != turn.HandedOff {
		c.handOff = handOff{}
	}
}

// readBesideReplies waits for the user's next entry, and meanwhile shows a person's replies as they come.
func (c *chat) readBesideReplies(ctx context.Context, read func(context.Context) (terminal.Entry, error)) (terminal.Entry, error) {
	c.showReplies(ctx)
	if c.handOff.session == "" {
		return read(ctx)
	}
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for background.Sleep(watching, 500*time.Millisecond) == nil {
			c.showReplies(ctx)
		}
	})
	entry, err := read(ctx)
	stop()
	watcher.Wait()
	c.showReplies(ctx)
	return entry, err
}
