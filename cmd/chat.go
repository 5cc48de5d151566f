package cmd

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/cmd/terminal"
)

func (a *app) chatCommand() *cobra.Command {
	cmd := command("chat", "Hold a conversation (the default)", cobra.NoArgs, func(ctx context.Context, _ []string) error { return a.chat(ctx) })
	cmd.Long = "Hold a conversation. Without a terminal it reads one message a line."
	cmd.Example = "  usher chat --continue\n  usher chat --json < messages.txt"
	a.registerMessageFlags(cmd)
	return cmd
}

// chat is a conversation under way.
type chat struct {
	*app
	supervisor *supervisor.Supervisor
	session    *supervisor.Session
	renderer   *terminal.Renderer
	// unstored are this session's turns under --store none.
	unstored []turn.Record
	// files wait to go with the next message.
	files     []turn.File
	teamFiles *teamFiles
	// interactive is set in a terminal. The first of pending has been asked about there, at asked.
	interactive bool
	pending     []turn.Pending
	asked       time.Time
	handOff     handOff
}

var errLeave = errors.New("the user has left")

func (a *app) chat(ctx context.Context) error {
	files, err := readFiles(a.attach)
	if err := cmp.Or(err, a.readSchema()); err != nil {
		return usage(err)
	}
	s, session, err := a.openSupervisor(ctx)
	if err != nil {
		return err
	}
	ctx = a.as(ctx)
	c := &chat{app: a, supervisor: s, session: session, files: files, teamFiles: a.watchTeam(s)}
	c.interactive = terminal.IsTerminal(a.in) && terminal.IsTerminal(a.out.File) && !a.settings.json
	if c.interactive {
		return c.inTerminal(ctx)
	}
	if !a.settings.json {
		a.console = terminal.NewTranscript(a.out, a.err)
	}
	if err := c.loop(ctx, c.lines()); err != nil {
		return err
	}
	a.finishWork(ctx, s)
	if underGenkit() { // its UI needs us, even with no input
		<-ctx.Done()
	}
	return nil
}

func (c *chat) inTerminal(ctx context.Context) error {
	// Downloads and mistakes in the set-up come before the user has typed anything.
	c.console.Status("starting " + c.settings.model)
	if _, err := c.models.Open(ctx, c.settings.model); err != nil {
		return err
	}
	c.console.Status("")
	earlier, err := c.greet(ctx)
	if err != nil {
		return err
	}
	c.supervisor.WarmUp(c.as(ctx), c.session)
	plain := c.console
	screen := terminal.OpenScreen(c.in, c.out.File, terminal.NewEditor(earlier, c.completions), c.interrupts.interrupt)
	c.console = screen
	err = c.loop(ctx, screen.Read)
	if err == nil && c.handOff.session != "" {
		c.finishWork(ctx, c.supervisor)
	}
	c.supervisor.Close() // its background work writes to the console
	c.console = plain
	err = cmp.Or(screen.Close(), err)
	if err == nil && c.session.ID != "" && c.store != nil && c.settings.store != "memory" {
		plain.Line(plain.Style().Faint("Saved. Resume with: usher --session " + terminal.ShortID(c.session.ID)))
	}
	return err
}

// greet prints the banner and a resumed session's last turns, and returns its last messages.
func (c *chat) greet(ctx context.Context) (earlier []string, err error) {
	const shown = 3
	st := terminal.StyleFor(c.out.File)
	fmt.Fprintf(c.out, "%s %s\n%s\n\n", st.Bold("usher"),
		st.Faint(fmt.Sprintf("· %s · %s", text.Plain(c.settings.model), text.Line(strings.Join(c.supervisor.Team().Names(), ", "), 60))),
		st.Faint("/help lists commands. Ctrl-C cancels, Ctrl-D leaves."))
	if c.session.ID == "" {
		return nil, nil
	}
	conversation, err := c.supervisor.Conversation(ctx, c.session)
	if err != nil {
		return nil, err
	}
	for _, e := range conversation.Turns {
		if e.Input != "" && len(e.Input) <= terminal.InlinePaste {
			earlier = append(earlier, e.Input)
		}
	}
	last, err := c.store.Records(ctx, c.session.ID, conversation.Last().Turn-shown)
	for i := range last {
		last[i].Input = text.Clip(last[i].Input, 600)
	}
	fmt.Fprintln(c.out, st.Faint(fmt.Sprintf("Session %s, %s so far:", terminal.ShortID(c.session.ID), terminal.Plural(conversation.Last().Turn, "turn"))))
	terminal.PrintTurns(c.out, st, last)
	return earlier, err
}

func (c *chat) loop(ctx context.Context, read func(context.Context) (terminal.Entry, error)) error {
	c.renderer = terminal.NewRenderer(c.console, c.settings.verbose)
	c.renderer.SkipsReplies = true
	c.supervisor.Prepare()
	if err := cmp.Or(c.recallPending(ctx), c.recallHandOff(ctx)); err != nil {
		return err
	}
	for {
		e, err := c.readBesideReplies(ctx, read)
		if err == nil && !text.Blank(e.Text) {
			err = c.handle(ctx, e)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, errLeave) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// handle runs a command or takes a turn. What goes wrong is shown, and the chat goes on.
func (c *chat) handle(ctx context.Context, e terminal.Entry) error {
	work, release := c.interrupts.claim(ctx)
	defer release()
	c.refreshTeam()
	var err error
	if run, isCommand := c.commandIn(e); isCommand {
		err = run(work)
	} else if verdicts, answers := c.verdictIn(e); answers {
		err = c.say(work, supervisor.Message{Verdicts: verdicts})
	} else {
		err = c.say(work, c.messageOf(e))
	}
	switch {
	case errors.Is(err, errLeave) || c.out.Err() != nil || ctx.Err() != nil:
		return cmp.Or(ctx.Err(), c.out.Err(), err)
	case errors.Is(err, context.Canceled):
		c.console.Note("cancelled")
	case err != nil:
		c.console.Note(oneLine(err))
	}
	if !c.settings.json && len(c.pending) == 0 {
		c.console.Line("")
	}
	return nil
}

// messageOf gives a message the files that are waiting.
func (c *chat) messageOf(e terminal.Entry) supervisor.Message {
	m := supervisor.Message{Text: e.Text, Files: c.files}
	c.files = nil
	if !e.Pasted {
		m.Agent, m.Text = c.supervisor.Team().Mention(e.Text)
		if rest, escaped := strings.CutPrefix(m.Text, "/"); escaped && slashWord().MatchString(rest) {
			m.Text = rest
		}
	}
	m.Agent = cmp.Or(m.Agent, c.settings.agent)
	return m
}

func (c *chat) say(ctx context.Context, m supervisor.Message) error {
	record, err := c.send(ctx, c.supervisor, c.session, m, c.renderer)
	if record != nil && c.store == nil {
		c.unstored = append(c.unstored, *record)
	}
	if record != nil {
		c.askAbout(record.Pending)
		c.noteHandOff(record.Exchange)
	}
	return err
}

// lines reads one message a line. Of a line that is too long it keeps only enough to be refused.
func (c *chat) lines() func(context.Context) (terminal.Entry, error) {
	reader := bufio.NewReaderSize(text.Decode(c.in), 64<<10)
	return func(ctx context.Context) (terminal.Entry, error) {
		return await(ctx, func() (terminal.Entry, error) {
			var line []byte
			for {
				part, more, err := reader.ReadLine()
				if len(line) <= turn.MaxMessageBytes {
					line = append(line, part...)
				}
				switch {
				case err != nil && len(line) == 0:
					return terminal.Entry{}, err
				case text.Binary(string(part)):
					return terminal.Entry{}, errBinary
				case !more:
					return terminal.Entry{Text: string(line)}, nil
				}
			}
		})
	}
}
