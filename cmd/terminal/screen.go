package terminal

import (
	"cmp"
	"context"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/usher/usher/internal/markdown"
	"github.com/usher/usher/internal/text"
)

// Screen is the console of a chat in a terminal. Finished lines go to the
// scrollback; only the line being written, the status and the editor are redrawn.
type Screen struct {
	program *tea.Program
	colours Style
	entries chan Entry
	ended   chan struct{}
	err     error

	mu      sync.Mutex
	out     *os.File
	answers markdown.Stream
	// drawn is when a progress bar was last sent.
	drawn time.Time
}

// OpenScreen takes over the terminal. Ctrl-C calls interrupt.
func OpenScreen(in, out *os.File, e Editor, interrupt func() bool) *Screen {
	s := &Screen{out: out, colours: StyleFor(out), answers: markdown.Stream{Styled: bool(StyleFor(out))}, entries: make(chan Entry, 64), ended: make(chan struct{})}
	f := &frame{editor: e, colours: s.colours, entries: s.entries, interrupt: interrupt}
	s.program = tea.NewProgram(f, tea.WithInput(in), tea.WithOutput(out), tea.WithoutSignalHandler())
	go func() {
		_, s.err = s.program.Run()
		close(s.ended)
	}()
	return s
}

// Close gives the terminal back.
func (s *Screen) Close() error {
	s.program.Send(closingMsg{})
	<-s.ended
	return s.err
}

// Read waits for the next entry, which may have been typed during the last turn, and shows it.
func (s *Screen) Read(ctx context.Context) (Entry, error) {
	s.program.Send(busyMsg(false))
	select {
	case e, ok := <-s.entries:
		if !ok {
			return e, io.EOF
		}
		s.program.Send(busyMsg(true))
		s.Line(s.colours.Bold(PromptMark + text.Plain(text.Clip(e.Text, 600))))
		return e, nil
	case <-s.ended:
		return Entry{}, io.EOF
	case <-ctx.Done():
		return Entry{}, ctx.Err()
	}
}

func (s *Screen) answer(piece string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers.Width = WidthOf(s.out)
	s.print(s.answers.Write(piece))
}

func (s *Screen) verbatim(answer string) { s.Line(answer) }

func (s *Screen) endAnswer() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.print(s.answers.End())
}

// Line implements [Console].
func (s *Screen) Line(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var rows []string
	for row := range strings.SplitSeq(expandTabs(line), "\n") {
		rows = append(rows, wrapIndented(row, WidthOf(s.out)))
	}
	s.print(rows)
}

// wrapIndented wraps a line that may be styled, and keeps its indent on every row.
func wrapIndented(line string, width int) string {
	if ansi.StringWidth(line) <= width {
		return line
	}
	plain := ansi.Strip(line)
	indent := min(len(plain)-len(strings.TrimLeft(plain, " ")), width/2)
	return strings.ReplaceAll(ansi.Wrap(line, width-indent, ""), "\n", "\n"+plain[:indent])
}

// print sends lines to the scrollback, and ends any status.
func (s *Screen) print(lines []string) {
	s.program.Send(liveMsg{rows: s.answers.Live()})
	if lines != nil {
		s.program.Println(cmp.Or(strings.Join(lines, "\n"), " ")) // the program skips an empty one
	}
}

// expandTabs is needed because the program takes a tab to have no width.
func expandTabs(s string) string { return strings.ReplaceAll(s, "\t", "    ") }

// Note implements [Console].
func (s *Screen) Note(remark string) { s.Line(s.colours.Faint("usher: " + text.Plain(remark))) }

// Style implements [Console].
func (s *Screen) Style() Style { return s.colours }

// Status implements [Console].
func (s *Screen) Status(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.program.Send(liveMsg{s.answers.Live(), what})
}

// Progress implements [Console].
func (s *Screen) Progress(what string, done, total int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if total == 0 || time.Since(s.drawn) > spinEvery {
		s.drawn = time.Now()
		s.program.Send(liveMsg{s.answers.Live(), ProgressBar(what, done, total)})
	}
}

type (
	liveMsg struct {
		rows   []string
		status string
	}
	busyMsg    bool
	spinMsg    struct{}
	closingMsg struct{}
)

// frame is the part of the screen that is redrawn.
type frame struct {
	editor    Editor
	colours   Style
	entries   chan<- Entry
	interrupt func() bool

	live          liveMsg
	width, height int
	busy          bool
	spinning      bool
	closing       bool
}

func (*frame) Init() tea.Cmd { return nil }

func (f *frame) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		f.width = msg.Width
		f.height = msg.Height
		f.editor.resize(msg.Width)
	case liveMsg:
		f.live = msg
	case busyMsg:
		f.busy = bool(msg)
	case spinMsg:
		f.spinning = false
	case closingMsg:
		f.closing = true
		return f, tea.Quit
	default:
		return f, f.input(msg)
	}
	if f.live.status == "" || f.spinning {
		return f, nil
	}
	f.spinning = true
	return f, tea.Tick(spinEvery, func(time.Time) tea.Msg { return spinMsg{} })
}

func (f *frame) input(msg tea.Msg) tea.Cmd {
	if f.entries == nil { // the user has left, and the last turn is ending
		if key, ok := msg.(tea.KeyPressMsg); ok && key.String() == "ctrl+c" {
			f.interrupt()
		}
		return nil
	}
	if key, ok := msg.(tea.KeyPressMsg); ok {
		switch {
		case key.String() == "ctrl+c":
			if !f.interrupt() {
				f.editor.discard()
			}
			return nil
		case key.String() == "ctrl+d" && (f.editor.empty() || f.editor.entering):
			if !f.editor.empty() && len(f.entries) < cap(f.entries) {
				f.entries <- f.editor.take()
			}
			close(f.entries)
			f.entries = nil
			return nil
		}
	}
	entered, cmd := f.editor.update(msg)
	if entered && len(f.entries) < cap(f.entries) {
		f.entries <- f.editor.take()
	}
	return cmd
}

func (f *frame) View() tea.View {
	var rows []string
	if f.live.rows != nil {
		rows = liveRows(f.live.rows, f.width, f.height-editorRows)
	}
	if f.live.status != "" {
		rows = append(rows, f.colours.Faint(statusLine(f.live.status, f.width)))
	}
	var cursor *tea.Cursor
	if !f.closing && (!f.busy || !f.editor.empty()) {
		cursor = f.editor.area.Cursor()
		cursor.Y += len(rows)
		rows = append(rows, f.editor.area.View())
		if f.editor.choices != nil {
			rows = append(rows, f.colours.Faint(ansi.Wrap(strings.Join(f.editor.choices, "  "), f.width-1, "")))
		}
	}
	view := tea.NewView(strings.Join(rows, "\n") + " ")
	view.Cursor = cursor
	return view
}

// liveRows returns as much of the end of unfinished lines as can be drawn again. All is printed when they are final.
func liveRows(lines []string, width, height int) []string {
	rows := strings.Split(ansi.Hardwrap(strings.Join(lines, "\n"), width, true), "\n")
	return rows[max(0, len(rows)-max(1, height-2)):]
}
