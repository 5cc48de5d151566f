package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/cmd/terminal"

	"github.com/usher/usher/agents"
)

type inspectOptions struct {
	prompt        bool
	call          int
	route, status string
}

func (a *app) inspectCommand() *cobra.Command {
	var o inspectOptions
	cmd := command("inspect [SESSION [TURN]]", "Show who answered and why, and what each model call saw and cost", cobra.MaximumNArgs(2),
		func(ctx context.Context, args []string) error { return a.inspect(ctx, append(args, "", ""), o) })
	cmd.Long = "List a session's turns (default the latest session), or draw one turn as a timed tree. --agent, --route and --status narrow the list."
	cmd.Example = "  usher inspect\n  usher inspect 3f2a --route model\n  usher inspect 3f2a 7\n  usher inspect 3f2a 7 --prompt --call 2"
	f := cmd.Flags()
	f.BoolVar(&o.prompt, "prompt", false, "show the requests of the turn's model calls (default the last turn)")
	f.IntVar(&o.call, "call", 0, "show only the request of the call with this `number`")
	f.StringVar(&o.route, "route", "", "list only turns routed by user, local, model or fallback")
	f.StringVar(&o.status, "status", "", "list only turns that are ok, failed, cancelled, awaiting_approval or handed_off")
	return a.takesSession(cmd)
}

func (a *app) inspect(ctx context.Context, args []string, o inspectOptions) error {
	session, err := a.sessionNamed(ctx, cmp.Or(args[0], a.settings.session))
	if err != nil {
		return err
	}
	o.prompt = o.prompt || o.call != 0
	if args[1] == "" && !o.prompt {
		return a.listTurns(ctx, session, o)
	}
	n, err := strconv.ParseInt(cmp.Or(args[1], fmt.Sprint(session.Turns)), 10, 32)
	if err != nil {
		return usagef("%q is not a turn's number", args[1])
	}
	r, err := a.store.Explained(ctx, session.ID, int(n))
	switch {
	case errors.Is(err, turn.ErrNotFound):
		return usagef("%w: the session has %d", err, session.Turns)
	case err != nil:
		return err
	case o.prompt:
		return a.showRequests(ctx, r, o.call)
	case a.settings.json:
		return jsonvalue.WriteLines(a.out, r)
	}
	terminal.Explain(a.out, terminal.StyleFor(a.out.File), r, terminal.WidthOf(a.out.File))
	return nil
}

func (a *app) listTurns(ctx context.Context, session store.Session, o inspectOptions) error {
	agent := strings.ToLower(a.settings.agent)
	by := turn.Decider(strings.ToLower(o.route))
	status := turn.Status(strings.ToLower(o.status))
	if !slices.Contains([]turn.Decider{"", turn.ByUser, turn.ByLocal, turn.ByModel, turn.ByFallback}, by) {
		return usagef("--route is %q; want user, local, model or fallback", o.route)
	}
	if !slices.Contains([]turn.Status{"", turn.OK, turn.Failed, turn.Cancelled, turn.AwaitingApproval, turn.HandedOff}, status) {
		return usagef("--status is %q; want ok, failed, cancelled, awaiting_approval or handed_off", o.status)
	}
	isUnwanted := func(r turn.Record) bool {
		named := slices.ContainsFunc(r.Agents(), func(path string) bool { return agents.Covers(agent, path) || strings.HasSuffix(path, "/"+agent) })
		return agent != "" && !named || cmp.Or(by, r.Route.By) != r.Route.By || cmp.Or(status, r.Status) != r.Status
	}
	listed := 0
	err := a.printPages(ctx, session, func(w io.Writer, records []turn.Record) error {
		records = slices.DeleteFunc(records, isUnwanted)
		listed += len(records)
		if a.settings.json || len(records) == 0 {
			return jsonvalue.WriteLines(w, records...)
		}
		return terminal.WriteNarrow(w, terminal.WidthOf(a.out.File), func(w io.Writer) error { return printTurnTable(w, records) })
	})
	if err == nil && !a.settings.json {
		a.console.Note(fmt.Sprintf(`%s; "usher inspect %s TURN" explains one`, terminal.Plural(listed, "turn"), terminal.ShortID(session.ID)))
	}
	return err
}

// printTurnTable has a heading of its own for each page of a long session, since each page's columns have their own widths.
func printTurnTable(w io.Writer, records []turn.Record) error {
	return terminal.Table(w, func(w io.Writer) {
		fmt.Fprintln(w, "TURN\tAGENT\tROUTE\tTOKENS\tCOST\tTIME\tMESSAGE")
		for _, r := range records {
			message := text.Line(r.Input, 80)
			if r.Status != turn.OK {
				message = "[" + string(r.Status) + "] " + message
			}
			fmt.Fprintf(w, "%d\t%s\t%s\t%d\t%s\t%s\t%s\n", r.Turn, cmp.Or(text.Line(strings.Join(r.Agents(), ", "), 40), "-"), cmp.Or(r.Route.By, "-"),
				r.Usage.InputTokens+r.Usage.OutputTokens, terminal.Cost(r.Usage), terminal.Duration(r.TotalMS), message)
		}
	})
}

func (a *app) showRequests(ctx context.Context, r *turn.Record, only int) error {
	calls := turn.Calls(r.Steps)
	if only < 0 || only > len(calls) || calls == nil {
		return usagef("turn %d made %s", r.Turn, terminal.Plural(len(calls), "model call"))
	}
	for i, call := range calls {
		if only != 0 && only != i+1 {
			continue
		}
		request, err := history.Rebuild(ctx, a.store, r, call)
		if err == nil && a.settings.json {
			err = jsonvalue.WriteLines(a.out, request)
		} else if err == nil {
			printRequest(a.out, terminal.StyleFor(a.out.File), i+1, call, request)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func printRequest(w io.Writer, st terminal.Style, n int, call *turn.Step, r *history.Sent) {
	// The bar keeps a message's own text from posing as a heading.
	section := func(heading, body string) {
		fmt.Fprintf(w, "%s\n%s %s\n", st.Bold(text.Plain(heading)), st.Faint("│"), strings.ReplaceAll(text.Plain(body), "\n", "\n"+st.Faint("│")+" "))
	}
	fmt.Fprintf(w, "%s\n", st.Bold(fmt.Sprintf("══ Call %d, to %s", n, text.Plain(r.Model))))
	if call.View.From > call.View.Summary+1 {
		fmt.Fprintln(w, st.Faint(fmt.Sprintf("Turns %d to %d were left out.", call.View.Summary+1, call.View.From-1)))
	}
	if settings := compactJSON(r.Settings); settings != "{}" {
		section("settings", settings)
	}
	for _, tool := range r.Tools {
		section("tool "+tool.Name, tool.Description+"\n"+compactJSON(tool.InputSchema))
	}
	if r.Schema != nil {
		section("the reply's schema", string(r.Schema))
	}
	if r.ToolsInText != "" {
		section("system · tools, as text", r.ToolsInText)
	}
	for _, b := range r.Blocks {
		heading := fmt.Sprint(b.Role, " · ", b.Mark)
		switch {
		case b.Turn > 0:
			heading += fmt.Sprint(" ", b.Turn)
		case b.Mark == history.Summarized:
			heading += fmt.Sprint(" of turns 1 to ", call.View.Summary)
		case b.Mark == history.Recalled:
			heading += " from turns " + strings.Trim(fmt.Sprint(call.View.Recalled), "[]")
		case b.Mark == history.Withheld:
			b.Text = "(not stored)"
		case b.Images != nil:
			heading += " with " + terminal.Plural(len(b.Images), "image")
		case b.Message != nil:
			b.Text = compactJSON(b.Message.Content)
		}
		section(strings.TrimSpace(heading+" "+b.Tool), b.Text)
	}
	fmt.Fprintln(w)
}

func compactJSON(v any) string {
	var line strings.Builder
	_ = jsonvalue.WriteLines(&line, v) // it was read from JSON
	return strings.TrimSpace(line.String())
}
