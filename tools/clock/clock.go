// Package clock answers questions about times and dates, in code and with
// embedded data. Place names are from GeoNames (geonames.org, CC BY 4.0).
//
// Results are sentences, since small models repeat those more faithfully than fields.
package clock

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Query is one of the questions below.
type Query interface {
	// Answer takes the present in the user's zone.
	Answer(now time.Time) (string, error)
}

// Current asks for the time now.
type Current struct {
	Place string `json:"place,omitempty" jsonschema_description:"City, country, zone or offset; default the user's"`
}

// Answer reads the clock in every place that the name may mean.
func (q Current) Answer(now time.Time) (string, error) {
	found, err := places(q.Place, now.Location())
	if err != nil {
		return "", err
	}
	readings := make([]string, len(found))
	for i, p := range found {
		readings[i] = moment{now, true}.in(p)
	}
	if len(found) > 1 {
		return fmt.Sprintf("It depends on which is meant by %s: it is now %s.", q.Place, strings.Join(readings, ", but ")), nil
	}
	return fmt.Sprintf("It is now %s.", readings[0]), nil
}

// Convert asks what a time in one place is in another.
type Convert struct {
	Time string `json:"time,omitempty" jsonschema_description:"Like 3pm or 2031-04-30 14:05; default now"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// Answer also says how far apart the two places' clocks are at that time.
func (q Convert) Answer(now time.Time) (string, error) {
	from, at, err := momentIn(q.Time, q.From, now)
	if err != nil {
		return "", err
	}
	to, err := onePlace(q.To, now.Location())
	if err != nil {
		return "", err
	}
	at.timed = true
	_, here := at.Zone()
	_, there := at.In(to.zone).Zone()
	gap := "level with"
	if there > here {
		gap = hoursAndMinutes(int64(there-here)) + " ahead of"
	} else if there < here {
		gap = hoursAndMinutes(int64(here-there)) + " behind"
	}
	return fmt.Sprintf("It is %s when it is %s. Clocks in %s are %s those in %s.", at.in(to), at.in(from), to.label, gap, from.label), nil
}

// Shift asks for the date at a distance from another, or just for a date's weekday.
type Shift struct {
	Date  string `json:"date,omitempty" jsonschema_description:"Like 2031-04-30 or next Friday 9am; default now"`
	By    string `json:"by,omitempty" jsonschema_description:"Like 45 days, -2 months or 90 minutes"`
	Place string `json:"place,omitempty"`
}

// Answer counts Monday to Friday as business days, and knows no holidays.
func (q Shift) Answer(now time.Time) (string, error) {
	p, start, err := momentIn(q.Date, q.Place, now)
	if err != nil {
		return "", err
	}
	by, err := parseSpan(q.By)
	if err != nil {
		return "", err
	}
	if by == (span{}) {
		return fmt.Sprintf("That is %s.", start.in(p)), nil
	}
	if q.Date == "" && by.exact == 0 {
		_, start, _ = momentIn("today", q.Place, now) // the place has just been found
	}
	end, err := by.from(start)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("That is %s, counting %s from %s.", end.in(p), q.By, start), nil
}

// Difference asks how long it is from one date or time to another.
type Difference struct {
	From  string `json:"from,omitempty" jsonschema_description:"A date, a time or both; default now"`
	To    string `json:"to,omitempty"`
	Place string `json:"place,omitempty"`
}

// Answer counts hours if both ends have a time of day, and calendar days otherwise.
func (q Difference) Answer(now time.Time) (string, error) {
	p, a, errFrom := momentIn(q.From, q.Place, now)
	_, b, errTo := momentIn(q.To, q.Place, now)
	if err := cmp.Or(errFrom, errTo); err != nil {
		return "", err
	}
	if b.Before(a.Time) {
		a, b = b, a
	}
	distance := hoursAndMinutes(b.Truncate(time.Minute).Unix() - a.Truncate(time.Minute).Unix())
	if !a.timed || !b.timed {
		a.timed, b.timed = false, false
		distance = daysBetween(dateOf(a.Time), dateOf(b.Time))
	}
	return fmt.Sprintf("It is %s from %s to %s.", distance, a, b.in(p)), nil
}

func momentIn(when, where string, now time.Time) (place, moment, error) {
	p, err := onePlace(where, now.Location())
	if err != nil {
		return p, moment{}, err
	}
	m, err := parseMoment(when, now.In(p.zone))
	return p, m, err
}
