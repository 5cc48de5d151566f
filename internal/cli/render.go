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
	// midLine is set while an answer's last line is open.
	midLine bool
	// spoken is set once the turn has text, which the next agent's is set apart from.
	spoken bool
	// compacted is set once the user has been told that old turns are out of view.
	compacted bool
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
		r.status(e.Agent + " is working")
	case turn.Text:
		if piece := text.Plain(e.Text); piece != "" {
			r.answer(piece)
			r.spoken, r.midLine = true, !strings.HasSuffix(piece, "\n")
		}
	case turn.Reasoning:
		r.status(e.Agent + " is thinking")
	case turn.ToolCalled:
		r.aside(st.faint("  → " + describeCall(e.Step)))
		r.status("running " + e.Step.Name)
	case turn.ToolReturned:
		r.aside(st.faint("  ← " + describeResult(e.Step, 160)))
		r.status(e.Agent + " is working")
	case turn.Compacted:
		if !r.compacted {
			r.aside(st.faint("  " + describeView(e.Step.View)))
			r.status(e.Agent + " is working")
		}
		r.compacted = true
	case turn.Progress:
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

func (r *renderer) endLine() {
	if r.midLine {
		r.answer("\n")
		r.midLine = false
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
	if step.Error != "" {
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
		steps := slices.DeleteFunc(slices.Clone(r.Steps), func(s *turn.Step) bool { return s.Kind != turn.AgentStep })
		for i, a := range r.Answers {
			route := r.Route
			if i > 0 {
				route = turn.Route{}
			}
			fmt.Fprintln(w, label(st, speaker(a), route))
			turn.Walk(steps[min(i, len(steps)):min(i+1, len(steps))], func(s *turn.Step) {
				if s.Kind == turn.ToolStep {
					fmt.Fprintf(w, "%s\n%s\n", st.faint("  → "+describeCall(*s)), st.faint("  ← "+describeResult(*s, 1000)))
				}
			})
			if a.Text != "" {
				fmt.Fprintln(w, strings.TrimRight(text.Plain(a.Text), "\n"))
			}
			if a.Error != "" && r.Status == turn.OK {
				fmt.Fprintln(w, st.bad("failed: "+text.Plain(a.Error)))
			}
		}
		switch {
		case r.Status != turn.OK && r.Status != "":
			fmt.Fprintln(w, st.bad(strings.TrimSuffix(string(r.Status)+": "+text.Plain(r.Error), ": ")))
		case r.FinishReason == "length":
			fmt.Fprintln(w, st.faint("cut off by the length limit"))
		}
		fmt.Fprintln(w)
	}
}

func speaker(a turn.Answer) string {
	if a.Agent == "" {
		return turn.Assistant
	}
	return a.Agent
}
