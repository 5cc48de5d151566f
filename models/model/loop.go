package model

import (
	"slices"
	"strconv"
	"strings"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/internal/words"
)

// FinishLoop is the finish reason of a reply that was cut short because it kept repeating itself.
const FinishLoop ai.FinishReason = "loop"

// A reply loops when it ends with one passage, of up to longestPassage bytes, at
// least leastRepeats times in a row and over at least leastLoop bytes.
const (
	longestPassage = 1500
	leastRepeats   = 5
	leastLoop      = 400
	// A large model seldom loops, more often repeats on purpose, and writes fast, so it is given longer.
	leastLargeModelLoop = 2000
	// Tables, rules and arrays repeat signs and numbers for good reasons, so a passage without a word must go on for longer.
	leastWordlessLoop = 4000
	// checkEvery keeps the search's cost low beside the stream's.
	checkEvery = 64
)

var (
	listNumber = lazy.Regexp(`(?m)^\s*\d+[.)] `)
	anyWord    = lazy.Regexp(`\pL{2}`)
	count      = lazy.Regexp(`\b\d{1,5}\b`)
)

// loopGuard watches a streamed text for a passage that repeats without end.
type loopGuard struct {
	// prompt is the request's last message, which may hold repeats, and userText is the user's, which may ask for them.
	prompt, userText string
	large            bool
	// tail is the end of the text, and unchecked counts its bytes since the last search.
	tail      []byte
	unchecked int
	// passage is what the text has been repeating since its length was since.
	passage       string
	since, length int
}

// add takes the next piece of the text, and reports whether the text now loops.
func (g *loopGuard) add(piece string) bool {
	const kept = longestPassage * leastRepeats
	g.tail = append(g.tail, piece...)
	g.length += len(piece)
	g.unchecked += len(piece)
	if g.unchecked < checkEvery || g.length < leastLoop {
		return false
	}
	g.unchecked = 0
	g.tail = g.tail[max(0, len(g.tail)-kept):]
	passage, repeated := repeatedEnd(listNumber().ReplaceAllString(string(g.tail), ""))
	if passage == "" {
		g.passage = ""
		return false
	}
	if len(passage) != len(g.passage) {
		g.since = g.length - repeated
	}
	g.passage = passage
	return g.length-g.since > g.allowance()
}

// allowance is for how many bytes the passage may go on.
func (g *loopGuard) allowance() int {
	least := 0
	if g.large {
		least = leastLargeModelLoop
	}
	if !anyWord().MatchString(g.passage) {
		least = leastWordlessLoop
	}
	// The message may hold the repeats, as in a text to translate, or ask for them, as in "write it 50 times".
	times := strings.Count(g.prompt, g.passage)
	if len(g.userText) < longestPassage && quotes(g.userText, g.passage) {
		for _, number := range count().FindAllString(g.userText, -1) {
			n, _ := strconv.Atoi(number) // the pattern admits only digits
			times = max(times, n)
		}
	}
	const numbering = len("1000. ")
	return max(least, (times+1)*(len(g.passage)+numbering)*min(times, 1))
}

// quotes reports whether a message has all the words of a passage, which may start in the middle of one.
func quotes(message, passage string) bool {
	said := words.Split(message)
	repeated := words.Split(strings.Repeat(passage, 3))
	return len(repeated) >= 3 && !slices.ContainsFunc(repeated[1:len(repeated)-1], func(word string) bool { return !slices.Contains(said, word) })
}

// repeatedEnd returns the shortest passage that s ends in a loop of, and how many bytes that loop has.
func repeatedEnd(s string) (passage string, repeated int) {
	for period := 1; period <= min(longestPassage, len(s)/leastRepeats); period++ {
		repeated = period
		for repeated < len(s) && s[len(s)-1-repeated] == s[len(s)-1-repeated+period] {
			repeated++
		}
		if repeated >= max(leastLoop, leastRepeats*period) {
			return s[len(s)-period:], repeated
		}
	}
	return "", 0
}

// lastText returns the start and the end of the text or tool results that a request ends with.
func lastText(messages []*ai.Message) string {
	const enough = 64 << 10
	var all strings.Builder
	for _, p := range messages[len(messages)-1].Content {
		if p.IsToolResponse() {
			all.WriteString(text.Clip(OutputOf(p.ToolResponse), enough))
		} else if !p.IsMedia() {
			all.WriteString(text.Clip(p.Text, enough))
		}
	}
	return all.String()
}
