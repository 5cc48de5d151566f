package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/models"
	"github.com/usher/usher/models/encoder"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/tools/clock"

	"github.com/usher/usher/cmd/terminal"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := command("doctor", "Show what is configured, reachable and missing; downloads nothing", cobra.NoArgs, a.doctor)
	// A broken config file is one more thing to report.
	cmd.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		a.started = true
		a.settings.fault = a.settings.resolve(cmd.Flags(), a.dirs.configFile())
	}
	return cmd
}

type finding struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

func (a *app) doctor(ctx context.Context, _ []string) error {
	findings := a.examine(ctx)
	healthy := !slices.ContainsFunc(findings, func(f finding) bool { return !f.OK })
	var err error
	if a.settings.json {
		err = jsonvalue.WriteLines(a.out, struct {
			OK     bool      `json:"ok"`
			Checks []finding `json:"checks"`
		}{healthy, findings})
	} else {
		err = terminal.Table(a.out, func(w io.Writer) {
			for _, f := range findings {
				fmt.Fprintf(w, "%s\t%s\t%s\n", map[bool]string{true: "ok", false: "FAIL"}[f.OK], f.Name, text.Plain(f.Detail))
			}
		})
	}
	if err == nil && !healthy {
		return errReported
	}
	return err
}

func (a *app) examine(ctx context.Context) (findings []finding) {
	report := func(name, detail string, err error) {
		if err != nil {
			detail = oneLine(err)
		}
		findings = append(findings, finding{name, err == nil, detail})
	}
	report("version", version(), nil)
	config := a.dirs.configFile()
	if _, err := os.Stat(config); errors.Is(err, os.ErrNotExist) {
		config += " (not there, and not needed)"
	}
	report("config", config, a.settings.fault)
	detail, err := a.examineStore(ctx)
	report("store", detail, err)
	report("cache", a.dirs.cache, nil)
	_, err = clock.LocalZone()
	report("clock", a.now().Format("15:04 on Monday 2 January 2006, MST (UTC-07:00)"), err)

	team, err := a.loadTeam(a.settings.team)
	if err != nil {
		report("team", "", err)
	} else {
		report("team", strings.Join(team.Specialists(), ", "), nil)
		if notes := team.Notes(); notes != nil {
			report("notes", terminal.Plural(len(notes), "note")+` on the team's files, which "usher agents" lists`, nil)
		}
		report("examples", cmp.Or(fewExamples(team), terminal.Plural(len(team.Examples()), "routing example")), nil)
	}
	detail, err = a.examineEncoder(cmp.Or(team, new(agents.Team)))
	report("encoder", detail, err)
	set := a.openModels(ctx)
	for _, name := range a.modelNames(team) {
		detail, err := set.Examine(ctx, name)
		report("model", name+": "+detail, err)
	}
	choices, err := set.Choices(ctx)
	if err != nil {
		report("available", "", err)
	} else if a.settings.model == "" {
		usual := choices[slices.IndexFunc(choices, func(c models.Choice) bool { return c.Default })]
		report("model", "none is configured; a terminal asks, and a script gets "+usual.Name, nil)
	}
	for _, c := range choices {
		report("available", c.Name+": "+c.Note, nil)
	}
	return findings
}

func (a *app) examineStore(ctx context.Context) (string, error) {
	if a.settings.store == "none" {
		return "none: nothing is kept", nil
	}
	sessions, err := a.allSessions(ctx, a.whose())
	return store.Describe(a.storePath()) + ", " + terminal.Plural(len(sessions), "session"), err
}

func (a *app) examineEncoder(team *agents.Team) (string, error) {
	source, err := a.encoderFor(team)
	if source.Open == nil {
		return "none: the local router reads words alone", err
	}
	describe := func(name, why string, present bool) string {
		if why != "" {
			name += ", since " + why
		}
		if present {
			return name + ": ready"
		}
		return name + ": fetched when it is first needed"
	}
	choice := a.chooseEncoder(team)
	detail := describe(choice.name, choice.why, source.Present)
	if source.Larger != nil {
		detail += "; for routing " + describe(encoder.Large, whyLarger, source.Larger.Present)
	}
	return detail, err
}
