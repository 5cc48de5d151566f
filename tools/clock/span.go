package clock

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

const amount = `([+-]?\b\d{1,3}(?:,\d{3})+|[+-]?\b\d{1,6}(?:\.\d+)?|\b(?:an?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)\b)` +
	` ?((?:business|working) day|year|month|fortnight|week|day|hour|hr|minute|min)s?\b`

var (
	amountPattern = regexp.MustCompile(`(?i)` + amount)
	backwards     = regexp.MustCompile(`(?i)\b(ago|before|earlier|back|minus|subtract)\b`)
	spanFiller    = regexp.MustCompile(`(?i)\b(and|in|after|later|plus|from now)\b|[\s,]`)
)

// span is a distance in time. Months and days follow the calendar, and so vary in length.
type span struct {
	months, days, workdays int
	exact                  time.Duration
}

// parseSpan reads "45 days", "-2 weeks" or "1 year and 3 months ago".
func parseSpan(s string) (sp span, err error) {
	rest := backwards.ReplaceAllString(amountPattern.ReplaceAllString(s, ""), "")
	if spanFiller.ReplaceAllString(rest, "") != "" {
		return sp, fmt.Errorf(`cannot read %q as a length of time; write it like "2 weeks 3 days" or "-90 minutes"`, s)
	}
	sign := 1
	if backwards.MatchString(s) {
		sign = -1
	}
	for _, m := range amountPattern.FindAllStringSubmatch(strings.ToLower(s), -1) {
		// A sign holds until the next one, so "-1 hour 30 minutes" goes back all the way.
		switch m[1][0] {
		case '-':
			sign = -1
		case '+':
			sign = 1
		}
		if err := sp.add(float64(sign)*quantity(m[1]), m[2]); err != nil {
			return sp, err
		}
	}
	return sp, nil
}

func quantity(s string) (n float64) {
	if _, err := fmt.Sscan(strings.ReplaceAll(strings.TrimLeft(s, "+-"), ",", ""), &n); err == nil {
		return n
	}
	return float64(max(1, slices.Index(strings.Fields("zero one two three four five six seven eight nine ten eleven twelve"), s)))
}

func (sp *span) add(n float64, unit string) error {
	if max(n, -n) > 1e6 {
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
	case "hour", "hr":
		sp.exact += time.Duration(n * float64(time.Hour))
	case "minute", "min":
		sp.exact += time.Duration(n * float64(time.Minute))
	default:
		return whole(&sp.workdays, 1)
	}
	return nil
}

// from returns the moment at this distance from start.
func (sp span) from(start moment) (moment, error) {
	if !start.timed && sp.exact != 0 {
		return start, fmt.Errorf("hours and minutes need a time of day to start from, as in %s 09:00", start.Format(time.DateOnly))
	}
	day := addWorkdays(addMonths(dateOf(start.Time), sp.months).AddDate(0, 0, sp.days), sp.workdays)
	if day.Equal(dateOf(start.Time)) {
		return moment{start.Add(sp.exact), start.timed}, nil
	}
	t, err := onClocks(day.Add(time.Duration(start.Hour())*time.Hour+time.Duration(start.Minute())*time.Minute), start.Location())
	return moment{t.Add(sp.exact), start.timed}, err
}

// addMonths stops at the end of a short month, where AddDate would run into the next.
func addMonths(day time.Time, n int) time.Time {
	first := time.Date(day.Year(), day.Month()+time.Month(n), 1, 0, 0, 0, 0, time.UTC)
	return first.AddDate(0, 0, min(day.Day(), first.AddDate(0, 1, -1).Day())-1)
}

func addWorkdays(day time.Time, n int) time.Time {
	step := max(-1, min(1, n))
	for n != 0 {
		day = day.AddDate(0, 0, step)
		if day.Weekday() != time.Saturday && day.Weekday() != time.Sunday {
			n -= step
		}
	}
	return day
}

// daysBetween describes the distance from one calendar day to a later one.
func daysBetween(a, b time.Time) string {
	days := func(from time.Time) int { return int((b.Unix() - from.Unix()) / (24 * 60 * 60)) } // Sub stops at 292 years
	months := (b.Year()-a.Year())*12 + int(b.Month()-a.Month())
	if addMonths(a, months).After(b) {
		months--
	}
	var also []string
	if days(a) >= 7 {
		also = append(also, counts([]int{days(a) / 7, days(a) % 7}, "week", "day"))
	}
	if months > 0 {
		also = append(also, counts([]int{months / 12, months % 12, days(addMonths(a, months))}, "year", "month", "day"))
	}
	if also == nil {
		return counts([]int{days(a)}, "day")
	}
	return fmt.Sprintf("%s (%s)", counts([]int{days(a)}, "day"), strings.Join(also, ", or "))
}

func hoursAndMinutes(seconds int64) string {
	return counts([]int{int(seconds / 3600), int(seconds % 3600 / 60)}, "hour", "minute")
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
