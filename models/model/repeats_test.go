package model

import (
	"fmt"
	"strings"
	"testing"
)

// loopsAfter streams a text in small pieces, and returns how many bytes pass before it is taken for a loop, or 0.
func loopsAfter(prompt, text string) int {
	g := loopGuard{prompt: prompt, userText: prompt}
	for at := 0; at < len(text); at += 5 {
		if g.add(text[at:min(at+5, len(text))]) {
			return at
		}
	}
	return 0
}

func lines(n int, line func(i int) string) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(line(i+1) + "\n")
	}
	return all.String()
}

func TestLoopsAreCaughtEarly(t *testing.T) {
	paragraph := lines(12, func(i int) string { return fmt.Sprintf("Point %c is a different point from the others.", 'a'+i) })
	for name, c := range map[string]struct {
		text   string
		within int
	}{
		"a sentence":      {"Well. " + strings.Repeat("I am here to help. ", 500), 500},
		"a word":          {strings.Repeat("very ", 2000), 500},
		"a numbered list": {lines(300, func(i int) string { return fmt.Sprintf("%d. Check the cable again.", i) }), 700},
		"a paragraph":     {strings.Repeat(paragraph, 30), 6 * len(paragraph)},
		"Chinese":         {strings.Repeat("我很高兴帮助你。", 500), 500},
		"a sign":          {strings.Repeat("!", 20000), 4200},
	} {
		if got := loopsAfter("I need help with 2027 and its 365 days.", c.text); got == 0 || got > c.within {
			t.Errorf("%s: cut after %d bytes, want within %d", name, got, c.within)
		}
	}
}

func TestRepeatsThatAreMeantGoOn(t *testing.T) {
	chorus := strings.Repeat("Row your boat gently down the stream\n", 40)
	for prompt, text := range map[string]string{
		"Write 'I will not be late' 200 times": lines(200, func(i int) string { return fmt.Sprintf("%d. I will not be late", i) }),
		"Count to 2000":                        lines(2000, func(i int) string { return fmt.Sprint(i) }),
		"The seven times table":                lines(200, func(i int) string { return fmt.Sprintf("7 times %d equals %d", i, 7*i) }),
		"An empty 20 by 20 grid":               strings.Repeat("["+strings.Repeat("0, ", 20)+"],\n", 20),
		"Fix the typos:\n" + chorus:            chorus,
	} {
		if got := loopsAfter(prompt, text); got != 0 {
			t.Errorf("%.30q was cut after %d bytes", prompt, got)
		}
	}
	if loopsAfter("Say hello 100 times", strings.Repeat("hello ", 5000)) == 0 {
		t.Error("repeats far beyond those asked for were not cut")
	}
}

func TestEchoesAreTakenOutAtEverySplit(t *testing.T) {
	instructions := []string{"You are the shop's assistant. Keep it short. We open at 9. Answer in English.", "[Your part: the refund]"}
	for answer, want := range map[string]string{
		"You are the shop's assistant. Keep it short. Hello!": "Hello!",
		"Hello! Answer in English. How are you?":              "Hello! How are you?",
		"[Your part: the refund]\nIt is on its way.":          "It is on its way.",
		"We open at 9.":                    "We open at 9.",
		"You are the first today. Come in": "You are the first today. Come in",
		"You are":                          "You are",
	} {
		for at := range len(answer) + 1 {
			f := newEchoFilter(instructions, "hi")
			if got := f.pass(answer[:at]) + f.pass(answer[at:]) + f.flush(); got != want {
				t.Fatalf("%q split at %d: %q, want %q", answer, at, got, want)
			}
		}
	}
	if got := newEchoFilter(instructions, "Proofread: Answer in English.").pass("Answer in English."); got == "" {
		t.Error("the user's own sentence was taken for an echo")
	}
}
