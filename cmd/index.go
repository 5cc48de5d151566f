package cmd

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/usher/usher/cmd/terminal"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/supervisor"
)

func (a *app) indexCommand() *cobra.Command {
	cmd := command("index", "Read and embed the team's documents now, and name those that cannot be read", cobra.NoArgs, a.index)
	cmd.Long = "Read and embed the team's documents now, and name those that cannot be read.\n" +
		"It is optional: a turn reads what has changed, and embeds it in the background."
	cmd.Example = "  usher index --team handbook"
	return cmd
}

// index needs no model.
func (a *app) index(ctx context.Context, _ []string) error {
	team, err := a.trustedTeam(ctx)
	if err != nil {
		return err
	}
	paths := team.Documents()
	if paths == nil {
		return usagef(`no agent of the team has documents; name a team with --team, and list them in an agent's file, as in "knowledge: [handbook/]"`)
	}
	a.waitsForEncoder = true
	encoder, err := a.encoderFor(team)
	if err != nil {
		return err
	}
	library, release := supervisor.NewLibrary(team, encoder, a.teamCache())
	defer release()
	a.console.Status("reading the documents")
	defer a.console.Status("")
	if encoder.Open != nil {
		err = library.Complete(ctx, paths, a.counter("embedding passages"))
	}
	report, errSurvey := library.Survey(ctx, paths)
	if errSurvey != nil {
		return errSurvey
	}
	a.console.Status("")
	for _, skipped := range report.Skipped {
		a.console.Note(skipped.String())
	}
	if err != nil {
		err = fmt.Errorf("the documents can be searched by words, and not yet by meaning: %w", err)
	}
	if a.settings.json {
		return cmp.Or(jsonvalue.WriteLines(a.out, report), err)
	}
	fmt.Fprintf(a.out, "%s in %s, %d of them searchable by meaning; %s skipped.\n",
		terminal.Plural(report.Passages, "passage"), terminal.Plural(report.Files, "file"), report.Embedded, terminal.Plural(len(report.Skipped), "file"))
	return err
}
