package cmd

import (
	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/supervisor/store"

	"github.com/usher/usher/models"

	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/spf13/pflag"

	"github.com/usher/usher/internal/strict"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/server"
	"github.com/usher/usher/supervisor"
)

// settings come from flags, else the environment, else the config file.
type settings struct {
	model, baseURL, summaryModel string
	keyVariable                  string
	user                         string
	team, store                  string
	router, encoder              string
	speculate                    bool
	historyMode                  string
	contextTokens, historyTokens int
	maxTurnTokens                int
	timeout                      time.Duration
	// clockOffset is how far --now has set usher's clock from the machine's.
	clockOffset time.Duration

	session        string
	resume         bool
	agent          string
	json           bool
	verbose        bool
	trust, noStdin bool

	serving serving
	// prices come from the config file alone.
	prices map[string]models.Price

	// teamChosen is set if the team was named for this run, and not merely in the config file.
	teamChosen bool
	// fault is what was wrong with them, for doctor, which goes on regardless.
	fault error
}

func (s *settings) register(f *pflag.FlagSet) {
	f.SortFlags = false
	f.StringVarP(&s.model, "model", "m", "", "the model: local/…, ollama/…, openai/…, azure/…, anthropic/… or googleai/…")
	f.StringVar(&s.baseURL, "base-url", "", "the model's server; with openai/…, any compatible one")
	f.StringVar(&s.keyVariable, "api-key-env", "", "the environment `variable` that holds that server's key")
	f.StringVar(&s.team, "team", "", "the team's `folder`, or builtin")
	f.BoolVar(&s.trust, "trust", false, "let the team start its programs, and read variables and outside folders, without asking")
	f.StringVar(&s.store, "store", "", "a SQLite `path`, postgres://…, memory or none (default usher.db in the data folder)")
	f.StringVar(&s.user, "user", "", "work as this user of the store (default local, who sees everyone's sessions)")
	f.StringVarP(&s.session, "session", "s", "", "resume the session whose `ID` starts so; without one, choose from a list")
	f.BoolVarP(&s.resume, "continue", "c", false, "resume the latest session")
	f.StringVarP(&s.agent, "agent", "a", "", "send every message to this agent, without routing")
	f.BoolVar(&s.noStdin, "no-stdin", false, "do not join piped input to the message of ask or route")
	f.BoolVar(&s.json, "json", false, "print JSON")
	f.BoolVarP(&s.verbose, "verbose", "v", false, "show reasoning and every step as it happens")
	f.StringVar(&s.router, "router", "auto", "who chooses the agent: auto, model or local")
	f.StringVar(&s.encoder, "encoder", "auto", "the sentence encoder, for routing, documents and recall: auto, english, multilingual, none, a Hugging Face `repository` or a folder")
	f.BoolVar(&s.speculate, "speculate", true, "start the likeliest specialist beside a routing call")
	f.StringVar(&s.historyMode, "history-mode", "summarize", "what becomes of old turns: summarize or trim")
	f.IntVar(&s.historyTokens, "history-tokens", 0, "the most history a call gets (default 8000, or less on a slow model)")
	f.IntVar(&s.contextTokens, "context-tokens", 0, "the model's window, where it cannot be learned")
	f.StringVar(&s.summaryModel, "summary-model", "", "the model that summarizes old turns (default --model)")
	f.IntVar(&s.maxTurnTokens, "max-turn-tokens", supervisor.DefaultMaxTurnTokens, "the most that one turn may spend")
	f.DurationVar(&s.timeout, "timeout", 5*time.Minute, "how long a model's server may stay silent")
	f.Func("now", "start usher's clock at this RFC 3339 `time`, such as 2031-04-30T14:05:00Z, to repeat a run", s.setClock)
}

func (s *settings) setClock(value string) error {
	at, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(value, " ", "T", 1)))
	if err != nil {
		return errors.New("write it like 2031-04-30T14:05:00Z or 2031-04-30T14:05:00+02:00")
	}
	s.clockOffset = time.Until(at)
	if !time.Now().Add(s.clockOffset+time.Minute).After(at) || s.clockOffset == math.MinInt64 {
		return errors.New("it must be within 290 years of today")
	}
	return nil
}

// serving are the settings of serve alone.
type serving struct {
	addr, origin string
	maxBody      int64
	maxTurns     int
	drain        time.Duration
	quota        turn.Quota
}

func (s *serving) register(f *pflag.FlagSet) {
	f.StringVar(&s.addr, "addr", "127.0.0.1:8080", "the `address` to listen on; any but loopback needs tokens")
	f.StringVar(&s.origin, "origins", "", "the `sites`, with commas between, whose pages may call the server")
	f.Int64Var(&s.maxBody, "max-body-bytes", server.DefaultMaxBodyBytes, "the size of the largest request")
	f.IntVar(&s.maxTurns, "max-turns", server.DefaultMaxTurns, "the most turns under way at once")
	registerQuota(f, "user-", &s.quota)
	f.DurationVar(&s.drain, "drain", 25*time.Second, "how long turns may go on after SIGTERM")
}

func (s serving) origins() []string {
	return strings.FieldsFunc(s.origin, func(r rune) bool { return r == ',' || r == ' ' })
}

// names lists the settings that the environment and the config file may hold.
func (s *settings) names() (names []string) {
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(settings).register(own)
	new(serving).register(own)
	own.VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	return names
}

// resolve fills in what the flags left unset.
func (s *settings) resolve(flags *pflag.FlagSet, configFile string) error {
	saved := map[string]*string{}
	fields := strict.Fields{}
	for _, name := range s.names() {
		saved[name] = new(string)
		fields[name] = saved[name]
	}
	var prices yaml.Node
	fields["prices"] = &prices
	lines, err := readConfig(configFile, fields)
	if err == nil {
		s.prices, err = readPrices(configFile, &prices)
	}
	if err != nil {
		return err
	}
	for _, name := range s.names() {
		source := "USHER_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		value := os.Getenv(source)
		if name == "team" {
			s.teamChosen = flags.Changed(name) || value != ""
		}
		if value == "" {
			value = savedValue(name, *saved[name], configFile)
			source = fmt.Sprintf("%s:%d", configFile, lines[name])
		}
		if f := flags.Lookup(name); value != "" && f != nil && !f.Changed && f.Value.Set(value) != nil {
			return fmt.Errorf("%s: %q is no value for %s (%s)", source, value, name, f.Usage)
		}
	}
	// A saved address belongs to the saved model, and another provider's key must not go there.
	if provider(s.model) != provider(cmp.Or(*saved["model"], s.model)) && !flags.Changed("base-url") && os.Getenv("USHER_BASE_URL") == "" {
		s.baseURL = ""
	}
	// Likewise a saved key belongs to the saved address.
	sameServer := s.baseURL == *saved["base-url"] && provider(s.model) == provider(cmp.Or(*saved["model"], s.model))
	if !sameServer && !flags.Changed("api-key-env") && os.Getenv("USHER_API_KEY_ENV") == "" {
		s.keyVariable = ""
	}
	s.router = strings.ToLower(s.router)
	s.historyMode = strings.ToLower(s.historyMode)
	switch {
	case s.resume && s.session != "":
		return errors.New("--continue and --session each name a session; give one")
	case s.timeout <= 0:
		return errors.New("--timeout must be more than 0")
	}
	return nil
}

func provider(model string) string {
	name, _, _ := strings.Cut(model, "/")
	return name
}

// savedValue makes a path in the config file mean the same from any working directory.
func savedValue(name, value, configFile string) string {
	isPath := slices.Contains([]string{"team", "store"}, name) && !slices.Contains([]string{"", "builtin", "memory", "none"}, value)
	isPath = isPath || name == "encoder" && strings.IndexAny(value, ".~") == 0
	if !isPath || filepath.IsAbs(value) || strings.Contains(value, "://") || name == "store" && !store.IsPath(value) {
		return value
	}
	if rest, ok := strings.CutPrefix(value, "~/"); ok {
		return filepath.Join(home(), rest)
	}
	return filepath.Join(filepath.Dir(configFile), value)
}

func readConfig(path string, into strict.Fields) (lines map[string]int, err error) {
	content, err := readText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return strict.Decode(path, content, into)
}

func readText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return text.Read(f)
}

// saveModel puts the model in the config file, and keeps the rest.
func saveModel(path, model string) error {
	content, err := readText(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(content)), func(line string) bool {
		return strings.HasPrefix(strings.ToLower(line), "model:")
	})
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), text.Replace(path, text.Append(strings.Join(lines, ""), "model: "+model+"\n")))
}

// dirs are usher's folders.
type dirs struct{ config, data, cache string }

func findDirs() dirs {
	xdg := func(variable, unix, windows string) string {
		base := filepath.Join(home(), unix)
		if runtime.GOOS == "windows" {
			base = os.Getenv(windows)
		}
		return filepath.Join(cmp.Or(os.Getenv(variable), base), "usher")
	}
	own := os.Getenv("USHER_HOME")
	return dirs{
		config: cmp.Or(own, xdg("XDG_CONFIG_HOME", ".config", "AppData")),
		data:   cmp.Or(own, xdg("XDG_DATA_HOME", ".local/share", "AppData")),
		cache:  xdg("XDG_CACHE_HOME", ".cache", "LocalAppData"),
	}
}

func home() string {
	if dir, err := os.UserHomeDir(); err == nil {
		return dir
	}
	if account, err := user.Current(); err == nil { // services often run without HOME
		return account.HomeDir
	}
	return os.TempDir()
}

func (d dirs) configFile() string { return filepath.Join(d.config, "config.yaml") }
