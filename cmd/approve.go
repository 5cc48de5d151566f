package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/cmd/terminal"
)

func (a *app) approveCommand() *cobra.Command {
	var always bool
	cmd := command("approve SESSION [CALL]", "Run a paused turn's pending calls, or one of them, and go on", cobra.RangeArgs(1, 2), func(ctx context.Context, args []string) error {
		if always {
			return a.decide(ctx, args, turn.Verdict{Decision: turn.Always})
		}
		return a.decide(ctx, args, turn.Verdict{Decision: turn.Yes})
	})
	cmd.Flags().BoolVar(&always, "always", false, "also approve these tools for the rest of the session, unless they are for operators")
	return a.takesSession(cmd)
}

func (a *app) denyCommand() *cobra.Command {
	v := turn.Verdict{Decision: turn.No}
	cmd := command("deny SESSION [CALL]", "Refuse a paused turn's pending calls, or one of them, and go on", cobra.RangeArgs(1, 2),
		func(ctx context.Context, args []string) error { return a.decide(ctx, args, v) })
	cmd.Flags().StringVar(&v.Reason, "reason", "", "what to tell the agent")
	return a.takesSession(cmd)
}

func (a *app) decide(ctx context.Context, args []string, v turn.Verdict) error {
	if slices.Contains(args, "") { // an unset shell variable must not approve whatever is latest
		return usagef("an ID is empty")
	}
	a.settings.session = args[0]
	a.settings.resume = false
	v.Call = strings.Join(args[1:], "")
	s, session, err := a.openSupervisor(ctx)
	if err != nil {
		return err
	}
	return a.takeOne(ctx, s, session, supervisor.Message{Verdicts: []turn.Verdict{v}})
}

// verdictIn reads an entry as the answer to the question that is open. Only one that was typed after the question counts.
func (c *chat) verdictIn(e terminal.Entry) ([]turn.Verdict, bool) {
	decision, ok := map[string]turn.Decision{
		"y": turn.Yes, "yes": turn.Yes, "n": turn.No, "no": turn.No, "a": turn.Always, "always": turn.Always,
	}[strings.ToLower(strings.TrimSpace(text.Head(e.Text, 16)))]
	if !ok || len(c.pending) == 0 || e.Pasted || !e.Begun.After(c.asked) {
		return nil, false
	}
	return []turn.Verdict{{Call: c.pending[0].ID, Decision: decision}}, true
}

// askAbout opens the question about the first of the pending calls.
func (c *chat) askAbout(pending []turn.Pending) {
	c.pending = pending
	c.asked = time.Now()
	switch {
	case len(pending) == 0 || c.settings.json:
	case c.interactive:
		choices := " y: yes, n: no"
		if !pending[0].Operator {
			choices += ", a: always in this session"
		}
		c.console.Line(c.console.Style().Bold(fmt.Sprintf("Run %s (call %s)?", text.Plain(pending[0].Tool), terminal.ShortID(pending[0].ID))) + choices)
	default:
		c.console.Note("/approve or /deny goes on; any other message denies")
	}
}

// recallPending finds out whether the session's last turn is paused, and shows its calls.
func (c *chat) recallPending(ctx context.Context) error {
	c.pending = nil
	if c.store == nil || c.session.ID == "" || c.settings.json {
		return nil
	}
	last, err := c.store.Head(ctx, c.session.ID)
	if errors.Is(err, turn.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	for _, p := range last.Pending {
		c.console.Line(terminal.DescribePending(c.console.Style(), p))
	}
	c.askAbout(last.Pending)
	return nil
}

func (c *chat) verdict(decision turn.Decision) func(context.Context, io.Writer, string) error {
	return func(ctx context.Context, _ io.Writer, call string) error {
		if c.session.ID == "" {
			return turn.ErrNothingPending
		}
		return c.say(ctx, supervisor.Message{Verdicts: []turn.Verdict{{Call: call, Decision: decision}}})
	}
}
