package clock

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/usher/usher/internal/lazy"
)

// moment is a time, a day or a run of days, in one place.
type moment struct {
	// Time is noon of the first day, unless timed is set. Noon exists on every day, whatever the clocks do.
	time.Time
	timed bool
	// days is the length of a week, a month or a year, and 0 for one day.
	days int
	// absolute is set for an RFC 3339 or Unix time, which is in its own zone.
	absolute bool
	// doubt says how words were read that people use in more than one way.
	doubt string
}

// outlook settles what the words leave open, such as the year of "3 March" or the day of "9am".
type outlook struct {
	// now is in the zone of the place that is asked about.
	now time.Time
	// place is asked for its country only where that matters, since finding it takes a search.
	place place
	// from is where the search for the nearest match starts, and backwards is its direction.
	from      time.Time
	backwards bool
	// nearestTime moves a bare time of day to the next or the previous day if need be. Otherwise it is on from's day.
	nearestTime bool
}

var dottedTime = lazy.Regexp(`^\d\d?\.\d\d$`)

// parseMoment reads all of a date, a time of day or both. Nothing means now.
func parseMoment(text string, o outlook) (moment, error) {
	tokens := slices.DeleteFunc(scan(text), func(t token) bool { return t.is("the", "of", "on", "at", "in", "now", "right", "iso") })
	for i, t := range tokens {
		if dottedTime().MatchString(t.text) {
			tokens[i] = scanTime(t.text)
		}
		if tokens[i].kind == mistake {
			return moment{}, tokens[i].err
		}
	}
	switch {
	case len(tokens) == 0:
		return moment{Time: o.now, timed: true}, nil
	case len(tokens) == 1 && tokens[0].kind == instant:
		return moment{Time: tokens[0].at, timed: true, absolute: true}, nil
	}
	clock, dateTokens := takeTime(tokens)
	day := date{Time: dateOf(o.from)}
	if len(dateTokens) > 0 {
		var err error
		day, err = parseDate(dateTokens, o)
		if err != nil {
			return moment{}, unreadable(text, err)
		}
	}
	m := moment{Time: time.Date(day.Year(), day.Month(), day.Day(), 12, 0, 0, 0, o.now.Location()), days: day.days, doubt: day.doubt}
	if clock == nil {
		return m, nil
	}
	wall := day.Add(time.Duration(clock.value) * time.Minute)
	if len(dateTokens) == 0 && o.nearestTime {
		wall = o.nearestWallTime(wall)
	}
	if day.days > 0 { // a time of day in a month is taken in its middle
		wall = wall.AddDate(0, 0, day.days/2)
	}
	if clock.twelveHour && clock.value < 8*60 {
		m.doubt = strings.TrimSpace(fmt.Sprintf("%s %q is taken to be in the morning.", m.doubt, clock.text))
	}
	at, err := onClocks(wall, o.now.Location())
	return moment{Time: at, timed: true, doubt: m.doubt}, err
}

func (o outlook) nearestWallTime(wall time.Time) time.Time {
	from := dateOf(o.from).Add(time.Duration(60*o.from.Hour()+o.from.Minute()) * time.Minute)
	switch {
	case o.backwards && wall.After(from):
		return wall.AddDate(0, 0, -1)
	case !o.backwards && wall.Before(from):
		return wall.AddDate(0, 0, 1)
	}
	return wall
}

// takeTime returns the time of day among tokens, if there is one, and the tokens of the date.
// The time may be past 24:00, as 1am tonight is.
func takeTime(tokens []token) (clock *token, rest []token) {
	rest = slices.Clone(tokens)
	var part *token
	if at := slices.IndexFunc(rest, func(t token) bool { return t.kind == dayPart }); at >= 0 {
		part = &tokens[at]
		rest = slices.Delete(rest, at, at+1)
		switch {
		case part.text == "tonight":
			rest = append(rest, token{kind: dayOffset})
		case at > 0 && rest[at-1].kind == relation && rest[at-1].value <= 0: // this morning, last night
			rest[at-1].kind = dayOffset
		}
	}
	at := slices.IndexFunc(rest, func(t token) bool { return t.kind == clockTime })
	if at < 0 && part != nil { // as in "8 in the evening"
		at = slices.IndexFunc(rest, func(t token) bool { return t.kind == cardinal && t.value <= 12 })
		if at >= 0 && !slices.ContainsFunc(rest, func(t token) bool { return t.kind == month }) {
			rest[at] = scanTime(fmt.Sprint(rest[at].number()))
		} else {
			at = -1
		}
	}
	if at < 0 {
		return nil, rest
	}
	clock = new(rest[at])
	if part != nil {
		clock.value = float64(inPartOfDay(*clock, *part))
		clock.twelveHour = false
	}
	return clock, slices.Delete(rest, at, at+1)
}

// inPartOfDay returns the minutes of a time that is said to be in the morning, the evening or the night.
func inPartOfDay(clock, part token) int {
	const halfDay = 12 * 60
	const smallHours = 5 * 60
	minutes := clock.number()
	if clock.twelveHour {
		minutes %= halfDay
	}
	switch {
	case part.value == 24 && minutes < smallHours:
		return minutes + 2*halfDay
	case part.value > 0 && clock.twelveHour:
		return minutes + halfDay
	}
	return minutes
}

// dateOf returns t's calendar day as midnight UTC, where every day has 24 hours.
func dateOf(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
}

// onClocks returns the instant at which zone's clocks show wall, which is given
// in UTC. Where they skip or repeat it, the error names both choices.
func onClocks(wall time.Time, zone *time.Location) (time.Time, error) {
	const face = "2006-01-02 15:04"
	under := func(rulesOf time.Time) time.Time {
		return wall.Add(-time.Duration(offsetAt(rulesOf, zone)) * time.Second).In(zone)
	}
	before := under(wall.AddDate(0, 0, -1))
	after := under(wall.AddDate(0, 0, 1))
	beforeFits := before.Format(face) == wall.Format(face)
	afterFits := after.Format(face) == wall.Format(face)
	said := wall.Format(timeLayout)
	switch {
	case beforeFits && afterFits && !before.Equal(after):
		return before, fmt.Errorf("%s happens twice in %s, as the clocks go back: first in %s, then in %s; which offset is meant?",
			said, zone, zoneOf(before), zoneOf(after))
	case beforeFits:
		return before, nil
	case afterFits:
		return after, nil
	}
	return before, fmt.Errorf("%s does not exist in %s, as the clocks go forward; is %s (%s) or %s (%s) meant?",
		said, zone, after.Format("15:04"), zoneOf(after), before.Format("15:04"), zoneOf(before))
}

// offsetAt returns how many seconds a zone's clocks are ahead of UTC at an instant.
func offsetAt(t time.Time, zone *time.Location) int {
	_, seconds := t.In(zone).Zone()
	return seconds
}

const (
	dayLayout  = "Monday 2 January 2006"
	timeLayout = "15:04 on " + dayLayout
)

// zoneOf gives t's offset, after its abbreviation where there is one.
func zoneOf(t time.Time) string {
	utc := "UTC" + t.Format("-07:00")
	if name, _ := t.Zone(); name != "" && !strings.ContainsAny(name, "+-") && name != "UTC" {
		return name + ", " + utc
	}
	return utc
}

// in describes the moment as it is in a place. A time comes with its zone and offset.
func (m moment) in(p place) string {
	if !m.timed {
		return m.String()
	}
	t := m.In(p.zone)
	if p.label == zoneOf(t) {
		return fmt.Sprintf("%s in %s", t.Format(timeLayout), p.label)
	}
	return fmt.Sprintf("%s in %s (%s)", t.Format(timeLayout), p.label, zoneOf(t))
}

func (m moment) String() string {
	if m.timed {
		return m.Format(timeLayout)
	}
	return m.Format(dayLayout)
}

// lastDay is the end of a run of days, and otherwise the moment's own day.
func (m moment) lastDay() time.Time { return m.AddDate(0, 0, max(m.days-1, 0)) }
