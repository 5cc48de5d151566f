package history

import (
	"strings"

	"github.com/usher/usher/internal/text"
)

// excerpt returns a long message's best passage, word for word. That starts
// at the part that is most alike in meaning, unless another has far more of the query's words.
func (s search) excerpt(message, alike string) string {
	const mostTries = 8
	lower := []byte(message) // of ASCII only, so that offsets hold
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	haystack := string(lower)
	lastStart := len(message) - longestQuote
	start := 0
	best := 0.0
	if at := strings.Index(message, alike); alike != "" && at >= 0 {
		start = min(at, lastStart)
		best = s.weightIn(haystack[start:start+longestQuote]) + relevant*s.total
	}
	for _, term := range s.terms {
		for at, tries := 0, 0; tries < mostTries; at, tries = at+1, tries+1 {
			next := strings.Index(haystack[at:], root(term))
			if next < 0 {
				break
			}
			at += next
			from := max(0, min(at-longestQuote/3, lastStart))
			if weight := s.weightIn(haystack[from : from+longestQuote]); weight > best {
				start = from
				best = weight
			}
		}
	}
	rest := text.Tail(message, len(message)-start)
	passage := text.Head(rest, longestQuote)
	if len(passage) < len(rest) {
		passage += " […]"
	}
	if start > 0 {
		passage = "[…] " + passage
	}
	return passage
}

// weightIn adds up the weights of the query's terms that a passage in lower case holds.
func (s search) weightIn(passage string) (weight float64) {
	for i, term := range s.terms {
		if strings.Contains(passage, root(term)) {
			weight += s.weights[i]
		}
	}
	return weight
}
