package clock

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
)

// Check refuses a query that a model has made for the question, if its places,
// numbers or dates are not the user's, or if it leaves some of the user's out.
func (q Question) Check(query Query) error {
	if len(q.Message) > longestQuestion {
		return errors.New("the message is too long to check a call against")
	}
	if _, err := query.Answer(q.User()); errors.Is(err, ErrUnreadable) {
		cause, _, _ := strings.Cut(err.Error(), "; write") // a small model would copy the examples that follow
		return errors.New(cause)
	}
	if !slices.Contains(q.Tools(), query.Tool()) {
		return fmt.Errorf("%s cannot answer this question", query.Tool())
	}
	a := query.arguments()
	return cmp.Or(q.checkPlaces(a), q.checkTokens(a), q.checkDirection(query), q.checkSource(query), q.checkTense(query))
}

// said joins all that a query may draw on.
func (q Question) said() string {
	return strings.Join(append(q.context(), q.neededAnswer(), q.Message), "\n")
}

var impliesUTC = lazy.Regexp(`(?i)offset|\dz\b`)

func (q Question) checkPlaces(a arguments) error {
	u := q.User()
	said := q.said()
	known := append(placesIn(said), mention{name: u.Place})
	if impliesUTC().MatchString(said) {
		known = append(known, mention{name: "UTC"})
	}
	for _, name := range a.places {
		written := strings.Contains(" "+keyOf(said)+" ", " "+keyOf(name)+" ")
		if !meansHome(name) && !written && !slices.ContainsFunc(known, func(m mention) bool { return samePlace(m.name, name) }) {
			return fmt.Errorf("the user did not name %q", name)
		}
	}
	all := keyOf(strings.Join(slices.Concat(a.places, a.moments), " "))
	for _, m := range placesIn(q.Message) {
		used := func(name string) bool { return samePlace(m.name, name) || meansHome(name) && m.name == u.Place }
		if !slices.ContainsFunc(a.places, used) && !strings.Contains(all, keyOf(m.name)) {
			return fmt.Errorf("the call leaves out %q", m.name)
		}
	}
	return nil
}

// samePlace reports whether two names may mean the same zones. "Portland" is not the same as "Portland, Maine".
func samePlace(a, b string) bool {
	zones := func(name string) (names []string) {
		for _, p := range lookUp(name) {
			names = append(names, p.zone.String())
		}
		return names
	}
	return zones(a) != nil && slices.Equal(zones(a), zones(b))
}

// checkTokens compares the times, numbers and calendar words of the arguments with the user's, in both directions.
func (q Question) checkTokens(a arguments) error {
	given := factsIn(strings.Join(slices.Concat(a.moments, a.spans), " ; "))
	said := factsIn(withoutPlaces(q.said()))
	// The clock knows English words alone, so in another language only numbers can be compared.
	english := isEnglish(q.Message)
	for _, f := range given {
		weekStart := f.text == "monday" && strings.Contains(strings.ToLower(q.Message), "week")
		if !slices.ContainsFunc(said, f.agrees) && !weekStart && f.mustBeSaid(english) {
			return fmt.Errorf("the user did not say %q", f.text)
		}
	}
	for _, f := range factsIn(withoutPlaces(q.Message)) {
		if !slices.ContainsFunc(given, f.agrees) && f.mustBeUsed() && (english || f.isNumber()) {
			return fmt.Errorf("the call leaves out %q", f.text)
		}
	}
	return nil
}

func withoutPlaces(message string) string {
	for _, m := range placesIn(message) {
		if !slices.ContainsFunc(scan(message), func(t token) bool { return t.kind == holiday && strings.Contains(t.text, keyOf(m.name)) }) {
			message = strings.Replace(message, m.name, " ; ", 1)
		}
	}
	return message
}

var englishWord = lazy.Regexp(`(?i)\b(?:the|what|whats|when|which|how|is|it|of|to|from|and|for|my|i|time|day|days|date)\b`)

func isEnglish(message string) bool { return englishWord().MatchString(message) }

// fact is a token that bears on an answer, or an amount of time.
type fact struct {
	token
	// total is, for an amount, the sum of the amounts that stand together with it, so that 1 hour 30 minutes equals 90 minutes.
	total span
	// period is the week, month or year that a last, this or next is about.
	period string
}

func factsIn(text string) (facts []fact) {
	for clause := range strings.SplitSeq(text, ";") {
		facts = append(facts, factsOf(scan(clause))...)
	}
	return facts
}

func factsOf(tokens []token) (facts []fact) {
	var total span
	firstAmount := 0
	for len(tokens) > 0 {
		t := tokens[0]
		a, length := amountAt(tokens)
		switch {
		case length > 0 && t.kind != clockTime:
			_ = total.add(a.count, a.unit) // the query itself will report an amount that it cannot use
			facts = append(facts, fact{kind: unit, text: textOf(tokens[:length]), name: a.unit, value: a.count})
			for i := firstAmount; i < len(facts); i++ {
				facts[i].total = total
			}
		case t.is("and"):
		default:
			if f, ok := factOf(tokens); ok {
				facts = append(facts, f)
			}
			total = span{}
			firstAmount = len(facts)
		}
		tokens = tokens[max(length, 1):]
	}
	return facts
}

func factOf(tokens []token) (fact, bool) {
	f := fact{token: tokens[0]}
	if f.kind == relation && len(tokens) > 1 && slices.Contains([]string{"week", "month", "year"}, tokens[1].name) {
		f.period = tokens[1].name
		f.text += " " + f.period
	}
	return f, f.kind != plainWord && (f.kind != unit || f.name == businessDay)
}

func (f fact) isNumber() bool {
	return f.kind == cardinal || f.kind == ordinal || f.kind == clockTime || f.kind == instant || f.kind == mistake || f.kind == unit && f.value > 0
}

// mustBeSaid is false for what a model may rightly infer, such as "last" from "was".
func (f fact) mustBeSaid(english bool) bool {
	inferred := f.kind == relation && f.period == "" || f.kind == dayOffset && f.value == 0 || f.kind == dayPart
	return f.isNumber() || english && !inferred
}

// mustBeUsed is false for words that a call may rightly leave out or fold into another, as in "8 this evening".
func (f fact) mustBeUsed() bool {
	switch f.kind {
	case dayPart:
		return false
	case dayOffset:
		return f.value != 0
	case relation:
		return f.period != "" && (f.value != 0 || f.period == "month")
	case cardinal:
		return f.text != "one" // as in "which one"
	default:
		return true
	}
}

// agrees reports whether two facts can be the same thing in other words.
func (f fact) agrees(other fact) bool {
	if f.kind > other.kind {
		f, other = other, f
	}
	switch {
	case f.kind == cardinal && other.kind == clockTime: // 3, 1430 or 14.30
		return f.writesTime(other)
	case f.kind == cardinal && (other.kind == ordinal || other.kind == unit), f.kind == ordinal && other.kind == ordinal:
		return f.value == other.value
	case f.kind == clockTime && other.kind == unit: // 2h30
		return other.total == span{exact: time.Duration(f.value) * time.Minute}
	}
	return f.kind == other.kind && f.agreesInKind(other)
}

// writesTime reports whether a bare number can stand for a time of day.
func (f fact) writesTime(clock fact) bool {
	hour := clock.number() / 60
	minute := clock.number() % 60
	return minute == 0 && f.number()%12 == hour%12 || f.number() == 100*hour+minute && f.value == float64(f.number()) ||
		dottedTime().MatchString(f.text) && fact{token: scanTime(f.text)}.agrees(clock)
}

func (f fact) agreesInKind(other fact) bool {
	switch {
	case f.kind == clockTime && (f.twelveHour || other.twelveHour):
		return f.number()%(12*60) == other.number()%(12*60)
	case f.kind == unit && f.name == businessDay && other.name == businessDay:
		return f.value == other.value || f.value*other.value == 0
	case f.kind == unit:
		return f.value == other.value && f.name == other.name || f.total == other.total && f.total != span{}
	case f.kind == mistake:
		return f.text == other.text
	}
	return f.value == other.value && f.name == other.name && f.period == other.period && f.at.Equal(other.at)
}

var asksDeparture = lazy.Regexp(`(?i)\b(?:when|what time) (?:do|should|must|would) (?:i|we) (?:need to |have to )?(?:leave|set off|depart|start|get up)\b`)

// checkDirection refuses to count forwards for "ago", or backwards for "from now".
func (q Question) checkDirection(query Query) error {
	shift, ok := query.(Shift)
	by, _ := parseSpan(shift.By) // the tool itself reports a span that cannot be read
	if !ok || by == (span{}) {
		return nil
	}
	tokens := scan(q.Message)
	saysBack := slices.ContainsFunc(tokens, func(t token) bool { return pointsBack(t) || subtracts(t) }) || asksDeparture().MatchString(q.Message)
	saysForward := slices.ContainsFunc(tokens, func(t token) bool { return t.is("after", "later", "plus", "add") }) ||
		strings.Contains(textOf(tokens), "from now")
	goesBack := strings.Contains(by.String(), "before")
	goesForward := strings.Contains(by.String(), "after")
	switch {
	case saysBack && !goesBack:
		return errors.New("the user counts backwards, so by needs a minus sign")
	case saysForward && !goesForward:
		return errors.New("the user counts forwards, so by needs no minus sign")
	}
	return nil
}

// checkSource refuses to convert in the wrong direction. A time is in the place that follows it directly, as in "3pm London".
func (q Question) checkSource(query Query) error {
	convert, ok := query.(Convert)
	places := placesIn(q.Message)
	if !ok || len(places) < 2 || convert.Travel != "" {
		return nil
	}
	for _, m := range places {
		before := scan(q.Message[:m.start])
		if n := len(before); n > 0 && before[n-1].is("in") {
			before = before[:n-1]
		}
		if n := len(before); n > 0 && before[n-1].kind == clockTime && samePlace(m.name, convert.To) && !samePlace(m.name, convert.From) {
			return fmt.Errorf("the time is in %s, so that is from", m.name)
		}
	}
	return nil
}

var pastTense = lazy.Regexp(`(?i)\b(?:was|were|did)\b`)

// checkTense refuses next year's date for "what day was 3 March?".
func (q Question) checkTense(query Query) error {
	shift, ok := query.(Shift)
	if !ok || shift.By != "" || !pastTense().MatchString(q.Message) {
		return nil
	}
	if _, when, err := q.User().locate(shift.Date, shift.Place); err == nil && daysFrom(q.Now, when.Time) > 0 {
		return fmt.Errorf("the user asks about the past, so the date is %q", "last "+shift.Date)
	}
	return nil
}

var asksLength = lazy.Regexp(`(?i)\bhow (?:long|old|many (?:more )?(?:years|months|weeks|days))\b.*\b(?:until|till|since|to|born|left)\b`)

// Tools lists the tools that could take all that the question holds.
func (q Question) Tools() []string {
	if len(q.Message) > longestQuestion {
		return nil
	}
	zones := map[string]bool{}
	for _, m := range placesIn(q.Message) {
		if m.name != q.User().Place {
			zones[lookUp(m.name)[0].zone.String()] = true
		}
	}
	var possible []string
	if !q.Dated() && !strings.HasPrefix(strings.ToLower(q.Message), "when ") {
		possible = []string{Current{}.Tool()}
	}
	switch {
	case len(zones) > 1:
		return append(possible, Convert{}.Tool(), Meeting{}.Tool())
	case asksLength().MatchString(q.Message):
		return []string{Difference{}.Tool()}
	}
	return append(possible, Convert{}.Tool(), Shift{}.Tool(), Difference{}.Tool(), Change{}.Tool(), Holidays{}.Tool(), Meeting{}.Tool())
}

// Dated reports whether the message names a time of day, a date or a length of time.
func (q Question) Dated() bool {
	return slices.ContainsFunc(factsIn(withoutPlaces(text.Head(q.Message, longestQuestion))), func(f fact) bool {
		return f.mustBeUsed() && f.kind != cardinal && f.kind != ordinal
	})
}
