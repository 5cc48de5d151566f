// Package cmd holds usher's commands. They show what the supervisor does, and hold no orchestration.
package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"
)

// Main runs usher as this process, and returns its exit code.
func Main() int {
	// Genkit and the providers' clients log what we report in our own words.
	slog.SetDefault(slog.New(slog.DiscardHandler))
	log.SetOutput(io.Discard)

	a := newApp(os.Stdin, os.Stdout, os.Stderr)
	defer a.close()
	ctx, stop := a.interrupts.listen(context.Background())
	defer stop()
	root := a.rootCommand()
	root.SetArgs(withBareSession(os.Args[1:]))
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !a.started {
		err = usagef("%v; see %s --help", err, cmd.CommandPath())
	}
	if lost := a.out.Err(); lost != nil && !errors.Is(err, context.Canceled) {
		err = fmt.Errorf("the output was lost: %w", lost)
	}
	return a.exit(err)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "usher",
		Short: "Talk to a team of specialists; usher shows each message to the right one",
		Long: "Talk to a team of specialists; usher shows each message to the right one.\nWithout a command it starts a chat.\n\n" +
			"Every flag can also be set as USHER_<NAME>, or in\n" + a.dirs.configFile() + ".",
		Example:       "  usher\n  usher ask \"what time is it in Tokyo?\"\n  usher --continue --model ollama/qwen3.5:4b",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			a.started = true
			collectGarbageLessOften(cmd)
			err := a.settings.resolve(cmd.Flags(), a.dirs.configFile())
			cmd.SetContext(a.as(cmd.Context()))
			if err != nil || a.settings.session != offerSessions {
				return usage(err)
			}
			a.settings.session, err = a.chooseSession(cmd.Context())
			return err
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return a.chat(cmd.Context()) },
	}
	root.SetIn(a.in)
	root.SetOut(a.out)
	root.SetErr(a.err)
	a.settings.register(root.PersistentFlags())
	root.AddCommand(a.chatCommand(), a.askCommand(), a.approveCommand(), a.denyCommand(), a.replyCommand(), a.sessionsCommand(), a.artifactsCommand(), a.memoryCommand(), a.doctorCommand(),
		a.inspectCommand(), a.statsCommand(), a.initCommand(), a.agentsCommand(), a.examplesCommand(), a.indexCommand(), a.routeCommand(), a.evalCommand(), a.tuneCommand(), a.replayCommand(), a.reviewCommand(), a.learnedCommand(),
		a.serveCommand(), a.tokensCommand(), a.uiCommand(), a.mcpCommand())
	a.registerMessageFlags(root)
	a.registerCompletions(root)
	return root
}

// command makes a command whose run function needs only a context and the arguments.
func command(use, short string, args cobra.PositionalArgs, run func(context.Context, []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: args,
		RunE: func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args) },
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" && info.Main.Version != "" {
		return info.Main.Version
	}
	return "devel"
}

// collectGarbageLessOften raises the collector's threshold for commands that read much and then end. Collecting would take a third of their time.
func collectGarbageLessOften(cmd *cobra.Command) {
	if slices.Contains([]string{"route", "ask", "agents", "inspect", "stats", "show", "export"}, cmd.Name()) && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(300)
	}
}
