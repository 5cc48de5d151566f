package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/usher/usher/server"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/tools"
)

func (a *app) serveCommand() *cobra.Command {
	cmd := command("serve", "Serve the team over Genkit's protocol, OpenAI's and A2A, with a web page", cobra.NoArgs, a.serve)
	cmd.Example = "  usher serve --team support\n  usher serve --addr :8080 --store postgres://usher@db/usher"
	a.settings.serving.register(cmd.Flags())
	return cmd
}

func (a *app) serve(ctx context.Context, _ []string) error {
	o := a.settings.serving
	tokens, err := a.tokenStore(ctx)
	if err != nil {
		return err
	}
	host, _, err := net.SplitHostPort(o.addr)
	if err != nil {
		return usagef("--addr is %q; write it like 127.0.0.1:8080", o.addr)
	}
	open := !server.IsLoopback(host)
	if open {
		if locked, err := tokens.HasTokens(ctx); err != nil {
			return err
		} else if !locked {
			return usagef(`%s can be reached from other machines, and so needs tokens; make one with "usher tokens create NAME"`, o.addr)
		}
	}
	log := slog.New(slog.NewJSONHandler(a.err, nil))
	a.log = log
	s, err := a.startSupervisor(ctx)
	if err != nil {
		return err
	}
	if err := a.checkPrices(ctx, s.Team(), tokens); err != nil {
		return err
	}
	h, err := server.New(server.Config{
		Supervisor: s, Store: a.store, Tokens: tokens, NoAnonymous: open, Origins: o.origins(), MaxBodyBytes: o.maxBody, MaxTurns: o.maxTurns, Log: log,
		Now: a.now, Quota: o.quota,
	})
	if err != nil {
		return usage(err)
	}
	return listen(ctx, o.addr, "--addr names another address", h, o.drain, func(url string) { log.Info("listening", "url", url) })
}

// startSupervisor returns one for many sessions, with its model and its routers made ready.
func (a *app) startSupervisor(ctx context.Context) (*supervisor.Supervisor, error) {
	team, err := a.trustedTeam(ctx)
	if err != nil {
		return nil, err
	}
	s, err := a.newSupervisor(ctx, team, true)
	if err != nil {
		return nil, err
	}
	if provider(a.settings.model) == "local" { // a download must not fall on the first request, while another's server may come up later
		_, err = a.models.Open(ctx, a.settings.model)
	}
	a.console.Status("")
	s.Prepare()
	return s, err
}

// listen serves until ctx ends, or gives the advice if the address is taken. Turns under way then have drain to finish in, and after that are stored as cancelled.
func listen(ctx context.Context, address, advice string, h *server.Handler, drain time.Duration, ready func(url string)) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return usagef("%w; %s", err, advice)
	}
	requests, cancel := context.WithCancel(context.Background())
	defer cancel()
	web := &http.Server{
		Handler: h, BaseContext: func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	ready("http://" + listener.Addr().String())
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	within := func(d time.Duration, do func(context.Context) error) error {
		ctx, stop := context.WithTimeout(context.Background(), d)
		defer stop()
		return do(ctx)
	}
	if within(drain, h.Drain) != nil {
		cancel()
	}
	if within(5*time.Second, web.Shutdown) != nil {
		return web.Close()
	}
	return nil
}

func (a *app) mcpCommand() *cobra.Command {
	return command("mcp", "Offer the team to an MCP client, over stdio", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		team, err := a.trustedTeam(ctx)
		if err != nil {
			return err
		}
		s, err := a.newSupervisor(ctx, team, true) // a client does not wait long for a server to start, so the model is left for later
		if err != nil {
			return err
		}
		s.Prepare()
		err = server.MCP(s, tools.Caller{User: a.user()}, version()).Run(ctx, &mcp.IOTransport{Reader: a.in, Writer: a.out.File})
		if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, io.EOF) {
			return nil
		}
		return fmt.Errorf("the MCP client: %w", err)
	})
}
