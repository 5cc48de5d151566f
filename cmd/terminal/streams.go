package terminal

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"

	"github.com/usher/usher/internal/markdown"
	"github.com/usher/usher/internal/text"
)

// streams is the console of a plain command: answers go to stdout and all else to stderr.
type streams struct {
	out      *Output
	err      *os.File
	animated bool
	// shared is set if both go to a terminal, where a half-written line is in the way.
	shared bool

	mu      sync.Mutex
	midLine bool
	// answers renders for a terminal, where the last drawn rows are not final.
	answers  *markdown.Stream
	drawn    int
	waiting  string
	ticker   *time.Timer
	reported string
}

// NewStreams returns the console of a plain command.
func NewStreams(out *Output, err *os.File) Console { return newStreams(out, err) }

func newStreams(out *Output, err *os.File) *streams {
	s := &streams{out: out, err: err, animated: IsTerminal(err), shared: IsTerminal(out.File) && IsTerminal(err)}
	if IsTerminal(out.File) {
		s.answers = &markdown.Stream{Styled: bool(StyleFor(out.File))}
	}
	return s
}

func (s *streams) Style() Style { return StyleFor(s.err) }

func (s *streams) answer(piece string) {
	if s.answers == nil {
		s.plain(piece)
		return
	}
	s.answers.Width = WidthOf(s.out.File)
	s.redraw(s.answers.Write(piece))
}

func (s *streams) verbatim(answer string) { s.plain(answer + "\n") }

func (s *streams) endAnswer() {
	if s.answers != nil {
		s.redraw(s.answers.End())
	} else if s.midLine {
		s.plain("\n")
	}
}

// redraw puts the final lines, and after them the live ones, in place of the rows that were live.
func (s *streams) redraw(final []string) {
	var text strings.Builder
	if s.drawn > 1 {
		text.WriteString(ansi.CursorUp(s.drawn - 1))
	}
	if s.drawn > 0 {
		text.WriteString("\r" + ansi.EraseScreenBelow)
	}
	for _, line := range final {
		text.WriteString(line + "\n")
	}
	s.drawn = 0
	if s.answers.Live() != nil {
		width, height, _ := term.GetSize(s.out.File.Fd())
		rows := liveRows(s.answers.Live(), width-1, height)
		s.drawn = len(rows)
		text.WriteString(strings.Join(rows, "\n"))
	}
	if text.Len() > 0 {
		s.plain(text.String())
	}
}

func (s *streams) plain(piece string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wait("")
	fmt.Fprint(s.out, piece)
	s.midLine = !strings.HasSuffix(piece, "\n")
}

func (s *streams) Line(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wait("")
	fmt.Fprintln(s.err, line)
}

func (s *streams) Note(remark string) { s.Line(s.Style().Faint("usher: " + text.Plain(remark))) }

func (s *streams) Status(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wait(what)
}

// Progress draws a bar, or in a log writes a line for every tenth.
func (s *streams) Progress(what string, done, total int64) {
	if s.animated {
		s.Status(ProgressBar(what, done, total))
		return
	}
	if total > 0 {
		what = fmt.Sprintf("%s: %d%%", what, done*10/total*10)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if what != s.reported {
		s.reported = what
		fmt.Fprintln(s.err, "usher:", text.Plain(what))
	}
}

// wait changes the status line. The ticker draws it, so a short wait never flickers.
func (s *streams) wait(what string) {
	s.waiting = what
	switch {
	case !s.animated:
	case what == "" && s.ticker != nil:
		s.ticker.Stop()
		s.ticker = nil
		if !s.midLine || !s.shared {
			fmt.Fprint(s.err, "\r"+ansi.EraseLineRight)
		}
	case what != "" && s.ticker == nil:
		s.ticker = time.AfterFunc(spinEvery, s.draw)
	}
}

func (s *streams) draw() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ticker == nil {
		return
	}
	s.ticker.Reset(spinEvery)
	if width, _, err := term.GetSize(s.err.Fd()); err == nil && (!s.midLine || !s.shared) {
		fmt.Fprint(s.err, "\r"+s.Style().Faint(statusLine(s.waiting, width))+ansi.EraseLineRight)
	}
}

// NewTranscript returns the console of a chat in a pipe, where all of the conversation goes to out, without colour.
func NewTranscript(out *Output, err *os.File) Console { return transcript{newStreams(out, err)} }

type transcript struct{ *streams }

func (t transcript) Line(s string) { t.plain(s + "\n") }
func (transcript) Style() Style    { return false }
