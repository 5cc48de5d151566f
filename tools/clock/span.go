package clock

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// span is a distance in time. Months and days follow the calendar, and so vary in length.
type span struct {
	months, days, businessDays int
	exact                      time.Duration
}

// amount is a number of one unit.
type amount struct {
	count float64
	unit  string
}

// amountAt reads "3 weeks", "half an hour" or "two and a half days" at the start of tokens. The length is 0 if there is none.
func amountAt(tokens []token) (a amount, length int) {
	skip := func(phrase string) bool {
		n := strings.Count(phrase, " ") + 1
		found := length+n <= len(tokens) && textOf(tokens[length:length+n]) == phrase
		if found {
			length += n
		}
		return found
	}
	switch {
	case tokens[0].kind == clockTime && strings.Contains(tokens[0].text, "h") && !strings.Contains(tokens[0].text, " "): // 2h30
		return amount{count: tokens[0].value, unit: "minute"}, 1
	case skip("three quarters of an"):
		a.count = 0.75
	case tokens[0].kind == cardinal:
		a.count = math.Abs(tokens[0].value)
		length = 1
	case skip("half a"), skip("half an"), skip("a half"):
		a.count = 0.5
	case skip("a quarter of an"), skip("quarter of an"):
		a.count = 0.25
	case skip("a day off"):
		return amount{}, 0
	case skip("a"), skip("an"):
		a.count = 1
	default:
		return amount{}, 0
	}
	addFraction := func() {
		if skip("and a half") {
			a.count += 0.5
		} else if skip("and a quarter") {
			a.count += 0.25
		}
	}
	addFraction()
	if length == len(tokens) || tokens[length].kind != unit {
		return amount{}, 0
	}
	a.unit = tokens[length].name
	length++
	addFraction()
	return a, length
}

func pointsBack(t token) bool { return t.is("ago", "before", "earlier", "back", "prior") }
func subtracts(t token) bool  { return t.is("minus", "subtract") || t.kind == cardinal && t.value < 0 }

// parseSpan reads all of "45 days", "-2 weeks +3 hours" or "1 year and 3 months ago".
func parseSpan(text string) (sp span, err error) {
	tokens := scan(text)
	sign := 1.0
	if slices.ContainsFunc(tokens, pointsBack) {
		sign = -1
	}
	for len(tokens) > 0 {
		// A sign holds until the next one, so "-1 hour 30 minutes" goes back all the way.
		t := tokens[0]
		if subtracts(t) {
			sign = -1
		} else if t.is("plus", "add", "+") || strings.HasPrefix(t.text, "+") {
			sign = 1
		}
		a, length := amountAt(tokens)
		switch {
		case length > 0:
			err = sp.add(sign*a.count, a.unit)
		case !pointsBack(t) && !t.is("and", "in", "after", "later", "from", "now", "plus", "add", "+", "minus", "subtract"):
			err = fmt.Errorf(`%w %q as a length of time; write it like "2 weeks 3 days" or "-90 minutes"`, ErrUnreadable, text)
		}
		if err != nil {
			return span{}, err
		}
		tokens = tokens[max(length, 1):]
	}
	return sp, nil
}

func (sp *span) add(n float64, unit string) error {
	if math.Abs(n) > 1e6 {
		return fmt.Errorf("%.0f %ss is too far; the limit is a million", n, unit)
	}
	whole := func(field *int, times float64) error {
		if n*times != float64(int(n*times)) {
			return fmt.Errorf("%v %ss is no whole number of days or months; use a smaller unit", n, unit)
		}
		*field += int(n * times)
		return nil
	}
	switch unit {
	case "year":
		return whole(&sp.months, 12)
	case "month":
		return whole(&sp.months, 1)
	case "fortnight":
		return whole(&sp.days, 14)
	case "week":
		return whole(&sp.days, 7)
	case "day":
		return whole(&sp.days, 1)
	case "hour":
		sp.exact += time.Duration(n * float64(time.Hour))
	case "minute":
		sp.exact += time.Duration(n * float64(time.Minute))
	case "second":
		sp.exact += time.Duration(n * float64(time.Second))
	default:
		return whole(&sp.businessDays, 1)
	}
	return nil
}

// from returns the moment at this distance from start.
func (sp span) from(start moment, c calendar) (moment, error) {
	if !start.timed && sp.exact != 0 {
		return start, fmt.Errorf("hours and minutes need a time of day to start from, as in %s 09:00", start.Format(time.DateOnly))
	}
	if max(sp.businessDays, -sp.businessDays) > mostBusinessDays {
		return start, errTooManyBusinessDays()
	}
	day := c.addBusinessDays(addMonths(dateOf(start.Time), sp.months).AddDate(0, 0, sp.days), sp.businessDays)
	if day.Equal(dateOf(start.Time)) {
		return moment{Time: start.Add(sp.exact), timed: start.timed}, nil
	}
	t, err := onClocks(day.Add(time.Duration(start.Hour())*time.Hour+time.Duration(start.Minute())*time.Minute), start.Location())
	return moment{Time: t.Add(sp.exact), timed: start.timed}, err
}

// String says how the span was read, as in "2 months 3 days after".
func (sp span) String() string {
	signs := []int{sp.months, sp.days, sp.businessDays, int(sp.exact / time.Second)}
	var directions []string
	for _, direction := range []struct {
		sign int
		word string
	}{{1, "after"}, {-1, "before"}} {
		n := make([]int, len(signs))
		for i := range signs {
			n[i] = max(signs[i]*direction.sign, 0)
		}
		if slices.Max(n) > 0 {
			numbers := []int{n[0] / 12, n[0] % 12, n[1], n[2], n[3] / 3600, n[3] % 3600 / 60, n[3] % 60}
			directions = append(directions, counts(numbers, "year", "month", "day", businessDay, "hour", "minute", "second")+" "+direction.word)
		}
	}
	return strings.Join(directions, " and ")
}

// addMonths stops at the end of a short month, where AddDate would run into the next.
func addMonths(day time.Time, n int) time.Time {
	first := time.Date(day.Year(), day.Month()+time.Month(n), 1, 0, 0, 0, 0, time.UTC)
	return first.AddDate(0, 0, min(day.Day(), first.AddDate(0, 1, -1).Day())-1)
}

// daysFrom counts calendar days. Sub would stop at 292 years.
func daysFrom(a, b time.Time) int { return int((dateOf(b).Unix() - dateOf(a).Unix()) / (24 * 60 * 60)) }

// daysBetween describes the distance from one calendar day to a later one.
func daysBetween(a, b time.Time) string {
	days := daysFrom(a, b)
	months := (b.Year()-a.Year())*12 + int(b.Month()-a.Month())
	if addMonths(a, months).After(dateOf(b)) {
		months--
	}
	var also []string
	if days >= 7 {
		also = append(also, counts([]int{days / 7, days % 7}, "week", "day"))
	}
	if months > 0 {
		also = append(also, counts([]int{months / 12, months % 12, daysFrom(addMonths(a, months), b)}, "year", "month", "day"))
	}
	if also == nil {
		return counts([]int{days}, "day")
	}
	return fmt.Sprintf("%s (%s)", counts([]int{days}, "day"), strings.Join(also, ", or "))
}

func hoursAndMinutes(seconds int) string {
	return counts([]int{seconds / 3600, seconds % 3600 / 60}, "hour", "minute")
}

// counts writes "2 weeks 1 day", leaving out what is zero.
func counts(numbers []int, units ...string) string {
	var parts []string
	for i, n := range numbers {
		if n == 1 {
			parts = append(parts, "1 "+units[i])
		} else if n != 0 || parts == nil && i == len(numbers)-1 {
			parts = append(parts, fmt.Sprintf("%d %ss", n, units[i]))
		}
	}
	return strings.Join(parts, " ")
}
