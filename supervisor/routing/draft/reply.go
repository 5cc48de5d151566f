package draft

import (
	"strings"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
)

var listMark = lazy.Regexp(`^\s*(?:[-*•]\s|\d+(?:[.)]\s|[.、．]))`)

// itemsOf returns the items of a reply's list. Its other lines are the model's own remarks, unless it has marked none.
func itemsOf(reply string) []string {
	var marked, unmarked []string
	for line := range strings.Lines(text.Plain(text.Valid(reply))) {
		item := undecorated(listMark().ReplaceAllString(line, ""))
		switch {
		case item == "" || strings.HasSuffix(item, ":"):
		case listMark().MatchString(line):
			marked = append(marked, item)
		default:
			unmarked = append(unmarked, item)
		}
	}
	const fewestWithoutMarks = 3 // a line or two are more likely a refusal
	if marked == nil && len(unmarked) >= fewestWithoutMarks {
		return unmarked
	}
	return marked
}

// partsOf splits a line at |, as in a table's row. It leaves out parts that are empty, or only a rule.
func partsOf(line string) (parts []string) {
	for part := range strings.FieldsFuncSeq(listMark().ReplaceAllString(line, ""), func(r rune) bool { return r == '|' || r == '｜' }) {
		if strings.Trim(undecorated(part), "-: ") != "" {
			parts = append(parts, undecorated(part))
		}
	}
	return parts
}

// undecorated takes off the quotes and the Markdown that models put around a text.
func undecorated(s string) string {
	s = strings.Trim(s, " \t\n*`")
	inner := strings.Trim(s, `"“”`)
	if strings.ContainsAny(inner, `"“”`) { // the quotes are the text's own
		return s
	}
	return strings.TrimSpace(inner)
}

// labels are what a model puts before or after a message to say what it is, as in `Weather: "Will it rain?" (question)`.
var labels = lazy.Regexp(`^\([^)]*\) +|^"?[\pL\d_]+: +| +\([^)]*\)$`)

func unlabelled(item string) string {
	return strings.Trim(undecorated(labels().ReplaceAllString(item, "")), " ")
}
