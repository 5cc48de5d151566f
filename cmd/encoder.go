package cmd

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/language"
	"github.com/usher/usher/models/encoder"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/routing"
)

// encoders keeps each encoder that has been chosen, so that all teams and all their versions share one copy.
type encoders struct {
	mu     sync.Mutex
	byName map[string]supervisor.Encoder
}

// encoderName returns the repository or the folder of a team's encoder, or "none", and why it is that one if nobody has named it.
func (a *app) encoderName(team *agents.Team) (name, why string) {
	name = strings.TrimSpace(a.settings.encoder)
	if name == "" || strings.EqualFold(name, "auto") {
		name = strings.TrimSpace(team.Encoder)
		if strings.HasPrefix(name, ".") {
			name = filepath.Join(team.Dir, name)
		}
	}
	switch strings.ToLower(name) {
	case "", "auto":
		return usualEncoder(team)
	case "english":
		return encoder.Default, ""
	case "multilingual":
		return encoder.Multilingual, ""
	case "none":
		return "none", ""
	}
	return name, ""
}

func usualEncoder(team *agents.Team) (name, why string) {
	if locale := language.Locale(); locale != "" {
		return encoder.Multilingual, "your locale is " + locale
	}
	var descriptions []string
	for _, agent := range team.All() {
		descriptions = append(descriptions, agent.Description)
	}
	if language.Foreign(inputsOf(team.Examples())) || language.Foreign(descriptions) {
		return encoder.Multilingual, "the team is not all in English"
	}
	return encoder.Default, ""
}

func inputsOf(cases []agents.Case) []string {
	inputs := make([]string, len(cases))
	for i, c := range cases {
		inputs[i] = c.Input
	}
	return inputs
}

// noteForeignCases tells someone who is about to measure other languages with the English encoder.
func (a *app) noteForeignCases(team *agents.Team, cases []agents.Case) {
	name, _ := a.encoderName(team)
	if name == encoder.Default && language.Foreign(inputsOf(cases)) {
		a.console.Note(`many of the cases are not in English, which is all that this encoder reads; add "encoder: multilingual" to supervisor.prompt, or try --encoder multilingual`)
	}
}

// encoderFor says how to get a team's encoder.
func (a *app) encoderFor(team *agents.Team) (supervisor.Encoder, error) {
	name, why := a.encoderName(team)
	if name == "none" {
		return supervisor.Encoder{}, nil
	}
	a.encoders.mu.Lock()
	defer a.encoders.mu.Unlock()
	if known, ok := a.encoders.byName[name]; ok {
		return known, nil
	}
	source, err := a.findEncoder(name, why)
	if err != nil {
		return source, usage(err)
	}
	a.encoders.byName[name] = source.Shared()
	return a.encoders.byName[name], nil
}

// findEncoder shows a download's progress only in a command that waits for it.
func (a *app) findEncoder(name, why string) (supervisor.Encoder, error) {
	source, err := encoder.Find(name, a.dirs.cache)
	if err != nil {
		return supervisor.Encoder{}, err
	}
	if source.Repo == "" { // a fault in the user's own folder is one of configuration, and is told now
		loaded, err := source.Open(context.Background(), nil)
		return supervisor.Encoder{Present: true, Open: func(context.Context) (routing.Encoder, error) { return loaded, nil }}, err
	}
	notice := fmt.Sprintf("fetching the sentence encoder %s, once (--encoder none does without)", source.Repo)
	if why != "" {
		notice = fmt.Sprintf("%s, so %s", why, notice)
	}
	var announce sync.Once
	progress := func(done, total int64) {
		announce.Do(func() { a.console.Note(notice) })
		if a.waitsForEncoder {
			a.console.Progress("downloading the encoder", done, total)
		}
	}
	open := func(ctx context.Context) (routing.Encoder, error) { return source.Open(ctx, progress) }
	return supervisor.Encoder{Open: open, Present: source.Present()}, nil
}
