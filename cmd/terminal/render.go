package terminal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/agents"
)

// Renderer shows the events of turns as they happen.
type Renderer struct {
	Console
	verbose bool
	// open is set while an answer is, and thought is the unfinished line of reasoning.
	open    bool
	thought string
	// spoken is set once the turn has text, which the next agent's is set apart from.
	spoken bool
	// Compacted is set once the user has been told that old turns are out of view.
	Compacted bool
	// SkipsReplies is for a chat, which shows a person's replies as they come. RepliesAside keeps them out of the answers.
	SkipsReplies, RepliesAside bool
}

// NewRenderer returns a renderer that, if verbose, also shows reasoning and every step.
func NewRenderer(c Console, verbose bool) *Renderer {
	return &Renderer{Console: c, verbose: verbose}
}

// Show shows one event.
func (r *Renderer) Show(e turn.Event) {
	st := r.Style()
	switch e.Kind {
	case turn.Routed:
		r.endLine()
		if r.spoken {
			r.answer("\n")
		}
		r.spoken = false
		r.Line(Label(st, e.Agent, e.Route))
		for _, reason := range reasons(e.Route) {
			r.detail(reason)
		}
		r.Status(e.Agent + " is working")
	case turn.Replied:
		if !r.SkipsReplies {
			r.ShowReply(e.Agent, e.Text, false)
		}
	case turn.PassedOn:
		r.Line(st.Faint(turn.PassedOnNotice))
	case turn.HandedBack:
		r.aside(st.Faint("  handed the message back"))
	case turn.Text:
		r.showText(e)
	case turn.Sourced:
		r.aside(st.Faint("  " + describeSources(e.Sources)))
	case turn.Retracted:
		r.endLine()
		r.Note("that was the model's reasoning, which its server did not mark; it is not kept, and will be told apart from now on")
	case turn.Reasoning:
		r.think(e.Text)
		r.Status(e.Agent + " is thinking")
	case turn.ToolCalled:
		r.aside(st.Faint("  → " + describeCall(e.Step)))
		r.Status("running " + e.Step.Name)
	case turn.ToolReturned:
		r.aside(st.Faint("  ← " + describeResult(e.Step, map[bool]int{false: 160, true: 2000}[r.verbose])))
		r.Status(e.Agent + " is working")
	case turn.Compacted:
		if !r.Compacted {
			r.aside(st.Faint("  " + describeView(e.Step.View)))
			r.Status(e.Agent + " is working")
		}
		r.Compacted = true
	case turn.ApprovalNeeded:
		r.aside(DescribePending(st, *e.Pending))
	case turn.Called:
		r.think("\n")
		r.detail(strings.TrimSuffix(fmt.Sprintf("%s took %s: %s; saw %s: %s", e.Step.Name, Duration(e.Step.MS), describeTokens(e.Step.Usage), describeSeen(e.Step.View), e.Step.Error), ": "))
	case turn.Progress:
		r.detail(e.Text)
		r.Status(e.Text)
	case turn.Notice, turn.Skipped:
		r.endLine()
		r.Note(e.Text)
	case turn.Done:
		r.endLine()
		r.spoken = false
	}
}

const releasedNotice = "The team has the conversation again."

func personLabel(st Style, agent string) string {
	return st.Agent(agent) + st.Faint(" · written by a person")
}

// ShowReply shows what a person has written, and whether they have given the session back.
func (r *Renderer) ShowReply(agent, said string, released bool) {
	st := r.Style()
	if said != "" {
		r.Line(personLabel(st, agent))
		if r.RepliesAside {
			r.Line(text.Plain(said))
		} else {
			r.answer(text.Plain(said))
			r.endAnswer()
		}
	}
	if released {
		r.Line(st.Faint(releasedNotice))
	}
}

func (r *Renderer) showText(e turn.Event) {
	piece := text.Plain(e.Text)
	if piece == "" {
		return
	}
	r.think("\n")
	r.spoken = true
	if e.JSON {
		r.verbatim(piece)
		return
	}
	r.answer(piece)
	r.open = true
}

func (r *Renderer) aside(line string) {
	r.endLine()
	r.Line(line)
}

// detail shows a line under --verbose.
func (r *Renderer) detail(line string) {
	if r.verbose {
		r.aside(r.Style().Faint("  " + text.Plain(line)))
	}
}

// think shows reasoning under --verbose, a line or a long sentence at a time.
func (r *Renderer) think(piece string) {
	r.thought += piece
	if !strings.Contains(piece, "\n") && (len(r.thought) < 200 || !strings.Contains(piece, ".")) {
		return
	}
	for line := range strings.SplitSeq(r.thought, "\n") {
		if !text.Blank(line) {
			r.detail("· " + strings.TrimSpace(line))
		}
	}
	r.thought = ""
}

func (r *Renderer) endLine() {
	if r.open {
		r.endAnswer()
		r.open = false
	}
}

// Label names who answers, and who chose them.
func Label(st Style, agent string, route turn.Route) string {
	why := ""
	switch route.By {
	case turn.ByLocal:
		why = fmt.Sprintf(" · local router, %.0f%%", route.Confidence*100)
	case turn.ByModel:
		why = " · " + route.Reason
	case turn.ByFallback:
		why = " · fallback: " + route.Reason
	case turn.ByUser:
		if route.Corrected {
			why = " · your correction"
		}
	}
	return st.Agent(agent) + st.Faint(text.Plain(why))
}

func describeCall(step turn.Step) string {
	var fields map[string]json.RawMessage
	arguments := string(step.Input)
	if json.Unmarshal(step.Input, &fields) == nil {
		var pairs []string
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			pairs = append(pairs, name+": "+string(fields[name]))
		}
		arguments = strings.Join(pairs, ", ")
	}
	return text.Line(step.Name, 64) + "(" + text.Line(arguments, 160) + ")"
}

func describeResult(step turn.Step, width int) string {
	if step.Waiting {
		return "awaiting approval"
	} else if step.Error != "" {
		return "error: " + text.Line(step.Error, width)
	}
	return text.Line(step.Output, width)
}

func describeView(v turn.View) string {
	switch {
	case v.From == 0:
		return "earlier turns do not fit beside this message"
	case v.Summary >= v.From-1:
		return fmt.Sprintf("turns before %d now reach the model as a summary", v.From)
	}
	return fmt.Sprintf("turns before %d no longer fit the model's view; the session keeps them", v.From)
}

// PrintTurns shows stored turns as a chat did, with their tool calls and results.
func PrintTurns(w io.Writer, st Style, records []turn.Record) {
	for _, r := range records {
		if r.Input != "" {
			fmt.Fprintln(w, st.Faint(fmt.Sprint(r.Turn)), st.Bold("› "+text.Plain(r.Input)))
		}
		if r.Attachments != nil {
			fmt.Fprintln(w, st.Faint("  "+describeAttachments(r.Attachments)))
		}
		steps := turn.Answering(r.Steps)
		for i, a := range r.Answers {
			route := r.Route
			if i < len(steps) && steps[i].Route.By != "" {
				route = steps[i].Route
			} else if i > 0 {
				route = turn.Route{}
			}
			if r.Operator != "" {
				fmt.Fprintln(w, personLabel(st, a.Agent))
			} else {
				fmt.Fprintln(w, Label(st, Speaker(a), route))
			}
			turn.Walk(steps[min(i, len(steps)):min(i+1, len(steps))], func(s *turn.Step) {
				if s.Kind == turn.ToolStep {
					fmt.Fprintf(w, "%s\n%s\n", st.Faint("  → "+describeCall(*s)), st.Faint("  ← "+describeResult(*s, 1000)))
				}
			})
			if a.Text != "" && r.Output != nil {
				fmt.Fprintln(w, text.Plain(a.Text))
			} else if a.Text != "" {
				fmt.Fprintln(w, st.markdown(strings.TrimRight(text.Plain(a.Text), "\n")))
			}
			if i < len(steps) && steps[i].Sources != nil {
				fmt.Fprintln(w, st.Faint("  "+describeSources(steps[i].Sources)))
			}
			if a.Error != "" && r.Status == turn.OK {
				fmt.Fprintln(w, st.Bad("failed: "+text.Plain(a.Error)))
			}
		}
		printEnding(w, st, &r)
		fmt.Fprintln(w)
	}
}

// printEnding says how a stored turn has ended, unless that was in the usual way.
func printEnding(w io.Writer, st Style, r *turn.Record) {
	switch {
	case r.Operator != "" && r.Status == turn.OK:
		fmt.Fprintln(w, st.Faint(releasedNotice))
	case r.Operator != "":
	case r.Status == turn.HandedOff:
		fmt.Fprintln(w, st.Faint("passed on to a person"))
	case r.Status != turn.OK && r.Status != "":
		fmt.Fprintln(w, st.Bad(describeStatus(r)))
	case r.FinishReason == turn.Loop:
		fmt.Fprintln(w, st.Faint("cut short, because the model kept repeating itself"))
	case r.FinishReason == "length":
		fmt.Fprintln(w, st.Faint("cut off by the length limit"))
	}
}

// Speaker names who gave an answer.
func Speaker(a turn.Answer) string {
	if a.Agent == "" {
		return agents.Assistant
	}
	return a.Agent
}

// DescribePending shows all of what would run: nothing here is cut short.
func DescribePending(st Style, p turn.Pending) string {
	head := fmt.Sprintf("%s %s asks to run %s %s", st.warn("?"), st.Agent(p.Agent), st.Bold(text.Plain(p.Tool)), st.Faint("(call "+ShortID(p.ID)+")"))
	var arguments bytes.Buffer
	var value any
	decoder := json.NewDecoder(bytes.NewReader(p.Input))
	encoder := json.NewEncoder(&arguments)
	decoder.UseNumber()
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = errors.Join(decoder.Decode(&value), encoder.Encode(value)) // we wrote it
	lines := []string{head}
	for line := range strings.SplitSeq(strings.TrimRight(text.Plain(cmp.Or(p.Diff, arguments.String())), "\n"), "\n") {
		switch {
		case p.Diff != "" && strings.HasPrefix(line, "+"):
			line = st.good(line)
		case p.Diff != "" && strings.HasPrefix(line, "-"):
			line = st.Bad(line)
		}
		lines = append(lines, "  "+line)
	}
	return strings.Join(lines, "\n")
}
