package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/cmd/terminal"

	"github.com/usher/usher/agents"
)

func (a *app) learnedCommand() *cobra.Command {
	cmd := command("learned", "Show or drop what your turns have taught the team's local router", cobra.NoArgs, a.listLessons)
	cmd.AddCommand(
		command("list", "List your corrections and the routing model's decisions", cobra.NoArgs, a.listLessons),
		command("export", "Print your corrections as routing cases", cobra.NoArgs, a.exportCorrections),
		command("forget ID...", "Drop some lessons", cobra.MinimumNArgs(1), a.unlearn),
		command("reset", "Drop all lessons", cobra.NoArgs, a.unlearn),
	)
	return cmd
}

// scope opens the store, and says which lessons in it hold for the team in the settings.
func (a *app) scope(ctx context.Context) (turn.Scope, error) {
	session, err := a.findSession(ctx)
	if err != nil {
		return turn.Scope{}, err
	}
	team, err := a.teamFor(session)
	if err != nil {
		return turn.Scope{}, err
	}
	_, err = a.openStore(ctx)
	return routing.ScopeOf(team, a.user()), err
}

func (a *app) lessons(ctx context.Context) ([]turn.Lesson, error) {
	scope, err := a.scope(ctx)
	if err != nil {
		return nil, err
	}
	lessons, err := a.store.Lessons(ctx, scope)
	team := a.storedTeams().in(scope.Team)
	for i, l := range lessons {
		lessons[i].Case = team.Renamed(l.Case)
		lessons[i].Sure = team.Current(l.Sure)
	}
	return lessons, err
}

func (a *app) listLessons(ctx context.Context, _ []string) error {
	lessons, err := a.lessons(ctx)
	if err != nil || a.settings.json {
		return errors.Join(err, jsonvalue.WriteLines(a.out, lessons...))
	}
	if len(lessons) == 0 {
		a.console.Note("this team has learned nothing yet")
		return nil
	}
	return terminal.Table(a.out, func(w io.Writer) {
		fmt.Fprintln(w, "ID\tFROM\tAGENT\tMESSAGE")
		for _, l := range lessons {
			fmt.Fprintf(w, "%d\t%s\t%s\t%s\n", l.ID, l.By, l.Agents[0], text.Line(l.Input, 60))
		}
	})
}

func (a *app) exportCorrections(ctx context.Context, _ []string) error {
	lessons, err := a.lessons(ctx)
	var cases []agents.Case
	for _, l := range lessons {
		if l.By == turn.ByUser {
			cases = append(cases, l.Case)
		}
	}
	return errors.Join(err, jsonvalue.WriteLines(a.out, cases...))
}

// unlearn drops the lessons in args, or with none all.
func (a *app) unlearn(ctx context.Context, args []string) (err error) {
	ids := make([]int64, len(args))
	for i, arg := range args {
		ids[i], err = strconv.ParseInt(arg, 10, 64)
		if err != nil {
			return usagef(`%q is not a lesson's ID; "usher learned list" shows them`, arg)
		}
	}
	scope, err := a.scope(ctx)
	if err != nil {
		return err
	}
	n, err := a.store.Unlearn(ctx, scope, ids...)
	switch {
	case errors.Is(err, turn.ErrNotFound):
		return usage(err)
	case err != nil:
		return err
	case a.settings.json:
		return jsonvalue.WriteLines(a.out, struct {
			Forgotten int `json:"forgotten"`
		}{n})
	}
	_, err = fmt.Fprintf(a.out, "Forgot %s.\n", terminal.Plural(n, "lesson"))
	return err
}
