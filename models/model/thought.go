package model

import (
	"strings"
	"unicode"
)

// A chat template may open <think> itself, so that a reply has only the closing tag. That shows
// only once the reasoning has passed for the answer. So the first such answer is taken back,
// and the model's later replies are read as reasoning until the tag.

// expectsThought reports whether the model's replies are to be read as starting in its reasoning.
func (m *Model) expectsThought() bool {
	return m.Quirks.has(startsInThought) || m.Server.MayStartInThought && !m.Quirks.has(startsInAnswer)
}

// learnStart remembers where a whole reply has started. One that was asked not to reason tells nothing of the others.
func (m *Model) learnStart(r *reader, s Settings) {
	switch {
	case r.closedUnopened:
		m.Quirks.add(startsInThought, "")
	case m.expectsThought() && !s.Reasoning.Off():
		m.Quirks.remove(startsInThought)
		m.Quirks.add(startsInAnswer, "")
	}
}

// readUnopened passes on the text of a reply that is expected to start in thought, and reports whether the state changed.
// The text is kept too, since it is the answer if no tag ever comes.
func (r *reader) readUnopened() bool {
	if r.unclosed.Len() == 0 {
		rest := strings.TrimLeftFunc(r.held, unicode.IsSpace)
		switch {
		case r.reasoned || strings.HasPrefix(rest, thinkOpen): // the server marks the reasoning after all
			r.state = starting
			return true
		case strings.HasPrefix(thinkOpen, rest):
			return false
		}
	}
	thought, _, found := r.upTo(thinkClose)
	r.unclosed.WriteString(thought)
	if thought != "" {
		r.think(thought)
	}
	if found {
		r.closedUnopened = true
		r.endThought()
	}
	return found
}

// answerUnclosed reads a reply that was taken for reasoning as the answer, now that it has ended with no tag.
func (r *reader) answerUnclosed() {
	r.held = r.unclosed.String() + r.held
	r.state = starting
	for r.advance() {
	}
}

// closesThought reports whether the tag that the held text starts with ends reasoning, and is not being talked about.
func (r *reader) closesThought() bool {
	said := r.answer.String()
	inCode := strings.Count(said, "`")%2 == 1
	next := r.held[len(thinkClose):][:1]
	inSentence := strings.TrimRight(said, ` "'(`) != said && strings.ContainsAny(next, ` "').,;:`)
	return !inCode && !inSentence && !strings.Contains(said, thinkOpen)
}

// retractAnswer takes back what has been shown, which was the model's reasoning.
func (r *reader) retractAnswer() {
	r.echo.flush()
	if r.answer.Len() > 0 {
		r.retract(r.answer.String())
	}
	r.answer.Reset()
	r.closedUnopened = true
	r.endThought()
}
