package cmd

import (
	"bufio"
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/usher/usher/server"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/tools"

	"github.com/usher/usher/cmd/terminal"
)

func (a *app) uiCommand() *cobra.Command {
	var port uint16
	var open bool
	cmd := command("ui", "Open a page to chat, inspect turns and tune routing", cobra.NoArgs,
		func(ctx context.Context, _ []string) error { return a.ui(ctx, fmt.Sprint("127.0.0.1:", port), open) })
	cmd.Flags().Uint16Var(&port, "port", 0, "the port to listen on, at 127.0.0.1 (default any free one)")
	cmd.Flags().BoolVar(&open, "open", true, "open a browser, if this is a terminal")
	return cmd
}

func (a *app) ui(ctx context.Context, address string, open bool) error {
	s, err := a.startSupervisor(ctx)
	if err != nil {
		return err
	}
	config := server.Config{Supervisor: s, Store: a.store, NoAnonymous: true, Now: a.now}
	if s.Team().Dir != "" {
		config.RefreshTeam = a.teamRefresher(s)
	}
	h, err := server.New(config)
	if err != nil {
		return err
	}
	return listen(ctx, address, "--port names another port", h, time.Second, func(url string) {
		link := func() string {
			link := url + "/" + h.Link(tools.Caller{User: a.user(), Operator: true})
			fmt.Fprintln(a.out, link)
			return link
		}
		a.console.Note("this link signs in once; Enter makes another, and Ctrl-C stops the page")
		if first := link(); open && terminal.IsTerminal(a.out.File) {
			browse(first)
		}
		go func() {
			for lines := bufio.NewScanner(a.in); lines.Scan(); {
				link()
			}
		}()
	})
}

// teamRefresher returns what takes up edits to the team's files. A turn may still be using the old team's MCP servers, so they are stopped later.
func (a *app) teamRefresher(s *supervisor.Supervisor) func() error {
	const grace = 10 * time.Minute
	files := a.watchTeam(s)
	return func() error {
		old := s.Team()
		changed, err := files.refresh()
		if changed && err == nil {
			time.AfterFunc(grace, old.Close)
		}
		return err
	}
}

// browse leaves it at the printed link where there is no browser.
func browse(url string) {
	opener := map[string][]string{"darwin": {"open"}, "windows": {"rundll32", "url.dll,FileProtocolHandler"}}[runtime.GOOS]
	if opener == nil {
		opener = []string{"xdg-open"}
	}
	go func() { _ = exec.Command(opener[0], append(opener[1:], url)...).Run() }()
}
