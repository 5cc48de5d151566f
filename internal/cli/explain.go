package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
)

// explain says who answered a turn and why, and draws its steps as a timed tree.
func explain(w io.Writer, st style, r *turn.Record, width int) {
	var head strings.Builder
	fmt.Fprintf(&head, "%s %s\n", st.faint(fmt.Sprint("turn ", r.Turn)), st.bold("› "+text.Line(r.Input, 200)))
	fmt.Fprintln(&head, label(st, cmp.Or(strings.Join(r.Agents(), ", "), "nobody"), r.Route))
	for _, line := range reasons(r.Route) {
		fmt.Fprintln(&head, "  "+line)
	}
	if r.Status != turn.OK {
		fmt.Fprintln(&head, st.bad(describeStatus(r)))
	}
	fmt.Fprintf(&head, "%s · %s\n", plural(r.Usage.Calls, "model call"), describeTokens(r.Usage))
	if r.Usage.WastedCalls > 0 {
		fmt.Fprintf(&head, "%d of those tokens went on a wrong guess\n", r.Usage.WastedTokens)
	}
	fmt.Fprintf(&head, "first token at %s, done at %s\n", duration(r.FirstTokenMS), duration(r.TotalMS))
	if fmt.Fprint(w, ansi.Wrap(head.String(), width, "")); r.Steps != nil {
		fmt.Fprintf(w, "\n%s\n", st.faint("  START     TOOK"))
		(&tree{w: w, st: st, width: width}).draw(r.Steps, "")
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
		lines = append(lines, "team version: "+shortID(route.Team))
	}
	return lines
}

func describeTokens(u turn.Usage) string {
	if u.CachedTokens > 0 {
		return fmt.Sprintf("%d tokens in (%d cached), %d out", u.InputTokens, u.CachedTokens, u.OutputTokens)
	}
	return fmt.Sprintf("%d tokens in, %d out", u.InputTokens, u.OutputTokens)
}

func duration(ms float64) string {
	switch {
	case ms >= 1000:
		return fmt.Sprintf("%.1f s", ms/1000)
	case ms >= 10:
		return fmt.Sprintf("%.0f ms", ms)
	}
	return fmt.Sprintf("%.1f ms", ms)
}

type tree struct {
	w     io.Writer
	st    style
	width int
	calls int
}

func (t *tree) draw(steps []*turn.Step, trunk string) {
	const margin = len("  START     TOOK ")
	for i, s := range steps {
		twig, below := "├ ", trunk+"│ "
		if i == len(steps)-1 {
			twig, below = "└ ", trunk+"  "
		}
		start := duration(s.Start)
		if s.Name == turn.Later {
			start = turn.Later
		}
		title, details := t.describe(s, trunk != "")
		lead := t.st.faint(fmt.Sprintf("%7s %8s %s", start, duration(s.MS), trunk+twig))
		for j, line := range append([]string{title}, details...) {
			if t.width > 0 {
				line = ansi.Wrap(line, max(t.width-margin-ansi.StringWidth(below), 20), "")
			}
			for row := range strings.SplitSeq(line, "\n") {
				if j > 0 {
					row = t.st.faint(row)
				}
				fmt.Fprintln(t.w, lead+row)
				lead = t.st.faint(strings.Repeat(" ", margin) + below)
			}
		}
		t.draw(s.Steps, below)
	}
}

func (t *tree) describe(s *turn.Step, nested bool) (title string, details []string) {
	switch s.Kind {
	case turn.RouteStep:
		title = map[bool]string{true: "local router", false: "routing model"}[s.Name == string(turn.ByLocal)]
	case turn.AgentStep:
		if title = t.st.agent(cmp.Or(s.Agent, s.Name)); nested {
			title, details = label(t.st, s.Agent, s.Route), reasons(turn.Route{By: s.Route.By, Reason: s.Route.Reason, RunnersUp: s.Route.RunnersUp})
		}
		if s.HandedBack {
			details = append(details, "handed the message back")
		}
		if s.Input != nil {
			details = append(details, text.Line(string(s.Input), 200))
		}
	case turn.ModelStep:
		t.calls++
		title, details = fmt.Sprintf("call %d: %s", t.calls, text.Plain(s.Name)), []string{describeTokens(s.Usage) + "; saw " + describeSeen(s.View)}
	case turn.ToolStep:
		title, details = describeCall(*s), []string{"← " + describeResult(*s, 300)}
		if a := s.Approval; a != nil && a.Decision != "" {
			details = append(details, strings.TrimSuffix(fmt.Sprintf("approval: %s, by %s", a.Decision, text.Line(a.By, 40)), ", by "))
		} else if s.Ahead {
			details = append(details, "run before the model had to ask")
		}
		return title, details
	case turn.SummaryStep:
		if title = "summary"; s.Output != "" {
			title, details = "summary of the turns up to here", []string{text.Line(s.Output, 300)}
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
	return cmp.Or(strings.Join(parts, ", "), "no earlier turn")
}

// latest returns the chat's last turn.
func (c *chat) latest(ctx context.Context) (*turn.Record, error) {
	if n := len(c.unstored); n > 0 {
		return &c.unstored[n-1], nil
	}
	if c.store != nil && c.session.ID != "" {
		if r, err := c.store.Head(ctx, c.session.ID); !errors.Is(err, store.ErrNotFound) {
			return r, err
		}
	}
	return nil, errors.New("nothing has been said yet")
}

func (c *chat) who(ctx context.Context, w io.Writer, _ string) error {
	r, err := c.latest(ctx)
	if err != nil {
		return err
	}
	st := c.console.style()
	if r.Answers == nil {
		fmt.Fprintln(w, "Nobody answered.")
	}
	for _, name := range r.Agents() {
		fmt.Fprintln(w, label(st, name, r.Route))
		if a, err := c.supervisor.Team().Agent(name); err == nil {
			fmt.Fprintln(w, ansi.Wrap(text.Line(a.Description, 300), widthOf(c.out), ""))
		}
	}
	return nil
}

func (c *chat) why(ctx context.Context, w io.Writer, _ string) error {
	r, err := c.latest(ctx)
	if err == nil {
		explain(w, c.console.style(), r, widthOf(c.out))
	}
	return err
}
