package clock

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rickar/cal/v2"
)

// date is a calendar day, as midnight UTC, or a run of days that starts there.
type date struct {
	time.Time
	days  int
	doubt string
}

// ErrUnreadable is wrapped by the error for an argument that is not in the clock's notation.
var ErrUnreadable = errors.New("cannot read")

// unreadable explains the notation, unless err says something more exact.
func unreadable(text string, err error) error {
	if !errors.Is(err, ErrUnreadable) {
		return err
	}
	return fmt.Errorf("%w %q as a date or time; write it without a place, like 2031-04-30 14:05, next Friday 9am, "+
		"2nd Tuesday of next month, Monday of week 12 or Easter 2031", ErrUnreadable, text)
}

// part is one thing that the words for a date can state. A set of parts is their sum.
type part int

const (
	theYear part = 1 << iota
	theMonth
	theWeek
	theDay
	theWeekday
	theHoliday
	theSeason
	// nthOfMonth is the place of a weekday or a day in its month, or -1 for the last.
	nthOfMonth
	// businessDaysOnly makes nthOfMonth count business days.
	businessDaysOnly
	// daysFromToday and weeksFromNow are stated by words such as tomorrow and next week.
	daysFromToday
	weeksFromNow
	// lastOrNext is -1, 0 or 1 for the last, this or next before a weekday, a month or a holiday.
	lastOrNext
)

// dateParts are what the words for a date state, in whatever order.
type dateParts struct {
	stated part
	values map[part]int
	// holiday is the name that goes with theHoliday.
	holiday string
	// twice is set if a part is stated more than once.
	twice bool
}

func (d *dateParts) set(p part, value int) {
	d.twice = d.twice || d.has(p)
	d.stated |= p
	d.values[p] = value
}

func (d *dateParts) has(p part) bool { return d.stated&p != 0 }

// are reports whether just the required parts are stated, apart from any of the optional ones.
func (d *dateParts) are(required, optional part) bool { return d.stated&^optional == required }

// take reads the part that tokens start with, and returns how many of them that took, or 0 if it is none.
func (d *dateParts) take(tokens []token, today time.Time, ofMonth bool) int {
	var pair [2]token
	copy(pair[:], tokens)
	t := pair[0]
	next := pair[1]
	switch {
	case t.kind == relation && d.takePeriod(t.number(), next.name, today):
		return 2
	case ofMonth && isNthDay(t, next):
		d.set(nthOfMonth, t.number())
		if next.kind == weekday {
			d.set(theWeekday, next.number())
		} else if next.name == businessDay {
			d.set(businessDaysOnly, 1)
		}
		return 2
	case t.is("end", "start") && ofMonth:
		d.set(nthOfMonth, map[string]int{"end": -1, "start": 1}[t.text])
	case t.name == "week" && next.kind == cardinal:
		d.set(theWeek, next.number())
		return 2
	case t.kind == unit && d.takePeriod(0, t.name, today): // as in "the end of the month"
	case isYear(t):
		d.set(theYear, t.number())
	case (t.kind == cardinal || t.kind == ordinal) && t.value == float64(t.number()) && t.value > 0:
		d.set(theDay, t.number())
	default:
		p, known := map[kind]part{month: theMonth, weekday: theWeekday, holiday: theHoliday, season: theSeason, dayOffset: daysFromToday, relation: lastOrNext}[t.kind]
		if !known {
			return 0
		}
		d.set(p, t.number())
		d.holiday += t.name
	}
	return 1
}

// isNthDay reports whether two tokens count days within a month, as "third Friday" and "last day" do.
func isNthDay(count, day token) bool {
	return (count.kind == ordinal && count.value <= 5 || count.text == "last") && (day.kind == weekday || day.name == "day" || day.name == businessDay)
}

func isYear(t token) bool { return t.kind == cardinal && len(t.text) == 4 && t.value >= 1000 }

// takePeriod reads a week, month or year that is counted from the present one.
func (d *dateParts) takePeriod(shift int, unit string, today time.Time) bool {
	switch unit {
	case "week":
		d.set(weeksFromNow, shift)
	case "month":
		day := addMonths(today, shift)
		d.set(theMonth, int(day.Month()))
		d.set(theYear, day.Year())
	case "year":
		d.set(theYear, today.Year()+shift)
	default:
		return false
	}
	return true
}

// parseDate reads all of the tokens as one date, or fails.
func parseDate(tokens []token, o outlook) (date, error) {
	today := dateOf(o.now)
	namesDay := slices.ContainsFunc(tokens, func(t token) bool { return t.kind == cardinal && t.value <= 31 })
	ofMonth := !namesDay && slices.ContainsFunc(tokens, func(t token) bool {
		return t.kind == month || t.name == "month" || t.name == "year" || isYear(t)
	})
	d := &dateParts{values: map[part]int{}}
	for len(tokens) > 0 {
		taken := d.take(tokens, today, ofMonth)
		if taken == 0 || d.twice {
			return date{}, ErrUnreadable
		}
		tokens = tokens[taken:]
	}
	day, err := d.resolve(o)
	if err == nil && d.has(theWeekday) && day.Weekday() != time.Weekday(d.values[theWeekday]) {
		return day, fmt.Errorf("%s is a %s, and not a %s; which is meant?", day.Format("2 January 2006"), day.Weekday(), time.Weekday(d.values[theWeekday]))
	}
	return day, err
}

func (d *dateParts) resolve(o outlook) (date, error) {
	today := dateOf(o.now)
	const anyYear = theYear | lastOrNext
	switch {
	case d.are(daysFromToday, theWeekday):
		return date{Time: today.AddDate(0, 0, d.values[daysFromToday])}, nil
	case d.are(theWeekday, lastOrNext):
		return d.nearestWeekday(o), nil
	case d.are(weeksFromNow, theWeekday):
		return d.inWeek(mondayOf(today).AddDate(0, 0, 7*d.values[weeksFromNow])), nil
	case d.are(theWeek, theWeekday|theYear):
		return d.inISOWeek(today)
	case d.are(theDay, theWeekday):
		return d.nearestDayOfMonth(o)
	case d.are(theMonth|theDay, theWeekday|anyYear), d.are(theMonth, anyYear), d.are(theMonth|nthOfMonth, theWeekday|businessDaysOnly|anyYear):
		return d.nearestYear(o, func(year int) (date, error) { return d.inMonth(year, o.place.country()) })
	case d.are(theHoliday, theWeekday|anyYear):
		return d.nearestYear(o, func(year int) (date, error) { return holidayIn(d.holiday, year, o.place.country()) })
	case d.are(theSeason, anyYear):
		return d.nearestYear(o, func(year int) (date, error) { return d.midSeason(year, o.now.Location()), nil })
	case d.are(theYear|nthOfMonth, theWeekday|businessDaysOnly):
		d.set(theMonth, 1)
		if d.values[nthOfMonth] < 0 {
			d.values[theMonth] = 12
		}
		return d.inMonth(d.values[theYear], o.place.country())
	case d.are(theYear, 0):
		first := time.Date(d.values[theYear], 1, 1, 0, 0, 0, 0, time.UTC)
		return date{Time: first, days: first.AddDate(1, 0, -1).YearDay()}, nil
	}
	return date{}, ErrUnreadable
}

func mondayOf(day time.Time) time.Time { return day.AddDate(0, 0, -(int(day.Weekday())+6)%7) }

// inWeek returns the stated weekday of a week, or else the whole week.
func (d *dateParts) inWeek(monday time.Time) date {
	if !d.has(theWeekday) {
		return date{Time: monday, days: 7}
	}
	return date{Time: monday.AddDate(0, 0, (d.values[theWeekday]+6)%7)}
}

func (d *dateParts) inISOWeek(today time.Time) (date, error) {
	year := today.Year()
	if d.has(theYear) {
		year = d.values[theYear]
	}
	// Week 1 is the one with 4 January in it.
	monday := mondayOf(time.Date(year, 1, 4, 0, 0, 0, 0, time.UTC)).AddDate(0, 0, 7*(d.values[theWeek]-1))
	if actual, _ := monday.ISOWeek(); actual != year {
		return date{}, fmt.Errorf("%d has no week %d", year, d.values[theWeek])
	}
	return d.inWeek(monday), nil
}

// search returns the first day that may match, and 1 to search forwards from it or -1 to search backwards.
func (d *dateParts) search(o outlook) (start time.Time, step int) {
	step = d.values[lastOrNext]
	if step != 0 {
		return dateOf(o.now).AddDate(0, 0, step), step
	}
	if o.backwards {
		return dateOf(o.from), -1
	}
	return dateOf(o.from), 1
}

// nearestWeekday is in doubt where people disagree, as they do on a Monday about next Friday.
func (d *dateParts) nearestWeekday(o outlook) date {
	today := dateOf(o.now)
	day, step := d.search(o)
	for day.Weekday() != time.Weekday(d.values[theWeekday]) {
		day = day.AddDate(0, 0, step)
	}
	other := day
	if d.has(lastOrNext) {
		other = d.inWeek(mondayOf(today).AddDate(0, 0, 7*d.values[lastOrNext])).Time
	} else if day.Equal(today) {
		other = day.AddDate(0, 0, 7*step)
	}
	if other.Equal(day) {
		return date{Time: day}
	}
	return date{Time: day, doubt: fmt.Sprintf("That is the nearest %s; some would mean %s.", day.Weekday(), other.Format("2 January"))}
}

func (d *dateParts) nearestDayOfMonth(o outlook) (date, error) {
	const longestWait = 2 * 366 // enough for any weekday to fall on any day of a month
	day, step := d.search(o)
	for range longestWait {
		if day.Day() == d.values[theDay] && !d.has(theWeekday) {
			return date{Time: day}, nil
		}
		if day.Day() == d.values[theDay] && day.Weekday() == time.Weekday(d.values[theWeekday]) {
			return date{Time: day, doubt: "That is the nearest month in which the two fall together."}, nil
		}
		day = day.AddDate(0, 0, step)
	}
	return date{}, ErrUnreadable
}

// nearestYear returns a yearly date in the stated year, or else in the nearest year that has it on the right side of today.
func (d *dateParts) nearestYear(o outlook, in func(year int) (date, error)) (date, error) {
	const longestWait = 8 // for 29 February
	switch {
	case d.has(theYear) && d.has(lastOrNext):
		return date{}, ErrUnreadable
	case d.has(theYear):
		return in(d.values[theYear])
	case d.has(lastOrNext) && d.values[lastOrNext] == 0:
		return in(o.now.Year())
	}
	start, step := d.search(o)
	for n := range longestWait + 1 {
		day, err := in(start.Year() + n*step)
		// A month that has begun is still "in March", but no longer "next March".
		end := day.AddDate(0, 0, max(day.days-1, 0))
		ahead := end
		behind := day.Time
		if d.has(lastOrNext) {
			ahead, behind = behind, ahead
		}
		if err == nil && (step > 0 && !ahead.Before(start) || step < 0 && !behind.After(start)) {
			return day, nil
		}
	}
	return in(start.Year())
}

func (d *dateParts) inMonth(year int, country string) (date, error) {
	first := time.Date(year, time.Month(d.values[theMonth]), 1, 0, 0, 0, 0, time.UTC)
	last := first.AddDate(0, 1, -1)
	nth := d.values[nthOfMonth]
	edge := first.AddDate(0, 0, -1)
	if nth < 0 {
		edge = last.AddDate(0, 0, 1)
	}
	var day time.Time
	switch {
	case d.has(theDay):
		day = first.AddDate(0, 0, d.values[theDay]-1)
	case !d.has(nthOfMonth):
		return date{Time: first, days: last.Day()}, nil
	case d.has(theWeekday):
		day = dateOf(cal.WeekdayN(year, first.Month(), time.Weekday(d.values[theWeekday]), nth))
	case d.has(businessDaysOnly):
		day = calendarOf(country).addBusinessDays(edge, nth)
	default:
		day = edge.AddDate(0, 0, nth)
	}
	if day.Before(first) || day.After(last) {
		return date{}, fmt.Errorf("there is no such date in %s", first.Format("January 2006"))
	}
	return date{Time: day}, nil
}

// midSeason is in January or July. A zone's clocks tell its hemisphere, wherever that makes a difference to them.
func (d *dateParts) midSeason(year int, zone *time.Location) date {
	day := time.Date(year, time.Month(d.values[theSeason]), 15, 0, 0, 0, 0, time.UTC)
	january := time.Date(year, time.January, 15, 0, 0, 0, 0, time.UTC)
	if offsetAt(january, zone) > offsetAt(january.AddDate(0, 6, 0), zone) {
		day = january.AddDate(0, (d.values[theSeason]+5)%12, 0)
	}
	return date{Time: day, doubt: "That day stands for the season."}
}
