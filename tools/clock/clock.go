// Package clock answers questions about times and dates, in code and with
// embedded data. Place names are from GeoNames (geonames.org, CC BY 4.0).
//
// An argument is read whole or refused. A result is a sentence that says how the
// question was read, so that it can be shown to the user as it is.
package clock

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// User is what the clock knows of who is asking.
type User struct {
	// Now is the present, in the zone that the user is taken to be in.
	Now time.Time
	// Place is where the user has said that they are. It beats Now's zone.
	Place string
}

// Query is the arguments of one of the clock's tools.
type Query interface {
	// Tool is the name of the tool.
	Tool() string
	Answer(User) (string, error)
	arguments() arguments
}

// arguments are those of a query, by their notation.
type arguments struct{ places, moments, spans []string }

// locate reads a date or a time as the clocks of a place show it.
func (u User) locate(when, where string) (place, moment, error) {
	p, err := u.onePlace(where)
	if err != nil {
		return p, moment{}, err
	}
	m, err := parseMoment(when, u.outlookIn(p))
	return p, m, err
}

func (u User) outlookIn(p place) outlook {
	now := u.Now.In(p.zone)
	return outlook{now: now, from: now, place: p}
}

// sentences joins those that are not empty, each once.
func sentences(all ...string) string {
	return strings.Join(slices.Compact(slices.DeleteFunc(all, func(s string) bool { return s == "" })), " ")
}

// Current asks for the time now.
type Current struct {
	Place string `json:"place,omitempty" jsonschema_description:"Cities, countries, zones or offsets; default the user's"`
}

// Tool implements [Query].
func (Current) Tool() string { return "current_time" }

func (q Current) arguments() arguments { return arguments{places: splitPlaces(q.Place)} }

// Answer reads the clock in every place that the names may mean.
func (q Current) Answer(u User) (string, error) {
	var answers []string
	for _, name := range splitPlaces(q.Place) {
		found, err := u.places(name)
		if err != nil {
			return "", err
		}
		readings := make([]string, len(found))
		for i, p := range found {
			readings[i] = moment{Time: u.Now, timed: true}.in(p)
		}
		if len(found) > 1 {
			answers = append(answers, fmt.Sprintf("It depends on which is meant by %s: it is now %s.", name, strings.Join(readings, ", but ")))
		} else {
			answers = append(answers, fmt.Sprintf("It is now %s.", readings[0]))
		}
	}
	return sentences(answers...), nil
}

// Change asks when a place's clocks next change.
type Change struct {
	Place string `json:"place,omitempty"`
	After string `json:"after,omitempty" jsonschema_description:"A date; default now"`
}

// Tool implements [Query].
func (Change) Tool() string { return "clock_changes" }

func (q Change) arguments() arguments {
	return arguments{places: []string{q.Place}, moments: []string{q.After}}
}

// Answer gives the next two changes, so that it has both the one forward and the one back.
func (q Change) Answer(u User) (string, error) {
	found, err := u.places(q.Place)
	if err != nil {
		return "", err
	}
	var answers []string
	for _, p := range found {
		start, err := parseMoment(q.After, u.outlookIn(p))
		if err != nil {
			return "", err
		}
		if !start.timed { // a change in the small hours of that very day counts
			start.Time = start.Add(-13 * time.Hour)
		}
		answers = append(answers, changesIn(p, start.In(p.zone)))
	}
	return sentences(answers...), nil
}

func changesIn(p place, start time.Time) string {
	var changes []string
	for t, limit := start, start.AddDate(2, 0, 0); len(changes) < 2; {
		_, end := t.ZoneBounds()
		if end.IsZero() || end.After(limit) {
			break
		}
		before := offsetAt(t, p.zone)
		if gap := offsetAt(end, p.zone) - before; gap != 0 {
			direction := "forward"
			if gap < 0 {
				direction = "back"
			}
			wall := end.In(time.FixedZone("", before))
			changes = append(changes, fmt.Sprintf("%s %s at %s (to %s)", direction, hoursAndMinutes(max(gap, -gap)), wall.Format(timeLayout), zoneOf(end)))
		}
		// At the end of a leap year, Go's bounds can end where they start.
		t = t.Add(max(end.Sub(t), 24*time.Hour))
	}
	if changes == nil {
		return fmt.Sprintf("Clocks in %s do not change; they stay on %s.", p.label, zoneOf(start))
	}
	return fmt.Sprintf("Clocks in %s are on %s, and go %s.", p.label, zoneOf(start), strings.Join(changes, ", and then "))
}
