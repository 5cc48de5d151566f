package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/cmd/terminal"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
)

func (a *app) listCommand(use, short string) *cobra.Command {
	var since string
	cmd := command(use, short, cobra.NoArgs, nil)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		agent := ""
		if cmd.Flags().Changed("agent") { // an agent in the config file is for chats
			agent = a.settings.agent
		}
		return a.listSessions(cmd.Context(), since, agent)
	}
	cmd.Example = "  usher sessions list --since 7d\n  usher sessions list --agent billing --since 2031-04-30"
	cmd.Flags().StringVar(&since, "since", "", "only sessions used in the last `while`, such as 7d or 12h, or since a date")
	return cmd
}

func (a *app) listSessions(ctx context.Context, since, agent string) error {
	earliest, err := parseSince(since)
	if err != nil {
		return err
	}
	all, err := a.allSessions(ctx, a.whose())
	if err != nil {
		return err
	}
	sessions := slices.DeleteFunc(slices.Clone(all), func(s store.Session) bool { return s.Updated.Before(earliest) })
	if agent != "" {
		sessions, err = a.answeredBy(ctx, sessions, agent)
		if err != nil {
			return err
		}
	}
	switch {
	case a.settings.json:
	case len(all) == 0:
		a.console.Note("there are no sessions yet")
	case len(sessions) == 0:
		a.console.Note("no session matches")
	}
	return a.printSessions(sessions)
}

// parseSince reads an age, a date or a time. The store's times are the machine's, so --now does not count.
func parseSince(s string) (time.Time, error) {
	if s == "" {
		return time.Time{}, nil
	}
	if age, isAge := parseAge(s); isAge {
		return time.Now().Add(-age), nil
	}
	at, err := agents.ParseTime(s)
	if err != nil {
		return at, usagef("--since is %q; give weeks, days or hours, as in 7d, or a date, as in 2031-04-30", s)
	}
	return at, nil
}

// answeredBy keeps the sessions in which an agent was asked, under any name that it has had in their teams.
func (a *app) answeredBy(ctx context.Context, sessions []store.Session, agent string) ([]store.Session, error) {
	teams := a.storedTeams()
	paths := []string{agents.NormalName(agent)}
	for _, s := range sessions {
		teams.in(s.Team)
	}
	for _, team := range teams.byDir {
		if path, err := team.Path(agent); err == nil {
			paths = append(paths, team.Spellings(path)...)
		}
	}
	slices.Sort(paths)
	answered := map[string]bool{}
	for _, path := range slices.Compact(paths) {
		ids, err := a.store.AnsweredBy(ctx, store.Selection{Whose: a.whose()}, path)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			answered[id] = true
		}
	}
	return slices.DeleteFunc(sessions, func(s store.Session) bool { return !answered[s.ID] }), nil
}

func (a *app) printSessions(sessions []store.Session) error {
	if a.settings.json || len(sessions) == 0 {
		return jsonvalue.WriteLines(a.out, sessions...)
	}
	return terminal.Table(a.out, func(w io.Writer) {
		shared := slices.ContainsFunc(sessions, func(s store.Session) bool { return s.User != a.user() })
		row := func(id, user string, rest ...any) {
			fmt.Fprint(w, id)
			if shared {
				fmt.Fprint(w, "\t", user)
			}
			fmt.Fprintf(w, "\t%v\t%s\t%s\n", rest...)
		}
		row("ID", "USER", "TURNS", "LAST USED", "TITLE")
		for _, s := range sessions {
			s.Title = text.Line(s.Title, 48)
			s.Title += map[turn.Status]string{turn.AwaitingApproval: " (awaiting approval)", turn.HandedOff: " (handed off to a person)"}[s.Status]
			row(terminal.ShortID(s.ID), text.Line(s.User, 24), s.Turns, humanize.Time(s.Updated), s.Title)
		}
	})
}

// offerSessions stands for the ID of a --session that was given none. No session's ID has a space.
const offerSessions = "one to choose"

// withBareSession gives a -s that has no ID a value. A flag's value cannot be optional without making "-s ID" an error.
func withBareSession(args []string) []string {
	for i, arg := range args {
		isLast := i == len(args)-1
		switch {
		case arg == "--" || strings.HasPrefix(args[0], "__complete"):
			return args
		case (arg == "-s" || arg == "--session") && (isLast || isFlag(args[i+1])):
			return slices.Insert(slices.Clone(args), i+1, offerSessions)
		}
	}
	return args
}

// isFlag tells a flag from an ID that a client has chosen, which may start with a dash too.
func isFlag(arg string) bool { return strings.HasPrefix(arg, "--") || len(arg) == 2 && arg[0] == '-' }

// chooseSession lists the user's latest sessions, and asks for one where someone can be asked.
func (a *app) chooseSession(ctx context.Context) (string, error) {
	const offered = 15
	s, err := a.openStore(ctx)
	if err != nil {
		return "", err
	}
	sessions, err := s.Sessions(ctx, store.Whose{User: a.user()}, offered)
	if err != nil || len(sessions) == 0 {
		return "", cmp.Or(err, usagef("there is no session yet; start one without --session"))
	}
	_ = terminal.Table(a.err, func(w io.Writer) { // what follows meets the same stream
		for i, s := range sessions {
			fmt.Fprintf(w, "  %d\t%s\t%s\t%s\t%s\n", i+1, terminal.ShortID(s.ID), humanize.Time(s.Updated), terminal.Plural(s.Turns, "turn"), text.Line(s.Title, 48))
		}
	})
	if !terminal.IsTerminal(a.in) || !terminal.IsTerminal(a.err) {
		return "", usagef("--session needs an ID, such as one of those above")
	}
	for {
		fmt.Fprint(a.err, "A number, or any session's ID [1]: ")
		answer, err := await(ctx, a.readLine)
		if errors.Is(err, io.EOF) {
			fmt.Fprintln(a.err)
			return "", context.Canceled
		} else if err != nil {
			return "", err
		}
		n, notNumber := strconv.Atoi(cmp.Or(answer, "1"))
		if notNumber == nil && 1 <= n && n <= len(sessions) {
			return sessions[n-1].ID, nil
		}
		session, err := a.sessionNamed(ctx, answer)
		if err == nil {
			return session.ID, nil
		}
		fmt.Fprintln(a.err, oneLine(err))
	}
}
