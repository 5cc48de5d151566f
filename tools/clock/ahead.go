package clock

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

// The clock reads a question by itself only if the whole of it has one of the forms below, and otherwise leaves it to a model.
//
// In a form, a|b is either word, [a] may be left out, and an underscore joins the words of
// a phrase. A <slot> takes any words that the clock's notation reads without doubt.
type form struct {
	pattern string
	query   func(slots) Query
}

// slots holds the words that each slot of a form has taken.
type slots map[string]string

// idleWords never bear on the answer, and are dropped before a message is matched.
const idleWords = "what whats is it its the please tell me can could you do know hey hi hello ok okay so " +
	"current currently right exactly will be would was were does did fall falls"

func forms() []form {
	current := func(s slots) Query { return Current{Place: s["places"]} }
	convert := func(s slots) Query { return Convert{Time: s["time"] + s["instant"], From: s["from"], To: s["to"]} }
	shift := func(s slots) Query { return Shift{Date: s["moment"], By: s["span"]} }
	date := func(s slots) Query {
		if strings.EqualFold(s["moment"], "today") {
			return Current{}
		}
		return shift(s)
	}
	shiftBack := func(s slots) Query { return Shift{Date: s["moment"], By: s["span"] + " before"} }
	difference := func(s slots) Query { return Difference{From: s["start"], To: s["end"]} }
	businessDays := func(s slots) Query {
		return Difference{From: cmp.Or(s["start"], "today"), To: s["end"], Count: "business days"}
	}
	const (
		reading = "[local] time|how_late|date|day|time_and_date|date_and_time|day_of_week|todays_date [now|today|at_moment]"
		asking  = "[date|day|time|when|day_of_week|weekday]"
		howLong = "how_long|how_many_days|how_many_weeks|days [left|there|are_there|are_left|has_been]"
		working = "[how_many] business_days|working_days [left|there|are_there|are_left]"
	)
	return []form{
		{reading + " [here]", current},
		{reading + " [over] in <places> [now|today|at_moment]", current},
		{"[still|already] morning|afternoon|evening|night|daytime|nighttime [over] in <places> [yet|now]", current},
		{"[convert|time] <time> [in] <from> [time] to|in|into <to> [time]", convert},
		{"[convert|time] <time> [in] <from> [time] for|here|in_my_time|to_my_time|my_time", convert},
		{"[convert|time] <time> here|my_time to|in <to> [time]", convert},
		{"time in <to> when|if <time> in <from>", convert},
		{"if|when <time> in <from> time in <to>", convert},
		{"[convert] <instant> to|in <to> [time]", convert},
		{"time_difference between <from> and <to> [now]", convert},
		{asking + " <moment> [on]", date},
		{asking + " <span> from|after <moment>", shift},
		{asking + " <span> from_now", shift},
		{asking + " in <span>", shift},
		{asking + " <span> before <moment>", shiftBack},
		{asking + " <span> ago", shiftBack},
		{howLong + " until|till <end>", difference},
		{howLong + " since <start>", difference},
		{howLong + " between <start> and <end>", difference},
		{working + " until|till <end>", businessDays},
		{working + " between <start> and <end>", businessDays},
	}
}

// ReadAhead returns the query that answers the question, or false unless every word of it is accounted for.
func (q Question) ReadAhead() (Query, bool) {
	const mostWords = 24
	all := strings.Fields(q.Message[:min(len(q.Message), longestQuestion)])
	if len(all) > mostWords || len(q.Message) > longestQuestion {
		return nil, false
	}
	m := matcher{user: q.User(), words: tellingWords(all), fitting: map[slotText]bool{}}
	var found []Query
	for _, f := range append(forms(), q.followUpForms(m.words)...) {
		m.match(strings.Fields(f.pattern), 0, slots{}, func(s slots) {
			if query := f.query(s); query != nil && !slices.Contains(found, query) {
				found = append(found, query)
			}
		})
	}
	if len(found) != 1 || q.checkTense(found[0]) != nil {
		return nil, false
	}
	_, err := found[0].Answer(m.user)
	return found[0], err == nil
}

// followUpForms ask the previous question again for other places, if the clock has read that one too.
func (q Question) followUpForms(words []string) []form {
	const longestChain = 8
	previous, ok := q.previous()
	if !ok || len(words) > 6 {
		return nil
	}
	previous.Earlier = previous.Earlier[max(0, len(previous.Earlier)-longestChain):]
	earlier := sync.OnceValues(previous.ReadAhead)
	elsewhere := func(s slots) Query {
		switch query, _ := earlier(); query := query.(type) {
		case Current:
			return Current{Place: s["places"]}
		case Convert:
			if query.To != "" { // after "3pm London for me", another place could be either end
				query.To = s["places"]
				return query
			}
		}
		return nil
	}
	// After a question with a time or a date in it, "and the time in Paris?" may be about that.
	present := func(s slots) Query {
		if previous.Dated() {
			return nil
		}
		return Current{Place: s["places"]}
	}
	return []form{{"and|about|how_about|and_about [in] <places>", elsewhere}, {"in <places>", elsewhere}, {"and time [now] in <places>", present}}
}

// tellingWords drops the idle words and the punctuation that ends a sentence.
func tellingWords(all []string) (telling []string) {
	for _, word := range all {
		word = strings.TrimRight(word, "?!.")
		initials := len(word) == 2 && word == strings.ToUpper(word) // as in Portland, ME
		if initials || word != "" && !slices.Contains(strings.Fields(idleWords), bare(word)) {
			telling = append(telling, word)
		}
	}
	return telling
}

func bare(word string) string {
	return strings.ToLower(withoutMarks("'’,", word))
}

// matcher finds every way in which a message's words fit a form.
type matcher struct {
	user  User
	words []string
	// fitting remembers the answers of fits, since most forms ask about the same words.
	fitting map[slotText]bool
}

type slotText struct{ slot, text string }

func (m matcher) match(pattern []string, at int, taken slots, found func(slots)) {
	if len(pattern) == 0 {
		if at == len(m.words) {
			found(taken)
		}
		return
	}
	element := pattern[0]
	rest := pattern[1:]
	if element[0] == '<' {
		slot := strings.Trim(element, "<>")
		for end := at + 1; end <= len(m.words); end++ {
			if text := strings.Trim(strings.Join(m.words[at:end], " "), ","); m.fits(slot, text) {
				taken[slot] = text
				m.match(rest, end, taken, found)
			}
		}
		return
	}
	if element[0] == '[' {
		m.match(rest, at, taken, found)
	}
	for phrase := range strings.SplitSeq(strings.Trim(element, "[]"), "|") {
		end := at + 1 + strings.Count(phrase, "_")
		if end <= len(m.words) && bare(strings.Join(m.words[at:end], "_")) == phrase {
			m.match(rest, end, taken, found)
		}
	}
}

func (m matcher) fits(slot, text string) bool {
	fits, known := m.fitting[slotText{slot, text}]
	if !known {
		fits = m.readsAs(slot, text)
		m.fitting[slotText{slot, text}] = fits
	}
	return fits
}

func (m matcher) readsAs(slot, text string) bool {
	tokens := scan(text)
	if len(tokens) == 0 || tokens[0].is("in", "on", "at", "of", "and") {
		return false
	}
	last := tokens[len(tokens)-1]
	switch slot {
	case "from", "to":
		return namesPlace(text)
	case "places":
		return !slices.ContainsFunc(splitPlaces(text), func(name string) bool { return !namesPlace(name) }) && !last.is("and")
	case "span":
		by, err := parseSpan(text)
		_, length := amountAt(tokens)
		return err == nil && by != span{} && length > 0 && !slices.ContainsFunc(tokens, pointsBack) && (last.kind == unit || last.is("half", "quarter"))
	}
	return m.fitsMoment(slot, text, tokens)
}

func (m matcher) fitsMoment(slot, text string, tokens []token) bool {
	last := tokens[len(tokens)-1]
	_, when, err := m.user.locate(text, "")
	switch {
	case err != nil || when.doubt != "" || last.is("in", "on", "at", "of", "now"):
		return false
	case slot == "instant":
		return when.absolute
	case slot == "time":
		return when.timed && !when.absolute
	}
	// A bare number, month or year is too often something else.
	return when.days == 0 && !when.absolute && (len(tokens) > 1 || last.kind != cardinal && last.kind != ordinal && last.kind != dayPart)
}

func namesPlace(text string) bool {
	fields := strings.Fields(text)
	if len(fields) == 0 {
		return false
	}
	last := fields[len(fields)-1]
	return isPlace(text) && (last == strings.ToUpper(last) || !ordinary(last))
}
