package routing

import (
	"regexp"
	"strings"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/internal/words"
)

const (
	// A message of typedBytes or less on one line is all instruction.
	typedBytes = 280
	// No instruction is looked for further than reach from either end.
	reach = 400
)

var (
	// points matches a reference to the text beside it.
	points      = regexp.MustCompile(`(?i)\b(this|these|above|below|following|that|it)\b`)
	sentenceEnd = regexp.MustCompile(`[.?!:]["')]*\s+|[。？！：]|\n+`)
	clauseBreak = regexp.MustCompile(`(?i)[.?!;]\s+|\n+|,? (?:and|then|also|plus) |, `)
)

// Pasted reports whether a message brings a text of its own.
func Pasted(message string) bool {
	message = strings.TrimSpace(message)
	return len(message) > typedBytes || len(message) > typedBytes/2 && strings.Contains(message, "\n") || strings.Contains(message, "\n\n")
}

var aboutConversation = regexp.MustCompile(`(?i)\b(?:chat|conversation|so far|discuss)`)

// BringsText reports whether a request for a summary plainly comes with the text to summarize.
func BringsText(message string) bool {
	const fewestWords = 8
	m := introduction.FindStringSubmatch(message)
	if m == nil || Pasted(message) {
		return Pasted(message)
	}
	return !aboutConversation.MatchString(m[1]) && len(strings.Fields(message[len(m[1]):])) > fewestWords
}

// Instruction returns what the user asks for, without the text that they pasted
// before or after it, which would mislead a router. It is "" for a bare paste.
func Instruction(message string) string {
	message = strings.TrimSpace(message)
	if !Pasted(message) {
		return message
	}
	head := text.Head(message, reach)
	tail := text.Tail(message, reach)
	first, firstAlone := strings.CutSuffix(strings.SplitAfter(head, "\n")[0], "\n")
	lastAt := strings.LastIndexByte(tail, '\n')
	last := tail[lastAt+1:]
	lastAlone := lastAt >= 0
	// A short line to itself may be an instruction; of a paragraph, only the outer sentence can.
	if !firstAlone {
		first = sentences(head)[0]
	}
	if all := sentences(tail); !lastAlone || requestLike(all[len(all)-1], false) > requestLike(last, false) {
		last = all[len(all)-1]
	}
	before := requestLike(first, firstAlone)
	after := requestLike(last, lastAlone)
	switch {
	case after > before && after > 1:
		return last
	case before > 0:
		return first
	}
	return ""
}

// requestLike scores how much s reads like something asked of us.
func requestLike(s string, alone bool) (score int) {
	s = strings.TrimSpace(s)
	if alone {
		score++
	}
	if strings.HasSuffix(s, "?") || strings.HasSuffix(s, ":") {
		score += 2
	}
	if words.Asks(s) {
		score += 3
	}
	if score > 1 && points.MatchString(s) {
		score++
	}
	return score
}

func sentences(s string) (all []string) {
	start := 0
	for _, end := range sentenceEnd.FindAllStringIndex(s, -1) {
		all = append(all, s[start:end[1]])
		start = end[1]
	}
	if start < len(s) || all == nil {
		all = append(all, s[start:])
	}
	return all
}

// requests returns the clauses of an instruction that each ask for something.
func requests(instruction string) (found []string) {
	for _, clause := range clauseBreak.Split(instruction, 8) {
		if words.Asks(clause) && len(strings.Fields(clause)) >= 3 {
			found = append(found, clause)
		}
	}
	return found
}
