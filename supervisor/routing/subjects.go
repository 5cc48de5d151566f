package routing

import (
	"regexp"
	"strings"
	"sync"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/words"
)

var subjectBreak = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)[,;:()，、；：。]|\.(?:\s|$)| (?:or|oder|ou|` + strings.Join(phrases("joiners"), "|") + `) `)
})

// exclusion starts the part of a description that says what its agent is not for.
var exclusion = lazy.Regexp(`(?is)(?:^|\PL)(?:(?:but|aber|mais|pero|ma) )?(?:not|no|never|except|excluding|nicht|keine?|außer|pas|sauf|non|tranne|excepto|não|не|кроме)(?:\PL.*|$)|n['’]t .*|[不除].*`)

// Subjects returns the items of a description that is a list, such as "Refunds, invoices and payment methods.", or else nil.
// The meaning of the whole list is far from that of each, so a message about one would miss it.
func Subjects(description string) []string {
	const fewest = 3
	const most = 30
	parts := subjectBreak().Split(exclusion().ReplaceAllString(description, ""), -1)
	var subjects []string
	for _, part := range parts {
		if words.Count(part) > 0 && len(subjects) < most {
			subjects = append(subjects, strings.TrimSpace(part))
		}
	}
	if len(subjects) < fewest {
		return nil
	}
	return subjects
}
