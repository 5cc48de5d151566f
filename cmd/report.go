package cmd

import (
	"fmt"
	"io"
	"strings"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/routing/eval"

	"github.com/usher/usher/cmd/terminal"
)

// mostListed bounds a list of cases on the screen. JSON has them all.
const mostListed = 40

func percent(s eval.Share) string {
	if s.Of == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", 100*s.Rate())
}

func ofAll(s eval.Share) string { return fmt.Sprintf("%s (%d of %d)", percent(s), s.Right, s.Of) }

// judgement says what a comparison shows.
func judgement(c eval.Comparison) string {
	counts := fmt.Sprintf("%d fixed and %d broken", c.Fixed, c.Broken)
	switch {
	case c.Noise():
		return fmt.Sprintf("%s: the difference is within noise (p = %.2g)", counts, c.Chance())
	case c.Fixed > c.Broken:
		return fmt.Sprintf("%s: a real gain (p = %.2g)", counts, c.Chance())
	}
	return fmt.Sprintf("%s: a real loss (p = %.2g)", counts, c.Chance())
}

func printEvaluation(out io.Writer, e evaluation) error {
	return terminal.Table(out, func(w io.Writer) {
		printTotals(w, e.Report)
		fmt.Fprintln(w, "\nAgent\tCases\tPrecision\tRecall")
		for _, a := range e.Agents {
			fmt.Fprintf(w, "%s\t%d\t%s\t%s\n", a.Agent, a.Recall.Of, percent(a.Precision), percent(a.Recall))
		}
		printConfusion(w, e.Report)
		var misroutes []string
		for _, r := range e.Results {
			if !r.Right {
				misroutes = append(misroutes, describeResultOf(r, fmt.Sprintf("%s → %s\t%s", strings.Join(r.Expected, "+"), strings.Join(r.Agents, "+"), r.By)))
			}
		}
		printList(w, "Misroutes, expected → chosen", misroutes)
		if e.Against != nil {
			printRivalry(w, e)
		}
	})
}

func printTotals(w io.Writer, r eval.Report) {
	fmt.Fprintf(w, "Accuracy\t%s; 95%% interval %.1f%% to %.1f%%\n", ofAll(r.All()), 100*r.Interval[0], 100*r.Interval[1])
	if r.Trained > 0 {
		fmt.Fprintf(w, "Unseen\t%s; the other %d are also training examples, and each was routed without itself\n", ofAll(r.Unseen), r.Trained)
	}
	if r.FollowUps.Of+r.Switches.Of > 0 {
		fmt.Fprintf(w, "Follow-ups\t%s\nTopic switches\t%s\n", ofAll(r.FollowUps), ofAll(r.Switches))
	}
	fmt.Fprintf(w, "Local router\tsure of %s, and right on %s of those\n", ofAll(r.Coverage), percent(r.Precision))
	if m := r.Model; m.After.Of > 0 {
		fmt.Fprintf(w, "Routing model\tright on %s, where the local router gets %s\n", ofAll(m.After), percent(m.Before))
		if m.Broken > m.Fixed {
			fmt.Fprintf(w, "\tthe model routes worse than the local router (p = %.2g); usher tune would trust it less\n", m.Chance())
		}
	}
	fmt.Fprintf(w, "Cost\t%s: %s, %d tokens in and %d out; %d from the cache\n", terminal.Cost(r.Usage), terminal.Plural(r.Usage.Calls, "model call"), r.Usage.InputTokens, r.Usage.OutputTokens, r.Cached)
}

// printConfusion numbers the columns, since a row of names would not fit.
func printConfusion(w io.Writer, r eval.Report) {
	fmt.Fprint(w, "\nExpected ↓, chosen →")
	for i := range r.Agents {
		fmt.Fprintf(w, "\t%d", i+1)
	}
	for i, expected := range r.Agents {
		fmt.Fprintf(w, "\n%d %s", i+1, expected.Agent)
		for _, chosen := range r.Agents {
			cell := "·"
			if n := r.Confusion[expected.Agent][chosen.Agent]; n > 0 {
				cell = fmt.Sprint(n)
			}
			fmt.Fprint(w, "\t"+cell)
		}
	}
	fmt.Fprintln(w)
}

func describeResultOf(r eval.Result, what string) string {
	return fmt.Sprintf("%s\t%s\t%s", text.Line(r.Source, 40), what, text.Line(r.Input, 60))
}

func printList(w io.Writer, heading string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(w, "\n%s:\n  %s\n", heading, strings.Join(lines[:min(len(lines), mostListed)], "\n  "))
	}
	if len(lines) > mostListed {
		fmt.Fprintf(w, "  and %d more, which --json lists\n", len(lines)-mostListed)
	}
}

func printRivalry(w io.Writer, e evaluation) {
	fmt.Fprintf(w, "\nAgainst %s, which gets %s:\n  %s\n", text.Plain(e.Against.Team), ofAll(e.Against.Before), judgement(e.Against.Comparison))
	var moved []string
	for i, ours := range e.Results {
		if theirs := e.Against.Results[i]; ours.Right != theirs.Right {
			outcome := map[bool]string{true: "fixed", false: "broken"}[ours.Right]
			moved = append(moved, describeResultOf(ours, fmt.Sprintf("%s\t%s → %s", outcome, strings.Join(theirs.Agents, "+"), strings.Join(ours.Agents, "+"))))
		}
	}
	printList(w, "Cases that differ, theirs → ours", moved)
}
