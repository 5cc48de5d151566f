package clock

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Shift asks what date some words mean, or what lies at a distance from it.
type Shift struct {
	Date  string `json:"date,omitempty" jsonschema_description:"Like 2031-04-30 14:05, next Friday 9am, last Sunday of May, Monday of week 12, Easter next year, RFC 3339 or Unix time; default now"`
	By    string `json:"by,omitempty" jsonschema_description:"Like 45 days, -2 months, 90 minutes or 3 business days"`
	Place string `json:"place,omitempty"`
}

// Tool implements [Query].
func (Shift) Tool() string { return "shift_date" }

func (q Shift) arguments() arguments {
	return arguments{places: []string{q.Place}, moments: []string{q.Date}, spans: []string{q.By}}
}

// Answer gives the weekday too.
func (q Shift) Answer(u User) (string, error) {
	p, start, err := u.locate(q.Date, q.Place)
	if err != nil {
		return "", err
	}
	by, err := parseSpan(q.By)
	if err != nil {
		return "", err
	}
	if by == (span{}) {
		return sentences(describe(cmp.Or(q.Date, "now"), start, p), start.doubt), nil
	}
	if fromNow := start.Equal(u.Now); fromNow && by.exact == 0 {
		_, start, _ = u.locate("today", q.Place) // the place has just been found
	} else if by.exact != 0 && strings.EqualFold(q.Date, "today") {
		_, start, _ = u.locate("", q.Place)
	}
	start.Time = start.In(p.zone)
	c := calendarOf(p.country())
	end, err := by.from(start, c)
	if err != nil {
		return "", err
	}
	answer := fmt.Sprintf("That is %s: %s %s.", end.in(p), by, start)
	switch {
	case by.businessDays > 0:
		answer = sentences(answer, c.explain(dateOf(start.Time).AddDate(0, 0, 1), dateOf(end.Time), p))
	case by.businessDays < 0:
		answer = sentences(answer, c.explain(dateOf(end.Time), dateOf(start.Time).AddDate(0, 0, -1), p))
	}
	return sentences(answer, start.doubt), nil
}

func describe(words string, m moment, p place) string {
	if m.days > 0 {
		return fmt.Sprintf("%q runs from %s to %s, which is %d days.", words, m, m.lastDay().Format(dayLayout), m.days)
	}
	_, week := m.In(p.zone).ISOWeek()
	return fmt.Sprintf("%q is %s, in ISO week %d.", words, m.in(p), week)
}

// Difference asks how long it is from one date or time to another.
type Difference struct {
	From  string `json:"from,omitempty" jsonschema_description:"As shift_date's date; default now"`
	To    string `json:"to,omitempty"`
	Count string `json:"count,omitempty" jsonschema:"enum=business days"`
	Place string `json:"place,omitempty"`
}

// Tool implements [Query].
func (Difference) Tool() string { return "date_difference" }

func (q Difference) arguments() arguments {
	return arguments{places: []string{q.Place}, moments: []string{q.From, q.To}, spans: []string{q.Count}}
}

// Answer counts hours if both ends have a time of day, and calendar days otherwise.
func (q Difference) Answer(u User) (string, error) {
	p, err := u.onePlace(q.Place)
	if err != nil {
		return "", err
	}
	if q.From == "" && q.To == "" {
		return "", fmt.Errorf("%w a difference without two ends; give from, to or both", ErrUnreadable)
	}
	a, b, err := q.ends(u.outlookIn(p))
	if err != nil {
		return "", err
	}
	if b.Before(a.Time) {
		a, b = b, a
	}
	a.Time = a.In(p.zone)
	if q.Count != "" {
		return countBusinessDays(a, b, p)
	}
	if a.timed && b.timed {
		distance := hoursAndMinutes(int(b.Truncate(time.Minute).Unix() - a.Truncate(time.Minute).Unix()))
		return sentences(fmt.Sprintf("It is %s from %s to %s.", distance, a, b.in(p)), a.doubt, b.doubt), nil
	}
	first := dateOf(a.Time)
	last := dateOf(b.In(p.zone))
	return sentences(fmt.Sprintf("It is %s from %s to %s.", daysBetween(first, last), first.Format(dayLayout), last.Format(dayLayout)), a.doubt, b.doubt), nil
}

// ends looks back for a start that leads to today, and forward from the start for the end.
func (q Difference) ends(o outlook) (from, to moment, err error) {
	if q.Count != "" && (q.From == "" || q.To == "" || q.From == q.To) { // the business days of a whole month or year
		if period, err := parseMoment(cmp.Or(q.From, q.To), o); err == nil && period.days > 0 {
			return period, moment{Time: period.lastDay()}, nil
		}
	}
	start := o
	if end, err := parseMoment(q.To, o); err == nil && q.From != "" {
		start.backwards = end.Equal(o.now) || strings.EqualFold(q.To, "today")
		start.nearestTime = start.backwards
	}
	from, err = parseMoment(q.From, start)
	if err != nil {
		return from, to, err
	}
	o.from = from.In(o.now.Location())
	o.nearestTime = true
	to, err = parseMoment(q.To, o)
	return from, to, err
}

func countBusinessDays(a, b moment, p place) (string, error) {
	first := dateOf(a.Time)
	last := dateOf(b.In(p.zone))
	if daysFrom(first, last) > mostBusinessDays {
		return "", errTooManyBusinessDays()
	}
	c := calendarOf(p.country())
	n := c.countBusinessDays(first, last)
	answer := fmt.Sprintf("There are %s from %s to %s, both included.", counts([]int{n}, businessDay), first.Format(dayLayout), last.Format(dayLayout))
	if a.days == 0 && c.isBusinessDay(first) {
		answer = sentences(answer, fmt.Sprintf("Without the first day there are %d.", n-1))
	}
	return sentences(answer, c.explain(first, last, p), a.doubt, b.doubt), nil
}

// Holidays asks for a country's public holidays.
type Holidays struct {
	Place string `json:"place,omitempty"`
	Date  string `json:"date,omitempty" jsonschema_description:"A day, month or year; default the next few"`
}

// Tool implements [Query].
func (Holidays) Tool() string { return "public_holidays" }

func (q Holidays) arguments() arguments {
	return arguments{places: []string{q.Place}, moments: []string{q.Date}}
}

// Answer knows national holidays, and not those of a region.
func (q Holidays) Answer(u User) (string, error) {
	found, err := u.places(q.Place)
	if err != nil {
		return "", err
	}
	p := found[0]
	if len(found) > 1 {
		if !sameCountry(found) {
			_, err := u.onePlace(q.Place)
			return "", err
		}
		p.label = cmp.Or(q.Place, u.Place)
	}
	c := calendarOf(p.country())
	if c.holidays == nil {
		return "", fmt.Errorf("the public holidays of %s are not known", p.label)
	}
	when, err := parseMoment(q.Date, u.outlookIn(p))
	if err != nil {
		return "", err
	}
	first := dateOf(when.Time)
	last := dateOf(when.lastDay())
	days := c.between(first, last)
	next := c.between(last.AddDate(0, 0, 1), last.AddDate(1, 0, 0))
	upcoming := fmt.Sprintf("The next national holidays in %s are %s.", p.label, list(next[:min(len(next), 3)]))
	switch {
	case when.days > 0 && days != nil:
		return fmt.Sprintf("From %s to %s, the national holidays in %s are %s.", when, last.Format(dayLayout), p.label, list(days)), nil
	case when.days > 0:
		return sentences(fmt.Sprintf("From %s to %s there is no national holiday.", when, last.Format(dayLayout)), upcoming), nil
	case days != nil:
		return sentences(fmt.Sprintf("%s is a national holiday.", list(days)), upcoming, when.doubt), nil
	case q.Date == "":
		return upcoming, nil
	}
	return sentences(fmt.Sprintf("%s is no national holiday.", first.Format(dayLayout)), upcoming, when.doubt), nil
}

func sameCountry(places []place) bool {
	for _, p := range places {
		if countryOf(p.region) != countryOf(places[0].region) || p.region == "" {
			return false
		}
	}
	return true
}
