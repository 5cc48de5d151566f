package clock

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// lateInMadrid is 23:30 on Wednesday 10 March 2027, four days before America's clocks change.
func lateInMadrid(t testing.TB) time.Time {
	zone, err := time.LoadLocation("Europe/Madrid")
	if err != nil {
		t.Fatal(err)
	}
	return time.Date(2027, 3, 10, 23, 30, 0, 0, zone)
}

func TestAnswers(t *testing.T) {
	for _, c := range []struct {
		query Query
		want  string // in the answer, or after "!" in the error
	}{
		{Current{}, "23:30 on Wednesday 10 March 2027 in the zone Europe/Madrid (CET, UTC+01:00)"},
		{Current{"Tokyo"}, "07:30 on Thursday 11 March 2027 in Tokyo, Japan (JST, UTC+09:00)"},
		{Current{"bangalore"}, "04:00 on Thursday 11 March 2027 in Bengaluru, India (IST, UTC+05:30)"},
		{Current{"São Paulo"}, "19:30 on Wednesday 10 March 2027 in São Paulo, Brazil (UTC-03:00)"},
		{Current{"SAO PAULO"}, "19:30"},
		{Current{"Germany"}, "23:30 on Wednesday 10 March 2027 in Germany"},
		{Current{"PST"}, "14:30 on Wednesday 10 March 2027 in America/Los_Angeles (PST, UTC-08:00)"},
		{Current{"UTC+5:30"}, "04:00 on Thursday 11 March 2027 in UTC+05:30"},
		{Current{"gmt-3"}, "19:30"},
		{Current{"Asia/Kathmandu"}, "04:15"},
		{Current{"america/new_york"}, "17:30"},
		{Current{"the UK"}, "22:30"},
		{Current{"Paris"}, "It is now 23:30 on Wednesday 10 March 2027 in Paris, France"},
		{Current{"Paris, TX"}, "16:30 on Wednesday 10 March 2027 in Paris, Texas"},
		{Current{"Portland, Maine"}, "It is now 17:30"},
		{Current{"Portland"}, "Portland, Oregon (PST, UTC-08:00), but 17:30 on Wednesday 10 March 2027 in Portland, Maine"},
		{Current{"Australia"}, "Perth, Australia"},
		{Current{"Narnia"}, `!"Narnia" is unknown`},
		{Current{"UTC+25"}, "!unknown"},
		{Current{"../../etc/passwd"}, "!unknown"},

		{Convert{Time: "3pm", From: "London", To: "Tokyo"}, "It is 00:00 on Thursday 11 March 2027 in Tokyo"},
		{Convert{Time: "2027-03-20T09:00", From: "New York", To: "Berlin"}, "14:00 on Saturday 20 March 2027"},
		{Convert{Time: "2027-04-20 09:00", From: "New York", To: "Berlin"}, "6 hours ahead"},
		{Convert{Time: "12am", To: "Delhi"}, "04:30 on Wednesday 10 March 2027"},
		{Convert{Time: "2027-03-14 02:30", From: "New York", To: "UTC"}, "!does not exist in America/New_York, as the clocks go forward; is 01:30 (EST, UTC-05:00) or 03:30 (EDT, UTC-04:00)"},
		{Convert{Time: "7 Nov 2027 1:30am", From: "New York", To: "UTC"}, "!first in EDT, UTC-04:00, then in EST, UTC-05:00"},
		{Convert{Time: "9am", From: "Georgia", To: "UTC"}, "!could mean"},
		{Convert{Time: "25:00", From: "UTC"}, "!no such time"},
		{Convert{Time: "3pm EST", To: "UTC"}, "!cannot read"},

		{Shift{By: "45 days"}, "Saturday 24 April 2027"},
		{Shift{By: "45 minutes"}, "00:15 on Thursday 11 March 2027"},
		{Shift{By: "-1 hour 30 minutes"}, "22:00 on Wednesday"},
		{Shift{By: "1.5 hours"}, "01:00 on Thursday"},
		{Shift{By: "two weeks ago"}, "Wednesday 24 February 2027"},
		{Shift{By: "3 business days"}, "Monday 15 March 2027"},
		{Shift{Date: "31 January 2028", By: "1 month"}, "Tuesday 29 February 2028"},
		{Shift{Date: "2027-03-27 12:00", By: "1 day"}, "12:00 on Sunday 28 March 2027 in the zone Europe/Madrid (CEST, UTC+02:00)"},
		{Shift{Date: "2027-03-27 12:00", By: "24 hours"}, "13:00 on Sunday 28 March 2027"},
		{Shift{Date: "July 4th, 1976"}, "Sunday 4 July 1976"},
		{Shift{Date: "tomorrow", Place: "Tokyo"}, "Friday 12 March 2027"},
		{Shift{Date: "next Wednesday"}, "17 March"},
		{Shift{Date: "25/12/2027"}, "Saturday 25 December 2027"},
		{Shift{Date: "01/02/2027"}, "!could be 1 February or 2 January"},
		{Shift{Date: "2027-02-29"}, "!no such date"},
		{Shift{By: "a while"}, "!cannot read"},

		{Difference{To: "Christmas"}, "290 days (41 weeks 3 days, or 9 months 15 days)"},
		{Difference{From: "1600-01-01", To: "2000-01-01"}, "146097 days"},
		{Difference{From: "2027-03-28 01:00", To: "2027-03-28 04:00"}, "It is 2 hours from"},
		{Difference{From: "today", To: "today"}, "0 days"},
		{Difference{To: "1 February"}, "to Tuesday 1 February 2028"},
		{Difference{From: "Christmas"}, "75 days (10 weeks 5 days, or 2 months 13 days) from Friday 25 December 2026"},
		{Difference{To: "7am"}, "7 hours 30 minutes"},
		{Difference{From: "22:00", To: "6am"}, "8 hours"},
		{Difference{From: "Dec 20", To: "Jan 5"}, "16 days"},
		{Difference{To: "end of the year"}, "296 days"},
		{Difference{From: "May", Count: "business days", Place: "Germany"}, "19 business days from Saturday 1 May 2027 to Monday 31 May 2027"},
		{Difference{From: "March", Count: "business days", Place: "Qatar"}, "leaves out no public holidays"},
		{Difference{}, "!without two ends"},

		{Shift{Date: "4th Thursday of next month"}, "Thursday 22 April 2027"},
		{Shift{Date: "last Sunday in February"}, "Sunday 27 February 2028"},
		{Shift{Date: "last Friday of last month"}, "Friday 26 February 2027"},
		{Shift{Date: "fifth Monday of April 2027"}, "!no such date"},
		{Shift{Date: "first business day of 2028", Place: "London"}, "Tuesday 4 January 2028"},
		{Shift{Date: "Tuesday next week"}, "Tuesday 16 March 2027, in ISO week 11"},
		{Shift{Date: "next Friday"}, "12 March 2027, in ISO week 10. That is the nearest Friday; some would mean 19 March"},
		{Shift{Date: "week 1 2026"}, "runs from Monday 29 December 2025 to Sunday 4 January 2026"},
		{Shift{Date: "Friday of 2026-W53"}, "Friday 1 January 2027"},
		{Shift{Date: "week 53"}, "!2027 has no week 53"},
		{Shift{Date: "last 11 March"}, "11 March 2026"},
		{Shift{Date: "29 February"}, "29 February 2028"},
		{Shift{Date: "Monday 4 July 1976"}, "!is a Sunday, and not a Monday"},
		{Shift{Date: "the twenty-third"}, "Tuesday 23 March 2027"},
		{Shift{Date: "Easter last year"}, "Sunday 5 April 2026"},
		{Shift{Date: "Orthodox Easter"}, "Sunday 2 May 2027"},
		{Shift{Date: "Lunar New Year"}, "Wednesday 26 January 2028"},
		{Shift{Date: "Eid al-Fitr 2025"}, "Sunday 30 March 2025, in ISO week 13. It starts on that day by the Umm al-Qura"},
		{Shift{Date: "Thanksgiving", Place: "Toronto"}, "Monday 11 October 2027"},
		{Shift{Date: "Mother's Day", Place: "UK"}, "26 March 2028"},
		{Shift{Date: "Ethiopian Christmas"}, "!cannot read"},
		{Shift{Date: "3 March 4 April"}, "!cannot read"},
		{Shift{Date: "1am tonight"}, "01:00 on Thursday 11 March"},
		{Shift{Date: "quarter to 5 tomorrow afternoon"}, "16:45 on Thursday 11 March"},
		{Shift{By: "two and a half hours ago"}, "21:00 on Wednesday 10 March 2027 in the zone Europe/Madrid (CET, UTC+01:00): 2 hours 30 minutes before"},
		{Shift{By: "1 week -3 hours"}, "20:30 on Wednesday 17 March"},
		{Shift{Date: "24 March", By: "3 business days", Place: "London"}, "Wednesday 31 March 2027"},

		{Convert{Time: "2027-08-01T09:00:00-03:00", To: "Oslo"}, "It is 14:00 on Sunday 1 August 2027 in Oslo"},
		{Convert{Time: "1000000000", To: "UTC"}, "01:46 on Sunday 9 September 2001"},
		{Convert{Time: "2001-09-09", From: "UTC", To: "unix"}, "Unix time 999993600"},
		{Convert{Time: "August", From: "Paris", To: "Auckland"}, "10 hours ahead"},
		{Convert{Time: "March", From: "Boston", To: "Dublin"}, "From Sunday 14 March 2027: Clocks in Dublin, Ireland (GMT, UTC+00:00) are 4 hours ahead"},
		{Convert{Time: "summer", From: "Sydney", To: "UTC"}, "AEDT, UTC+11:00"},
		{Convert{Time: "2 May", From: "AoE", To: "Tokyo"}, "ends at 20:59 on Monday 3 May 2027 in Tokyo"},
		{Convert{Time: "13 March 10pm", From: "Oslo", To: "Boston", Travel: "10 hours"}, "03:00 on Sunday 14 March 2027 in Boston"},
		{Convert{Time: "noon", From: "UTC", To: "Lima, Portland, Maine and Trinidad and Tobago"}, "08:00 on Wednesday 10 March 2027 in Trinidad and Tobago"},

		{Change{Place: "Chicago"}, "go forward 1 hour at 02:00 on Sunday 14 March 2027 (to CDT, UTC-05:00), and then back 1 hour at 02:00 on Sunday 7 November"},
		{Change{Place: "Berlin", After: "1 December 2040"}, "forward 1 hour at 02:00 on Sunday 31 March 2041"},
		{Change{Place: "Tokyo"}, "do not change"},
		{Holidays{Place: "France"}, "are Lundi de Pâques (Monday 29 March 2027)"},
		{Holidays{Place: "USA", Date: "5 July"}, "Independence Day, observed (Monday 5 July 2027) is a national holiday"},
		{Holidays{Date: "2 April"}, "is no national holiday"},
		{Holidays{Place: "Nepal"}, "!are not known"},
		{Meeting{Places: "Lisbon, Chicago", Date: "15 March"}, "3 hours: 14:00 to 17:00 on Monday in Lisbon, Portugal, which is 09:00 to 12:00 on Monday in Chicago"},
		{Meeting{Places: "Seattle and Sydney", Hours: "8am-6pm"}, "13:00 to 18:00 on Wednesday in Seattle, Washington, which is 08:00 to 13:00 on Thursday in Sydney"},
		{Meeting{Places: "Tokyo"}, "share no working hours"},
	} {
		got, err := c.query.Answer(User{Now: lateInMadrid(t)})
		want, wantErr := strings.CutPrefix(c.want, "!")
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || wantErr != (err != nil) {
			t.Errorf("%#v\n got %s\nwant %s", c.query, got, c.want)
		}
	}
}

func TestEveryZoneInTheGazetteerLoads(t *testing.T) {
	seen := map[string]bool{}
	for line := range strings.Lines(gazetteer) {
		zone := strings.Split(line, "\t")[3]
		if !seen[zone] && (entry{zone: zone}).place() == nil {
			t.Errorf("zone %s does not load", zone)
		}
		seen[zone] = true
	}
}

func TestPOSIXZones(t *testing.T) {
	for setting, want := range map[string]string{
		"JST-9":                      "+09:00 +09:00",
		"<+0330>-3:30":               "+03:30 +03:30",
		"CET-1CEST,M3.5.0,M10.5.0/3": "+01:00 +02:00",
		"CET-1CEST":                  "+01:00 +02:00",
		"XYZ-1XYD":                   "does not say when the clocks change",
		"Europe/Berln":               "is no time zone",
	} {
		zone, err := posixZone(setting)
		got := fmt.Sprint(err)
		if err == nil { // by 20 March, America's clocks have changed and Europe's have not
			got = time.Date(2027, 3, 20, 12, 0, 0, 0, zone).Format("-07:00 ") + time.Date(2027, 7, 1, 12, 0, 0, 0, zone).Format("-07:00")
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: %s, want %s", setting, got, want)
		}
	}
}
