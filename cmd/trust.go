package cmd

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/charmbracelet/x/term"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/text"
)

// trustMark is the file whose presence says that the user has allowed what a team now reaches.
func (a *app) trustMark(team *agents.Team) string {
	version := sha256.Sum256(fmt.Appendf(nil, "%q %q", team.Dir, team.Reach()))
	return filepath.Join(a.dirs.config, "trusted", fmt.Sprintf("%.16x", version))
}

func (a *app) trusts(team *agents.Team) bool {
	if a.settings.trust || team.Reach() == nil {
		return true
	}
	_, err := os.Stat(a.trustMark(team))
	return err == nil
}

func describeReach(team *agents.Team) string {
	return text.Plain(fmt.Sprintf("The team in %s:\n  %s", team.Dir, strings.Join(team.Reach(), "\n  ")))
}

// confirmTrust shows what a team would run and read outside its folder, and asks once for each version of that.
func (a *app) confirmTrust(ctx context.Context, team *agents.Team) error {
	if a.trusts(team) {
		return nil
	}
	fmt.Fprintln(a.err, describeReach(team))
	if !term.IsTerminal(a.in.Fd()) || !term.IsTerminal(a.err.Fd()) {
		return usagef("the team needs your trust for that; run it once in a terminal, or give --trust")
	}
	fmt.Fprint(a.err, "Allow that? [y/N] ")
	answer, err := await(ctx, func() (string, error) { return bufio.NewReader(a.in).ReadString('\n') })
	if ctx.Err() != nil {
		return err
	}
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return usagef("the team was not trusted, so nothing was started")
	}
	mark := a.trustMark(team)
	return cmp.Or(os.MkdirAll(filepath.Dir(mark), 0o700), os.WriteFile(mark, []byte(describeReach(team)+"\n"), 0o600))
}
