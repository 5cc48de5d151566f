package bench

import (
	"encoding/json"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/tools/clock"
)

// clockCase is a question, with a date, a 24-hour time or a span that its answer must give.
type clockCase struct {
	Now     time.Time
	Zone    string
	Earlier []string
	Input   string
	Expect  string
}

// dateCase is a phrase, with the dates that it may mean on the day Now.
type dateCase struct {
	Now    string
	Phrase string
	Dates  []string
}

func linesOf[T any](b *testing.B, name string) (lines []T) {
	must(0, text.JSONLines(name, data(b, name), func(_ int, line T) error {
		lines = append(lines, line)
		return nil
	}))
	return lines
}

// gives reports whether an answer holds what is expected, in the clock's spelling.
func gives(answer, expected string) bool {
	date, err := time.Parse(time.DateOnly, expected)
	if err == nil {
		expected = date.Format("2 January 2006")
	}
	return regexp.MustCompile(`(^|\D)` + regexp.QuoteMeta(expected)).MatchString(answer)
}

// BenchmarkReadingAhead counts the questions that the clock answers with no model, and fails on a wrong answer.
func BenchmarkReadingAhead(b *testing.B) {
	// answered makes the call that is read ahead, if there is one. Any of the expected values will do.
	answered := func(b *testing.B, q clock.Question, expected ...string) bool {
		query, ok := q.ReadAhead()
		if !ok {
			return false
		}
		answer, err := query.Answer(q.User())
		if !slices.ContainsFunc(expected, func(e string) bool { return gives(answer, e) }) {
			b.Errorf("%q: %s gave %q (%v), want %q", q.Message, must(json.Marshal(query)), answer, err, expected)
		}
		return true
	}
	b.Run("clock", func(b *testing.B) {
		count := 0.0
		for _, c := range linesOf[clockCase](b, "clock/dev.jsonl") {
			now := c.Now.In(must(time.LoadLocation(c.Zone)))
			if answered(b, clock.Question{Message: c.Input, Earlier: c.Earlier, Now: now}, c.Expect) {
				count++
			}
		}
		b.ReportMetric(count, "ahead")
	})
	b.Run("dates", func(b *testing.B) {
		count := 0.0
		for _, c := range linesOf[dateCase](b, "dates/dev.jsonl") {
			noon := must(time.Parse(time.DateOnly, c.Now)).Add(12 * time.Hour)
			if answered(b, clock.Question{Message: "what is the date " + c.Phrase + "?", Now: noon}, c.Dates...) {
				count++
			}
		}
		b.ReportMetric(count, "ahead")
	})
}
