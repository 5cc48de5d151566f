package words

import (
	"regexp"
	"slices"
	"strings"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
)

// Excerpt is the part of a text around what a search has found, on one line.
type Excerpt struct {
	Before string `json:"before"`
	// Match is "" if the text was found by something other than its words, such as its date.
	Match string `json:"match"`
	After string `json:"after"`
}

func (e Excerpt) String() string { return e.Before + e.Match + e.After }

var wordRun = lazy.Regexp(`[\pL\pN\pM]+`)

// ExcerptOf returns the part of s around a word of the query.
func ExcerptOf(s, query string) Excerpt {
	const before, after = 40, 100
	start, end := find(s, query)
	lead := text.Tail(s[:start], before)
	if len(lead) < start {
		lead = "…" + lead
	}
	rest := text.Head(s[end:], after)
	if end+len(rest) < len(s) {
		rest += "…"
	}
	oneLine := strings.NewReplacer("\n", " ", "\t", " ")
	return Excerpt{Before: text.Plain(oneLine.Replace(lead)), Match: text.Line(s[start:end], after), After: text.Plain(oneLine.Replace(rest))}
}

// find returns where s first has a word of the query in any form, or else the query's very text.
func find(s, query string) (start, end int) {
	stems := Stems{}
	wanted := stems.Terms(query)
	for len(wanted) > 0 {
		word := wordRun().FindStringIndex(s[end:])
		if word == nil {
			break
		}
		start, end = end+word[0], end+word[1]
		terms := stems.Terms(s[start:end])
		at := slices.IndexFunc(wanted, func(term string) bool { return slices.Contains(terms, term) })
		if at < 0 {
			continue
		}
		// In a script without spaces, a run of letters is a whole clause.
		if inside := strings.Index(s[start:end], wanted[at]); len(terms) > 1 && inside >= 0 {
			return start + inside, start + inside + len(wanted[at])
		}
		return start, end
	}
	if literal := regexp.MustCompile(`(?i)` + regexp.QuoteMeta(text.Valid(query))).FindStringIndex(s); literal != nil {
		return literal[0], literal[1]
	}
	return 0, 0
}
