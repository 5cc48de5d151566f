package clock

import (
	"slices"
	"strings"
	"time"
)

// The words of the numbers from 1 to 20, and then of the tens.
const (
	cardinalWords = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen " +
		"seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred"
	ordinalWords = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth " +
		"fifteenth sixteenth seventeenth eighteenth nineteenth twentieth thirtieth"
)

func scanWord(word string) token {
	t := token{text: word}
	t.kind, t.value = meaningOf(word)
	t.name = unitOf(word)
	if t.name != "" {
		t.kind = unit
	}
	return t
}

func meaningOf(word string) (kind, float64) {
	if n := numberIn(cardinalWords, word); n > 0 {
		return cardinal, float64(n)
	}
	if n := numberIn(ordinalWords, word); n > 0 {
		return ordinal, float64(n)
	}
	for m := time.January; m <= time.December; m++ {
		if abbreviates(word, m.String()) {
			return month, float64(m)
		}
	}
	for d := time.Sunday; d <= time.Saturday; d++ {
		if abbreviates(word, d.String()) {
			return weekday, float64(d)
		}
	}
	for _, known := range []struct {
		words string
		kind  kind
		value float64
	}{
		{"yesterday", dayOffset, -1}, {"today", dayOffset, 0}, {"tomorrow tmrw", dayOffset, 1},
		{"last previous past", relation, -1}, {"this current", relation, 0}, {"next coming upcoming", relation, 1},
		{"noon midday", clockTime, 12 * 60}, {"midnight", clockTime, 0},
		{"morning", dayPart, 0}, {"afternoon evening", dayPart, 12}, {"night tonight", dayPart, 24},
		{"winter", season, 1}, {"summer", season, 7},
	} {
		if positionIn(known.words, word) > 0 {
			return known.kind, known.value
		}
	}
	return plainWord, 0
}

func numberIn(list, word string) int {
	n := positionIn(list, word)
	if n > 20 {
		return (n - 18) * 10
	}
	return n
}

// positionIn returns where a word is in a list with spaces between its words, counted from 1, or else 0.
func positionIn(list, word string) int {
	if !strings.Contains(list, word) {
		return 0
	}
	return slices.Index(strings.Fields(list), word) + 1
}

func abbreviates(word, name string) bool {
	if len(word) > len(name) || !strings.EqualFold(word, name[:len(word)]) {
		return false
	}
	return len(word) == len(name) || len(word) == 3 || positionIn("sept tues thur thurs", word) > 0
}

func unitOf(word string) string {
	switch singular := strings.TrimSuffix(word, "s"); singular {
	case "year", "month", "fortnight", "week", "day", "hour", "minute":
		return singular
	case "hr", "h":
		return "hour"
	case "min":
		return "minute"
	case "workday":
		return businessDay
	}
	// In the singular, these two mean something else.
	return map[string]string{"seconds": "second", "weekdays": businessDay}[word]
}

const businessDay = "business day"

// joinPhrases makes one token of words that mean something together.
func joinPhrases(tokens []token) (joined []token) {
	for len(tokens) > 0 {
		t, length := phraseAt(tokens)
		t.text = textOf(tokens[:length])
		joined = append(joined, t)
		tokens = tokens[length:]
	}
	return joined
}

// phraseAt returns the meaning of the first few tokens, and how many those are.
func phraseAt(tokens []token) (token, int) {
	if name, length := holidayAt(tokens); length > 0 {
		return token{kind: holiday, name: name}, length
	}
	var next [3]token
	copy(next[:], tokens)
	first := next[0]
	second := next[1]
	third := next[2]
	switch {
	case first.is("business", "working", "work") && second.name == "day":
		return token{kind: unit, name: businessDay}, 2
	case first.text == "day" && (second.is("after") && third.text == "tomorrow" || second.is("before") && third.text == "yesterday"):
		return token{kind: dayOffset, value: 2 * third.value}, 3
	case first.is("half", "quarter") && (second.text == "past" || second.is("to")):
		return fractionOfHour(first, second, third)
	case isTens(first) && (second.kind == cardinal || second.kind == ordinal) && second.value < 10:
		return token{kind: second.kind, value: first.value + second.value}, 2
	case first.text == "may" && second.is("i", "we", "you", "be"), (first.text == "sun" || first.text == "sat") && second.kind == plainWord:
		return token{}, 1
	}
	return first, 1
}

func isTens(t token) bool {
	return t.kind == cardinal && strings.HasSuffix(t.text, "ty")
}

// fractionOfHour reads "half past 3" and "quarter to 5pm".
func fractionOfHour(fraction, side, hour token) (token, int) {
	if hour.kind == cardinal && hour.value >= 1 && hour.value <= 12 {
		hour = token{kind: clockTime, value: 60 * hour.value, twelveHour: true}
	}
	if hour.kind != clockTime {
		return fraction, 1
	}
	minutes := 15
	if fraction.text == "half" {
		minutes = 30
	}
	if side.text == "to" {
		minutes = 24*60 - minutes
	}
	hour.value = float64((hour.number() + minutes) % (24 * 60))
	return hour, 3
}

func textOf(tokens []token) string {
	texts := make([]string, len(tokens))
	for i, t := range tokens {
		texts[i] = t.text
	}
	return strings.Join(texts, " ")
}
