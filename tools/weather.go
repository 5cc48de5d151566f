package tools

import (
	"github.com/usher/usher/tools/clock"

	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/words"
)

// Weather says where Open-Meteo is. Both addresses default to the public service.
type Weather struct {
	URL          string `yaml:"url"`
	GeocodingURL string `yaml:"geocodingUrl"`
}

type weatherQuery struct {
	Place string `json:"place" jsonschema_description:"Such as Lisbon, or Paris, Texas"`
	Days  int    `json:"days,omitempty" jsonschema_description:"Days to forecast, up to 16. Default 3"`
}

// Tool returns weather.
func (w Weather) Tool() ai.Tool {
	return ReadOnly(ai.NewTool("weather", "The weather now and the forecast for a place.", func(ctx *ai.ToolContext, q weatherQuery) (string, error) {
		if q.Days < 0 || q.Days > 16 {
			return "", errors.New("the forecast reaches 16 days at most")
		}
		at, err := w.locate(ctx, q.Place)
		if err != nil {
			return "", err
		}
		return w.forecast(ctx, at, cmp.Or(q.Days, 3))
	}))
}

type location struct {
	Name, Admin1, Country string
	CountryCode           string `json:"country_code"`
	Latitude, Longitude   float64
}

func (l location) String() string {
	return strings.Join(slices.DeleteFunc(slices.Compact([]string{l.Name, l.Admin1, l.Country}), func(s string) bool { return s == "" }), ", ")
}

// within reports whether the location is in a region, however that is written: UK, USA, TX, Bavaria.
func (l location) within(region string) bool {
	if slices.Contains([]string{words.Fold(l.Admin1), words.Fold(l.Country)}, words.Fold(region)) {
		return true
	}
	return slices.ContainsFunc(clock.RegionCodes(region), func(code string) bool {
		return code == l.CountryCode || strings.HasPrefix(code, l.CountryCode+".") && slices.Contains(clock.RegionCodes(l.Admin1), code)
	})
}

// locate searches by the name alone, which is all that the service takes, and then picks by what follows a comma.
// A common name has more places than one reply holds, so it is then searched for in each country that may be meant.
func (w Weather) locate(ctx context.Context, place string) (location, error) {
	parts := strings.Split(place, ",")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	regions := parts[1:]
	countries := []string{""}
	for _, region := range regions {
		for _, code := range clock.RegionCodes(region) {
			if country := code[:2]; !slices.Contains(countries, country) {
				countries = append(countries, country)
			}
		}
	}
	var others []string
	for _, country := range countries {
		found, err := w.search(ctx, parts[0], country)
		if err != nil {
			return location{}, err
		}
		for _, l := range found {
			if !slices.ContainsFunc(regions, func(region string) bool { return !l.within(region) }) {
				return l, nil
			}
			others = append(others, l.String())
		}
	}
	if others == nil {
		return location{}, fmt.Errorf("no place is called %q; give a town's name, and after a comma its country", place)
	}
	return location{}, fmt.Errorf("%q was not found; write it as one of: %s", place, strings.Join(others[:min(len(others), 5)], "; "))
}

// search finds the places of a name, in one country or with "" anywhere.
func (w Weather) search(ctx context.Context, name, countryCode string) ([]location, error) {
	query := url.Values{"name": {name}, "count": {"20"}}
	if countryCode != "" {
		query.Set("countryCode", countryCode)
	}
	var reply struct{ Results []location }
	err := service{name: "Open-Meteo", url: cmp.Or(w.GeocodingURL, "https://geocoding-api.open-meteo.com")}.get(ctx, "v1/search", query, &reply)
	return reply.Results, err
}

// forecast is Open-Meteo's reply, in which any value may be null.
type forecast struct {
	Current struct {
		Time        string
		Temperature *float64 `json:"temperature_2m"`
		Wind        *float64 `json:"wind_speed_10m"`
		Code        *int     `json:"weather_code"`
	}
	Daily struct {
		Time []string
		Code []*int     `json:"weather_code"`
		Low  []*float64 `json:"temperature_2m_min"`
		High []*float64 `json:"temperature_2m_max"`
		Rain []*float64 `json:"precipitation_sum"`
	}
}

func (w Weather) forecast(ctx context.Context, at location, days int) (string, error) {
	var f forecast
	err := service{name: "Open-Meteo", url: cmp.Or(w.URL, "https://api.open-meteo.com")}.get(ctx, "v1/forecast", url.Values{
		"latitude": {fmt.Sprint(at.Latitude)}, "longitude": {fmt.Sprint(at.Longitude)}, "timezone": {"auto"}, "forecast_days": {fmt.Sprint(days)},
		"current": {"temperature_2m,weather_code,wind_speed_10m"}, "daily": {"weather_code,temperature_2m_min,temperature_2m_max,precipitation_sum"},
	}, &f)
	if err != nil {
		return "", err
	}
	now := f.Current
	d := f.Daily
	lines := []string{fmt.Sprintf("Now in %s: %s, %s, wind %s.", at, sky(now.Code), measure(now.Temperature, "°C"), measure(now.Wind, "km/h"))}
	for i := range min(len(d.Time), len(d.Code), len(d.Low), len(d.High), len(d.Rain)) {
		if day, err := time.Parse(time.DateOnly, d.Time[i]); err == nil {
			lines = append(lines, fmt.Sprintf("%s: %s, %s to %s, precipitation %s.",
				day.Format("Monday 2 January"), sky(d.Code[i]), measure(d.Low[i], "°C"), measure(d.High[i], "°C"), measure(d.Rain[i], "mm")))
		}
	}
	return strings.Join(append(lines, "(Weather data by Open-Meteo.com)"), "\n"), nil
}

func measure(value *float64, unit string) string {
	if value == nil {
		return "unknown"
	}
	return fmt.Sprint(*value, " ", unit)
}

// sky puts a WMO weather code in words.
func sky(code *int) string {
	if code == nil {
		return "unknown sky"
	}
	return cmp.Or(map[int]string{
		0: "clear", 1: "mainly clear", 2: "partly cloudy", 3: "overcast", 45: "fog", 48: "freezing fog",
		51: "light drizzle", 53: "drizzle", 55: "dense drizzle", 56: "light freezing drizzle", 57: "freezing drizzle",
		61: "light rain", 63: "rain", 65: "heavy rain", 66: "light freezing rain", 67: "heavy freezing rain",
		71: "light snow", 73: "snow", 75: "heavy snow", 77: "snow grains", 80: "light showers", 81: "showers", 82: "violent showers",
		85: "light snow showers", 86: "heavy snow showers", 95: "thunderstorm", 96: "thunderstorm with hail", 99: "thunderstorm with heavy hail",
	}[*code], "unknown sky")
}
