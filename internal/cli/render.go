package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/turn"
)

// renderer shows the events of turns as they happen.
type renderer struct {
	console
	verbose bool
	// open is set while an answer is, and thought is the unfinished line of reasoning.
	open    bool
	thought string
	// spoken is set once the turn has text, which the next agent's is set apart from.
	spoken bool
	// compacted is set once the user has been told that old turns are out of view.
	compacted bool
}

func (a *app) newRenderer() *renderer {
	return &renderer{console: a.console, verbose: a.settings.verbose}
}

func (r *renderer) show(e turn.Event) {
	st := r.style()
	switch e.Kind {
	case turn.Routed:
		if r.endLine(); r.spoken {
			r.answer("\n")
		}
		r.spoken = false
		r.line(label(st, e.Agent, e.Route))
		for _, reason := range reasons(e.Route) {
			r.detail(reason)
		}
		r.status(e.Agent + " is working")
	case turn.HandedBack:
		r.aside(st.faint("  handed the message back"))
	case turn.Text:
		if piece := text.Plain(e.Text); piece != "" {
			r.think("\n")
			r.answer(piece)
			r.spoken, r.open = true, true
		}
	case turn.Reasoning:
		r.think(e.Text)
		r.status(e.Agent + " is thinking")
	case turn.ToolCalled:
		r.aside(st.faint("  → " + describeCall(e.Step)))
		r.status("running " + e.Step.Name)
	case turn.ToolReturned:
		r.aside(st.faint("  ← " + describeResult(e.Step, map[bool]int{false: 160, true: 2000}[r.verbose])))
		r.status(e.Agent + " is working")
	case turn.Compacted:
		if !r.compacted {
			r.aside(st.faint("  " + describeView(e.Step.View)))
			r.status(e.Agent + " is working")
		}
		r.compacted = true
	case turn.ApprovalNeeded:
		r.aside(describePending(st, *e.Pending))
	case turn.Called:
		r.think("\n")
		r.detail(strings.TrimSuffix(fmt.Sprintf("%s took %s: %s; saw %s: %s", e.Step.Name, duration(e.Step.MS), describeTokens(e.Step.Usage), describeSeen(e.Step.View), e.Step.Error), ": "))
	case turn.Progress:
		r.detail(e.Text)
		r.status(e.Text)
	case turn.Notice:
		r.endLine()
		r.note(e.Text)
	case turn.Done:
		r.endLine()
		r.spoken = false
	}
}

func (r *renderer) aside(line string) {
	r.endLine()
	r.line(line)
}

// detail shows a line under --verbose.
func (r *renderer) detail(line string) {
	if r.verbose {
		r.aside(r.style().faint("  " + text.Plain(line)))
	}
}

// think shows reasoning under --verbose, a line or a long sentence at a time.
func (r *renderer) think(piece string) {
	if r.thought += piece; !strings.Contains(piece, "\n") && (len(r.thought) < 200 || !strings.Contains(piece, ".")) {
		return
	}
	for line := range strings.SplitSeq(r.thought, "\n") {
		if !turn.Blank(line) {
			r.detail("· " + strings.TrimSpace(line))
		}
	}
	r.thought = ""
}

func (r *renderer) endLine() {
	if r.open {
		r.endAnswer()
		r.open = false
	}
}

// label names who answers, and who chose them.
func label(st style, agent string, route turn.Route) string {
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
	return st.agent(agent) + st.faint(text.Plain(why))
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

// printTurns shows stored turns as a chat did, with their tool calls and results.
func printTurns(w io.Writer, st style, records []turn.Record) {
	for _, r := range records {
		if r.Input != "" {
			fmt.Fprintln(w, st.faint(fmt.Sprint(r.Turn)), st.bold("› "+text.Plain(r.Input)))
		}
		steps := handovers(r.Steps)
		for i, a := range r.Answers {
			route := r.Route
			if i < len(steps) && steps[i].Route.By != "" {
				route = steps[i].Route
			} else if i > 0 {
				route = turn.Route{}
			}
			fmt.Fprintln(w, label(st, speaker(a), route))
			turn.Walk(steps[min(i, len(steps)):min(i+1, len(steps))], func(s *turn.Step) {
				if s.Kind == turn.ToolStep {
					fmt.Fprintf(w, "%s\n%s\n", st.faint("  → "+describeCall(*s)), st.faint("  ← "+describeResult(*s, 1000)))
				}
			})
			if a.Text != "" {
				fmt.Fprintln(w, st.markdown(strings.TrimRight(text.Plain(a.Text), "\n")))
			}
			if a.Error != "" && r.Status == turn.OK {
				fmt.Fprintln(w, st.bad("failed: "+text.Plain(a.Error)))
			}
		}
		switch {
		case r.Status != turn.OK && r.Status != "":
			fmt.Fprintln(w, st.bad(describeStatus(&r)))
		case r.FinishReason == turn.Loop:
			fmt.Fprintln(w, st.faint("cut short, because the model kept repeating itself"))
		case r.FinishReason == "length":
			fmt.Fprintln(w, st.faint("cut off by the length limit"))
		}
		fmt.Fprintln(w)
	}
}

// handovers lists the steps that each gave one of a turn's answers.
func handovers(steps []*turn.Step) (leaves []*turn.Step) {
	for _, s := range steps {
		if s.HandedBack {
			continue
		}
		if inner := handovers(s.Steps); inner != nil {
			leaves = append(leaves, inner...)
		} else if s.Kind == turn.AgentStep {
			leaves = append(leaves, s)
		}
	}
	return leaves
}

func speaker(a turn.Answer) string {
	if a.Agent == "" {
		return turn.Assistant
	}
	return a.Agent
}
