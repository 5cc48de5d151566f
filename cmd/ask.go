package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/cmd/terminal"
)

func (a *app) askCommand() *cobra.Command {
	cmd := command("ask [TEXT]", "Take one turn; piped input joins TEXT", cobra.ArbitraryArgs, a.ask)
	cmd.Long = "Take one turn; piped input joins TEXT. The answer goes to stdout, and who answered to stderr."
	cmd.Example = "  usher ask \"what is 3pm in London in Tokyo?\"\n  usher ask \"summarize this\" < notes.txt\n  usher ask --attach lease.pdf \"when can I leave?\"\n  usher ask --schema order.json < mail.txt\n  usher ask --continue \"and in Paris?\""
	a.registerMessageFlags(cmd)
	return cmd
}

func (a *app) ask(ctx context.Context, args []string) error {
	files, err := readFiles(a.attach)
	if err := cmp.Or(err, a.readSchema()); err != nil {
		return usage(err)
	}
	typed, piped, err := a.readMessage(ctx, args)
	if err != nil {
		return err
	}
	s, session, err := a.openSupervisor(ctx)
	if err != nil {
		return err
	}
	mentioned, typed := s.Team().Mention(typed)
	message := supervisor.Message{Text: joinMessage(typed, piped), Files: files, Agent: cmp.Or(mentioned, a.settings.agent)}
	return a.takeOne(a.as(ctx), s, session, message)
}

// takeOne takes the one turn of a command.
func (a *app) takeOne(ctx context.Context, s *supervisor.Supervisor, session *supervisor.Session, m supervisor.Message) error {
	renderer := terminal.NewRenderer(a.console, a.settings.verbose)
	renderer.RepliesAside = a.schema != nil
	record, err := a.send(ctx, s, session, m, renderer)
	switch {
	case err != nil:
		return err
	case record.Status == turn.AwaitingApproval:
		return exitError{fmt.Errorf(`awaiting approval; go on with "usher approve %s" or "usher deny %[1]s"`, terminal.ShortID(session.ID)), exitAwaiting}
	}
	a.finishWork(ctx, s)
	return nil
}

func (a *app) readMessage(ctx context.Context, args []string) (typed, piped string, err error) {
	typed = strings.Join(args, " ")
	piped, err = a.readPiped(ctx)
	if err == nil && text.Blank(typed+piped) && a.attach == nil {
		err = usagef("there is no message; give it as an argument, or pipe it in")
	}
	return typed, piped, err
}

func joinMessage(typed, piped string) string { return strings.Trim(typed+"\n\n"+piped, "\n") }

// await runs a read that cannot be cancelled, and leaves it behind if ctx ends first.
func await[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}

// send takes a turn, and shows it as it happens or prints its record.
func (a *app) send(ctx context.Context, s *supervisor.Supervisor, session *supervisor.Session, m supervisor.Message, r *terminal.Renderer) (*turn.Record, error) {
	m.Schema = a.schema
	r.Status("routing")
	if m.Files != nil {
		r.Status("reading " + terminal.Plural(len(m.Files), "file"))
	}
	defer r.Status("")
	record, err := s.Send(ctx, session, m, func(e turn.Event) {
		if !a.settings.json || e.Kind == turn.Notice || e.Kind == turn.Skipped || e.Kind == turn.Progress {
			r.Show(e)
		}
	})
	if !a.settings.json {
		return record, err
	}
	shown := record
	if shown == nil { // a program that sent a line is waiting for one
		shown = refusal(session, m, err)
	}
	r.Status("")
	return record, cmp.Or(jsonvalue.WriteLines(a.out, shown), err)
}

// refusal stands for the record of a turn that never began.
func refusal(session *supervisor.Session, m supervisor.Message, err error) *turn.Record {
	r := &turn.Record{Session: session.ID}
	r.Input = text.Clip(m.Text, 1000)
	r.Status = turn.Failed
	r.FinishReason = "failed"
	r.Error = err.Error()
	if errors.Is(err, context.Canceled) {
		r.Status = turn.Cancelled
		r.FinishReason = "aborted"
	}
	return r
}

// finishWork lets a due summary be stored, and a hand-off be delivered, before the process ends.
func (a *app) finishWork(ctx context.Context, s *supervisor.Supervisor) {
	a.console.Status("finishing up (Ctrl-C skips it)")
	if err := s.Wait(ctx); err != nil && ctx.Err() == nil {
		a.console.Note(oneLine(err))
	}
}
