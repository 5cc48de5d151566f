package model

import (
	"github.com/usher/usher/internal/text"

	"cmp"
	"crypto/rand"
	"slices"
	"strings"
	"unicode"

	"github.com/firebase/genkit/go/ai"
)

const (
	thinkOpen, thinkClose = "<think>", "</think>"
	callOpen, callClose   = "<tool_call>", "</tool_call>"
)

// longOpening is more text than it takes to tell how a reply begins.
const longOpening = 256

// reader sorts a streamed reply into answer, thinking, and calls that were
// printed as text. It holds back only what could still turn out to be no answer.
type reader struct {
	tools  []*ai.ToolDefinition
	stream func(text string, reasoning bool)

	state readerState
	held  string
	// call follows held in the state calling.
	call     strings.Builder
	answer   strings.Builder
	streamed bool

	// mayBeThought is set while the answer so far could still turn out to be reasoning, which retract then takes back.
	mayBeThought bool
	retract      func(text string)
	// reasoned is set once the reply has had reasoning that was marked as such, and closedUnopened if only its end was.
	reasoned, closedUnopened bool
	// unclosed is the text that has been read in the state unopened.
	unclosed strings.Builder

	echo *echoFilter
	// stopped is why the reply must end early, if it must: it repeats itself, or has passed mostBytes.
	stopped                   ai.FinishReason
	bytes, mostBytes          int
	answerLoop, reasoningLoop loopGuard
}

type readerState int

const (
	starting readerState = iota
	thinking
	unopened // in reasoning that had no opening tag
	answering
	calling // all the rest is held
)

func newReader(tools []*ai.ToolDefinition, stream func(string, bool)) *reader {
	if stream == nil {
		stream = func(string, bool) {}
	}
	return &reader{tools: tools, stream: stream, retract: func(string) {}, echo: new(echoFilter)}
}

func (r *reader) read(parts []*ai.Part) {
	for _, p := range parts {
		if p == nil || r.stopped != "" {
			continue
		}
		r.bytes += len(p.Text)
		switch {
		case p.Text == "":
		case r.state == calling && p.IsText(): // in one piece, a long call would be copied again for each chunk
			r.call.WriteString(p.Text)
		case p.IsReasoning():
			r.think(p.Text)
		case p.IsText():
			r.streamed = true
			r.held += p.Text
			for r.advance() {
			}
		}
		if r.mostBytes > 0 && r.bytes > r.mostBytes {
			r.stopped = ai.FinishReasonLength
		}
	}
}

// advance passes on what it can of the held text, and reports whether the state changed.
func (r *reader) advance() bool {
	switch r.state {
	case starting:
		rest := strings.TrimLeftFunc(r.held, unicode.IsSpace)
		switch {
		case strings.HasPrefix(rest, thinkOpen):
			r.held = rest[len(thinkOpen):]
			r.state = thinking
		case strings.HasPrefix(thinkOpen, rest), len(r.tools) > 0 && len(rest) < longOpening && mayBeCall(rest):
			r.held = text.Tail(r.held, len(rest)+longOpening) // blank space without end is not kept
			return false
		case len(r.tools) > 0 && mayBeCall(rest):
			r.state = calling
		default:
			// Blank lines go, and the first line's indentation stays.
			r.held = r.held[strings.LastIndexByte(r.held[:len(r.held)-len(rest)], '\n')+1:]
			r.state = answering
		}
		return true
	case thinking:
		thought, _, found := r.upTo(thinkClose)
		if thought != "" {
			r.think(thought)
		}
		if found {
			r.endThought()
		}
		return found
	case unopened:
		return r.readUnopened()
	case answering:
		return r.readAnswer()
	case calling:
	}
	return false
}

// readAnswer passes on the answer up to any tag, and reports whether there is more to read.
func (r *reader) readAnswer() bool {
	var tags []string
	if len(r.tools) > 0 {
		tags = append(tags, callOpen)
	}
	if r.mayBeThought {
		tags = append(tags, thinkClose)
	}
	said, tag, found := r.upTo(tags...)
	r.say(said)
	switch {
	case tag == callOpen:
		r.state = calling
	case r.held == thinkClose: // what follows the tag tells what it is
		return false
	case tag == thinkClose && r.closesThought():
		r.retractAnswer()
	case tag == thinkClose:
		r.mayBeThought = false
	}
	return found
}

// upTo takes the held text before the first of the tags, or before what may be the beginning of one.
func (r *reader) upTo(tags ...string) (before, tag string, found bool) {
	at := len(r.held)
	last := strings.LastIndexByte(r.held, '<')
	for _, t := range tags {
		whole := strings.Index(r.held, t)
		switch {
		case 0 <= whole && whole <= at:
			at = whole
			tag = t
		case 0 <= last && last < at && strings.HasPrefix(t, r.held[last:]):
			at = last
		}
	}
	before = r.held[:at]
	r.held = r.held[at:]
	return before, tag, tag != ""
}

// endThought drops the closing tag that the held text starts with.
func (r *reader) endThought() {
	r.held = strings.TrimLeft(r.held[len(thinkClose):], " ")
	r.mayBeThought = false
	r.state = starting
}

func (r *reader) think(s string) {
	r.reasoned = true
	r.mayBeThought = false
	r.stream(s, true)
	r.count(s, &r.reasoningLoop)
}

func (r *reader) say(s string) { r.show(r.echo.pass(s)) }

func (r *reader) show(s string) {
	if s != "" {
		r.answer.WriteString(s)
		r.stream(s, false)
		r.count(s, &r.answerLoop)
	}
}

func (r *reader) count(s string, guard *loopGuard) {
	if r.stopped == "" && guard.add(s) {
		r.stopped = FinishLoop
	}
}

// cutShort ends a reply that has been stopped, with the answer so far.
func (r *reader) cutShort() (*Reply, error) {
	switch {
	case r.answer.Len() > 0:
		return &Reply{Message: ai.NewModelTextMessage(r.answer.String()), Text: r.answer.String(), Finish: r.stopped}, nil
	case r.stopped == FinishLoop:
		return nil, &Error{Kind: Blank, Message: "the model's reasoning kept repeating itself; try again, or try another model"}
	}
	return nil, &Error{Message: "the model wrote all that the turn may spend without coming to an answer; --max-turn-tokens sets that limit"}
}

func (r *reader) flush() {
	r.say(r.held)
	r.held = ""
}

// finish settles what is held, now that the reply is whole.
func (r *reader) finish(resp *ai.ModelResponse) (*Reply, error) {
	message := cmp.Or(resp.Message, &ai.Message{})
	parts := slices.DeleteFunc(slices.Clone(message.Content), func(p *ai.Part) bool { return p == nil })
	if !r.streamed { // not every Genkit model streams
		r.read(slices.DeleteFunc(slices.Clone(parts), (*ai.Part).IsReasoning))
	}
	r.held += r.call.String()
	if r.mayBeThought && r.held == thinkClose {
		r.read([]*ai.Part{ai.NewTextPart("\n")})
	}
	if r.state == unopened && resp.FinishReason != ai.FinishReasonLength {
		r.answerUnclosed()
	}
	var printed []*ai.ToolRequest
	if r.state != thinking && r.state != unopened {
		var isCall bool
		printed, isCall = parseCalls(r.held, r.tools)
		if !isCall && (r.answer.Len() > 0 || strings.TrimSpace(r.held) != "") {
			r.flush()
		}
	}
	r.show(r.echo.flush())

	reply := &Reply{Text: r.answer.String(), Finish: resp.FinishReason, Usage: *cmp.Or(resp.Usage, &ai.GenerationUsage{})}
	reply.Message = ai.NewMessage(ai.RoleModel, message.Metadata, r.tidy(parts)...)
	for _, call := range printed {
		reply.Message.Content = append(reply.Message.Content, ai.NewToolRequestPart(call))
	}
	reply.Calls = callsOf(reply.Message)
	switch {
	case reply.Text != "" || len(reply.Calls) > 0:
		return reply, nil
	case reply.Finish == ai.FinishReasonBlocked:
		return nil, &Error{Message: strings.TrimSuffix("the provider refused to answer: "+resp.FinishMessage, ": ")}
	case reply.Finish == ai.FinishReasonLength:
		return nil, &Error{Message: "the length limit was reached before any answer; raise maxOutputTokens or --context-tokens"}
	}
	return nil, ErrBlank()
}

// tidy makes the text parts one, holding only the answer, and drops empty parts.
func (r *reader) tidy(parts []*ai.Part) (tidied []*ai.Part) {
	var answer *ai.Part
	for _, p := range parts {
		switch {
		case !p.IsText():
			tidied = append(tidied, p)
		case r.answer.Len() == 0:
		case answer == nil:
			answer = &ai.Part{Kind: ai.PartText, Text: r.answer.String(), Metadata: p.Metadata}
			tidied = append(tidied, answer)
		case p.Metadata != nil:
			answer.Metadata = p.Metadata
		}
	}
	return tidied
}

// callsOf returns m's calls, and mends them in m so that any provider takes them back.
func callsOf(m *ai.Message) (calls []*ai.ToolRequest) {
	for _, p := range m.Content {
		if !p.IsToolRequest() {
			continue
		}
		stored := p.ToolRequest
		if stored.Ref == "" || slices.ContainsFunc(calls, func(c *ai.ToolRequest) bool { return c.Ref == stored.Ref }) {
			stored.Ref = NewRef()
		}
		call := *stored
		call.Input = arguments(stored.Input)
		calls = append(calls, &call)
		stored.Name = cmp.Or(stored.Name, "unnamed")
		stored.Input = call.Input
		if _, unreadable := call.Input.(string); unreadable {
			stored.Input = map[string]any{}
		}
	}
	return calls
}

// NewRef has nine letters and digits, which is all that Mistral's template accepts.
func NewRef() string { return rand.Text()[:9] }
