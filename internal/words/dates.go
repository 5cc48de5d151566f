package words

import (
	"strconv"
	"strings"
	"time"

	"github.com/usher/usher/internal/lazy"
)

// DateTerms returns the terms under which something said at t is found: its
// month, and its day. They cannot be mistaken for words.
func DateTerms(t time.Time) []string {
	if t.IsZero() {
		return nil
	}
	return []string{monthTerm(t.Month()), dayTerm(t.Month(), t.Day())}
}

func monthTerm(m time.Month) string        { return "0m" + strconv.Itoa(int(m)) + "x" }
func dayTerm(m time.Month, day int) string { return monthTerm(m) + strconv.Itoa(day) }

var (
	namedDate = lazy.Regexp(`\b(?:(\d{1,2})(?:st|nd|rd|th)? (?:of )?)?((?i:january|february|march|april|june|july|august|september|october|november|december)|May)\b(?: (\d{1,2})(?:st|nd|rd|th)?\b)?`)
	isoDate   = lazy.Regexp(`\b\d{4}-\d{2}-\d{2}\b`)
)

// DatesIn returns the [DateTerms] of the days and months that s names, when it is said at now.
func DatesIn(s string, now time.Time) []string {
	var terms []string
	for _, m := range namedDate().FindAllStringSubmatch(s, -1) {
		month, _ := time.Parse("January", m[2])
		terms = append(terms, monthTerm(month.Month()))
		if day, err := strconv.Atoi(m[1] + m[3]); err == nil {
			terms = append(terms, dayTerm(month.Month(), day))
		}
	}
	for _, m := range isoDate().FindAllString(s, -1) {
		day, _ := time.Parse(time.DateOnly, m) // no date gives the zero time, and no terms
		terms = append(terms, DateTerms(day)...)
	}
	if strings.Contains(strings.ToLower(s), "yesterday") {
		terms = append(terms, DateTerms(now.AddDate(0, 0, -1))[1])
	}
	return terms
}
