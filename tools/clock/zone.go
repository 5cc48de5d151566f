package clock

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"
)

// LocalZone returns the machine's zone. Go takes a TZ that it cannot read for UTC without a
// word. This also reads POSIX's notation, and otherwise returns [time.Local] with an error.
func LocalZone() (*time.Location, error) { return localZone() }

var localZone = sync.OnceValues(func() (*time.Location, error) {
	setting := strings.TrimPrefix(os.Getenv("TZ"), ":")
	if setting == "" || setting == "UTC" || time.Local.String() != "UTC" {
		return time.Local, nil
	}
	zone, err := posixZone(setting)
	if err != nil {
		return time.Local, err
	}
	return zone, nil
})

const (
	posixName   = `([A-Za-z]{3,}|<[\w+-]{3,}>)`
	posixOffset = `[+-]?(?:[01]?\d|2[0-4])(?::[0-5]\d){0,2}`
	posixRule   = `,(?:M(?:1[0-2]|[1-9])\.[1-5]\.[0-6]|J?(?:[12]?\d?\d|3[0-5]\d|36[0-5]))(?:/[+-]?1?\d?\d(?::[0-5]\d){0,2})?`
)

// posixZone reads a setting such as JST-9 or CET-1CEST,M3.5.0,M10.5.0/3.
func posixZone(setting string) (*time.Location, error) {
	pattern := regexp.MustCompile(`^` + posixName + posixOffset + `(?:` + posixName + `(?:` + posixOffset + `)?(` + posixRule + posixRule + `)?)?$`)
	m := pattern.FindStringSubmatch(setting)
	if m == nil {
		return nil, fmt.Errorf("TZ is %q, which is no time zone; set it to a name such as Europe/Berlin", setting)
	}
	// Go reads the notation only at the end of a zone file, so this is a file with nothing else in it.
	header := "TZif2" + strings.Repeat("\x00", 15+16) + "\x00\x00\x00\x01\x00\x00\x00\x04"
	const utc = "\x00\x00\x00\x00\x00\x00UTC\x00"
	zone, err := time.LoadLocationFromTZData(setting, []byte(header+utc+header+utc+"\n"+setting+"\n"))
	if err != nil || m[2] == "" || m[3] != "" {
		return zone, err
	}
	// It has summer time and no dates for it. Go would take America's, so the region's own are looked for.
	for _, region := range lookUp(m[1]) {
		january := time.Date(time.Now().Year(), time.January, 15, 0, 0, 0, 0, time.UTC)
		july := january.AddDate(0, 6, 0)
		offsets := func(z *time.Location) [2]int {
			return [2]int{min(offsetAt(january, z), offsetAt(july, z)), max(offsetAt(january, z), offsetAt(july, z))}
		}
		if offsets(region.zone) == offsets(zone) {
			return region.zone, nil
		}
	}
	return nil, fmt.Errorf("TZ is %q, which does not say when the clocks change; set it to a name such as Europe/Berlin", setting)
}

// ZoneName returns a zone's IANA name, which Go does not keep for the machine's own.
func ZoneName(zone *time.Location) string {
	if zone.String() != "Local" {
		return zone.String()
	}
	target, _ := os.Readlink("/etc/localtime") // elsewhere the name stays unknown
	_, name, _ := strings.Cut(target, "zoneinfo/")
	return name
}
