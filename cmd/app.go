package cmd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing/fstest"
	"time"

	"github.com/firebase/genkit/go/genkit"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/telemetry"
	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/tools"
	"github.com/usher/usher/tools/clock"

	"github.com/usher/usher/cmd/terminal"

	"github.com/usher/usher/supervisor/turn"
)

// app is what the commands share. The costly parts are opened on first use.
type app struct {
	in, err    *os.File
	out        *terminal.Output
	dirs       dirs
	settings   settings
	interrupts interrupts
	// console is where notes and progress go. A chat in a terminal replaces it.
	console terminal.Console
	// log is set under usher serve.
	log *slog.Logger
	// resumed is the session that is being gone on with.
	resumed *store.Session
	// attach are the paths given to --attach.
	attach []string
	// schemaFile is the path given to --schema, and schema what it holds.
	schemaFile string
	schema     json.RawMessage
	// started is set once the command line has been understood.
	started bool
	// waitsForEncoder is set by commands that measure routing, and noEncoder tells them once if it is missing.
	waitsForEncoder bool
	noEncoder       sync.Once

	genkit   *genkit.Genkit
	models   *models.Set
	store    *store.Store
	encoders encoders
	closers  []func()
}

func newApp(in, out, err *os.File) *app {
	output := &terminal.Output{File: out}
	return &app{in: in, out: output, err: err, dirs: findDirs(), console: terminal.NewStreams(output, err), encoders: encoders{byName: map[string]supervisor.Encoder{}}}
}

func (a *app) close() {
	for _, release := range slices.Backward(a.closers) {
		release()
	}
}

// user is who turns are taken for, and whose facts and lessons are meant.
func (a *app) user() string {
	if a.resumed != nil {
		return a.resumed.User
	}
	return cmp.Or(a.settings.user, tools.LocalUser)
}

// as returns a context in which the user works as the store's operator.
func (a *app) as(ctx context.Context) context.Context {
	return tools.WithCaller(ctx, tools.Caller{User: a.user(), Operator: true, Now: a.now, Shared: a.resumed != nil && a.resumed.Shared})
}

// now reads usher's clock, which --now may have set.
func (a *app) now() time.Time {
	zone, _ := clock.LocalZone() // newSupervisor refuses a zone that cannot be read
	return time.Now().Add(a.settings.clockOffset).In(zone)
}

// whose sessions a command reads: everyone's, unless --user names one.
func (a *app) whose() store.Whose {
	return store.Whose{User: a.settings.user, Everyone: a.settings.user == ""}
}

func (a *app) storePath() string {
	return cmp.Or(a.settings.store, filepath.Join(a.dirs.data, "usher.db"))
}

// teamCache is the folder for what is computed from teams' files.
func (a *app) teamCache() string { return filepath.Join(a.dirs.cache, "routers") }

// openStore fails for --store none, which only conversations can do with.
func (a *app) openStore(ctx context.Context) (*store.Store, error) {
	switch {
	case a.store != nil:
		return a.store, nil
	case a.settings.store == "none":
		return nil, usagef("nothing is kept with --store none; name a store")
	case !store.IsPath(a.settings.store) && !store.IsPostgres(a.settings.store):
		return nil, usagef("--store takes a SQLite path, an address such as postgres://user:password@host/database, memory or none")
	}
	s, err := store.Open(ctx, a.storePath())
	if err != nil {
		return nil, err
	}
	a.store = s
	a.closers = append(a.closers, func() { _ = s.Close() }) // all that it holds is committed
	return s, nil
}

func (a *app) openModels(ctx context.Context) *models.Set {
	if a.models != nil {
		return a.models
	}
	warn := func(err error) { a.console.Note("traces are not being sent: " + oneLine(err)) }
	stop, err := telemetry.Start(ctx, warn)
	a.closers = append(a.closers, stop)
	if err != nil {
		warn(err)
	}
	// The empty file system keeps Genkit from loading ./prompts.
	a.genkit = genkit.Init(ctx, genkit.WithExperimental(), genkit.WithPromptFS(fstest.MapFS{}), genkit.WithPromptDir("."))
	a.models = models.New(a.genkit, models.Config{
		// Without a model, the address can only be that of the Ollama in which to look for one.
		BaseURLs:      map[string]string{cmp.Or(provider(a.settings.model), "ollama"): a.settings.baseURL},
		KeyVariables:  map[string]string{cmp.Or(provider(a.settings.model), "ollama"): a.settings.keyVariable},
		Prices:        a.settings.prices,
		ContextTokens: a.settings.contextTokens, Timeout: a.settings.timeout, CacheDir: a.dirs.cache,
		Progress: func(what string, done, total int64) { a.console.Progress(what, done, total) },
		Notice:   func(s string) { a.console.Note(s) },
	})
	a.closers = append(a.closers, a.models.Close)
	return a.models
}

// loadTeam loads the team in dir, or the built-in one.
func (a *app) loadTeam(dir string) (*agents.Team, error) {
	if dir == "" || dir == "builtin" {
		return agents.Builtin()
	}
	team, err := agents.Load(dir, tools.Memory(factKeeper{a})...)
	if err != nil {
		return nil, usage(err)
	}
	a.closers = append(a.closers, team.Close)
	for path, agent := range team.All() {
		if provider(agent.Model) == "vertexai" { // which many Dotprompt files name
			a.console.Note(fmt.Sprintf("usher cannot reach %s, so %s uses usher's own model", agent.Model, path))
			agent.Model = ""
		}
	}
	return team, nil
}

// readCards reads those of a team's remote agents, which takes the keys in its files and so the user's trust.
func (a *app) readCards(ctx context.Context, team *agents.Team) error {
	if !team.HasRemotes() {
		return nil
	}
	if err := a.confirmTrust(ctx, team); err != nil {
		return err
	}
	told := len(team.Notes())
	team.ReadCards(ctx, a.teamCache())
	for _, note := range team.Notes()[told:] {
		a.console.Note(note)
	}
	return nil
}

// trustedTeam loads the team of the settings, for a command that may start its programs.
func (a *app) trustedTeam(ctx context.Context) (*agents.Team, error) {
	team, err := a.loadTeam(a.settings.team)
	if err != nil {
		return nil, err
	}
	return team, a.confirmTrust(ctx, team)
}

// findSession returns the stored session that the settings name, or the zero value.
func (a *app) findSession(ctx context.Context) (store.Session, error) {
	if !a.settings.resume && a.settings.session == "" {
		return store.Session{}, nil
	}
	session, err := a.sessionNamed(ctx, a.settings.session)
	a.resumed = &session
	return session, err
}

// sessionNamed finds a session by its ID or the start of one that usher made, or with "" the user's latest.
func (a *app) sessionNamed(ctx context.Context, prefix string) (store.Session, error) {
	s, err := a.openStore(ctx)
	if err != nil {
		return store.Session{}, err
	}
	if prefix != "" {
		session, err := s.Find(ctx, a.whose(), prefix)
		if errors.Is(err, turn.ErrNotFound) {
			err = fmt.Errorf(`%w; "usher sessions list" shows them`, err)
		}
		return session, usage(err)
	}
	latest, err := s.Sessions(ctx, store.Whose{User: a.user()}, 1)
	if err != nil || len(latest) == 0 {
		return store.Session{}, cmp.Or(err, usagef("there is no session yet; start one without --continue"))
	}
	return latest[0], nil
}

// teamFor loads a session's own team, unless told otherwise.
func (a *app) teamFor(session store.Session) (*agents.Team, error) {
	if session.ID == "" || a.settings.teamChosen {
		return a.loadTeam(a.settings.team)
	}
	team, err := a.loadTeam(session.Team)
	if err != nil {
		err = fmt.Errorf("the session's team: %w; --team names another, or builtin", err)
	}
	return team, err
}

// openSupervisor returns a supervisor, and the session that the settings name or a new one.
func (a *app) openSupervisor(ctx context.Context) (*supervisor.Supervisor, *supervisor.Session, error) {
	stored, err := a.findSession(ctx)
	if err != nil {
		return nil, nil, err
	}
	team, err := a.teamFor(stored)
	if err != nil {
		return nil, nil, err
	}
	if _, err := team.Agent(a.settings.agent); a.settings.agent != "" && err != nil {
		return nil, nil, usage(err)
	}
	if err := a.confirmTrust(ctx, team); err != nil {
		return nil, nil, err
	}
	s, err := a.newSupervisor(ctx, team, true)
	return s, &supervisor.Session{ID: stored.ID}, err
}

func (a *app) newSupervisor(ctx context.Context, team *agents.Team, withStore bool) (*supervisor.Supervisor, error) {
	if _, err := clock.LocalZone(); err != nil {
		return nil, usage(err)
	}
	if err := a.readCards(ctx, team); err != nil {
		return nil, err
	}
	set := a.openModels(ctx)
	if err := a.chooseModel(ctx); err != nil {
		return nil, err
	}
	o := a.settings
	config := supervisor.Config{
		Team: team, Model: o.model, Models: set, SummaryModel: o.summaryModel,
		Router: supervisor.Router(o.router), HistoryMode: supervisor.HistoryMode(o.historyMode),
		HistoryTokens: o.historyTokens, ContextTokens: o.contextTokens, MaxTurnTokens: o.maxTurnTokens,
		CacheDir: a.teamCache(), NoSpeculation: !o.speculate, Warm: true,
		Encoder: supervisor.Encoder{Choose: a.encoderFor}, Log: a.log,
	}
	var err error
	if withStore && o.store != "none" {
		config.Store, err = a.openStore(ctx)
		if err != nil {
			return nil, err
		}
	}
	s, err := supervisor.New(a.genkit, config)
	if err != nil {
		return nil, usage(err)
	}
	a.closers = append(a.closers, s.Close)
	if underGenkit() {
		a.defineAskFlow(s)
	}
	return s, nil
}
