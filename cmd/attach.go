package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/usher/usher/cmd/terminal"
	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/turn"
)

// registerMessageFlags adds the flags of the commands that send messages.
func (a *app) registerMessageFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.schemaFile, "schema", "", "answer with JSON that fits the JSON schema in this `file`")
	cmd.Flags().StringArrayVar(&a.attach, "attach", nil, "send this image or document with the (first) message; may be repeated")
}

// readFiles reads the files to attach. It refuses those past a limit before it reads them.
func readFiles(paths []string) (files []turn.File, _ error) {
	if len(paths) > turn.MaxFiles {
		return nil, turn.ErrTooManyFiles
	}
	for _, path := range paths {
		f, err := readFile(path)
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	return files, nil
}

func readFile(path string) (turn.File, error) {
	refuse := func(cause error) (turn.File, error) {
		return turn.File{}, turn.FileRefusal(path, cmp.Or(errors.Unwrap(cause), cause))
	}
	f, err := os.Open(path)
	if err != nil {
		return refuse(err)
	}
	defer f.Close()
	// A pipe tells no size, so one byte more than the limit is read to find out.
	data, err := io.ReadAll(io.LimitReader(f, turn.MaxFileBytes+1))
	if err != nil {
		return refuse(err)
	}
	return turn.File{Name: filepath.Base(path), Data: data}, turn.CheckFileSize(path, int64(len(data)))
}

// attachFile is /attach. Without a path it drops the files that are waiting.
func (c *chat) attachFile(_ context.Context, w io.Writer, typed string) error {
	if typed == "" {
		fmt.Fprintf(w, "Dropped %s. /attach FILE sends one with your next message.", terminal.Plural(len(c.files), "waiting file"))
		c.files = nil
		return nil
	}
	if len(c.files) == turn.MaxFiles {
		return turn.ErrTooManyFiles
	}
	f, err := readFile(typedPath(typed))
	if err != nil {
		return err
	}
	c.files = append(c.files, f)
	if !c.settings.json {
		fmt.Fprintf(w, "%s (%s) goes with your next message.", text.Plain(f.Name), humanize.IBytes(uint64(len(f.Data))))
	}
	return nil
}

var escapedInPath = lazy.Regexp(`\\([ '"()&;\[\]])`)

// typedPath reads a path as a shell would, since a terminal quotes or escapes that of a file that is dropped on it.
func typedPath(typed string) string {
	if _, err := os.Stat(typed); err == nil {
		return typed
	}
	path := escapedInPath().ReplaceAllString(strings.Trim(typed, `"'`), "$1")
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[1:])
	}
	return path
}
