package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/cmd/terminal"
)

func (a *app) artifactsCommand() *cobra.Command {
	var dir string
	cmd := command("artifacts [SESSION [NAME]]", "List a session's artifacts, print one, or write them out", cobra.MaximumNArgs(2), func(ctx context.Context, args []string) error {
		args = append(args, "", "")
		all, err := a.artifactsOf(ctx, cmp.Or(args[0], a.settings.session), args[1])
		switch {
		case err != nil:
			return err
		case dir != "":
			return a.writeArtifacts(all, dir)
		case a.settings.json:
			return jsonvalue.WriteLines(a.out, all...)
		case args[1] != "" && terminal.IsTerminal(a.out.File):
			_, err = fmt.Fprintln(a.out, text.Plain(all[0].Text))
		case args[1] != "":
			_, err = io.WriteString(a.out, all[0].Text)
		default:
			err = terminal.Table(a.out, func(w io.Writer) {
				for _, artifact := range all {
					fmt.Fprintf(w, "%s\t%s\n", artifact.Name, humanize.Bytes(uint64(len(artifact.Text))))
				}
			})
		}
		return err
	})
	cmd.Example = "  usher artifacts\n  usher artifacts 3f2a plan.md > plan.md\n  usher artifacts 3f2a --out trip"
	cmd.Flags().StringVar(&dir, "out", "", "write them into this `folder`, over no file that is there")
	return a.takesSession(cmd)
}

func (a *app) artifactsOf(ctx context.Context, prefix, name string) ([]turn.Artifact, error) {
	session, err := a.sessionNamed(ctx, prefix)
	if err != nil {
		return nil, err
	}
	last, err := a.store.Head(ctx, session.ID)
	if err != nil {
		return nil, usage(err)
	}
	if hash, ok := last.SessionState.Artifacts[name]; ok {
		last.SessionState.Artifacts = map[string]string{name: hash}
	} else if name != "" {
		return nil, usagef("there is no artifact %q (%s)", name, text.Hint(name, slices.Sorted(maps.Keys(last.SessionState.Artifacts))))
	} else if len(last.SessionState.Artifacts) == 0 {
		a.console.Note("the session has no artifacts")
	}
	return a.store.Artifacts(ctx, last)
}

func (a *app) writeArtifacts(all []turn.Artifact, dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, artifact := range all {
		f, err := root.OpenFile(artifact.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if errors.Is(err, fs.ErrExist) { // a model chose the name
			return usagef("%s is in %s already; name another folder", artifact.Name, dir)
		} else if err != nil {
			return err
		}
		_, err = f.WriteString(artifact.Text)
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
		fmt.Fprintln(a.out, filepath.Join(dir, artifact.Name))
	}
	return nil
}
