package clock

import (
	"fmt"
	"strings"
	"time"
)

// Convert asks what a time in one place is in others, or how far apart their clocks are.
type Convert struct {
	Time   string `json:"time,omitempty" jsonschema_description:"A time, a date or both, as for shift_date; default now"`
	From   string `json:"from,omitempty" jsonschema_description:"Default the user's place"`
	To     string `json:"to,omitempty" jsonschema_description:"Places, or unix; default the user's"`
	Travel string `json:"travel,omitempty" jsonschema_description:"A journey's length, to get its arrival"`
}

// Tool implements [Query].
func (Convert) Tool() string { return "convert_time" }

func (q Convert) arguments() arguments {
	a := arguments{places: []string{q.From}, moments: []string{q.Time}, spans: []string{q.Travel}}
	if !meansUnix(q.To) {
		a.places = append(a.places, splitPlaces(q.To)...)
	}
	return a
}

func meansUnix(name string) bool {
	key := keyOf(name)
	return strings.HasPrefix(key, "unix") || strings.HasPrefix(key, "epoch")
}

// Answer also says how far apart the places' clocks are at that time.
func (q Convert) Answer(u User) (string, error) {
	from, at, err := u.locate(q.Time, q.From)
	if err != nil {
		return "", err
	}
	if at.absolute {
		from = place{label: zoneOf(at.Time), zone: at.Location()}
	}
	travel, err := parseSpan(q.Travel)
	if err != nil {
		return "", err
	}
	if meansUnix(q.To) && travel == (span{}) {
		return unixTime(at, from)
	}
	var answers []string
	for _, name := range splitPlaces(q.To) {
		found, err := u.places(name)
		if err != nil {
			return "", err
		}
		if len(found) > 1 {
			answers = append(answers, fmt.Sprintf("It depends on which is meant by %s.", name))
		}
		for _, to := range found {
			answer, err := convert(at, from, to, travel)
			if err != nil {
				return "", err
			}
			answers = append(answers, answer)
		}
	}
	return sentences(append(answers, at.doubt)...), nil
}

func unixTime(at moment, in place) (_ string, err error) {
	if !at.timed {
		at.timed = true
		at.Time, err = onClocks(dateOf(at.Time), in.zone)
	}
	return sentences(fmt.Sprintf("%s is the Unix time %d.", at.in(in), at.Unix()), at.doubt), err
}

func convert(at moment, from, to place, travel span) (string, error) {
	switch {
	case travel != span{}:
		end, err := travel.from(at, calendarOf(from.country()))
		return fmt.Sprintf("That is %s: %s %s.", end.in(to), travel, at.in(from)), err
	case at.timed:
		return fmt.Sprintf("It is %s when it is %s. %s", at.in(to), at.in(from), gapAt(at.Time, from, to)), nil
	case at.days > 0:
		return gapsDuring(at, from, to), nil
	}
	start := time.Date(at.Year(), at.Month(), at.Day(), 0, 0, 0, 0, from.zone)
	end := moment{Time: start.AddDate(0, 0, 1).Add(-time.Minute), timed: true}
	return fmt.Sprintf("On %s: %s That day in %s ends at %s.", at, offsetsAt(at.Time, from, to), from.label, end.in(to)), nil
}

// gapsDuring gives the difference between two places' clocks from the first of several days, and from each day on which it changes.
func gapsDuring(period moment, from, to place) string {
	var answers []string
	previous := ""
	for day := period.Time; !day.After(period.lastDay()); day = day.AddDate(0, 0, 1) {
		if offsets := offsetsAt(day, from, to); offsets != previous {
			answers = append(answers, fmt.Sprintf("From %s: %s", day.Format(dayLayout), offsets))
			previous = offsets
		}
	}
	return sentences(append(answers, fmt.Sprintf("That holds to %s.", period.lastDay().Format(dayLayout)))...)
}

func offsetsAt(t time.Time, from, to place) string {
	withOffset := func(p place) place {
		p.label = fmt.Sprintf("%s (%s)", p.label, zoneOf(t.In(p.zone)))
		return p
	}
	return gapAt(t, withOffset(from), withOffset(to))
}

func gapAt(t time.Time, from, to place) string {
	gap := offsetAt(t, to.zone) - offsetAt(t, from.zone)
	relation := "level with"
	if gap > 0 {
		relation = hoursAndMinutes(gap) + " ahead of"
	} else if gap < 0 {
		relation = hoursAndMinutes(-gap) + " behind"
	}
	return fmt.Sprintf("Clocks in %s are %s those in %s.", to.label, relation, from.label)
}

// Meeting asks when several places are all at work.
type Meeting struct {
	Places string `json:"places" jsonschema_description:"Like Oslo, Lima; one alone is met from the user's"`
	Date   string `json:"date,omitempty"`
	Hours  string `json:"hours,omitempty" jsonschema_description:"Default 9:00-17:00"`
}

// Tool implements [Query].
func (Meeting) Tool() string { return "shared_hours" }

func (q Meeting) arguments() arguments {
	return arguments{places: splitPlaces(q.Places), moments: []string{q.Date, q.Hours}}
}

// Answer takes the date in the first place.
func (q Meeting) Answer(u User) (string, error) {
	names := splitPlaces(q.Places)
	if len(names) == 1 {
		names = []string{"", names[0]}
	}
	places := make([]place, len(names))
	for i, name := range names {
		var err error
		places[i], err = u.onePlace(name)
		if err != nil {
			return "", err
		}
	}
	day, err := parseMoment(q.Date, u.outlookIn(places[0]))
	if err != nil {
		return "", err
	}
	opens, closes, err := parseHours(q.Hours)
	if err != nil {
		return "", err
	}
	start, end := sharedHours(day.In(places[0].zone), places, opens, closes)
	hours := fmt.Sprintf("working hours of %02d:%02d to %02d:%02d on %s", opens/60, opens%60, closes/60, closes%60, day.Format(dayLayout))
	if !end.After(start) {
		nearest := inEach(places, start.Add(end.Sub(start)/2), time.Time{})
		return sentences(fmt.Sprintf("%s share no %s. The nearest time is %s.", list(places), hours, nearest), day.doubt), nil
	}
	length := hoursAndMinutes(int(end.Sub(start).Seconds()))
	return sentences(fmt.Sprintf("With %s, they share %s: %s.", hours, length, inEach(places, start, end)), day.doubt), nil
}

// parseHours reads "8am-6pm" or "9 to 5" as minutes since midnight.
func parseHours(text string) (opens, closes int, err error) {
	var minutes []int
	for _, t := range scan(strings.ReplaceAll(text, "-", " ")) {
		switch {
		case t.kind == clockTime:
			minutes = append(minutes, t.number())
		case t.kind == cardinal && t.value <= 24:
			minutes = append(minutes, int(60*t.value))
		case !t.is("to", "from", "until", "and", "–"):
			minutes = append(minutes, 0, 0, 0)
		}
	}
	if minutes == nil {
		return 9 * 60, 17 * 60, nil
	}
	if len(minutes) == 2 && minutes[1] <= minutes[0] && minutes[1] < 12*60 {
		minutes[1] += 12 * 60
	}
	if len(minutes) != 2 || minutes[1] <= minutes[0] {
		return 0, 0, fmt.Errorf("%w %q as working hours; write them like 8:30-18:00", ErrUnreadable, text)
	}
	return minutes[0], minutes[1], nil
}

// sharedHours returns the latest opening and the earliest closing. Each place's working day is the one nearest to the first place's.
func sharedHours(day time.Time, places []place, opens, closes int) (start, end time.Time) {
	at := func(p place, days, minutes int) time.Time {
		return time.Date(day.Year(), day.Month(), day.Day()+days, 0, minutes, 0, 0, p.zone)
	}
	start = at(places[0], 0, opens)
	end = at(places[0], 0, closes)
	first := start
	for _, p := range places[1:] {
		days := int(first.Sub(at(p, 0, opens)).Round(24*time.Hour) / (24 * time.Hour))
		if opening := at(p, days, opens); opening.After(start) {
			start = opening
		}
		if closing := at(p, days, closes); closing.Before(end) {
			end = closing
		}
	}
	return start, end
}

// inEach writes a time, or with an end a stretch of time, as each place's clocks show it.
func inEach(places []place, start, end time.Time) string {
	readings := make([]string, len(places))
	for i, p := range places {
		reading := start.In(p.zone).Format("15:04")
		if !end.IsZero() {
			reading += end.In(p.zone).Format(" to 15:04")
		}
		readings[i] = fmt.Sprintf("%s on %s in %s", reading, start.In(p.zone).Weekday(), p.label)
	}
	return strings.Join(readings, ", which is ")
}
