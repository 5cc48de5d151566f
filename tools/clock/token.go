package clock

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/words"
)

// kind says what a token means.
type kind int

const (
	// plainWord has no meaning of its own to the clock.
	plainWord kind = iota
	cardinal
	ordinal
	// clockTime's value is minutes since midnight.
	clockTime
	// dayPart's value is 0 for the morning, 12 for the afternoon or evening, and 24 for the night.
	dayPart
	// dayOffset's value is days from today.
	dayOffset
	// relation is last, this or next, with the value -1, 0 or 1.
	relation
	weekday
	month
	// season's value is its middle month in the northern hemisphere.
	season
	// unit's name is its singular.
	unit
	holiday
	// instant is an RFC 3339 or Unix time, which needs no place.
	instant
	// mistake is a date or time that does not exist, or that may mean two things.
	mistake
)

// token is a word, or a few that belong together, of an argument or a message.
type token struct {
	kind  kind
	text  string
	value float64
	// name is that of a unit or a holiday.
	name string
	// twelveHour marks a clockTime that does not say whether it is before or after noon.
	twelveHour bool
	at         time.Time
	err        error
}

func (t token) number() int { return int(t.value) }

func (t token) is(texts ...string) bool { return t.kind == plainWord && slices.Contains(texts, t.text) }

// lexeme matches the next piece of a folded text. Its groups are read by scanLexeme.
var lexeme = lazy.Regexp(`(?P<instant>\d{4}-\d\d-\d\d[t ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:z\b|[+-]\d\d:?\d\d))` +
	`|(?P<unix>\b(?:\d{12,13}|\d{9,10})\b)` +
	`|(?P<offset>\b(?:utc|gmt) ?[+−-] ?\d\d?(?::?\d\d|\.5)?\b)` +
	`|(?P<week>\d{4}-?w\d\d\b)` +
	`|(?P<date>\d{4}[-/.]\d\d?[-/.]\d\d?(?:t|\b)|\d\d?[-/.]\d\d?[-/.]\d{4}\b|\d\d?/\d\d?\b)` +
	`|(?P<time>\d\d?(?:[:.]\d\d)?(?::\d\d)? ?[ap](?:m\b|\.m\b)|\d\d?[:h]\d\d(?::\d\d)?\b|\d\d? ?(?:oclock|uhr)\b)` +
	`|(?P<number>(?:\B[+-])?(?:\d{1,3}(?:,\d{3})+\b|\d+(?:\.\d+)?)(?:(?:st|nd|rd|th)\b)?)` +
	`|(?P<word>[\pL\pM]+(?:[/_][\pL\pM]+)*|[^\s,.?!;:"()-])`)

// scan splits a text into tokens. Every letter, digit and symbol is in one of them.
func scan(text string) (tokens []token) {
	text = withoutMarks("'’", words.Fold(text))
	for _, m := range lexeme().FindAllStringSubmatch(text, -1) {
		group := 1 + slices.IndexFunc(m[1:], func(s string) bool { return s != "" })
		tokens = append(tokens, scanLexeme(lexeme().SubexpNames()[group], m[0])...)
	}
	return joinPhrases(tokens)
}

func scanLexeme(group, text string) []token {
	t := token{text: text}
	switch group {
	case "instant":
		t = scanInstant(text)
	case "unix":
		t = scanUnix(text)
	case "week":
		n := numbersIn(text)
		return []token{{kind: unit, text: "week", name: "week"}, numberToken(n[1]), numberToken(n[0])}
	case "date":
		return scanDate(text)
	case "time":
		t = scanTime(text)
	case "number":
		digits := strings.TrimRight(text, "stndrh")
		t.kind = cardinal
		if digits != text {
			t.kind = ordinal
		}
		t.value, _ = strconv.ParseFloat(strings.ReplaceAll(digits, ",", ""), 64) // the pattern admits only numbers
	case "word":
		t = scanWord(text)
	}
	return []token{t}
}

func numbersIn(text string) (numbers []int) {
	for digits := range strings.FieldsFuncSeq(text, func(r rune) bool { return r < '0' || r > '9' }) {
		n, _ := strconv.Atoi(digits) // the patterns admit only short numbers
		numbers = append(numbers, n)
	}
	return numbers
}

func numberToken(n int) token {
	return token{kind: cardinal, text: strconv.Itoa(n), value: float64(n)}
}

func mistakeToken(text, format string, args ...any) token {
	return token{kind: mistake, text: text, err: fmt.Errorf(format, args...)}
}

func scanInstant(text string) token {
	written := strings.ToUpper(strings.Replace(text, " ", "t", 1))
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z0700"} {
		if at, err := time.Parse(layout, written); err == nil {
			_, seconds := at.Zone()
			return token{kind: instant, text: written, at: at.In(fixedPlace(seconds).zone)}
		}
	}
	return mistakeToken(text, "there is no such time as %s", written)
}

func scanUnix(text string) token {
	n, _ := strconv.ParseInt(text, 10, 64) // the pattern admits only digits
	if len(text) > 10 {
		return token{kind: instant, text: text, at: time.UnixMilli(n).UTC()}
	}
	return token{kind: instant, text: text, at: time.Unix(n, 0).UTC()}
}

// scanDate gives a date in digits the tokens that it would have in words.
func scanDate(text string) []token {
	n := numbersIn(text)
	monthNumber := min(n[0], n[1])
	day := max(n[0], n[1])
	year := n[2:]
	switch {
	case n[0] > 99:
		monthNumber = n[1]
		day = n[2]
		year = n[:1]
	case 0 < monthNumber && monthNumber < day && day <= 12:
		return []token{mistakeToken(text, "%s could be %d %s or %d %s; which is meant?", text, n[0], time.Month(n[1]), n[1], time.Month(n[0]))}
	}
	if monthNumber < 1 || monthNumber > 12 {
		return []token{mistakeToken(text, "there is no such date as %s", text)}
	}
	tokens := []token{numberToken(day), {kind: month, text: time.Month(monthNumber).String(), value: float64(monthNumber)}}
	if len(year) > 0 {
		tokens = append(tokens, numberToken(year[0]))
	}
	return tokens
}

func scanTime(text string) token {
	n := append(numbersIn(text), 0)
	hour := n[0]
	minute := n[1]
	am := strings.Contains(text, "a")
	pm := strings.Contains(text, "p")
	if hour > 23 || minute > 59 || am && hour > 12 {
		return mistakeToken(text, "there is no such time as %s", text)
	}
	if am || pm {
		hour %= 12
	}
	if pm {
		hour += 12
	}
	return token{kind: clockTime, text: text, value: float64(60*hour + minute), twelveHour: !am && !pm && hour <= 12 && text[0] != '0'}
}

// withoutMarks removes from a text every character that is in marks.
func withoutMarks(marks, text string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(marks, r) {
			return -1
		}
		return r
	}, text)
}
