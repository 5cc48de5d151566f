package terminal

import (
	"github.com/google/uuid"

	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"

	"github.com/usher/usher/internal/text"
)

// Table writes rows of tab-separated cells in columns.
func Table(w io.Writer, write func(w io.Writer)) error {
	buffer := bufio.NewWriter(w)
	columns := tabwriter.NewWriter(buffer, 0, 0, 2, ' ', 0)
	write(columns)
	return cmp.Or(columns.Flush(), buffer.Flush())
}

// WidthOf is how long a line may be, or 0 outside a terminal.
func WidthOf(f *os.File) int {
	width, _, _ := term.GetSize(f.Fd())
	return max(width-1, 0)
}

// WriteNarrow cuts the lines that write makes to a width, unless that is 0.
func WriteNarrow(w io.Writer, width int, write func(io.Writer) error) error {
	if width == 0 {
		return write(w)
	}
	var all strings.Builder
	err := write(&all)
	for line := range strings.Lines(all.String()) {
		fmt.Fprintln(w, ansi.Truncate(strings.TrimSuffix(line, "\n"), width, "…"))
	}
	return err
}

// Plural writes a count with its noun.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// ShortID is enough of an ID that usher made to find it by. A name that a client chose is shown whole.
func ShortID(id string) string {
	if uuid.Validate(id) != nil || len(id) != len(uuid.Nil.String()) {
		return text.Line(id, 200)
	}
	return id[:8]
}
