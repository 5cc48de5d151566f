package cmd

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/cmd/terminal"
)

func (a *app) sessionsCommand() *cobra.Command {
	cmd := a.listCommand("sessions", "List, show, search, rename, copy and delete stored conversations")
	cmd.AddCommand(
		a.listCommand("list", "List sessions, the last used first"),
		a.takesSession(command("rename ID TITLE", "Give a session a title", cobra.MinimumNArgs(2), a.renameSession)),
		a.takesSession(command("show [ID]", "Show a session's turns (default the latest session)", cobra.MaximumNArgs(1), a.showSession)),
		a.searchCommand(), a.exportCommand(), a.importCommand(), a.forkCommand(),
		a.takesSession(command("delete ID...", "Delete sessions for good", cobra.MinimumNArgs(1), a.deleteSessions)),
		a.pruneCommand(),
	)
	return cmd
}

func (a *app) allSessions(ctx context.Context, whose store.Whose) ([]store.Session, error) {
	s, err := a.openStore(ctx)
	if err != nil {
		return nil, err
	}
	return s.Sessions(ctx, whose, 0)
}

func (a *app) renameSession(ctx context.Context, args []string) error {
	if args[0] == "" { // which would mean the latest
		return usagef("a session's ID is empty")
	}
	session, err := a.sessionNamed(ctx, args[0])
	if err != nil {
		return err
	}
	if err := a.setTitle(ctx, session.ID, strings.Join(args[1:], " ")); err != nil {
		return err
	}
	session, err = a.sessionNamed(ctx, session.ID)
	return cmp.Or(err, a.printSessions([]store.Session{session}))
}

func (a *app) setTitle(ctx context.Context, id, title string) error {
	if err := store.CheckTitle(title); err != nil {
		return usage(err)
	}
	s, err := a.openStore(ctx)
	if err != nil {
		return err
	}
	return s.Rename(ctx, id, title)
}

// recordsOf returns the turns of the session in args, or in the settings, or else the latest.
func (a *app) recordsOf(ctx context.Context, args []string) (store.Session, []turn.Record, error) {
	session, err := a.sessionNamed(ctx, cmp.Or(strings.Join(args, ""), a.settings.session))
	if err != nil {
		return session, nil, err
	}
	records, err := a.store.Records(ctx, session.ID, 0)
	return session, records, err
}

func (a *app) showSession(ctx context.Context, args []string) error {
	session, err := a.sessionNamed(ctx, cmp.Or(strings.Join(args, ""), a.settings.session))
	if err != nil {
		return err
	}
	style := terminal.StyleFor(a.out.File)
	return a.printPages(ctx, session, func(w io.Writer, records []turn.Record) error {
		if a.settings.json {
			return jsonvalue.WriteLines(w, records...)
		}
		terminal.PrintTurns(w, style, records)
		return nil
	})
}

// printPages prints a session's turns as they are read, and stops if the output cannot be written.
func (a *app) printPages(ctx context.Context, session store.Session, printPage func(io.Writer, []turn.Record) error) error {
	w := bufio.NewWriter(a.out)
	for records, err := range a.store.Pages(ctx, session) {
		if err != nil {
			return err
		}
		if err := cmp.Or(printPage(w, records), w.Flush()); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) searchCommand() *cobra.Command {
	var limit int
	cmd := command("search WORDS", "Find the turns that hold all the words", cobra.MinimumNArgs(1), func(ctx context.Context, args []string) error {
		return a.search(ctx, strings.Join(args, " "), limit)
	})
	cmd.Flags().IntVar(&limit, "limit", 50, "the most turns to list")
	return cmd
}

func (a *app) search(ctx context.Context, query string, limit int) error {
	if text.Blank(query) || limit < 1 {
		return usagef("give words to look for, and a --limit of at least 1")
	}
	s, err := a.openStore(ctx)
	if err != nil {
		return err
	}
	hits, err := s.Search(ctx, a.whose(), query, limit+1)
	if len(hits) > limit {
		hits = hits[:limit]
		defer a.console.Note("there are more; raise --limit to see them")
	}
	if err != nil || a.settings.json {
		return errors.Join(err, jsonvalue.WriteLines(a.out, hits...))
	}
	if len(hits) == 0 {
		a.console.Note("no turn holds those words")
	}
	return terminal.Table(a.out, func(w io.Writer) {
		for _, h := range hits {
			fmt.Fprintf(w, "%s\tturn %d\t%s\n", terminal.ShortID(h.Session), h.Turn, h.Excerpt(query))
		}
	})
}

func (a *app) forkCommand() *cobra.Command {
	cmd := command("fork ID [TURN]", "Copy a session up to a turn (default its last), and print the new ID", cobra.RangeArgs(1, 2),
		func(ctx context.Context, args []string) error {
			session, err := a.sessionNamed(ctx, args[0])
			if err != nil {
				return err
			}
			n := session.Turns
			if len(args) > 1 {
				n, err = strconv.Atoi(args[1])
				if err != nil {
					return usagef("%q is not a turn's number", args[1])
				}
			}
			id, err := a.store.Fork(ctx, session, n)
			if errors.Is(err, turn.ErrNotFound) {
				err = usage(err)
			}
			return a.printNewSession(ctx, id, err)
		})
	return a.takesSession(cmd)
}

func (a *app) printNewSession(ctx context.Context, id string, err error) error {
	if err != nil {
		return err
	}
	if !a.settings.json {
		_, err := fmt.Fprintln(a.out, id)
		return err
	}
	session, err := a.sessionNamed(ctx, id)
	return errors.Join(err, jsonvalue.WriteLines(a.out, session))
}

func (a *app) deleteSessions(ctx context.Context, args []string) error {
	var doomed []store.Session
	for _, prefix := range args {
		if prefix == "" { // which would mean the latest
			return usagef("a session's ID is empty")
		}
		session, err := a.sessionNamed(ctx, prefix)
		if err != nil {
			return err
		}
		doomed = append(doomed, session)
	}
	return a.delete(ctx, doomed)
}

func (a *app) delete(ctx context.Context, sessions []store.Session) error {
	ids := make([]string, len(sessions))
	for i, s := range sessions {
		ids[i] = s.ID
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	if err := a.store.Delete(ctx, ids...); err != nil {
		return err
	}
	if a.settings.json {
		return jsonvalue.WriteLines(a.out, sessions...)
	}
	_, err := fmt.Fprintf(a.out, "Deleted %s.\n", terminal.Plural(len(ids), "session"))
	return err
}

type pruneOptions struct {
	olderThan string
	keep      int
	dryRun    bool
	everyone  bool
}

func (a *app) pruneCommand() *cobra.Command {
	var o pruneOptions
	cmd := command("prune", "Delete old sessions for good", cobra.NoArgs, func(ctx context.Context, _ []string) error { return a.prune(ctx, o) })
	cmd.Example = "  usher sessions prune --older-than 90d --dry-run\n  usher sessions prune --keep 100"
	cmd.Flags().StringVar(&o.olderThan, "older-than", "", "delete sessions not used for this `long`, such as 90d or 12h")
	cmd.Flags().IntVar(&o.keep, "keep", 0, "spare this many of the last used")
	cmd.Flags().BoolVar(&o.everyone, "all-users", false, "prune every user's sessions, and not only your own")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "only list what would go")
	return cmd
}

func (a *app) prune(ctx context.Context, o pruneOptions) error {
	if o.keep < 0 || o.olderThan == "" && o.keep == 0 {
		return usagef("say which sessions to delete, as in --older-than 90d or --keep 100")
	}
	age, isAge := parseAge(cmp.Or(o.olderThan, "0s"))
	if !isAge {
		return usagef("--older-than is %q; give weeks, days, hours or seconds, as in 90d or 12h", o.olderThan)
	}
	sessions, err := a.allSessions(ctx, store.Whose{User: a.user(), Everyone: o.everyone})
	if err != nil {
		return err
	}
	sessions = slices.DeleteFunc(sessions[min(o.keep, len(sessions)):], func(s store.Session) bool { return time.Since(s.Updated) < age })
	if o.dryRun {
		return a.printSessions(sessions)
	}
	return a.delete(ctx, sessions)
}

// parseAge takes days and weeks as well. It refuses a bare "m", since someone
// who writes 6m for six months would lose everything older than six minutes.
func parseAge(s string) (age time.Duration, isAge bool) {
	units := map[byte]time.Duration{'w': 7 * 24 * time.Hour, 'd': 24 * time.Hour, 'h': time.Hour, 's': time.Second}
	n, err := strconv.ParseUint(s[:len(s)-1], 10, 16)
	if unit := units[s[len(s)-1]]; err == nil && unit > 0 && time.Duration(n) < math.MaxInt64/unit {
		return time.Duration(n) * unit, true
	}
	return 0, false
}
