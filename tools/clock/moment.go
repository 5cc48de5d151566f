package clock

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	monthNames = `(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)`
	dayNumber  = `(\d{1,2})(?:st|nd|rd|th)?`
	maybeYear  = `(?:,? (\d{4}))?`
	// calendarDate has the groups: ISO (3), day first (3), month first (3), slashes (3), a feast and its year.
	calendarDate = `\b(?:(\d{4})-(\d\d?)-(\d\d?)` +
		`|` + dayNumber + ` (?:of )?` + monthNames + maybeYear +
		`|` + monthNames + `\.? (?:the )?` + dayNumber + maybeYear +
		`|(\d\d?)[/.](\d\d?)[/.](\d{4})` +
		`|(christmas eve|christmas(?: day)?|new year['’]?s eve|new year(?:['’]?s(?: day)?)?|halloween|valentine['’]?s(?: day)?)` + maybeYear + `)\b`
	relativeDate = `\b(?:(?:(next|last|this) )?(sunday|monday|tuesday|wednesday|thursday|friday|saturday)` +
		`|(day after tomorrow|day before yesterday|tomorrow|yesterday|today|tonight))\b`
)

var (
	calendarPattern = regexp.MustCompile(`(?i)` + calendarDate)
	relativePattern = regexp.MustCompile(`(?i)` + relativeDate)
	timePattern     = regexp.MustCompile(`(?i)\b(?:(\d\d?)(?:[:.](\d\d))?(?::\d\d)? ?([ap])\.?m\b|(\d\d?):(\d\d)(?::\d\d)?\b|(noon|midday|midnight)\b)`)
	isoSeparator    = regexp.MustCompile(`(\d)T(\d)`)
	leftover        = regexp.MustCompile(`(?i)\b(on|at|the|of|now|right|current)\b|[\s,.]`)
)

// moment is a day, and perhaps a time on it, in one place.
type moment struct {
	time.Time
	timed bool
}

// parseMoment reads a date, a time of day or both, in now's zone. Nothing means now.
func parseMoment(s string, now time.Time) (moment, error) {
	rest := isoSeparator.ReplaceAllString(s, "$1 $2")
	take := func(pattern *regexp.Regexp) []string {
		m := pattern.FindStringSubmatch(rest)
		if m != nil {
			rest = strings.Replace(rest, m[0], " ", 1)
		}
		return m
	}
	clock, calendar, relative := take(timePattern), take(calendarPattern), take(relativePattern)
	if leftover.ReplaceAllString(rest, "") != "" {
		return moment{}, fmt.Errorf("cannot read %q as a date or time; write it like 2031-04-30 14:05, without a zone", s)
	}
	day, err := dateOf(now), error(nil)
	switch {
	case calendar != nil:
		day, err = calendarDay(calendar, now.Year())
	case relative != nil:
		day = relativeDay(relative, day)
	case clock == nil:
		return moment{now, true}, nil
	}
	if err != nil {
		return moment{}, err
	}
	if clock == nil {
		// Noon exists on every day, whatever the clocks do.
		return moment{time.Date(day.Year(), day.Month(), day.Day(), 12, 0, 0, 0, now.Location()), false}, nil
	}
	sinceMidnight, err := timeOfDay(clock)
	if err != nil {
		return moment{}, err
	}
	t, err := onClocks(day.Add(sinceMidnight), now.Location())
	return moment{t, true}, err
}

// dateOf returns t's calendar day as midnight UTC, where every day has 24 hours.
func dateOf(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
}

func number(s string) int {
	n, _ := strconv.Atoi(s) // the patterns admit only digits, or nothing
	return n
}

func calendarDay(m []string, thisYear int) (time.Time, error) {
	year := cmp.Or(number(m[1]+m[6]+m[9]+m[12]+m[14]), thisYear)
	month, day := number(m[2]), number(m[3]+m[4]+m[8])
	switch name := m[5] + m[7]; {
	case name != "":
		t, _ := time.Parse("Jan", name[:3])
		month = int(t.Month())
	case m[13] != "":
		month, day = feast(strings.ToLower(m[13]))
	case m[10] != "":
		a, b := number(m[10]), number(m[11])
		if a != b && max(a, b) <= 12 {
			return time.Time{}, fmt.Errorf("%s could be %d %s or %d %s; which is meant?", m[0], a, time.Month(b), b, time.Month(a))
		}
		month, day = min(a, b), max(a, b)
	}
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if t.Day() != day || int(t.Month()) != month {
		return t, fmt.Errorf("there is no such date as %s in %d", m[0], year)
	}
	return t, nil
}

func feast(name string) (month, day int) {
	eve := strings.HasSuffix(name, "eve")
	switch {
	case name[0] == 'c' && eve:
		return 12, 24
	case name[0] == 'c':
		return 12, 25
	case eve:
		return 12, 31
	case name[0] == 'n':
		return 1, 1
	case name[0] == 'h':
		return 10, 31
	}
	return 2, 14
}

func relativeDay(m []string, today time.Time) time.Time {
	if m[2] == "" {
		days := map[string]int{"day before yesterday": -2, "yesterday": -1, "tomorrow": 1, "day after tomorrow": 2}
		return today.AddDate(0, 0, days[strings.ToLower(m[3])])
	}
	day, step := today, 1
	switch strings.ToLower(m[1]) {
	case "last":
		day, step = today.AddDate(0, 0, -1), -1
	case "next":
		day = today.AddDate(0, 0, 1)
	}
	for !strings.EqualFold(day.Weekday().String(), m[2]) {
		day = day.AddDate(0, 0, step)
	}
	return day
}

func timeOfDay(m []string) (time.Duration, error) {
	hour, minute := number(m[1]+m[4]), number(m[2]+m[5])
	if hour > 23 || minute > 59 || m[3] != "" && hour > 12 {
		return 0, fmt.Errorf("there is no such time as %s", m[0])
	}
	switch strings.ToLower(m[3] + m[6]) {
	case "a":
		hour %= 12
	case "p", "noon", "midday":
		hour = hour%12 + 12
	}
	return time.Duration(hour)*time.Hour + time.Duration(minute)*time.Minute, nil
}

// onClocks returns the instant at which zone's clocks show wall, which is given
// in UTC. Where they skip or repeat it, the error names both choices.
func onClocks(wall time.Time, zone *time.Location) (time.Time, error) {
	const face = "2006-01-02 15:04"
	under := func(rulesOf time.Time) time.Time {
		_, seconds := rulesOf.In(zone).Zone()
		return wall.Add(-time.Duration(seconds) * time.Second).In(zone)
	}
	before, after := under(wall.AddDate(0, 0, -1)), under(wall.AddDate(0, 0, 1))
	beforeFits, afterFits := before.Format(face) == wall.Format(face), after.Format(face) == wall.Format(face)
	said := wall.Format("15:04 on " + dayLayout)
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

const dayLayout = "Monday 2 January 2006"

// zoneOf gives t's offset, after its abbreviation where there is one.
func zoneOf(t time.Time) string {
	utc := "UTC" + t.Format("-07:00")
	if name, _ := t.Zone(); name != "" && !strings.ContainsAny(name, "+-") && name != "UTC" {
		return name + ", " + utc
	}
	return utc
}

// in describes the moment with its weekday, date, zone and offset.
func (m moment) in(p place) string {
	t := m.In(p.zone)
	if !m.timed {
		return fmt.Sprintf("%s in %s (%s)", t.Format(dayLayout), p.label, zoneOf(t))
	}
	return fmt.Sprintf("%s in %s (%s)", t.Format("15:04 on "+dayLayout), p.label, zoneOf(t))
}

func (m moment) String() string {
	if m.timed {
		return m.Format("15:04 on " + dayLayout)
	}
	return m.Format(dayLayout)
}
