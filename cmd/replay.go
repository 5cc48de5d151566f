package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/routing/eval"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/cmd/terminal"
)

func (a *app) replayCommand() *cobra.Command {
	var limit int
	cmd := command("replay", "List the stored turns that the team, as it is now, would route elsewhere", cobra.NoArgs,
		func(ctx context.Context, _ []string) error { return a.replay(ctx, limit) })
	cmd.Example = "  usher replay --team support\n  usher replay --continue"
	cmd.Flags().IntVar(&limit, "limit", 200, "how many of the latest turns to route")
	return cmd
}

// pastTurns returns the team in the settings, and the latest turns that keep
// wants: the named session's, else the team's own, else, for a fresh copy of a team, anyone's.
func (a *app) pastTurns(ctx context.Context, limit int, keep func(turn.Record) bool) (*agents.Team, []store.Past, error) {
	if limit < 1 {
		return nil, nil, usagef("--limit must be at least 1")
	}
	session, err := a.findSession(ctx)
	if err != nil {
		return nil, nil, err
	}
	team, err := a.teamFor(session)
	if err != nil {
		return nil, nil, err
	}
	s, err := a.openStore(ctx)
	if err != nil {
		return nil, nil, err
	}
	sessions := []store.Session{session}
	if session.ID == "" {
		sessions, err = s.Sessions(ctx, store.Whose{User: a.user()}, 0)
		if err != nil {
			return nil, nil, err
		}
		if own := slices.DeleteFunc(slices.Clone(sessions), func(s store.Session) bool { return s.Team != team.Dir }); len(own) > 0 {
			sessions = own
		}
	}
	past, err := s.Recent(ctx, sessions, limit, keep)
	return team, past, err
}

// move is a turn that would go elsewhere.
type move struct {
	Session string       `json:"session"`
	Turn    int          `json:"turn"`
	Input   string       `json:"input"`
	From    []string     `json:"from"`
	To      []string     `json:"to"`
	By      turn.Decider `json:"by"`
}

func (a *app) replay(ctx context.Context, limit int) error {
	team, past, err := a.pastTurns(ctx, limit, func(r turn.Record) bool {
		return r.Agent() != "" && r.Route.By != "" && (r.Route.By != turn.ByUser || r.Route.Corrected)
	})
	if err != nil {
		return err
	}
	s, err := a.routingSupervisor(ctx, team, true)
	if err != nil {
		return err
	}
	router, err := a.router(ctx, s, team, supervisor.RouterOptions{Learned: true})
	if err != nil {
		return err
	}
	cases := make([]agents.Case, len(past))
	for i, p := range past {
		cases[i] = agents.Case{Input: p.Input, Agents: p.Agents(), Source: fmt.Sprintf("session %s, turn %d", terminal.ShortID(p.Session), p.Turn)}
		for _, e := range p.Before.Turns {
			cases[i].History = append(cases[i].History, e.Messages()...)
		}
		cases[i] = team.Renamed(cases[i])
	}
	results, err := eval.Runner{Parallel: 4, Progress: a.counter("routing")}.Run(ctx, router.Preview, cases)
	a.console.Status("")
	if err != nil {
		return err
	}
	var moves []move
	for i, r := range results {
		if !r.Right {
			moves = append(moves, move{past[i].Session, past[i].Turn, r.Input, r.Expected, r.Agents, r.By})
		}
	}
	if a.settings.json {
		return jsonvalue.WriteLines(a.out, moves...)
	}
	err = terminal.Table(a.out, func(w io.Writer) {
		for _, m := range moves {
			fmt.Fprintf(w, "%s\tturn %d\t%s → %s\t%s\n", terminal.ShortID(m.Session), m.Turn, strings.Join(m.From, "+"), strings.Join(m.To, "+"), text.Line(m.Input, 60))
		}
	})
	_, errTotal := fmt.Fprintf(a.out, "%d of %s would move.\n", len(moves), terminal.Plural(len(past), "turn"))
	return errors.Join(err, errTotal)
}
