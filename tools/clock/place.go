package clock

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // for machines without zone data
	"unicode"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/words"
)

// gazetteer is written by places.py, which describes its format.
//
//go:embed places.tsv
var gazetteer string

type place struct {
	label string
	zone  *time.Location
	// region is a country or a part of one, as in DE or US.TX. It is "" for a zone that is no place.
	region string
}

func (p place) String() string { return p.label }

// country returns the place's region, or for a zone that of a city in it.
func (p place) country() string {
	if p.region != "" {
		return p.region
	}
	before, _, found := strings.Cut(gazetteer, "\t"+ZoneName(p.zone)+"\tC\n")
	if !found {
		return ""
	}
	return before[strings.LastIndexByte(before, '\t')+1:]
}

// meansHome reports whether a name stands for the user's own place.
func meansHome(name string) bool {
	return slices.Contains([]string{"", "here", "home", "me", "local", "local time", "my time", "my timezone", "my time zone", "user", "now"}, keyOf(name))
}

// places returns all that a name may mean. No name means the user's own place.
func (u User) places(name string) ([]place, error) {
	name = strings.TrimSpace(name)
	if meansHome(name) && u.Place == "" {
		return u.machinePlace()
	}
	if meansHome(name) {
		name = u.Place
	}
	if found := lookUp(name); len(found) > 0 {
		return found, nil
	}
	return nil, fmt.Errorf("the place %q is unknown; give a larger city nearby, a country, or an offset such as UTC+2", name)
}

func (u User) machinePlace() ([]place, error) {
	zone := u.Now.Location()
	if zone != time.Local { // a server has chosen it, perhaps for want of the user's
		return []place{{label: "the zone " + zone.String(), zone: zone}}, nil
	}
	_, err := LocalZone()
	return []place{{label: "the local zone", zone: zone}}, err
}

// onePlace is places where only one will do.
func (u User) onePlace(name string) (place, error) {
	found, err := u.places(name)
	if err != nil {
		return place{}, err
	}
	if len(found) > 1 {
		labels := make([]string, len(found))
		for i, p := range found {
			labels[i] = p.label
		}
		return place{}, fmt.Errorf("%q could mean %s; which is meant?", cmp.Or(name, u.Place), strings.Join(labels, " or "))
	}
	return found[0], nil
}

var placeSeparator = lazy.Regexp(`(?i)\s*(?:[;,&]|\band\b)\s*`)

// splitPlaces splits "Oslo, Portland, Maine and Lima" into its three names.
func splitPlaces(names string) (split []string) {
	const mostParts = 16
	parts := slices.DeleteFunc(placeSeparator().Split(names, mostParts), func(s string) bool { return s == "" })
	for len(parts) > 0 {
		name := parts[0]
		parts = parts[1:]
		for _, separator := range []string{", ", " and "} { // as in Trinidad and Tobago
			if len(parts) == 0 {
				break
			}
			if joined := name + separator + parts[0]; strings.Contains(names, joined) && isPlace(joined) {
				name = joined
				parts = parts[1:]
			}
		}
		split = append(split, name)
	}
	if split == nil {
		return []string{""}
	}
	return split
}

func isPlace(name string) bool { return lookUp(name) != nil }

func lookUp(name string) []place {
	if p, ok := offset(name); ok {
		return []place{p}
	}
	if strings.Contains(name, "/") {
		if zone, err := time.LoadLocation(name); err == nil {
			return []place{{label: name, zone: zone}}
		}
		name = name[strings.LastIndex(name, "/")+1:] // asia/tokyo, or a zone that a model made up
	}
	key := keyOf(name)
	if key == "aoe" || key == "anywhere on earth" { // the zone of deadlines
		return []place{{label: "AoE", zone: fixedPlace(-12 * 3600).zone}}
	}
	if zones := namedZones(key); zones != nil {
		var found []place
		for _, id := range zones {
			found = append(found, entry{label: id, zone: id}.place()...)
		}
		return found
	}
	for _, key := range []string{key, strings.TrimPrefix(key, "the "), strings.TrimSuffix(key, " time")} {
		if found := choose(key, func(e entry) bool { return e.kind != "c" }); found != nil {
			return found
		}
	}
	return qualified(key)
}

// RegionCodes returns the countries and the parts of countries that a name may stand for, as in GB or US.TX.
func RegionCodes(name string) (codes []string) {
	key := keyOf(strings.ReplaceAll(name, ".", "")) // as in U.S.A.
	for _, e := range entries(key) {
		if e.kind == "R" {
			codes = append(codes, e.code)
		}
	}
	if len(key) == 2 {
		codes = append(codes, strings.ToUpper(key), "US."+strings.ToUpper(key))
	}
	return codes
}

// qualified finds a city that is followed by its region: "portland maine", "paris tx".
func qualified(key string) []place {
	for at := strings.LastIndex(key, " "); at > 0; at = strings.LastIndex(key[:at], " ") {
		city := key[:at]
		codes := RegionCodes(key[at+1:])
		within := func(e entry) bool {
			return slices.Contains(codes, e.code) || slices.Contains(codes, e.code[:2])
		}
		if found := choose(city, func(e entry) bool { return within(e) && e.kind != "c" }); found != nil {
			return found
		}
		if found := choose(city, within); found != nil {
			return found
		}
	}
	return nil
}

// choose returns the places under key that are wanted, one for each zone.
func choose(key string, wanted func(entry) bool) (found []place) {
	for _, e := range entries(key) {
		if wanted(e) && !slices.ContainsFunc(found, func(p place) bool { return p.zone.String() == e.zone }) {
			found = append(found, e.place()...)
		}
	}
	return found
}

type entry struct{ label, code, zone, kind string }

// place is empty if the zone is newer than this build's zone data.
func (e entry) place() []place {
	zone, err := time.LoadLocation(e.zone)
	if err != nil {
		return nil
	}
	return []place{{label: e.label, zone: zone, region: e.code}}
}

// entries searches the gazetteer in place, so that start-up pays nothing for it.
func entries(key string) (found []entry) {
	lineStart := func(at int) int { return strings.LastIndexByte(gazetteer[:at], '\n') + 1 }
	prefix := key + "\t"
	at := sort.Search(len(gazetteer), func(at int) bool { return gazetteer[lineStart(at):] >= prefix })
	for line := range strings.Lines(gazetteer[at:]) {
		if !strings.HasPrefix(line, prefix) {
			break
		}
		f := strings.Split(strings.TrimSpace(line), "\t")
		found = append(found, entry{f[1], f[2], f[3], f[4]})
	}
	return found
}

func keyOf(name string) string {
	fields := strings.FieldsFunc(words.Fold(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) })
	for i, f := range fields {
		if f == "saint" {
			fields[i] = "st"
		}
	}
	return strings.Join(fields, " ")
}

var offsetPattern = lazy.Regexp(`(?i)^(?:utc|gmt)? *([+−-]) *(\d{1,2})(?::?([0-5]\d)|\.(5))?$`)

func offset(name string) (place, bool) {
	m := offsetPattern().FindStringSubmatch(name)
	if m == nil {
		return place{}, false
	}
	hours, _ := strconv.Atoi(m[2])
	minutes, _ := strconv.Atoi(m[3])
	if m[4] != "" {
		minutes = 30
	}
	seconds := hours*3600 + minutes*60
	if m[1] != "+" {
		seconds = -seconds
	}
	return fixedPlace(seconds), hours <= 14
}

// fixedPlace is the zone whose clocks are always so many seconds ahead of UTC.
func fixedPlace(seconds int) place {
	label := "UTC" + time.Time{}.In(time.FixedZone("", seconds)).Format("-07:00")
	return place{label: label, zone: time.FixedZone(label, seconds)}
}

// namedZones knows what people call zones. They say PST in July too, so an
// abbreviation means its region's clocks and not a fixed offset.
func namedZones(key string) []string {
	key = strings.TrimPrefix(strings.TrimPrefix(key, "the "), "us ")
	for _, suffix := range []string{" zone", " timezone", " time", " standard", " daylight", " summer"} {
		key = strings.TrimSuffix(key, suffix)
	}
	for line := range strings.Lines(zoneNames) {
		names, zones, _ := strings.Cut(line, ":")
		if key != "" && strings.Contains(names, key) && slices.Contains(strings.Split(names, ","), key) {
			return strings.Fields(zones)
		}
	}
	return nil
}

const zoneNames = `utc,gmt,zulu,greenwich mean,coordinated universal: UTC
pst,pdt,pt,pacific,west coast: America/Los_Angeles
mst,mdt,mt,mountain: America/Denver
cdt,ct,central: America/Chicago
cst: America/Chicago Asia/Shanghai
est,edt,et,eastern,east coast: America/New_York
ast,adt,atlantic: America/Halifax
akst,akdt: America/Anchorage
hst: Pacific/Honolulu
brt: America/Sao_Paulo
bst,british: Europe/London
cet,cest,central european: Europe/Berlin
eet,eest,eastern european: Europe/Athens
msk: Europe/Moscow
sast: Africa/Johannesburg
ist: Asia/Kolkata Asia/Jerusalem Europe/Dublin
sgt: Asia/Singapore
hkt: Asia/Hong_Kong
jst: Asia/Tokyo
kst: Asia/Seoul
awst: Australia/Perth
acst,acdt: Australia/Adelaide
aest,aedt: Australia/Sydney
nzst,nzdt: Pacific/Auckland
`
