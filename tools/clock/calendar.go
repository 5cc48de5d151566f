package clock

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rickar/cal/v2"
	"github.com/rickar/cal/v2/ar"
	"github.com/rickar/cal/v2/at"
	"github.com/rickar/cal/v2/au"
	"github.com/rickar/cal/v2/be"
	"github.com/rickar/cal/v2/bg"
	"github.com/rickar/cal/v2/bj"
	"github.com/rickar/cal/v2/br"
	"github.com/rickar/cal/v2/ca"
	"github.com/rickar/cal/v2/ch"
	"github.com/rickar/cal/v2/cy"
	"github.com/rickar/cal/v2/cz"
	"github.com/rickar/cal/v2/de"
	"github.com/rickar/cal/v2/dk"
	"github.com/rickar/cal/v2/ee"
	"github.com/rickar/cal/v2/es"
	"github.com/rickar/cal/v2/fi"
	"github.com/rickar/cal/v2/fr"
	"github.com/rickar/cal/v2/gb"
	"github.com/rickar/cal/v2/gr"
	"github.com/rickar/cal/v2/hr"
	"github.com/rickar/cal/v2/hu"
	"github.com/rickar/cal/v2/ie"
	"github.com/rickar/cal/v2/is"
	"github.com/rickar/cal/v2/it"
	"github.com/rickar/cal/v2/jp"
	"github.com/rickar/cal/v2/ke"
	"github.com/rickar/cal/v2/lt"
	"github.com/rickar/cal/v2/lu"
	"github.com/rickar/cal/v2/lv"
	"github.com/rickar/cal/v2/mt"
	"github.com/rickar/cal/v2/mw"
	"github.com/rickar/cal/v2/mx"
	"github.com/rickar/cal/v2/nc"
	"github.com/rickar/cal/v2/nl"
	"github.com/rickar/cal/v2/no"
	"github.com/rickar/cal/v2/nz"
	"github.com/rickar/cal/v2/pl"
	"github.com/rickar/cal/v2/pt"
	"github.com/rickar/cal/v2/ro"
	"github.com/rickar/cal/v2/rs"
	"github.com/rickar/cal/v2/ru"
	"github.com/rickar/cal/v2/se"
	"github.com/rickar/cal/v2/si"
	"github.com/rickar/cal/v2/sk"
	"github.com/rickar/cal/v2/th"
	"github.com/rickar/cal/v2/ua"
	"github.com/rickar/cal/v2/us"
	"github.com/rickar/cal/v2/za"
)

// mostBusinessDays bounds a count that goes day by day.
const mostBusinessDays = 30_000

func errTooManyBusinessDays() error {
	return fmt.Errorf("that is too far; the limit is %d business days", mostBusinessDays)
}

// publicHolidays returns the national holidays of a region such as DE or US.TX, or nil if they are not known.
// Australia has them by state alone.
func publicHolidays(region string) []*cal.Holiday {
	known := map[string][]*cal.Holiday{
		"AR": ar.Holidays, "AT": at.Holidays, "BE": be.Holidays, "BG": bg.Holidays, "BJ": bj.Holidays, "BR": br.Holidays,
		"CA": ca.Holidays, "CH": ch.Holidays, "CY": cy.Holidays, "CZ": cz.Holidays, "DE": de.Holidays, "DK": dk.Holidays,
		"EE": ee.Holidays, "ES": es.Holidays, "FI": fi.Holidays, "FR": fr.Holidays, "GB": gb.Holidays, "GR": gr.Holidays,
		"HR": hr.Holidays, "HU": hu.Holidays, "IE": ie.Holidays, "IS": is.Holidays, "IT": it.Holidays, "JP": jp.Holidays,
		"KE": ke.Holidays, "LT": lt.Holidays, "LU": lu.Holidays, "LV": lv.Holidays, "MT": mt.Holidays, "MW": mw.Holidays,
		"MX": mx.Holidays, "NC": nc.Holidays, "NL": nl.Holidays, "NO": no.Holidays, "NZ": nz.Holidays, "PL": pl.Holidays,
		"PT": pt.Holidays, "RO": ro.Holidays, "RS": rs.Holidays, "RU": ru.Holidays, "SE": se.Holidays, "SI": si.Holidays,
		"SK": sk.Holidays, "TH": th.Holidays, "UA": ua.Holidays, "US": us.Holidays, "ZA": za.Holidays,
		"AU.02": au.HolidaysNSW, "AU.03": au.HolidaysNT, "AU.04": au.HolidaysQLD, "AU.05": au.HolidaysSA,
		"AU.06": au.HolidaysTAS, "AU.07": au.HolidaysVIC, "AU.08": au.HolidaysWA,
	}
	if holidays, ok := known[region]; ok {
		return holidays
	}
	return known[countryOf(region)]
}

func countryOf(region string) string {
	country, _, _ := strings.Cut(region, ".")
	return country
}

// dayOff is a public holiday, or the weekday that is free in its place.
type dayOff struct {
	day  time.Time
	name string
}

func (d dayOff) String() string { return fmt.Sprintf("%s (%s)", d.name, d.day.Format(dayLayout)) }

// calendar knows a region's business days. Without holidays, those are Monday to Friday.
type calendar struct {
	holidays []*cal.Holiday
	// years holds the days off of the years that have been asked about.
	years map[int][]dayOff
}

func calendarOf(region string) calendar {
	return calendar{holidays: publicHolidays(region), years: map[int][]dayOff{}}
}

func (c calendar) inYear(year int) []dayOff {
	if days, ok := c.years[year]; ok {
		return days
	}
	var days []dayOff
	for _, h := range c.holidays {
		for _, y := range []int{year, year + 1} { // New Year's Day may be observed in December
			actual, observed := h.Calc(y)
			days = append(days, dayOff{day: dateOf(actual), name: h.Name})
			if !observed.Equal(actual) {
				days = append(days, dayOff{day: dateOf(observed), name: h.Name + ", observed"})
			}
		}
	}
	days = slices.DeleteFunc(days, func(d dayOff) bool { return d.day.Year() != year })
	slices.SortStableFunc(days, func(a, b dayOff) int { return a.day.Compare(b.day) })
	c.years[year] = days
	return days
}

// between lists the days off from one day to another, both included.
func (c calendar) between(first, last time.Time) (days []dayOff) {
	for year := first.Year(); year <= last.Year(); year++ {
		for _, d := range c.inYear(year) {
			if !d.day.Before(first) && !d.day.After(last) {
				days = append(days, d)
			}
		}
	}
	return days
}

func (c calendar) isBusinessDay(day time.Time) bool {
	return !cal.IsWeekend(day) && c.between(day, day) == nil
}

func (c calendar) addBusinessDays(day time.Time, n int) time.Time {
	step := max(-1, min(1, n))
	for n != 0 {
		day = day.AddDate(0, 0, step)
		if c.isBusinessDay(day) {
			n -= step
		}
	}
	return day
}

// countBusinessDays counts from one day to another, both included.
func (c calendar) countBusinessDays(first, last time.Time) (n int) {
	for day := first; !day.After(last); day = day.AddDate(0, 0, 1) {
		if c.isBusinessDay(day) {
			n++
		}
	}
	return n
}

// explain says which days did not count as business days from one day to another, both included.
func (c calendar) explain(first, last time.Time, p place) string {
	const mostNamed = 3
	if c.holidays == nil {
		return "That counts Monday to Friday, and leaves out no public holidays."
	}
	skipped := slices.DeleteFunc(c.between(first, last), func(d dayOff) bool { return cal.IsWeekend(d.day) })
	switch {
	case len(skipped) == 0:
		return fmt.Sprintf("That counts Monday to Friday; no national holiday in %s falls on those days.", p.label)
	case len(skipped) > mostNamed:
		return fmt.Sprintf("That leaves out weekends and %d national holidays in %s.", len(skipped), p.label)
	}
	return fmt.Sprintf("That leaves out weekends and, in %s, %s.", p.label, list(skipped))
}

// list writes "a, b and c".
func list[T any](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	last := len(texts) - 1
	if last < 1 {
		return strings.Join(texts, "")
	}
	return strings.Join(texts[:last], ", ") + " and " + texts[last]
}
