package cmd

import (
	"github.com/usher/usher/tools"

	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/server"
	"github.com/usher/usher/supervisor/store"

	"github.com/usher/usher/cmd/terminal"

	"github.com/usher/usher/supervisor/turn"
)

func (a *app) tokensCommand() *cobra.Command {
	with := func(do func(context.Context, *store.Store, []string) error) func(context.Context, []string) error {
		return func(ctx context.Context, args []string) error {
			s, err := a.tokenStore(ctx)
			if err != nil {
				return err
			}
			return do(ctx, s, args)
		}
	}
	var operator bool
	var quota turn.Quota
	create := command("create USER", "Make a token, and print it this once", cobra.ExactArgs(1),
		with(func(ctx context.Context, s *store.Store, args []string) error {
			return a.createToken(ctx, s, args[0], operator, quota)
		}))
	create.Flags().BoolVar(&operator, "operator", false, "let it see prompts, tool calls and every user's turns, and approve reserved tools")
	registerQuota(create.Flags(), "", &quota)
	cmd := command("tokens", "Make, list and revoke the bearer tokens of usher serve", cobra.NoArgs, with(a.listTokens))
	cmd.AddCommand(create, command("list", "List the tokens", cobra.NoArgs, with(a.listTokens)),
		command("revoke ID|USER", "Revoke one token, or all of a user's", cobra.ExactArgs(1), with(a.revokeTokens)))
	return cmd
}

// tokenStore is the store, or the default one if that would not keep them.
func (a *app) tokenStore(ctx context.Context) (*store.Store, error) {
	if a.settings.store != "none" && a.settings.store != store.Memory {
		return a.openStore(ctx)
	}
	s, err := store.Open(ctx, filepath.Join(a.dirs.data, "usher.db"))
	if err == nil {
		a.closers = append(a.closers, func() { _ = s.Close() })
	}
	return s, err
}

func (a *app) createToken(ctx context.Context, s *store.Store, user string, operator bool, quota turn.Quota) error {
	if user == "" || text.Line(user, 100) != user || strings.EqualFold(user, server.Anonymous) || strings.EqualFold(user, tools.LocalUser) {
		return usagef("a user's name is one line of up to 100 characters, and neither %s nor %s, who is the command line", server.Anonymous, tools.LocalUser)
	}
	token, secret, err := s.CreateLimitedToken(ctx, user, operator, quota)
	if err != nil {
		return err
	} else if a.settings.json {
		return jsonvalue.WriteLines(a.out, struct {
			store.Token
			Secret string `json:"token"`
		}{token, secret})
	}
	a.console.Note(fmt.Sprintf("made token %s for %s; it is shown only now, and every request needs a token from now on", token.ID, user))
	_, err = fmt.Fprintln(a.out, secret)
	return err
}

func (a *app) listTokens(ctx context.Context, s *store.Store, _ []string) error {
	tokens, err := s.Tokens(ctx)
	if err == nil && len(tokens) == 0 {
		a.console.Note("there are no tokens yet")
	}
	return errors.Join(err, a.printTokens(tokens))
}

func (a *app) revokeTokens(ctx context.Context, s *store.Store, args []string) error {
	tokens, err := s.RevokeTokens(ctx, args[0])
	if errors.Is(err, turn.ErrNotFound) {
		return usage(err)
	}
	return errors.Join(err, a.printTokens(tokens))
}

func (a *app) printTokens(tokens []store.Token) error {
	if a.settings.json || len(tokens) == 0 {
		return jsonvalue.WriteLines(a.out, tokens...)
	}
	return terminal.Table(a.out, func(w io.Writer) {
		fmt.Fprintln(w, "ID\tUSER\tROLE\tMADE")
		for _, t := range tokens {
			role := "user"
			if t.Revoked {
				role = "revoked"
			} else if t.Operator {
				role = "operator"
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", t.ID, text.Line(t.User, 100), role, humanize.Time(t.Created))
		}
	})
}
