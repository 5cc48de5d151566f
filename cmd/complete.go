package cmd

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/usher/usher/internal/text"

	"github.com/usher/usher/cmd/terminal"
)

func (a *app) registerCompletions(root *cobra.Command) {
	fixed := func(values ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
	}
	for flag, complete := range map[string]cobra.CompletionFunc{
		"encoder": cobra.FixedCompletions([]string{"auto", "english", "multilingual", "none"}, cobra.ShellCompDirectiveFilterDirs),
		"router":  fixed("auto", "model", "local"), "history-mode": fixed("summarize", "trim"),
		"team":    cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		"session": a.completeSessions, "agent": a.completeAgents, "model": a.completeModels,
	} {
		_ = root.RegisterFlagCompletionFunc(flag, complete) // it fails only for a flag that does not exist
	}
}

// takesSession completes a command's arguments as sessions.
func (a *app) takesSession(cmd *cobra.Command) *cobra.Command {
	cmd.ValidArgsFunction = a.completeSessions
	return cmd
}

func (a *app) completeSessions(cmd *cobra.Command, _ []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	if s, err := a.openStore(cmd.Context()); err == nil {
		sessions, _ := s.Sessions(cmd.Context(), a.whose(), 50) // an error has nowhere to go
		for _, session := range sessions {
			ids = append(ids, cobra.CompletionWithDesc(terminal.ShortID(session.ID), text.Line(session.Title, 40)))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeAgents(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	if team, err := a.loadTeam(a.settings.team); err == nil {
		for path := range team.All() {
			names = append(names, path)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeModels(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 500*time.Millisecond) // a shell is waiting
	defer cancel()
	choices, _ := a.openModels(ctx).Choices(ctx)
	for _, c := range choices {
		names = append(names, cobra.CompletionWithDesc(c.Name, c.Note))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
