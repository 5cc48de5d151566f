package cmd

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/usher/usher/supervisor/importer"

	"github.com/spf13/cobra"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/agents"
)

func (a *app) exportCommand() *cobra.Command {
	var format string
	cmd := command("export [ID]", "Print a session as JSON Lines or Markdown, or whole", cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		return a.export(ctx, args, strings.ToLower(format))
	})
	cmd.Flags().StringVar(&format, "format", "jsonl", "jsonl or markdown, for what was said; whole, for all that is kept")
	return a.takesSession(cmd)
}

func (a *app) export(ctx context.Context, args []string, format string) error {
	if format == "whole" {
		return a.exportWhole(ctx, cmp.Or(strings.Join(args, ""), a.settings.session))
	}
	if format != "jsonl" && format != "markdown" && format != "md" {
		return usagef("--format is %q; want jsonl, markdown or whole", format)
	}
	session, records, err := a.recordsOf(ctx, args)
	if err != nil {
		return err
	}
	messages := turn.MessagesOf(records)
	if format == "jsonl" && slices.ContainsFunc(records, hasMoreThanText) {
		a.console.Note("this is only what was said; --format whole also has the tool calls, artifacts, state and statuses")
	}
	w := bufio.NewWriter(a.out)
	if format != "jsonl" {
		turn.WriteMarkdown(w, session.ID, messages)
	} else if err := jsonvalue.WriteLines(w, messages...); err != nil {
		return err
	}
	return w.Flush()
}

func hasMoreThanText(r turn.Record) bool {
	more := r.Status != turn.OK
	turn.Walk(r.Steps, func(s *turn.Step) { more = more || s.Kind == turn.ToolStep })
	return more
}

func (a *app) exportWhole(ctx context.Context, id string) error {
	session, err := a.sessionNamed(ctx, id)
	if err != nil {
		return err
	}
	whole, err := a.store.Export(ctx, session)
	if err != nil {
		return err
	}
	return jsonvalue.WriteLines(a.out, whole)
}

func (a *app) importCommand() *cobra.Command {
	cmd := command("import FILE", "Store an export as a session, and print its ID", cobra.ExactArgs(1), a.importSession)
	cmd.Long = `Store a conversation as a new session, and print its ID. FILE, or - for standard input, has a line
for each message: {"role": "user" or "assistant", "text", and optionally "agent" and "time"}.
Or it has OpenAI's messages, or is ChatGPT's conversations.json. Several conversations become a session each.
Or it is from "export --format whole", and then keeps its ID if that is free, and its user and team unless you name others.`
	return cmd
}

func (a *app) importSession(ctx context.Context, args []string) error {
	team, err := a.loadTeam(a.settings.team)
	if err != nil {
		return err
	}
	file := a.in
	if args[0] != "-" {
		file, err = os.Open(args[0])
		if err != nil {
			return usage(err)
		}
		defer file.Close()
	}
	content, err := text.Read(file)
	if err != nil {
		return usagef("%s: %w", args[0], err)
	}
	if wholeStart().MatchString(content) {
		return a.importWhole(ctx, args[0], content, team)
	}
	read, err := importer.Read(args[0], content)
	if err != nil {
		return usage(err)
	}
	if read.PassedOver > 0 {
		a.console.Note(fmt.Sprintf("only what was said is imported; system messages, tool calls and files were passed over (%d)", read.PassedOver))
	}
	for _, conversation := range read.Conversations {
		if err := a.importConversation(ctx, team, conversation); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) importConversation(ctx context.Context, team *agents.Team, c importer.Conversation) error {
	s, err := a.openStore(ctx)
	if err != nil {
		return err
	}
	id, err := s.Import(ctx, a.user(), team.Dir, c.Turns)
	if err == nil && !text.Blank(c.Title) {
		err = s.Rename(ctx, id, c.Title)
	}
	return a.printNewSession(ctx, id, err)
}

var wholeStart = lazy.Regexp(`\A\s*\{\s*"usher_session"`)

func (a *app) importWhole(ctx context.Context, name, content string, team *agents.Team) error {
	var whole store.Whole
	if err := cmp.Or(json.Unmarshal([]byte(content), &whole), whole.Validate()); err != nil {
		return usagef("%s is no whole session: %w", name, err)
	}
	whole.Session.User = cmp.Or(a.settings.user, whole.Session.User)
	if a.settings.teamChosen {
		whole.Session.Team = team.Dir
	}
	s, err := a.openStore(ctx)
	if err != nil {
		return err
	}
	id, err := s.Restore(ctx, &whole)
	return a.printNewSession(ctx, id, err)
}
