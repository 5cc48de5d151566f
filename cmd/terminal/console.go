// Package terminal shows turns to a person: in a chat's screen with its editor, or on plain streams.
package terminal

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"
	"github.com/dustin/go-humanize"

	"github.com/usher/usher/internal/text"
)

// Console shows a turn to a person. Callers disarm what they pass to answer and line.
type Console interface {
	// answer shows a piece of an answer.
	answer(s string)
	// verbatim shows a whole answer that is no Markdown.
	verbatim(s string)
	// endAnswer ends its last line.
	endAnswer()
	// Line shows a whole line beside the answers, such as who is answering.
	Line(s string)
	// Note shows a remark of usher's own.
	Note(s string)
	// Status shows what is being waited for until the next output, or with "" nothing.
	Status(s string)
	Progress(what string, done, total int64)
	Style() Style
}

// IsTerminal reports whether f is a terminal that can move its cursor.
func IsTerminal(f *os.File) bool { return term.IsTerminal(f.Fd()) && os.Getenv("TERM") != "dumb" }

const spinEvery = 100 * time.Millisecond

func spinner() string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(frames[time.Now().UnixMilli()/spinEvery.Milliseconds()%int64(len(frames))])
}

// ProgressBar draws how much of a total is done. With a total of 0 it only says what is being waited for.
func ProgressBar(what string, done, total int64) string {
	const width = 16
	if total <= 0 {
		return what
	}
	filled := int(min(done, total) * width / total)
	bar := fmt.Sprintf("%s%s %3d%%", strings.Repeat("█", filled), strings.Repeat("░", width-filled), done*100/total)
	if total >= 1<<20 {
		bar += " of " + humanize.Bytes(uint64(total))
	}
	return bar + "  " + what
}

func statusLine(what string, width int) string {
	return ansi.Truncate(spinner()+" "+text.Line(what, 200), max(width-1, 20), "…")
}
