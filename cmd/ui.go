package cmd

import (
	"bufio"
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/usher/usher/agents"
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
		config.SaveTeam = a.teamSaver(s)
	}
	h, err := server.New(config)
	if err != nil {
		return err
	}
	return listen(ctx, address, h, time.Second, func(url string) {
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

// teamSaver writes an edited team's texts to its files, and takes the team up as it then is.
func (a *app) teamSaver(s *supervisor.Supervisor) func(*agents.Team) error {
	var mu sync.Mutex
	return func(edited *agents.Team) error {
		mu.Lock()
		defer mu.Unlock()
		team := s.Team()
		changes, err := team.Changes(edited)
		if err != nil {
			return err
		}
		if err := team.Save(changes); err != nil {
			return err
		}
		return s.SetTeam(edited)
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
