package routing

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/internal/words"
)

const (
	// A message of typedLength or less on one line is all instruction.
	typedLength = 280
	// No instruction is looked for further than reach from either end.
	reach = 400
)

var sentenceEnd = lazy.Regexp(`[.?!:؟।]["')»”]*\s+|[。？！：]|\n+`)

// requestClassifier tells a request, such as "shorten this", from a sentence of a text. It reads how a sentence opens and
// closes, where languages put their verbs and question words, and it is trained only if a message needs it.
var requestClassifier = sync.OnceValue(func() classifier {
	return trainClassifier(slices.Concat(phrases("requests"), phrases("text_instructions"), phrases("paste_instructions")), phrases("prose"), byEnds)
})

// recapClassifier tells a request to summarize the conversation from one to work on a text.
var recapClassifier = sync.OnceValue(func() classifier {
	return trainClassifier(phrases("recaps"), slices.Concat(phrases("text_instructions"), phrases("paste_instructions"), phrases("file_instructions")), byShape)
})

// Pasted reports whether a message brings a text of its own.
func Pasted(message string) bool {
	message = strings.TrimSpace(message)
	length := words.Length(text.Head(message, 4*typedLength+4)) // a character has four bytes at most
	return length > typedLength || length > typedLength/2 && strings.Contains(message, "\n") || strings.Contains(message, "\n\n")
}

// BringsText reports whether a request for a summary plainly comes with the text to summarize.
func BringsText(message string) bool {
	const fewestWords = 8
	m := introduction().FindStringSubmatch(message)
	if m == nil || Pasted(message) {
		return Pasted(message)
	}
	return words.Count(message[len(m[1]):]) > fewestWords && !AsksForRecap(m[1])
}

// AsksForRecap reports whether a request for a summary is about the conversation, and not about a text.
func AsksForRecap(request string) bool { return recapClassifier().probability(request) >= 0.5 }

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
	closing := sentences(tail)
	if sentence := closing[len(closing)-1]; !lastAlone || requestLike(sentence) > requestLike(last)+1 {
		last = sentence
	}
	before := requestLike(first)
	after := requestLike(last)
	if firstAlone {
		before += max(1, apart(first, strings.HasPrefix(message, first+"\n\n")))
	}
	if lastAlone {
		after += apart(last, strings.HasSuffix(message, "\n\n"+last))
	}
	switch {
	case after > before && after >= 1.5:
		return last
	case before >= 1:
		return first
	}
	return ""
}

// apart scores how far an outer line of a message stands apart from its text. A long one is just a paragraph.
func apart(line string, byBlankLine bool) float32 {
	const short = 80
	length := words.Length(line)
	switch {
	case length > 2*short:
		return 0
	case length <= short && byBlankLine:
		return 1.5
	}
	return 1
}

// requestLike scores, from 0 to 5, how much s reads like something asked of us. Its punctuation counts in any language.
func requestLike(s string) (score float32) {
	s = strings.TrimSpace(s)
	final, _ := utf8.DecodeLastRuneInString(s)
	if strings.ContainsRune(words.QuestionMarks+":：", final) {
		score += 2
	}
	const unlikely = 0.3
	return score + 3*max(0, requestClassifier().probability(s)-unlikely)/(1-unlikely)
}

func sentences(s string) (all []string) {
	start := 0
	for _, end := range sentenceEnd().FindAllStringIndex(s, -1) {
		all = append(all, s[start:end[1]])
		start = end[1]
	}
	if start < len(s) || all == nil {
		all = append(all, s[start:])
	}
	return all
}

// clauseBreak matches punctuation, and the words that join two requests in many languages.
var clauseBreak = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)[.?!;؟]\s+|[。？！；，]|\n+|,? (?:` + strings.Join(phrases("joiners"), "|") + `) |, `)
})

// requests returns the clauses of an instruction that each ask for something, or nil if it has only one clause.
func (d dialogue) requests(instruction string) (found []string) {
	const fewestWords = 3
	const likely = 0.8
	clauses := slices.DeleteFunc(clauseBreak().Split(instruction, 8), func(clause string) bool { return words.Count(clause) < fewestWords })
	if len(clauses) < 2 {
		return nil
	}
	return slices.DeleteFunc(clauses, func(clause string) bool { return d.Request.probability(clause) < likely })
}
