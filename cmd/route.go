package cmd

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/cmd/terminal"
)

// routingSupervisor is for commands that only route. They need a store only for what was learned.
func (a *app) routingSupervisor(ctx context.Context, team *agents.Team, withStore bool) (*supervisor.Supervisor, error) {
	a.waitsForEncoder = true
	if a.settings.router == string(supervisor.RouteLocal) && a.settings.model == "" {
		a.settings.model = models.Starter // no model is asked, so none has to be chosen
	}
	return a.newSupervisor(ctx, team, withStore)
}

// router returns a team's router once its encoder is ready, or is known to be missing.
func (a *app) router(ctx context.Context, s *supervisor.Supervisor, team *agents.Team, o supervisor.RouterOptions) (*routing.Router, error) {
	router, err := s.Router(team, o)
	if err != nil {
		return nil, err
	}
	defer a.console.Status("")
	err = router.AwaitEncoder(ctx, a.counter("encoding examples"))
	if err != nil && ctx.Err() == nil {
		a.noEncoder.Do(func() { a.console.Note("words work alone, without the encoder: " + oneLine(err)) })
	}
	return router, ctx.Err()
}

// counter shows progress in a terminal, and keeps out of logs.
func (a *app) counter(what string) func(done, total int) {
	return func(done, total int) { a.console.Status(terminal.ProgressBar(what, int64(done), int64(total))) }
}

func (a *app) routeCommand() *cobra.Command {
	cmd := command("route TEXT", "Show who would answer and why; runs no specialist", cobra.ArbitraryArgs, a.route)
	cmd.Example = "  usher route \"how long do I boil an egg?\"\n  usher route --continue \"and in Paris?\""
	return cmd
}

// routed is what route prints.
type routed struct {
	Agent    string              `json:"agent"`
	Agents   []string            `json:"agents"`
	Route    turn.Route          `json:"route"`
	Sure     bool                `json:"sure"`
	Scores   []turn.Score        `json:"scores"`
	Examples []routing.Neighbour `json:"nearest"`
}

func (a *app) route(ctx context.Context, args []string) error {
	typed, piped, err := a.readMessage(ctx, args)
	if err != nil {
		return err
	}
	message := joinMessage(typed, piped)
	session, err := a.findSession(ctx)
	if err != nil {
		return err
	}
	ctx = a.as(ctx)
	team, err := a.teamFor(session)
	if err != nil {
		return err
	}
	s, err := a.routingSupervisor(ctx, team, true)
	if err != nil {
		return err
	}
	conversation, err := s.Conversation(ctx, &supervisor.Session{ID: session.ID})
	if err != nil {
		return err
	}
	router, err := a.router(ctx, s, team, supervisor.RouterOptions{Learned: true})
	if err != nil {
		return err
	}
	v, err := router.Preview(ctx, message, conversation)
	if err != nil {
		return err
	}
	nearest, err := router.Neighbours(ctx, message, 5)
	if err != nil {
		return err
	}
	r := routed{v.Agents[0], v.Agents, v.Route, v.Sure, v.Guess.Scores, nearest}
	if a.settings.json {
		return jsonvalue.WriteLines(a.out, r)
	}
	return a.printRoute(r, v.Guess)
}

func (a *app) printRoute(r routed, guess routing.Guess) error {
	st := terminal.StyleFor(a.out.File)
	fmt.Fprintln(a.out, terminal.Label(st, strings.Join(r.Agents, ", "), r.Route))
	fmt.Fprintf(a.out, "\nThe local router is %s (%s):\n", map[bool]string{true: "sure", false: "unsure"}[r.Sure], text.Plain(guess.Reason))
	return terminal.Table(a.out, func(w io.Writer) {
		for _, s := range r.Scores[:min(len(r.Scores), 5)] {
			fmt.Fprintf(w, "  %5.1f%%\t%s\n", 100*s.Confidence, s.Agent)
		}
		fmt.Fprintln(w, "\nNearest examples:")
		for _, n := range r.Examples {
			fmt.Fprintf(w, "  %.2f\t%s\t%s\t%s\n", n.Similarity, n.Agent, text.Line(n.Text, 50), st.Faint(text.Plain(n.Source)))
		}
	})
}
