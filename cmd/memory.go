package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/tools"

	"github.com/usher/usher/supervisor/turn"
)

func (a *app) memoryCommand() *cobra.Command {
	with := func(do func(context.Context, io.Writer, string) error) func(context.Context, []string) error {
		return func(ctx context.Context, args []string) error { return do(ctx, a.out, strings.Join(args, " ")) }
	}
	cmd := command("memory", "Keep facts and preferences across sessions", cobra.NoArgs, with(a.listFacts))
	cmd.Example = "  usher memory add \"I use metric units\"\n  usher memory forget metric"
	add := command("add FACT", "Remember a fact", cobra.MinimumNArgs(1), with(a.remember))
	add.Aliases = []string{"remember"}
	cmd.AddCommand(command("list", "List the facts", cobra.NoArgs, with(a.listFacts)), add,
		command("forget FACT", "Forget a fact, by its number or some of its words", cobra.MinimumNArgs(1), with(a.forget)))
	return cmd
}

func (a *app) listFacts(ctx context.Context, w io.Writer, _ string) error {
	s, err := a.openStore(ctx)
	if err != nil {
		return err
	}
	facts, err := s.Facts(ctx, a.user())
	if err != nil || a.settings.json {
		return errors.Join(err, jsonvalue.WriteLines(w, facts...))
	}
	if len(facts) == 0 {
		a.console.Note("nothing is remembered yet")
	}
	for _, f := range facts {
		fmt.Fprintf(w, "%d  %s\n", f.ID, text.Plain(f.Text))
	}
	return nil
}

func (a *app) remember(ctx context.Context, w io.Writer, fact string) error {
	if fact == "" {
		return a.listFacts(ctx, w, "")
	}
	f, err := factKeeper{a}.Remember(ctx, a.user(), fact)
	return a.confirmFact(w, "Remembered", f, err)
}

func (a *app) forget(ctx context.Context, w io.Writer, which string) error {
	f, err := factKeeper{a}.Forget(ctx, a.user(), which)
	if errors.Is(err, turn.ErrNotFound) {
		err = fmt.Errorf(`%w; "usher memory" and /remember list them`, err)
	}
	return a.confirmFact(w, "Forgotten", f, err)
}

func (a *app) confirmFact(w io.Writer, what string, f tools.Fact, err error) error {
	if err != nil {
		return usage(err)
	} else if a.settings.json {
		return jsonvalue.WriteLines(w, f)
	}
	_, err = fmt.Fprintf(w, "%s (%d): %s\n", what, f.ID, text.Plain(f.Text))
	return err
}

// factKeeper opens the store only when a fact is kept, so that any team loads without one.
type factKeeper struct{ *app }

func (k factKeeper) Remember(ctx context.Context, user, fact string) (tools.Fact, error) {
	s, err := k.openStore(ctx)
	if err != nil {
		return tools.Fact{}, err
	}
	return s.Remember(ctx, user, fact)
}

func (k factKeeper) Forget(ctx context.Context, user, which string) (tools.Fact, error) {
	s, err := k.openStore(ctx)
	if err != nil {
		return tools.Fact{}, err
	}
	return s.Forget(ctx, user, which)
}
