package cmd

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/cmd/terminal"
)

// labelKeys stand for agents. They leave out s and q, which skip and quit.
const labelKeys = "123456789abcdefghijklmnoprtuvwxyzABCDEFGHIJKLMNOPRTUVWXYZ"

func (a *app) reviewCommand() *cobra.Command {
	var out string
	var limit int
	cmd := command("review", "Label recent unsure and corrected turns, and save them as routing cases", cobra.NoArgs,
		func(ctx context.Context, _ []string) error { return a.review(ctx, out, limit) })
	cmd.Flags().StringVar(&out, "out", "", "the JSON Lines `file` to add to (default the team's examples.jsonl, or cases.jsonl in the data folder)")
	cmd.Flags().IntVar(&limit, "limit", 50, "how many of the latest such turns to look at")
	return cmd
}

func (a *app) review(ctx context.Context, out string, limit int) error {
	team, past, err := a.pastTurns(ctx, limit, func(r turn.Record) bool {
		return r.Route.Corrected || r.Route.By != "" && r.Route.By != turn.ByUser && !r.Route.Sure
	})
	if err != nil {
		return err
	}
	if out == "" && team.Dir == "" {
		out = filepath.Join(a.dirs.data, "cases.jsonl")
	}
	out = cmp.Or(out, team.CasesFile())
	labelled, err := inputsIn(out)
	if err != nil {
		return usage(err)
	}
	saved := 0
	keys := bufio.NewReader(a.in)
	for _, p := range past {
		c := team.Renamed(routing.CaseOf(p.Input, p.Before))
		if labelled[c.Input] {
			continue
		}
		agent, err := a.askLabel(ctx, keys, team, p)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		labelled[c.Input] = true
		c.Agents = []string{agent}
		if agent != "" {
			if err := appendCase(out, c); err != nil {
				return err
			}
			saved++
		}
	}
	_, err = fmt.Fprintf(a.out, "Saved %s to %s.\n", terminal.Plural(saved, "case"), out)
	return err
}

func inputsIn(path string) (map[string]bool, error) {
	inputs := map[string]bool{}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return inputs, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	return inputs, text.JSONLines(path, f, func(_ int, c agents.Case) error {
		inputs[c.Input] = true
		return nil
	})
}

// appendCase saves each label at once. It writes the file anew, which may be in another encoding or lack its last line end.
func appendCase(path string, c agents.Case) error {
	old, err := readText(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var line strings.Builder
	if err := errors.Join(jsonvalue.WriteLines(&line, c), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	return text.Replace(path, text.Append(old, line.String()))
}

// askLabel returns the agent that the user picks, "" for a skip, or [io.EOF] if they quit.
func (a *app) askLabel(ctx context.Context, keys *bufio.Reader, team *agents.Team, p store.Past) (string, error) {
	st := terminal.StyleFor(a.out.File)
	names := team.Specialists()
	if last := p.Before.LastAnswer(); last.Text != "" {
		fmt.Fprintln(a.out, st.Faint(text.Line(terminal.Speaker(last)+": "+last.Text, 100)))
	}
	fmt.Fprintf(a.out, "%s\n%s\n", st.Bold(terminal.PromptMark+text.Line(p.Input, 300)), terminal.Label(st, p.Agent(), p.Route))
	for i, name := range names[:min(len(names), len(labelKeys))] {
		fmt.Fprintf(a.out, "[%c] %s  ", labelKeys[i], name)
	}
	fmt.Fprint(a.out, "[s] skip  [q] quit\n")
	for {
		key, err := a.readKey(ctx, keys)
		switch at := strings.IndexRune(labelKeys, key); {
		case err != nil:
			return "", err
		case slices.Contains([]rune("qQ\x03\x04"), key):
			return "", io.EOF
		case unicode.ToLower(key) == 's':
			fmt.Fprint(a.out, "skipped\n\n")
			return "", nil
		case 0 <= at && at < len(names):
			fmt.Fprintf(a.out, "→ %s\n\n", names[at])
			return names[at], nil
		}
	}
}

func (a *app) readKey(ctx context.Context, keys *bufio.Reader) (rune, error) {
	if state, err := term.MakeRaw(a.in.Fd()); err == nil { // a pipe's keys need no such thing
		defer func() { _ = term.Restore(a.in.Fd(), state) }()
	}
	return await(ctx, func() (rune, error) {
		key, _, err := keys.ReadRune()
		if key == '\x1b' { // an arrow key, whose last letter must not pass for a label
			_, err = keys.Discard(keys.Buffered())
		}
		return key, err
	})
}
