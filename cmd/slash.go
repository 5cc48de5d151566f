package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"

	"github.com/usher/usher/cmd/terminal"
)

// slash is a command in a chat.
type slash struct {
	name, argument, help string
	run                  func(ctx context.Context, w io.Writer, argument string) error
}

func (c *chat) slashes() []slash {
	return []slash{
		{"help", "", "show this", c.help},
		{"agents", "", "list the team", c.agents},
		{"attach", "FILE", "send an image or a document with the next message", c.attachFile},
		{"who", "", "show who answered the last turn", c.who},
		{"why", "", "show why, and what each step took", c.why},
		{"history", "", "show this session, with tool calls", c.history},
		{"title", "TITLE", "rename this session", c.title},
		{"clear", "", "start a new session; the old one stays", c.clear},
		{"undo", "", "take back the last turn", c.undo},
		{"retry", "", "answer the last message again", c.retry},
		{"reroute", "AGENT", "answer it there, and teach the router", c.reroute},
		{"pin", "[AGENT]", "send every message to one agent", c.pin},
		{"unpin", "", "route messages again", c.unpin},
		{"model", "[NAME]", "show the model, or change it for this chat", c.model},
		{"approve", "[CALL]", "run the calls that await approval", c.verdict(turn.Yes)},
		{"deny", "[CALL]", "refuse them", c.verdict(turn.No)},
		{"context", "", "show how the history budget is spent", c.context},
		{"compact", "", "summarize all but the last turns now", c.compact},
		{"remember", "[FACT]", "keep a lasting fact, or list them", c.remember},
		{"forget", "FACT", "drop a fact, by number or words", c.forget},
		{"exit", "", "leave", func(context.Context, io.Writer, string) error { return errLeave }},
	}
}

// completions lists all that Tab can complete a line to.
func (c *chat) completions() (lines []string) {
	for _, s := range c.slashes() {
		lines = append(lines, "/"+s.name+strings.Repeat(" ", min(len(s.argument), 1)))
	}
	for path := range c.supervisor.Team().All() {
		lines = append(lines, "@"+path+" ", "/reroute "+path, "/pin "+path)
	}
	return lines
}

// slashWord leaves out paths such as /etc/hosts, which a message may start with.
var slashWord = lazy.Regexp(`(?s)^/([A-Za-z][\w-]*)(?:\s+(.*))?$`)

// commandIn returns the command that was typed, if one was.
func (c *chat) commandIn(e terminal.Entry) (run func(context.Context) error, ok bool) {
	typed := strings.TrimSpace(e.Text)
	if slices.Contains([]string{"quit", "exit", "bye", "clear", "history"}, strings.ToLower(text.Head(typed, 8))) {
		typed = "/" + typed
	}
	if e.Pasted || !strings.HasPrefix(typed, "/") || !slashWord().MatchString(typed) {
		return nil, false
	}
	m := slashWord().FindStringSubmatch(typed)
	name := strings.ToLower(m[1])
	argument := m[2]
	if name == "quit" || name == "bye" {
		name = "exit"
	}
	var names []string
	for _, s := range c.slashes() {
		names = append(names, "/"+s.name)
		if s.name == name {
			return func(ctx context.Context) error { return c.runSlash(ctx, s, argument) }, true
		}
	}
	return func(context.Context) error {
		return fmt.Errorf("unknown command /%s (%s); to send it as a message, write //%[1]s", name, text.Hint("/"+name, names))
	}, true
}

func (c *chat) runSlash(ctx context.Context, s slash, argument string) error {
	if s.argument == "" && argument != "" {
		return fmt.Errorf("/%s takes nothing after it", s.name)
	}
	var output strings.Builder
	err := s.run(ctx, &output, argument)
	if output.Len() > 0 {
		c.console.Line(strings.TrimRight(output.String(), "\n"))
	}
	return err
}

func (c *chat) help(_ context.Context, w io.Writer, _ string) error {
	return terminal.Table(w, func(w io.Writer) {
		for _, s := range c.slashes() {
			fmt.Fprintf(w, "/%s %s\t%s\n", s.name, s.argument, s.help)
		}
		fmt.Fprintln(w, "@AGENT TEXT\tsend a message straight to one agent")
		fmt.Fprintln(w, "//TEXT\tsend a message that starts like a command")
		fmt.Fprintln(w, "Tab, Up, Down\tcomplete a / or @; recall messages")
		fmt.Fprintln(w, "Alt-Enter\tstart a new line")
	})
}

func (c *chat) agents(ctx context.Context, w io.Writer, _ string) error {
	var s survey
	c.survey(ctx, &s, c.supervisor.Team(), "", tools.Approvals{}, false)
	printTeam(w, c.console.Style(), s.Agents)
	return nil
}

func (c *chat) model(ctx context.Context, w io.Writer, name string) error {
	if name != "" {
		if err := c.supervisor.SetModel(ctx, name); err != nil {
			return err
		}
	}
	fmt.Fprintf(w, "The model is %s.\n", text.Plain(c.supervisor.Model()))
	for path, a := range c.supervisor.Team().All() {
		if a.Model != "" {
			fmt.Fprintf(w, "%s keeps its own, %s.\n", path, text.Plain(a.Model))
		}
	}
	return nil
}

func (c *chat) history(ctx context.Context, w io.Writer, _ string) (err error) {
	records := c.unstored
	if c.store != nil {
		records, err = c.store.Records(ctx, c.session.ID, 0)
		if err != nil {
			return err
		}
	}
	if len(records) == 0 {
		fmt.Fprintln(w, "Nothing has been said yet.")
	}
	terminal.PrintTurns(w, c.console.Style(), records)
	return nil
}

func (c *chat) clear(_ context.Context, w io.Writer, _ string) error {
	fmt.Fprint(w, "New session.")
	if c.session.ID != "" && c.store != nil {
		fmt.Fprintf(w, " The old one stays as %s.", terminal.ShortID(c.session.ID))
	}
	c.session = new(supervisor.Session)
	c.unstored = nil
	c.pending = nil
	c.renderer.Compacted = false
	return nil
}

func (c *chat) takeBack(ctx context.Context) (turn.Exchange, error) {
	s, err := c.openStore(ctx)
	if err != nil {
		return turn.Exchange{}, err
	}
	if c.session.ID == "" {
		return turn.Exchange{}, errors.New("nothing has been said yet")
	}
	c.pending = nil
	return s.Undo(ctx, c.session.ID)
}

func (c *chat) undo(ctx context.Context, w io.Writer, _ string) error {
	undone, err := c.takeBack(ctx)
	if err == nil {
		fmt.Fprintf(w, "Took back turn %d: %s", undone.Turn, text.Line(undone.Input, 60))
	}
	return err
}

func (c *chat) title(ctx context.Context, w io.Writer, title string) error {
	if c.session.ID == "" {
		return errors.New("the session begins with its first message")
	}
	err := c.setTitle(ctx, c.session.ID, title)
	if err == nil {
		fmt.Fprintf(w, "This session is now %q.", text.Line(title, store.LongestTitle))
	}
	return err
}

// lastTurn returns the record of the latest turn, if that has a message to answer again.
func (c *chat) lastTurn(ctx context.Context) (*turn.Record, error) {
	if _, err := c.openStore(ctx); err != nil {
		return nil, err
	}
	last, err := c.latest(ctx)
	if err == nil && last.Input == "" {
		err = errors.New("there is no message to answer again")
	}
	return last, err
}

func (c *chat) retry(ctx context.Context, _ io.Writer, _ string) error {
	last, err := c.lastTurn(ctx)
	if err != nil {
		return err
	}
	m := supervisor.Message{Text: last.Input, Attached: last.Attachments, Agent: c.settings.agent}
	if _, err := c.supervisor.Team().Agent(last.Agent()); err == nil && last.Route.By == turn.ByUser {
		m.Agent = last.Agent()
		m.Corrects = last.Route.Corrected
	}
	return c.sayAgain(ctx, m)
}

// sayAgain puts a turn in place of the last one.
func (c *chat) sayAgain(ctx context.Context, m supervisor.Message) error {
	if _, err := c.takeBack(ctx); err != nil {
		return err
	}
	return c.say(ctx, m)
}

func (c *chat) compact(ctx context.Context, w io.Writer, _ string) error {
	c.console.Status("summarizing")
	defer c.console.Status("")
	summary, err := c.supervisor.Compact(ctx, c.session)
	if err == nil && summary.Text == "" {
		fmt.Fprintln(w, "There is nothing to summarize yet: the last two turns always stay whole.")
	} else if err == nil {
		fmt.Fprintf(w, "Summary through turn %d:\n%s", summary.Through, text.Plain(summary.Text))
	}
	return err
}

func (c *chat) context(ctx context.Context, w io.Writer, _ string) error {
	budget, view, err := c.supervisor.Context(ctx, c.session)
	if err != nil {
		return err
	}
	window := "not known; taken to be large enough"
	if budget.Window > 0 {
		window = fmt.Sprintf("%d tokens, %d of them kept for the reply", budget.Window, budget.Window-budget.Room())
	}
	span := func(from, to int) string {
		if to == 0 {
			return "none"
		}
		return fmt.Sprintf("turns %d to %d", from, to)
	}
	spent := view.Tokens
	history := min(budget.History, budget.Room()-spent.Instructions-spent.Tools)
	fmt.Fprintf(w, "Window: %s.\nThe next call to %s, in estimated tokens:\n", window, c.supervisor.Team().DefaultName())
	return terminal.Table(w, func(w io.Writer) {
		fmt.Fprintf(w, "  instructions\t%d\twith lasting facts\n  tools\t%d\t\n", spent.Instructions, spent.Tools)
		fmt.Fprintf(w, "  summary\t%d\t%s\n", spent.Summary, span(1, view.Summary))
		fmt.Fprintf(w, "  latest turns\t%d\t%s\n", spent.Turns, span(view.From, view.To))
		fmt.Fprintf(w, "  free for recall\t%d\tof a history budget of %d\n", history-spent.Summary-spent.Turns, history)
	})
}

// latest returns the chat's last turn.
func (c *chat) latest(ctx context.Context) (*turn.Record, error) {
	if n := len(c.unstored); n > 0 {
		return &c.unstored[n-1], nil
	}
	if c.store != nil && c.session.ID != "" {
		if r, err := c.store.Head(ctx, c.session.ID); !errors.Is(err, turn.ErrNotFound) {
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
	st := c.console.Style()
	if r.Answers == nil {
		fmt.Fprintln(w, "Nobody answered.")
	}
	for _, name := range r.Agents() {
		fmt.Fprintln(w, terminal.Label(st, name, r.Route))
		if a, err := c.supervisor.Team().Agent(name); err == nil {
			fmt.Fprintln(w, ansi.Wrap(text.Line(a.Description, 300), terminal.WidthOf(c.out.File), ""))
		}
	}
	return nil
}

func (c *chat) why(ctx context.Context, w io.Writer, _ string) error {
	r, err := c.latest(ctx)
	if err == nil {
		terminal.Explain(w, c.console.Style(), r, terminal.WidthOf(c.out.File))
	}
	return err
}
