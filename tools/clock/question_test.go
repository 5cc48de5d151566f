package clock

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// ask takes messages with " | " between them, of which the last is the question.
func ask(t testing.TB, messages string) Question {
	all := strings.Split(messages, " | ")
	return Question{Message: all[len(all)-1], Earlier: all[:len(all)-1], Now: lateInMadrid(t)}
}

func TestAWholeQuestionIsReadAhead(t *testing.T) {
	for messages, want := range map[string]Query{
		"what time is it?":                                  Current{},
		"What's the date today, please?":                    Current{},
		"what time is it in são paulo":                      Current{"são paulo"},
		"time in Oslo and Portland, ME":                     Current{"Oslo and Portland, ME"},
		"How late is it in Riga?":                           Current{"Riga"},
		"is it still morning in Lima?":                      Current{"Lima"},
		"name a good novel | and the time in Accra, please": Current{"Accra"},
		"time in LA":                                        Current{"LA"},
		"what time is it in the uk":                         Current{"uk"},
		"time in UTC+5:30?":                                 Current{"UTC+5:30"},
		"what is 3pm in London in Tokyo time?":              Convert{Time: "3pm", From: "London", To: "Tokyo"},
		"what time is it in Seoul when it's 9am in Rome":    Convert{Time: "9am", From: "Rome", To: "Seoul"},
		"convert 10:30 pst to cet":                          Convert{Time: "10:30", From: "pst", To: "cet"},
		"what's noon tomorrow in Denver for me":             Convert{Time: "noon tomorrow", From: "Denver"},
		"what date is 45 days from today?":                  Shift{Date: "today", By: "45 days"},
		"what was the date three weeks ago":                 Shift{By: "three weeks before"},
		"what day was July 4, 1976?":                        Shift{Date: "July 4, 1976"},
		"how many days until 1 February?":                   Difference{To: "1 February"},
		"how long since Christmas":                          Difference{From: "Christmas"},
		"how long until 7am":                                Difference{To: "7am"},
		"how many working days until 12 March":              Difference{From: "today", To: "12 March", Count: "business days"},
		"business days between Dec 20 and Jan 5":            Difference{From: "Dec 20", To: "Jan 5", Count: "business days"},
		"days between Dec 20 and Jan 5":                     Difference{From: "Dec 20", To: "Jan 5"},

		"time in Oslo | what about Lima? | and in Accra": Current{"Accra"},
		"9am Rome to Lima | and Oslo?":                   Convert{Time: "9am", From: "Rome", To: "Oslo"},
	} {
		got, ok := ask(t, messages).ReadAhead()
		if diff := cmp.Diff(want, got); diff != "" || !ok {
			t.Errorf("%s (-want +got):\n%s", messages, diff)
		}
	}
}

func TestAnythingLessIsLeftToTheModel(t *testing.T) {
	for _, messages := range []string{
		// A word is unaccounted for.
		"Is it a nice time to call Nairobi?", "is it past midnight in Tokyo yet?", "what time is it in narnia", "what time is sunset in Oslo",
		"when is Coptic Christmas", "what time is it on Mars", "3pm London to Tokyo in August", "what's 9 times 6?", "what is 12",
		"what day is the Friday after next", "how many school days until 1 May", "what time was it in Oslo yesterday", "time in Oslo in two hours",
		// People differ on what the words mean, or they may mean two things.
		"what date is next Friday", "what day is 01/02/2027", "what's 3pm in Tokyo", "3:30 London to Lima", "when is Labour Day",
		"what day was 4 July", "noon IST to UTC",
		"bath time", "what day is it 6pm tomorrow | and the time in Oslo?", "is it night in Oslo at 9?", "time in Oslo | and the date?", "how late is the shop open in Oslo",
		// The earlier question is unknown, or was not read either.
		"and in Paris?", "when can Oslo and Lima meet? | and in Paris?", "3pm London for me | and Paris?",
	} {
		if got, ok := ask(t, messages).ReadAhead(); ok {
			t.Errorf("%s was read as %#v", messages, got)
		}
	}
}

func TestTheUsersPlace(t *testing.T) {
	for messages, want := range map[string]string{
		"I live in Chicago | what time is it?":                           "Chicago",
		"Hi! I'm Ana and I'm based in Portland, Maine. | the time?":      "Portland, Maine",
		"I live in Lima | we just moved to Oslo with the kids | and now": "Oslo",
		"I'm in Denver, what's 3pm London for me?":                       "Denver",
		"I'm in Rome next week | what time is it?":                       "",
		"if I'm in Rome, what time is it?":                               "",
		"I'm in trouble | my sister lives in Osaka | time?":              "",
	} {
		if got := ask(t, messages).User().Place; got != want {
			t.Errorf("%s: %q, want %q", messages, got, want)
		}
	}
}

func TestACallMustAgreeWithTheQuestion(t *testing.T) {
	for _, c := range []struct {
		messages string
		query    Query
		want     string // in the refusal, if there is to be one
	}{
		{"8:15 tonight in Porto, in Lima?", Convert{Time: "20:15", From: "Porto", To: "Lima"}, ""},
		{"Wie spät ist es in Moskau?", Current{"Moscow"}, ""},
		{"2100Z in Oslo", Convert{Time: "21:00", From: "UTC", To: "Oslo"}, ""},
		{"the stew needs an hour and a half", Shift{By: "90 minutes"}, ""},
		{"I must be at the airport by 6am and it's 40 min, when do I leave?", Shift{Date: "6am", By: "-40 minutes"}, ""},
		{"time in Oslo | what's 9am there in Lima?", Convert{Time: "9am", From: "Oslo", To: "Lima"}, ""},
		{"I live in Lima | what's 9am Oslo for me?", Convert{Time: "9am", From: "Oslo", To: "Lima"}, ""},
		{"what day is 5/31?", Shift{Date: "31 May"}, ""},
		{"when is Canada Day?", Shift{Date: "Canada Day"}, ""},

		{"what's 9am in Oslo for me?", Convert{Time: "9am", From: "Oslo", To: "London"}, `did not name "London"`},
		{"9am Oslo in Lima", Convert{Time: "9am", From: "Oslo"}, `leaves out "Lima"`},
		{"9am Oslo in Lima", Convert{Time: "9pm", From: "Oslo", To: "Lima"}, `did not say "9pm"`},
		{"9am Oslo in Lima", Convert{Time: "9am", From: "Lima", To: "Oslo"}, "the time is in Oslo"},
		{"time in Portland, Maine?", Current{"Portland"}, "leaves out"},
		{"what day is 3 March?", Shift{Date: "2024-03-03"}, `did not say "2024"`},
		{"what day is 3 March next year?", Shift{Date: "3 March"}, `leaves out "next year"`},
		{"the gap between Oslo and Perth in June", Convert{From: "Oslo", To: "Perth"}, `leaves out "june"`},
		{"what's 3 weeks from now", Shift{By: "3 days"}, "did not say"},
		{"the date 3 weeks ago", Shift{By: "3 weeks"}, "counts backwards"},
		{"to be there at 9am with a 45 minute drive, when should I leave?", Shift{Date: "9am", By: "45 minutes"}, "counts backwards"},
		{"what day was 9 October?", Shift{Date: "9 October"}, "about the past"},
		{"when is Diwali?", Current{}, "cannot answer"},
		{"when is Diwali?", Shift{Date: "Diwali"}, "cannot read"},
		{"when is Diwali?", Shift{Date: "8 November"}, "did not say"},
		{"how many days until Easter?", Shift{Date: "Easter"}, "cannot answer"},
	} {
		err := ask(t, c.messages).Check(c.query)
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s, as %+v: %v, want %q", c.messages, c.query, err, c.want)
		}
	}
}

func queryIn[Q Query](t *testing.T, call string) Query {
	var q Q
	if err := json.Unmarshal([]byte(call), &q); err != nil {
		t.Fatal(err)
	}
	return q
}

// A model that copies the examples must pass the check.
func TestTheWorkedExamplesPassTheCheck(t *testing.T) {
	for line := range strings.Lines(examples) {
		var prompt string
		var call json.RawMessage
		if err := json.Unmarshal([]byte(line), &[]any{&prompt, &call}); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		q := Question{Now: lateInMadrid(t)}
		for said := range strings.SplitSeq(prompt, "\n") {
			if earlier, ok := strings.CutPrefix(said, "Earlier: "); ok {
				q.Earlier = append(q.Earlier, earlier)
			} else if answer, ok := strings.CutPrefix(said, "Answer: "); ok {
				q.LastAnswer = answer
			}
			q.Message = said
		}
		if q.Prompt() != prompt || q.Examples()[4].Question != prompt {
			t.Errorf("%q is asked as %q, after %q", prompt, q.Prompt(), q.Examples()[4].Question)
		}
		for _, read := range []func(*testing.T, string) Query{
			queryIn[Current], queryIn[Convert], queryIn[Shift], queryIn[Difference], queryIn[Change], queryIn[Holidays], queryIn[Meeting],
		} {
			query := read(t, string(call))
			unknownFeast := strings.Contains(prompt, "Hanukkah") // it shows that a name is copied, and not replaced by a date
			if err := q.Check(query); strings.Contains(string(call), query.Tool()) && err != nil && !unknownFeast {
				t.Errorf("%s: %v", prompt, err)
			}
		}
	}
}

func TestOnlyAMessageAboutThePresentGetsOtherPlacesReadings(t *testing.T) {
	if got := ask(t, "Is it a nice time to call Nairobi?").Readings(); !strings.Contains(got, "01:30 on Thursday 11 March 2027 in Nairobi") {
		t.Error(got)
	}
	if got := ask(t, "Is it evening in Nairobi yet?").Readings(); !strings.Contains(got, "in Nairobi") {
		t.Error(got)
	}
	if got := ask(t, "the gap between Oslo and Perth in June").Readings(); strings.Contains(got, "Oslo") || !strings.Contains(got, "23:30") {
		t.Error(got)
	}
}

func FuzzQuestion(f *testing.F) {
	f.Add("3pm on Friday, 4 July in St. Louis to UTC+5:30, 2 weeks ago")
	f.Add("I live in Oslo | how long between 11pm and İstanbul 2am")
	f.Add("half past 3 tonight | last business day of 2026-W53 5/31")
	f.Fuzz(func(t *testing.T, messages string) {
		q := ask(t, messages)
		m := q.Message
		q.ReadAhead()
		q.Readings()
		q.Examples()
		for _, query := range []Query{Current{m}, Convert{Time: m}, Shift{Date: m}, Shift{By: m}, Difference{From: m, Count: businessDay}, Change{After: m}, Holidays{Date: m}, Meeting{"Lima", m, m}} {
			_ = q.Check(query)
			if answer, err := query.Answer(q.User()); err == nil && answer == "" {
				t.Errorf("%#v has neither an answer nor an error", query)
			}
		}
	})
}
