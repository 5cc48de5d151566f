package terminal

import (
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/usher/usher/internal/markdown"
	"github.com/usher/usher/internal/text"
)

// Style colours text, if it is true.
type Style bool

// StyleFor colours what goes to a terminal, unless NO_COLOR is set.
func StyleFor(f *os.File) Style { return Style(IsTerminal(f) && os.Getenv("NO_COLOR") == "") }

func (s Style) with(a ansi.Style, text string) string {
	if !s {
		return text
	}
	return a.Styled(text)
}

// Faint is for what stands beside the conversation.
func (s Style) Faint(text string) string { return s.with(ansi.Style{}.Faint(), text) }

// Bold is for names and headings.
func (s Style) Bold(text string) string { return s.with(ansi.Style{}.Bold(), text) }

// Bad is for failures.
func (s Style) Bad(text string) string { return s.with(ansi.Style{}.ForegroundColor(ansi.Red), text) }
func (s Style) good(text string) string {
	return s.with(ansi.Style{}.ForegroundColor(ansi.Green), text)
}
func (s Style) warn(text string) string {
	return s.with(ansi.Style{}.Bold().ForegroundColor(ansi.Red), text)
}

// markdown renders a whole answer.
func (s Style) markdown(answer string) string {
	if !s {
		return answer
	}
	stream := markdown.Stream{Styled: true}
	return strings.Join(append(stream.Write(answer), stream.End()...), "\n")
}

// Agent gives each name a steady colour. They are mid-tones, which read on light and dark themes
// alike; a theme's own blue or green often does not. The built-in three differ.
func (s Style) Agent(name string) string {
	const cyan = 30
	const magenta = 133
	const green = 28
	const blue = 32
	colours := []ansi.IndexedColor{cyan, magenta, green, blue}
	sum := 0
	for _, r := range name {
		sum += int(r)
	}
	return s.with(ansi.Style{}.Bold().ForegroundColor(colours[sum/9%len(colours)]), text.Plain(name))
}
