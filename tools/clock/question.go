package clock

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/internal/words"
)

// longestQuestion is in bytes. A longer message is a paste, whose dates and places are not the question.
const longestQuestion = 600

// Question is a user's message, with what came before it.
type Question struct {
	Message string
	// Earlier are the user's earlier messages, oldest first, and LastAnswer is the reply to the last of them.
	Earlier    []string
	LastAnswer string
	// Facts are what the user has asked to have remembered.
	Facts []string
	// Place is where the user said that they are, in a message that may be too old to be in Earlier.
	Place string
	Now   time.Time
}

// homeStatement matches a whole clause, so that "I'm in Rome next week" and "if I'm in Rome" do not count.
var homeStatement = lazy.Regexp(`(?i)(?:^|[.!?,;:]\s+|\b(?:and|but|now|btw|way)\s+)` +
	`(?:(?:i|we)(?:['’]?m|['’]re| am| are)(?: now| currently)?(?: based| living| located| staying)? in|(?:i|we)(?: now)? live in|` +
	`(?:i|we)(?:['’]ve| have)?(?: just)? moved to|my time ?zone is) ([^.!?;\n]{2,60})`)

// afterHome is what may follow the place in such a clause.
var afterHome = lazy.Regexp(`(?i)^(?:,|$| (?:and|but|so|with|now|right now|these days|at the moment|btw|by the way)\b)`)

// User returns who is asking, in the place where they last said that they are.
func (q Question) User() User {
	return User{Now: q.Now, Place: cmp.Or(StatedPlace(q.Message), q.Place, StatedPlace(q.Earlier...), StatedPlace(q.Facts...))}
}

// mayStateHome looks for the endings of the forms in [homeStatement]. The pattern itself is too slow to try on every earlier message.
func mayStateHome(message string) bool {
	lower := strings.ToLower(message)
	endings := []string{"m in ", "re in ", "now in ", "currently in ", "ed in ", "ing in ", "live in ", "moved to ", "zone is "}
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.Contains(lower, ending) })
}

// StatedPlace returns where the last of the messages that says so puts the user, as "I live in Chicago" does, or "".
func StatedPlace(messages ...string) string {
	for _, said := range slices.Backward(messages) {
		if len(said) > longestQuestion || !mayStateHome(said) {
			continue
		}
		for _, m := range slices.Backward(homeStatement().FindAllStringSubmatch(said, -1)) {
			found := placesIn("in " + m[1])
			if len(found) > 0 && found[0].start == len("in ") && afterHome().MatchString(m[1][len(found[0].name):]) {
				return found[0].name
			}
		}
	}
	return ""
}

// previous returns the question before this one, or false if there is none.
func (q Question) previous() (Question, bool) {
	last := len(q.Earlier) - 1
	if last < 0 {
		return Question{}, false
	}
	return Question{Message: q.Earlier[last], Earlier: q.Earlier[:last], Facts: q.Facts, Place: q.Place, Now: q.Now}, true
}

var refersBack = lazy.Regexp(`(?i)^\W*(?:and|what about|how about|same|no|sorry)\b|\b(?:there|that|then|those|instead|she|he|her|him|them|they)\b`)

// context returns the earlier messages that the question leans on, oldest first.
func (q Question) context() (earlier []string) {
	const mostMessages = 3
	const shortWords = 4
	for len(earlier) < mostMessages && (len(strings.Fields(q.Message)) <= shortWords || refersBack().MatchString(q.Message)) {
		var ok bool
		q, ok = q.previous()
		if !ok || len(q.Message) > longestQuestion {
			break
		}
		earlier = slices.Insert(earlier, 0, q.Message)
	}
	return earlier
}

var refersToAnswer = lazy.Regexp(`(?i)\b(?:after|before|from|until|till|since|is|was) (?:that|then)\b`)

// neededAnswer returns the last answer if the question counts from it.
func (q Question) neededAnswer() string {
	if !refersToAnswer().MatchString(q.Message) {
		return ""
	}
	first, _, _ := strings.Cut(q.LastAnswer, ": ") // the rest of a clock's answer repeats the question
	return text.Head(first, 200)
}

// Readings gives the time now at home and, if the message is about the present, in
// the places that it names. It is no answer, and spares a model the call for one.
func (q Question) Readings() string {
	u := q.User()
	names := []string{""}
	dated := func(t token) bool {
		return t.kind != plainWord && t.kind != unit && t.kind != dayPart && t.text != "this" && t.text != "current" && t.text != "today"
	}
	if len(q.Message) <= longestQuestion && !slices.ContainsFunc(scan(q.Message), dated) {
		for _, m := range placesIn(q.Message) {
			names = append(names, m.name)
		}
	}
	var readings []string
	for _, name := range names {
		if reading, err := (Current{Place: name}).Answer(u); err == nil {
			readings = append(readings, reading)
		}
	}
	return sentences(readings...)
}

// mention is the name of a place in a message.
type mention struct {
	name  string
	start int
}

// messageWord keeps a time such as 3pm, an offset and a name such as Asia/Tokyo in one piece.
var messageWord = lazy.Regexp(`(?i)\b(?:utc|gmt) ?[+−-] ?\d\d?(?::?\d\d|\.5)?\b|\d[\w:.]*(?: [ap]m\b)?|[\pL\pM]+(?:[/_-][\pL\pM]+)*`)

// sentence is a message and where its words lie.
type sentence struct {
	text  string
	words [][]int
}

func newSentence(text string) sentence {
	return sentence{text, messageWord().FindAllStringIndex(text, -1)}
}

// span returns n words from word i on, as they are written.
func (s sentence) span(i, n int) string { return s.text[s.words[i][0]:s.words[i+n-1][1]] }

// word returns word i in lower case, or "" outside the sentence.
func (s sentence) word(i int) string {
	if i < 0 || i >= len(s.words) {
		return ""
	}
	return strings.ToLower(s.span(i, 1))
}

// suggestsPlace reports whether word i is written like a place, or stands where one would.
func (s sentence) suggestsPlace(i int) bool {
	initial, _ := utf8.DecodeRuneInString(s.span(i, 1))
	before := s.word(i - 1)
	switch {
	case unicode.IsUpper(initial) && (i > 0 || slices.Contains([]string{"to", "and", "vs"}, s.word(i+1))), len(s.words) == 1:
		return true
	case before != "" && scan(before)[0].kind == clockTime:
		return true
	}
	return slices.Contains([]string{"in", "to", "from", "and", "between", "about", "of", "vs"}, before) || s.word(i+1) == "time" && before != "a"
}

// placeAt returns how many words the longest place name at word i has. Many
// towns share a name with an ordinary word, so a lone word needs some sign.
func (s sentence) placeAt(i int) int {
	const longestName = 5
	for n := min(longestName, len(s.words)-i); n > 0; n-- {
		last := s.span(i+n-1, 1)
		initials := len(last) == 2 && last == strings.ToUpper(last)
		suggested := n > 1 || s.suggestsPlace(i)
		if s.word(i) == "the" && n > 1 {
			suggested = n > 2 || s.suggestsPlace(i+1)
		}
		if suggested && (initials || !ordinary(last)) && isPlace(s.span(i, n)) {
			return n
		}
	}
	return 0
}

func placesIn(message string) (found []mention) {
	const mostPlaces = 6
	s := newSentence(message)
	for i := 0; i < len(s.words) && len(found) < mostPlaces; i++ {
		if n := s.placeAt(i); n > 0 {
			found = append(found, mention{name: s.span(i, n), start: s.words[i][0]})
			i += n - 1
		}
	}
	return found
}

// ordinary reports whether a word is far more often used in a question about time than as a place.
func ordinary(word string) bool {
	word = strings.ToLower(word)
	tokens := scan(word)
	return words.Filler(word) || len(tokens) == 0 || tokens[0].kind != plainWord ||
		slices.Contains(strings.Fields("time date us go tell best much spring total military land leave call meet start end"), word)
}
