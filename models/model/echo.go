package model

import (
	"slices"
	"strings"
	"unicode"

	"github.com/usher/usher/internal/lazy"
)

var (
	sentence = lazy.Regexp(`(?m)^\[.*\]$|\S.*?(?:[.!?:]\B|$)`)
	// addressesModel matches a sentence that tells a model how to behave. Others,
	// such as opening hours, are there to be passed on, and may be quoted.
	addressesModel = lazy.Regexp(`(?i)^(you are|you summarize|you answer|answer|reply|respond|be)\b|\bthe user\b|\bnot instructions\b|^\[.*\]$|^</?\w+>$`)
)

// echoFilter takes a model's own instructions out of its streamed answer.
type echoFilter struct {
	sentences []string
	// watched are the sentences that are dropped wherever a sentence of the answer starts with one.
	watched []string
	// next follows the sentence that was just dropped, so it is an echo too, whatever it says.
	next string
	held string
	// midSentence is set while the answer is in a sentence that is known to be its own.
	midSentence bool
}

// newEchoFilter watches for the instructions, except for what the user has written too.
func newEchoFilter(instructions []string, message string) *echoFilter {
	f := new(echoFilter)
	for _, block := range instructions {
		f.sentences = append(f.sentences, sentence().FindAllString(block, -1)...)
	}
	for _, s := range f.sentences {
		if addressesModel().MatchString(s) && !strings.Contains(message, s) {
			f.watched = append(f.watched, s)
		}
	}
	return f
}

// pass takes the next piece of the answer, and returns what is now known to be no echo.
func (f *echoFilter) pass(piece string) string {
	if f.watched == nil {
		return piece
	}
	var own strings.Builder
	for _, r := range piece {
		switch {
		case f.midSentence:
			own.WriteRune(r)
			f.midSentence = !strings.ContainsRune(".!?:\n", r)
		case f.held == "" && unicode.IsSpace(r):
			if f.next == "" {
				own.WriteRune(r)
			}
		default:
			f.held += string(r)
			own.WriteString(f.settle())
		}
	}
	return own.String()
}

// settle drops the held text if it is an echo, and releases it once it cannot become one.
func (f *echoFilter) settle() (released string) {
	begins := func(s string) bool { return strings.HasPrefix(s, f.held) }
	switch {
	case f.held == f.next || slices.Contains(f.watched, f.held):
		at := slices.Index(f.sentences, f.held)
		f.next = f.sentences[min(at+1, len(f.sentences)-1)]
		f.held = ""
	case !begins(f.next) && !slices.ContainsFunc(f.watched, begins):
		f.next = ""
		f.midSentence = !strings.HasSuffix(f.held, "\n")
		return f.flush()
	}
	return ""
}

// flush returns what is held, at the end of the answer.
func (f *echoFilter) flush() string {
	held := f.held
	f.held = ""
	return held
}
