// Package markdown shows an answer in a terminal while it streams. It works a
// line at a time, since what has gone to the scrollback cannot be drawn again.
package markdown

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
)

// longestLine bounds what is drawn again with every piece.
const longestLine = 4000

// Stream renders one answer. Its text must hold no control characters.
type Stream struct {
	// Width is where lines wrap, or 0 for nowhere.
	Width int
	// Styled uses bold, italics and the theme's own colours. Otherwise the marks for them stay.
	Styled bool

	partial string
	// fence opened the code block under way.
	fence string
	// table has the rows so far, which cannot be aligned until the last.
	table []string
}

// Write takes a piece, and returns the lines that are final now.
func (s *Stream) Write(piece string) (lines []string) {
	s.partial += strings.ReplaceAll(piece, "\t", "    ")
	for {
		line, rest, ended := strings.Cut(s.partial, "\n")
		if len(line) > longestLine {
			line = text.Head(line, longestLine)
			if strings.LastIndexByte(line, ' ') > 0 {
				line = line[:strings.LastIndexByte(line, ' ')+1]
			}
			rest = s.partial[len(line):]
		} else if !ended {
			return lines
		}
		lines = append(lines, s.line(line)...)
		s.partial = rest
	}
}

// Live returns what is not final yet, as it would look if the answer ended here.
func (s *Stream) Live() []string {
	ended := *s
	ended.table = append([]string(nil), s.table...)
	return ended.End()
}

// End returns the last lines, and makes ready for the next answer.
func (s *Stream) End() (lines []string) {
	if s.partial != "" {
		lines = s.line(s.partial)
	}
	lines = append(lines, s.endTable()...)
	s.partial = ""
	s.fence = ""
	return lines
}

var (
	fence   = lazy.Regexp("^\\s*(```+|~~~+)[^`]*$")
	heading = lazy.Regexp(`^#{1,6} +(.*)`)
	item    = lazy.Regexp(`^( *)([-*+]|\d{1,9}[.)]) +(.*)`)
	rule    = lazy.Regexp(`^ *(-{3,}|\*{3,}) *$`)
	span    = lazy.Regexp("`([^`]+)`" + `|\B\*\*(\S(?:.*?\S)??)\*\*\B|\B\*([^\s*](?:[^*]*[^\s*])?)\*\B|!?\[([^\]]*)\]\((\S+?)\)`)
)

func (s *Stream) line(line string) []string {
	opens := fence().FindStringSubmatch(line)
	if s.fence != "" { // code is neither wrapped nor indented, so that it can be copied
		if opens == nil || !strings.HasPrefix(opens[1], s.fence) || strings.TrimSpace(line) != opens[1] {
			return []string{s.style(ansi.Style{}.ForegroundColor(ansi.Cyan), line)}
		}
		s.fence = ""
		return []string{s.style(ansi.Style{}.Faint(), line)}
	}
	if strings.HasPrefix(strings.TrimSpace(line), "|") && len(s.table) < 200 {
		s.table = append(s.table, line)
		return nil
	}
	if opens != nil {
		s.fence = opens[1]
		return append(s.endTable(), s.style(ansi.Style{}.Faint(), line))
	}
	return append(s.endTable(), s.prose(line)...)
}

func (s *Stream) prose(line string) []string {
	if m := heading().FindStringSubmatch(line); m != nil && s.Styled {
		return s.wrap("", "", s.style(ansi.Style{}.Bold().Underline(true), ansi.Strip(s.inline(m[1]))))
	}
	if rule().MatchString(line) {
		return []string{s.style(ansi.Style{}.Faint(), strings.Repeat("─", 20))}
	}
	if m := item().FindStringSubmatch(line); m != nil {
		if len(m[2]) == 1 {
			m[2] = "•"
		}
		lead := m[1] + m[2] + " "
		return s.wrap(lead, strings.Repeat(" ", ansi.StringWidth(lead)), s.inline(m[3]))
	}
	if quote, ok := strings.CutPrefix(line, "> "); ok {
		return s.wrap("│ ", "│ ", s.inline(quote))
	}
	body := strings.TrimLeft(line, " ")
	indent := line[:len(line)-len(body)]
	return s.wrap(indent, indent, s.inline(body))
}

func (s *Stream) wrap(first, rest, body string) []string {
	if room := s.Width - max(ansi.StringWidth(first), ansi.StringWidth(rest)); room >= 10 {
		body = ansi.Wrap(body, room, "")
	}
	return strings.Split(first+strings.ReplaceAll(body, "\n", "\n"+rest), "\n")
}

// inline leaves underscores, and stars inside words, as they are: in an answer they are more often code or sums.
func (s *Stream) inline(line string) string {
	if !s.Styled {
		return line
	}
	return span().ReplaceAllStringFunc(line, func(found string) string {
		switch m := span().FindStringSubmatch(found); {
		case m == nil:
			return found
		case m[1] != "":
			return s.style(ansi.Style{}.ForegroundColor(ansi.Cyan), m[1])
		case m[2] != "":
			return s.style(ansi.Style{}.Bold(), s.inline(m[2]))
		case m[3] != "":
			return s.style(ansi.Style{}.Italic(true), m[3])
		case strings.Contains(m[5], "://"): // the address is shown, since a label can say anything
			return m[4] + " " + s.style(ansi.Style{}.Faint(), "("+m[5]+")")
		}
		return found
	})
}

func (s *Stream) style(style ansi.Style, text string) string {
	if !s.Styled || text == "" {
		return text
	}
	return style.Styled(text)
}
