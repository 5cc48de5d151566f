package clock

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/internal/words"
)

// Instructions tell a small model how to write a call. They are short, since it reads slowly, and examples teach it more.
const Instructions = `Turn the user's question into one JSON tool call. Copy their dates, times and places; never work out or add any.
Tools: current_time, convert_time, shift_date, date_difference, clock_changes, public_holidays, shared_hours, none.`

// examples are model-written. Each line is a question and its call.
//
//go:embed examples.jsonl
var examples string

// Example is a question, and the call that a model should write for it.
type Example struct{ Question, Call string }

// Prompt is the question as a small model is asked it: with the earlier messages that it leans on.
func (q Question) Prompt() string {
	var lines []string
	for _, earlier := range q.context() {
		lines = append(lines, "Earlier: "+earlier)
	}
	if answer := q.neededAnswer(); answer != "" {
		lines = append(lines, "Answer: "+answer)
	}
	return strings.Join(append(lines, text.Clip(q.Message, longestQuestion)), "\n")
}

// Examples returns those that are most like the question, the nearest last, among those whose tools could answer it.
func (q Question) Examples() []Example {
	const shown = 5
	var all []Example
	shapes := map[Example][]string{}
	uses := map[string]int{}
	for line := range strings.Lines(examples) {
		var e Example
		var call json.RawMessage
		_ = json.Unmarshal([]byte(line), &[]any{&e.Question, &call}) // a test reads them all
		e.Call = string(call)
		all = append(all, e)
		shapes[e] = shapeOf(e.Question)
		for _, feature := range shapes[e] {
			uses[feature]++
		}
	}
	total := float64(len(all))
	asked := shapeOf(q.Prompt())
	likeness := func(e Example) float64 {
		var shared, own float64
		for _, feature := range shapes[e] {
			weight := math.Log(total / float64(uses[feature]))
			if feature[0] == '#' { // what a question holds says more than its wording
				weight += 2
			}
			own += weight
			if slices.Contains(asked, feature) {
				shared += weight
			}
		}
		return shared / math.Sqrt(own)
	}
	possible := append(q.Tools(), "none")
	all = slices.DeleteFunc(all, func(e Example) bool {
		return !slices.ContainsFunc(possible, func(tool string) bool { return strings.HasPrefix(e.Call, `{"tool":"`+tool+`"`) })
	})
	slices.SortStableFunc(all, func(a, b Example) int { return cmp.Compare(likeness(a), likeness(b)) })
	return all[len(all)-shown:]
}

// shapeOf returns a question's words, with its places, times and dates replaced by their kinds.
func shapeOf(question string) []string {
	features := []string{"#places" + strconv.Itoa(min(len(placesIn(question)), 3))}
	for _, t := range scan(withoutPlaces(question)) {
		switch t.kind {
		case plainWord:
			features = append(features, words.Stem(t.text))
		case unit:
			features = append(features, t.name)
		default:
			features = append(features, "#"+strconv.Itoa(int(t.kind)))
		}
	}
	if strings.HasPrefix(question, "Earlier: ") {
		features = append(features, "#earlier")
	}
	return slices.Compact(slices.Sorted(slices.Values(features)))
}
