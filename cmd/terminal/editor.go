package terminal

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"

	"github.com/usher/usher/internal/text"
)

const (
	// PromptMark stands before what the user types.
	PromptMark = "› "
	editorRows = 8
	// InlinePaste is the longest paste that the editor shows. A longer one stands there as a placeholder.
	InlinePaste = 400
	// burst is a gap too short for typing. Terminals that do not mark pastes send them as keys.
	burst = 20 * time.Millisecond
)

// Editor is where a message is written.
type Editor struct {
	area textarea.Model
	// pastes holds each placeholder and then the text that it stands for.
	pastes []string
	// pasted is set if the message began with a paste.
	pasted bool
	// entering is set for a moment after Enter, in case more of a paste follows.
	entering bool
	enters   int
	// begun is when the message's first key was pressed.
	begun time.Time

	completions func() []string
	// choices are what the last Tab could not decide between.
	choices []string

	history []draft
	// at is the place in history, whose last entry is the message being written.
	at int
}

type draft struct {
	text   string
	pasted bool
}

type enteredMsg int

// NewEditor can recall earlier messages.
func NewEditor(earlier []string, completions func() []string) Editor {
	area := textarea.New()
	area.ShowLineNumbers = false
	area.DynamicHeight = true
	area.MaxHeight = editorRows
	area.MaxContentHeight = 1 << 20
	area.MaxWidth = 0
	area.SetStyles(textarea.Styles{Cursor: textarea.CursorStyle{Blink: true}})
	area.SetVirtualCursor(false)
	area.SetPromptFunc(2, func(p textarea.PromptInfo) string {
		if p.LineNumber == 0 {
			return PromptMark
		}
		return "  "
	})
	area.KeyMap.InsertNewline.SetKeys("alt+enter", "shift+enter", "ctrl+j")
	area.KeyMap.Paste.SetEnabled(false) // the terminal's own paste is the one that we can tell from typing
	area.SetHeight(1)
	area.Focus()
	e := Editor{area: area, completions: completions, at: len(earlier)}
	for _, message := range append(earlier, "") {
		e.history = append(e.history, draft{text: message})
	}
	return e
}

func (e *Editor) resize(width int) { e.area.SetWidth(max(width-1, 10)) }
func (e *Editor) empty() bool      { return e.area.Value() == "" }

// update reports whether the message has been entered.
func (e *Editor) update(msg tea.Msg) (entered bool, cmd tea.Cmd) {
	switch msg := msg.(type) {
	case enteredMsg:
		entered = e.entering && int(msg) == e.enters && !e.empty()
		e.entering = e.entering && int(msg) != e.enters
		return entered, nil
	case tea.PasteMsg:
		e.paste(text.Newlines(msg.Content))
		return false, nil
	case tea.KeyPressMsg:
		if e.empty() {
			e.begun = time.Now()
		}
		if e.entering && !e.empty() {
			e.area.InsertRune('\n')
			e.pasted = true
		}
		e.entering = false
		e.choices = nil
		switch {
		case msg.String() == "tab" && e.complete():
			return false, nil
		case msg.String() == "enter":
			e.entering = true
			e.enters++
			enters := e.enters
			return false, tea.Tick(burst, func(time.Time) tea.Msg { return enteredMsg(enters) })
		case msg.String() == "up" && e.area.Line() == 0 && e.area.LineInfo().RowOffset == 0:
			e.recall(e.at - 1)
			return false, nil
		case msg.String() == "down" && e.area.Line() == e.area.LineCount()-1 && e.area.LineInfo().RowOffset == e.area.LineInfo().Height-1:
			e.recall(e.at + 1)
			return false, nil
		}
	}
	e.area, cmd = e.area.Update(msg)
	e.pasted = e.pasted && !e.empty()
	return false, cmd
}

// paste keeps what the text area would alter or be slow on out of it.
func (e *Editor) paste(content string) {
	e.pasted = e.pasted || strings.TrimSpace(e.area.Value()) == ""
	if len(content) > InlinePaste || strings.Contains(content, "\t") || text.Plain(content) != content {
		placeholder := fmt.Sprintf("[paste %d: %s]", len(e.pastes)/2+1, Plural(1+strings.Count(strings.TrimSuffix(content, "\n"), "\n"), "line"))
		e.pastes = append(e.pastes, placeholder, content)
		content = placeholder
	}
	e.area.InsertString(content)
}

// complete extends a command or a mention as far as it is certain, and reports whether the line is one.
func (e *Editor) complete() bool {
	typed := strings.ToLower(e.area.Value())
	matches := slices.DeleteFunc(e.completions(), func(line string) bool {
		rest, ok := strings.CutPrefix(line, typed)
		return !ok || rest == "" || typed == "" || strings.Contains(strings.TrimSuffix(rest, " "), " ") // a word at a time
	})
	if len(matches) == 0 {
		return false
	}
	common := matches[0]
	for _, line := range matches {
		for !strings.HasPrefix(line, common) {
			common = common[:len(common)-1]
		}
		if words := strings.Fields(line); len(matches) > 1 {
			e.choices = append(e.choices, words[len(words)-1])
		}
	}
	e.area.SetValue(common)
	return true
}

func (e *Editor) recall(at int) {
	if at < 0 || at >= len(e.history) {
		return
	}
	if e.at == len(e.history)-1 {
		e.history[e.at] = draft{e.area.Value(), e.pasted}
	}
	e.at = at
	e.pasted = e.history[at].pasted
	e.area.SetValue(e.history[at].text)
}

func (e *Editor) discard() {
	e.area.Reset()
	e.at = len(e.history) - 1
	e.pasted = false
	e.entering = false
}

// take returns the message, and empties the editor.
func (e *Editor) take() Entry {
	d := draft{e.area.Value(), e.pasted}
	e.history = append(e.history[:len(e.history)-1], d, draft{})
	e.discard()
	return Entry{strings.TrimRight(strings.NewReplacer(e.pastes...).Replace(d.text), "\n"), d.pasted, e.begun}
}

// Entry is what the user has entered.
type Entry struct {
	Text string
	// Pasted is set if it began with a paste, and so is never a command.
	Pasted bool
	// Begun is when its first key was pressed. Without a terminal it is zero.
	Begun time.Time
}
