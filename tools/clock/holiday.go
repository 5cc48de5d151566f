package clock

import (
	"fmt"
	"slices"
	"strings"
	"time"

	lunar "github.com/6tail/lunar-go/calendar"
	"github.com/hablullah/go-hijri"
	"github.com/rickar/cal/v2"
	"github.com/rickar/cal/v2/aa"
	"github.com/rickar/cal/v2/au"
	"github.com/rickar/cal/v2/ca"
	"github.com/rickar/cal/v2/gb"
	"github.com/rickar/cal/v2/us"
)

// namedDay is a day that people ask for by its English name.
type namedDay struct {
	// names are as scan writes them: in lower case, and without apostrophes or full stops.
	names []string
	// rule gives the date, unless byCountry has one for the place that is asked about.
	rule      *cal.Holiday
	byCountry map[string]*cal.Holiday
	// doubt goes with rule, unless the place is in the country home.
	doubt, home string
}

// namedDays is constant.
var namedDays = []namedDay{
	{names: []string{"new years day", "new years", "new year"}, rule: aa.NewYear},
	{names: []string{"new years eve"}, rule: onDay(time.December, 31)},
	{names: []string{"christmas", "christmas day", "xmas"}, rule: aa.ChristmasDay},
	{names: []string{"christmas eve"}, rule: onDay(time.December, 24)},
	{names: []string{"boxing day"}, rule: aa.ChristmasDay2},
	{names: []string{"orthodox christmas"}, rule: onDay(time.January, 7)},
	{names: []string{"epiphany"}, rule: aa.Epiphany},
	{names: []string{"easter", "easter sunday"}, rule: aa.Easter},
	{names: []string{"orthodox easter"}, rule: &cal.Holiday{Julian: true, Func: cal.CalcEasterOffset}},
	{names: []string{"easter monday"}, rule: aa.EasterMonday},
	{names: []string{"good friday"}, rule: aa.GoodFriday},
	{names: []string{"palm sunday"}, rule: fromEaster(-7)},
	{names: []string{"ash wednesday"}, rule: fromEaster(-46)},
	{names: []string{"shrove tuesday", "mardi gras", "pancake day"}, rule: fromEaster(-47)},
	{names: []string{"mothering sunday"}, rule: fromEaster(-21)},
	{names: []string{"ascension day"}, rule: aa.AscensionDay},
	{names: []string{"pentecost", "whitsun"}, rule: aa.Pentecost},
	{names: []string{"all saints day"}, rule: aa.AllSaintsDay},
	{names: []string{"valentines day", "valentines"}, rule: onDay(time.February, 14)},
	{names: []string{"st patricks day", "saint patricks day"}, rule: onDay(time.March, 17)},
	{names: []string{"april fools day"}, rule: onDay(time.April, 1)},
	{names: []string{"earth day"}, rule: onDay(time.April, 22)},
	{names: []string{"may day"}, rule: aa.WorkersDay},
	{names: []string{"halloween"}, rule: onDay(time.October, 31)},
	{names: []string{"martin luther king day", "martin luther king jr day", "mlk day"}, rule: us.MlkDay},
	{names: []string{"presidents day"}, rule: us.PresidentsDay},
	{names: []string{"memorial day"}, rule: us.MemorialDay},
	{names: []string{"juneteenth"}, rule: us.Juneteenth},
	{names: []string{"columbus day"}, rule: us.ColumbusDay},
	{names: []string{"veterans day"}, rule: us.VeteransDay},
	{names: []string{"black friday"}, rule: us.DayAfterThanksgivingDay},
	{names: []string{"canada day"}, rule: ca.CanadaDay},
	{names: []string{"victoria day"}, rule: ca.VictoriaDay},
	{names: []string{"australia day"}, rule: au.AustraliaDay},
	{names: []string{"anzac day"}, rule: au.AnzacDay},
	{names: []string{"bastille day"}, rule: onDay(time.July, 14)},
	{names: []string{"summer bank holiday", "august bank holiday"}, rule: gb.SummerHoliday},
	{names: []string{"canadian thanksgiving"}, rule: ca.ThanksgivingDay},
	{names: []string{"thanksgiving", "thanksgiving day"}, rule: us.ThanksgivingDay, byCountry: map[string]*cal.Holiday{"CA": ca.ThanksgivingDay}},
	{names: []string{"independence day"}, rule: us.IndependenceDay, doubt: asInAmerica, home: "US"},
	{names: []string{"labor day", "labour day"}, rule: us.LaborDay, byCountry: map[string]*cal.Holiday{"CA": ca.LabourDay}, doubt: asInAmerica, home: "US"},
	{names: []string{"fathers day"}, rule: onSunday(time.June, 3), byCountry: map[string]*cal.Holiday{"GB": onSunday(time.June, 3), "AU": onSunday(time.September, 1)}, doubt: asInAmerica, home: "US"},
	{names: []string{"mothers day"}, rule: onSunday(time.May, 2), byCountry: map[string]*cal.Holiday{"GB": fromEaster(-21), "IE": fromEaster(-21)}, doubt: asInAmerica, home: "US"},
	{names: []string{"chinese new year", "lunar new year"}, rule: chinese(1, 1)},
	{names: []string{"mid autumn festival"}, rule: chinese(8, 15)},
	{names: []string{"ramadan"}, rule: islamic(9, 1), doubt: moonSighting},
	{names: []string{"eid al fitr"}, rule: islamic(10, 1), doubt: moonSighting},
	{names: []string{"eid al adha"}, rule: islamic(12, 10), doubt: moonSighting},
}

const (
	asInAmerica  = "That is its date in the United States."
	moonSighting = "It starts on that day by the Umm al-Qura calendar; the sighting of the moon may move it by one."
)

func onDay(m time.Month, day int) *cal.Holiday {
	return &cal.Holiday{Month: m, Day: day, Func: cal.CalcDayOfMonth}
}

func onSunday(m time.Month, nth int) *cal.Holiday {
	return &cal.Holiday{Month: m, Weekday: time.Sunday, Offset: nth, Func: cal.CalcWeekdayOffset}
}

func fromEaster(days int) *cal.Holiday { return &cal.Holiday{Offset: days, Func: cal.CalcEasterOffset} }

func chinese(month, day int) *cal.Holiday {
	return &cal.Holiday{StartYear: 1900, EndYear: 2100, Func: func(_ *cal.Holiday, year int) time.Time {
		solar := lunar.NewLunarFromYmd(year, month, day).GetSolar()
		return time.Date(year, time.Month(solar.GetMonth()), solar.GetDay(), 0, 0, 0, 0, time.UTC)
	}}
}

// islamic returns the first such day in a year. The years are those that the Umm al-Qura tables cover.
func islamic(month, day int64) *cal.Holiday {
	return &cal.Holiday{StartYear: 1938, EndYear: 2075, Func: func(_ *cal.Holiday, year int) time.Time {
		newYear, _ := hijri.CreateUmmAlQuraDate(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)) // it is within the tables
		feast := hijri.UmmAlQuraDate{Year: newYear.Year, Month: month, Day: day}
		if feast.ToGregorian().Year() < year {
			feast.Year++
		}
		return feast.ToGregorian()
	}}
}

// holidayAt returns the holiday with the longest name that tokens start with, and how many tokens that name has.
func holidayAt(tokens []token) (name string, length int) {
	for _, day := range namedDays {
		for _, written := range day.names {
			n := strings.Count(written, " ") + 1
			if n > length && n <= len(tokens) && strings.HasPrefix(written, tokens[0].text) && written == textOf(tokens[:n]) {
				name = day.names[0]
				length = n
			}
		}
	}
	return name, length
}

// holidayIn returns the date of a holiday that holidayAt has named.
func holidayIn(name string, year int, region string) (date, error) {
	day := namedDays[slices.IndexFunc(namedDays, func(d namedDay) bool { return d.names[0] == name })]
	country := countryOf(region)
	if local := day.byCountry[country]; local != nil {
		day = namedDay{rule: local}
	}
	actual, _ := day.rule.Calc(year)
	switch {
	case actual.IsZero():
		return date{}, fmt.Errorf("the date of %s in %d is not known", name, year)
	case day.home != "" && day.home == country:
		return date{Time: dateOf(actual)}, nil
	}
	return date{Time: dateOf(actual), doubt: day.doubt}, nil
}
