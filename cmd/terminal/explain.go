package terminal

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/turn"
)

// Explain says who answered a turn and why, and draws its steps as a timed tree.
func Explain(w io.Writer, st Style, r *turn.Record, width int) {
	var head strings.Builder
	fmt.Fprintf(&head, "%s %s\n", st.Faint(fmt.Sprint("turn ", r.Turn)), st.Bold("› "+text.Line(r.Input, 200)))
	if r.Attachments != nil {
		fmt.Fprintln(&head, st.Faint("  "+describeAttachments(r.Attachments)))
	}
	fmt.Fprintln(&head, Label(st, cmp.Or(strings.Join(r.Agents(), ", "), "nobody"), r.Route))
	for _, line := range reasons(r.Route) {
		fmt.Fprintln(&head, "  "+line)
	}
	if r.Status != turn.OK {
		fmt.Fprintln(&head, st.Bad(describeStatus(r)))
	}
	fmt.Fprintf(&head, "%s · %s · cost %s\n", Plural(r.Usage.Calls, "model call"), describeTokens(r.Usage), Cost(r.Usage))
	if r.Usage.WastedCalls > 0 {
		fmt.Fprintf(&head, "%d of those tokens went on a wrong guess\n", r.Usage.WastedTokens)
	}
	fmt.Fprintf(&head, "first token at %s, done at %s\n", Duration(r.FirstTokenMS), Duration(r.TotalMS))
	fmt.Fprint(w, ansi.Wrap(head.String(), width, ""))
	if r.Steps != nil {
		fmt.Fprintf(w, "\n%s\n", st.Faint("  START     TOOK"))
		(&stepTree{w: w, st: st, width: width}).draw(r.Steps, "")
	}
}

func describeStatus(r *turn.Record) string {
	return strings.TrimSuffix(strings.ReplaceAll(string(r.Status), "_", " ")+": "+text.Plain(r.Error), ": ")
}

// reasons say what a label does not.
func reasons(route turn.Route) (lines []string) {
	if route.By == turn.ByLocal || route.By == turn.ByUser {
		lines = append(lines, text.Plain(route.Reason))
	}
	if route.HandedBack != nil {
		lines = append(lines, "handed back by "+text.Plain(strings.Join(route.HandedBack, ", and then by ")))
	}
	var others []string
	for _, s := range route.RunnersUp {
		others = append(others, fmt.Sprintf("%s %.0f%%", s.Agent, 100*s.Confidence))
	}
	if others != nil {
		lines = append(lines, "runners-up: "+strings.Join(others, ", "))
	}
	if route.Team != "" {
		lines = append(lines, "team version: "+text.Plain(text.Head(route.Team, 8)))
	}
	return lines
}

func describeTokens(u turn.Usage) string {
	if u.CachedTokens > 0 {
		return fmt.Sprintf("%d tokens in (%d cached), %d out", u.InputTokens, u.CachedTokens, u.OutputTokens)
	}
	return fmt.Sprintf("%d tokens in, %d out", u.InputTokens, u.OutputTokens)
}

// Cost writes a usage's cost, or that it is unknown.
func Cost(u turn.Usage) string {
	dollars, known := u.Cost()
	if !known {
		return "unknown"
	}
	return Dollars(dollars)
}

// Dollars writes an amount in cents, or to three digits if it is less than a dollar, since a call may cost a thousandth of a cent.
func Dollars(amount float64) string {
	if amount == 0 {
		return "$0"
	}
	decimals := max(2, 2-int(math.Floor(math.Log10(amount))))
	return fmt.Sprintf("$%.*f", decimals, amount)
}

// Duration writes milliseconds in the unit that suits them.
func Duration(ms float64) string {
	switch {
	case ms >= 1000:
		return fmt.Sprintf("%.1f s", ms/1000)
	case ms >= 10:
		return fmt.Sprintf("%.0f ms", ms)
	}
	return fmt.Sprintf("%.1f ms", ms)
}

type stepTree struct {
	w     io.Writer
	st    Style
	width int
	calls int
}

func (t *stepTree) draw(steps []*turn.Step, trunk string) {
	const margin = len("  START     TOOK ")
	for i, s := range steps {
		twig := "├ "
		below := trunk + "│ "
		if i == len(steps)-1 {
			twig = "└ "
			below = trunk + "  "
		}
		start := Duration(s.Start)
		if s.Name == turn.Later {
			start = turn.Later
		}
		title, details := t.describe(s, trunk != "")
		lead := t.st.Faint(fmt.Sprintf("%7s %8s %s", start, Duration(s.MS), trunk+twig))
		for j, line := range append([]string{title}, details...) {
			if t.width > 0 {
				line = ansi.Wrap(line, max(t.width-margin-ansi.StringWidth(below), 20), "")
			}
			for row := range strings.SplitSeq(line, "\n") {
				if j > 0 {
					row = t.st.Faint(row)
				}
				fmt.Fprintln(t.w, lead+row)
				lead = t.st.Faint(strings.Repeat(" ", margin) + below)
			}
		}
		t.draw(s.Steps, below)
	}
}

func (t *stepTree) describe(s *turn.Step, nested bool) (title string, details []string) {
	switch s.Kind {
	case turn.RouteStep:
		title = map[bool]string{true: "local router", false: "routing model"}[s.Name == string(turn.ByLocal)]
	case turn.AgentStep:
		title = t.st.Agent(cmp.Or(s.Agent, s.Name))
		if nested {
			title = Label(t.st, s.Agent, s.Route)
			details = reasons(turn.Route{By: s.Route.By, Reason: s.Route.Reason, RunnersUp: s.Route.RunnersUp})
		}
		if s.HandedBack {
			details = append(details, "handed the message back")
		}
		if s.Sources != nil {
			details = append(details, describeSources(s.Sources))
		}
		if s.Input != nil {
			details = append(details, text.Line(string(s.Input), 200))
		}
	case turn.ModelStep:
		t.calls++
		title = fmt.Sprintf("call %d: %s", t.calls, text.Plain(s.Name))
		details = []string{describeTokens(s.Usage) + "; saw " + describeSeen(s.View)}
		if s.Usage.CostUSD != nil {
			title += ", " + Cost(s.Usage)
		}
	case turn.ToolStep:
		title = describeCall(*s)
		details = []string{"← " + describeResult(*s, 300)}
		if a := s.Approval; a != nil && a.Decision != "" {
			details = append(details, strings.TrimSuffix(fmt.Sprintf("approval: %s, by %s", a.Decision, text.Line(a.By, 40)), ", by "))
		} else if s.Ahead {
			details = append(details, "run before the model had to ask")
		}
		return title, details
	case turn.SummaryStep:
		title = "summary"
		if s.Output != "" {
			title = "summary of the turns up to here"
			details = []string{text.Line(s.Output, 300)}
		}
	}
	if s.Error != "" {
		details = append(details, "error: "+text.Line(s.Error, 300))
	}
	return title, details
}

func describeSeen(v turn.View) string {
	var parts []string
	if v.Summary > 0 {
		parts = append(parts, fmt.Sprint("a summary to turn ", v.Summary))
	}
	if v.From == v.To && v.To > 0 {
		parts = append(parts, fmt.Sprint("turn ", v.To))
	} else if v.To > 0 {
		parts = append(parts, fmt.Sprintf("turns %d to %d", v.From, v.To))
	}
	if v.Clipped != nil {
		parts = append(parts, fmt.Sprint(len(v.Clipped), " of them trimmed"))
	}
	if v.Recalled != nil {
		parts = append(parts, fmt.Sprint(len(v.Recalled), " recalled"))
	}
	seen := cmp.Or(strings.Join(parts, ", "), "no earlier turn")
	if v.Tokens.Material > 0 {
		seen += fmt.Sprintf(", and %d tokens of documents or images", v.Tokens.Material)
	}
	return seen
}
