package markdown

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const gutter = "  "

// endTable returns the table under way in columns, or row by row if those would not fit.
func (s *Stream) endTable() (lines []string) {
	written := s.table
	s.table = nil
	if len(written) < 3 || strings.Trim(written[1], "|:- ") != "" { // it was none
		for _, line := range written {
			lines = append(lines, s.prose(line)...)
		}
		return lines
	}
	var rows [][]string
	var widths []int
	for _, line := range append(written[:1:1], written[2:]...) {
		line = strings.TrimSuffix(strings.TrimPrefix(strings.ReplaceAll(strings.TrimSpace(line), `\|`, "\x00"), "|"), "|")
		cells := strings.Split(line, "|")
		for i, cell := range cells {
			cells[i] = s.inline(strings.ReplaceAll(strings.TrimSpace(cell), "\x00", "|"))
			if rows == nil {
				cells[i] = s.style(ansi.Style{}.Bold(), ansi.Strip(cells[i]))
			}
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], ansi.StringWidth(cells[i]))
		}
		rows = append(rows, cells)
	}
	for _, cells := range rows {
		var line strings.Builder
		for i, cell := range cells {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)) + gutter)
		}
		lines = append(lines, strings.TrimRight(line.String(), " "))
		if s.Width > 0 && ansi.StringWidth(lines[len(lines)-1]) > s.Width {
			return s.records(rows)
		}
	}
	return lines
}

// records gives each cell a line, after its column's name.
func (s *Stream) records(rows [][]string) (lines []string) {
	for _, cells := range rows[1:] {
		lead := "• "
		for i, cell := range cells {
			if i < len(rows[0]) {
				cell = rows[0][i] + ": " + cell
			}
			lines = append(lines, s.wrap(lead, "    ", cell)...)
			lead = "  "
		}
	}
	return lines
}
