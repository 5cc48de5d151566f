package clock

import (
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/usher/usher/internal/words"
)

const (
	// A longer message is a paste, whose dates and places are not the question.
	longestQuestion = 600
	mostPlaces      = 4
)

var (
	spanPattern = regexp.MustCompile(`(?i)` + amount + `(?:,? (?:and )?` + amount + `)*`)
	howLong     = regexp.MustCompile(`(?i)\b(how (many|long|much|old|far)|until|till|since|between)\b`)
	upcoming    = regexp.MustCompile(`(?i)\b(until|till|to go|left|next|away)\b`)
	bygone      = regexp.MustCompile(`(?i)\b(since|ago|last)\b`)
	apart       = regexp.MustCompile(`(?i)\b(difference|ahead|behind|apart)\b`)
	// checking asks whether a time has come, which takes a reading and no conversion.
	checking = regexp.MustCompile(`(?i)^\W*is it\b|\b(yet|already|still)\b`)
	mine     = regexp.MustCompile(`(?i)^\W*(here|local|my time|for me)\b`)
	hasYear  = regexp.MustCompile(`\d{4}`)
	token    = regexp.MustCompile(`(?i)\b(?:utc|gmt) ?[+−-] ?\d\d?(?::\d\d|\.5)?|[\pL\pM]+(?:[/_-][\pL\pM]+)*`)
)

// Anticipate returns the queries that an English message most likely needs.
// Answering them first saves a model call, and spares a small model a choice
// of tool and arguments that it would get wrong.
func Anticipate(message string, now time.Time) []Query {
	if len(message) > longestQuestion {
		return []Query{Current{}}
	}
	r := read(message, now)
	if checking.MatchString(message) && len(r.places) < 2 && r.by == "" && !howLong.MatchString(message) {
		return []Query{Current{Place: first(r.places)}}
	}
	switch {
	case r.by != "":
		return []Query{r.shift()}
	case howLong.MatchString(message) && len(r.dates)+len(r.times) > 0 && len(r.places) < 2:
		return []Query{r.difference()}
	case len(r.places) > 0 && (len(r.times) > 0 || apart.MatchString(message)):
		return r.conversions()
	case len(r.dates) > 0 && !strings.EqualFold(r.dates[0].text, "today"):
		return []Query{Shift{Date: r.dates[0].text, Place: first(r.places)}}
	case len(r.places) == 0:
		return []Query{Current{}}
	}
	var queries []Query
	for _, p := range r.places {
		queries = append(queries, Current{Place: p.text})
	}
	return queries
}

// mention is a piece of a message and where it lies.
type mention struct {
	text       string
	start, end int
}

func first(mentions []mention) string {
	if len(mentions) == 0 {
		return ""
	}
	return mentions[0].text
}

// reading is what a message mentions, each kind in the message's order.
type reading struct {
	message              string
	now                  time.Time
	by                   string
	dates, times, places []mention
}

func read(message string, now time.Time) reading {
	rest := message
	take := func(pattern *regexp.Regexp) (found []mention) {
		for _, at := range pattern.FindAllStringIndex(rest, -1) {
			before := strings.ToUpper(rest[:at[0]])
			if strings.HasSuffix(before, "UTC+") || strings.HasSuffix(before, "UTC-") || strings.HasSuffix(before, "GMT+") || strings.HasSuffix(before, "GMT-") {
				continue // an offset, not a time
			}
			found = append(found, mention{rest[at[0]:at[1]], at[0], at[1]})
			rest = rest[:at[0]] + strings.Repeat("#", at[1]-at[0]) + rest[at[1]:]
		}
		return found
	}
	r := reading{message: message, now: now, times: take(timePattern), dates: take(calendarPattern)}
	for _, day := range take(relativePattern) {
		// In "Friday, 4 July" the weekday is no date of its own.
		if !slices.ContainsFunc(r.dates, func(d mention) bool { return d.start > day.start && d.start-day.end <= len(" the ") }) {
			r.dates = append(r.dates, day)
		}
	}
	slices.SortFunc(r.dates, func(a, b mention) int { return a.start - b.start })
	r.by = first(take(spanPattern))
	r.places = placesIn(rest)
	return r
}

func (r reading) when() string { return strings.TrimSpace(first(r.dates) + " " + first(r.times)) }

func (r reading) shift() Query {
	q := Shift{Date: r.when(), By: r.by, Place: first(r.places)}
	if backwards.MatchString(r.message) {
		q.By += " back"
	}
	return q
}

func (r reading) difference() Query {
	var ends []string
	for i := range max(len(r.dates), len(r.times)) {
		ends = append(ends, strings.TrimSpace(first(r.dates[min(i, len(r.dates)):])+" "+first(r.times[min(i, len(r.times)):])))
	}
	q := Difference{Place: first(r.places)}
	here := r.now
	if p, err := onePlace(q.Place, r.now.Location()); err == nil {
		here = r.now.In(p.zone)
	}
	switch {
	case len(ends) > 1:
		q.From = ends[0]
		start, _ := parseMoment(q.From, here) // the query itself will report a bad date
		q.To = nearest(ends[1], start.Time, 1)
	case bygone.MatchString(r.message):
		q.To = nearest(ends[0], here, -1)
	case upcoming.MatchString(r.message):
		q.To = nearest(ends[0], here, 1)
	default:
		q.To = ends[0]
	}
	return q
}

// nearest completes a date without a year, a weekday or a bare time, as its
// first occurrence in the given direction from base.
func nearest(s string, base time.Time, direction int) string {
	m, err := parseMoment(s, base)
	relative := relativePattern.FindStringSubmatch(s)
	if err != nil || hasYear.MatchString(s) || relative != nil && relative[1]+relative[3] != "" {
		return s
	}
	layout, order := "2006-01-02 15:04", m.Compare(base)
	if !m.timed {
		layout, order = time.DateOnly, dateOf(m.Time).Compare(dateOf(base))
	}
	switch {
	case order != -direction:
	case calendarPattern.MatchString(s):
		m.Time = m.AddDate(direction, 0, 0)
	case relative != nil:
		m.Time = m.AddDate(0, 0, 7*direction)
	default:
		m.Time = m.AddDate(0, 0, direction)
	}
	return m.Format(layout)
}

// conversions take the time to be in the place that follows it directly, as in
// "3pm in London", or else in the first of several.
func (r reading) conversions() (queries []Query) {
	from := -1
	if len(r.places) > 1 {
		from = 0
		if len(r.times) == 0 {
			from = 1 // "how far ahead is Tokyo of London?"
		}
	}
	if len(r.times) > 0 {
		after := r.message[r.times[0].end:]
		for i, p := range r.places {
			if p.start < r.times[0].end {
				continue
			}
			gap := calendarPattern.ReplaceAllString(relativePattern.ReplaceAllString(after[:p.start-r.times[0].end], ""), "")
			if gap = leftover.ReplaceAllString(gap, ""); gap == "" || strings.EqualFold(gap, "in") {
				from = i
			}
			break
		}
		if mine.MatchString(after) {
			from = -1
		}
	}
	q := Convert{Time: r.when()}
	if from >= 0 {
		q.From = r.places[from].text
	}
	for i, p := range r.places {
		if i != from {
			queries = append(queries, Convert{q.Time, q.From, p.text})
		}
	}
	if queries == nil {
		return []Query{q}
	}
	return queries
}

// sentence is a message, with "#" in place of its dates and times, and where its words lie.
type sentence struct {
	text  string
	words [][]int
}

// word returns word i in lower case, or "" outside the sentence.
func (s sentence) word(i int) string {
	if i < 0 || i >= len(s.words) {
		return ""
	}
	return strings.ToLower(s.span(i, 1).text)
}

func (s sentence) span(i, n int) mention {
	start, end := s.words[i][0], s.words[i+n-1][1]
	return mention{s.text[start:end], start, end}
}

func (s sentence) capital(i int) bool {
	initial, _ := utf8.DecodeRuneInString(s.span(i, 1).text)
	return i > 0 && unicode.IsUpper(initial)
}

// expects reports whether word i stands where a place would.
func (s sentence) expects(i int) bool {
	return slices.Contains([]string{"in", "to", "from", "and", "between", "about", "of", "vs"}, s.word(i-1)) ||
		s.word(i+1) == "time" && s.word(i-1) != "a" || len(s.words) == 1 ||
		strings.HasSuffix(strings.TrimSpace(s.text[:s.words[i][0]]), "#")
}

// placeAt returns how many words the longest place name at word i has. Many
// towns share a name with an ordinary word, so a lone word needs some sign.
func (s sentence) placeAt(i int) int {
	for n := min(5, len(s.words)-i); n > 0; n-- {
		name, last := s.span(i, n).text, s.span(i+n-1, 1).text
		signed := n > 1 || s.capital(i) || s.expects(i) || namedZones(s.word(i)) != nil
		initials := len(last) == 2 && last == strings.ToUpper(last)
		if signed && (initials || !ordinary(s.word(i+n-1))) && !strings.Contains(name, "#") && lookUp(name) != nil {
			return n
		}
	}
	return 0
}

func placesIn(text string) (found []mention) {
	s := sentence{text, token.FindAllStringIndex(text, -1)}
	var unknown []mention
	for i := 0; i < len(s.words) && len(found) < mostPlaces; i++ {
		if n := s.placeAt(i); n > 0 {
			found, i = append(found, s.span(i, n)), i+n-1
		} else if s.word(i-1) == "in" && !ordinary(s.word(i)) && (s.capital(i) || s.word(i-2) == "time" || s.word(i-2) == "it") {
			unknown = append(unknown, s.span(i, 1))
		}
	}
	if found == nil {
		return unknown // so that the model is told, and does not pass the user's time off as theirs
	}
	return found
}

// ordinary reports whether a word is far more often used in a question about time than as a place.
func ordinary(word string) bool {
	if _, err := time.Parse("January", word); err == nil {
		return true
	}
	return words.Filler(word) || slices.Contains([]string{"time", "date", "day", "days", "hours", "minutes", "weeks", "us", "go", "tell", "best", "much", "summer", "winter", "spring", "total", "military"}, word)
}
