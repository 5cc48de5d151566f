package document

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/usher/usher/internal/lazy"
)

// Join writes sections as one Markdown text, which is how a model is shown a whole document and a session keeps it.
func Join(sections []Section) string {
	var paragraphs []string
	var open []string
	for _, s := range sections {
		if s.Page > 0 {
			paragraphs = append(paragraphs, fmt.Sprintf("[page %d]", s.Page))
		}
		for level, heading := range s.Headings {
			if level >= len(open) || !slices.Equal(open[:level+1], s.Headings[:level+1]) {
				paragraphs = append(paragraphs, strings.Repeat("#", min(level+1, 6))+" "+heading)
			}
		}
		open = s.Headings
		paragraphs = append(paragraphs, s.Text)
	}
	return strings.Join(paragraphs, "\n\n")
}

var pageMark = lazy.Regexp(`(?m)^\[page (\d+)\]$`)

// Split reads what [Join] has made of a file in a format.
func Split(format Format, joined string) (sections []Section) {
	switch format {
	case Text, CSV:
		return []Section{{Text: joined}}
	case PDF:
		marks := pageMark().FindAllStringSubmatch(joined, -1)
		for i, page := range pageMark().Split(joined, -1)[1:] {
			number, _ := strconv.Atoi(marks[i][1])
			sections = append(sections, Section{Page: number, Text: page})
		}
		return sections
	default:
		return readMarkdown(joined)
	}
}
