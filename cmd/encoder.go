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

// encoderChoice is the encoder that a team uses.
type encoderChoice struct {
	// name is a repository, a folder or "none", and why says why it is that one if nobody has named it.
	name, why string
	// larger is set if routing uses [encoder.Large] in its place.
	larger bool
}

func (a *app) chooseEncoder(team *agents.Team) encoderChoice {
	name := strings.TrimSpace(a.settings.encoder)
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
		name = encoder.Default
	case "multilingual":
		name = encoder.Multilingual
	case "none":
		name = "none"
	}
	return encoderChoice{name: name}
}

func usualEncoder(team *agents.Team) encoderChoice {
	if locale := language.Locale(); locale != "" {
		return encoderChoice{name: encoder.Multilingual, why: "your locale is " + locale}
	}
	var descriptions []string
	for _, agent := range team.All() {
		descriptions = append(descriptions, agent.Description)
	}
	if language.Foreign(inputsOf(team.Examples())) || language.Foreign(descriptions) {
		return encoderChoice{name: encoder.Multilingual, why: "the team is not all in English"}
	}
	return encoderChoice{name: encoder.Default, larger: routing.GainsFromLargerEncoder(team)}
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
	if a.chooseEncoder(team).name == encoder.Default && language.Foreign(inputsOf(cases)) {
		a.console.Note(`many of the cases are not in English, which is all that this encoder reads; add "encoder: multilingual" to supervisor.prompt, or try --encoder multilingual`)
	}
}

// encoderFor says how to get a team's encoder.
func (a *app) encoderFor(team *agents.Team) (supervisor.Encoder, error) {
	choice := a.chooseEncoder(team)
	if choice.name == "none" {
		return supervisor.Encoder{}, nil
	}
	source, err := a.sharedEncoder(choice.name, choice.why)
	if err != nil || !choice.larger {
		return source, err
	}
	larger, err := a.sharedEncoder(encoder.Large, whyLarger)
	source.Larger = &larger
	return source, err
}

const whyLarger = "the team has few examples"

// sharedEncoder returns the one source for an encoder's name.
func (a *app) sharedEncoder(name, why string) (supervisor.Encoder, error) {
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
	instead := "--encoder none does without"
	if why == whyLarger {
		instead = "--encoder english takes a smaller one"
	}
	notice := fmt.Sprintf("fetching the sentence encoder %s, once (%s)", source.Repo, instead)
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
	open := func(ctx context.Context) (routing.Encoder, error) {
		opened, err := source.Open(ctx, progress)
		if err != nil && ctx.Err() == nil && why == whyLarger && a.waitsForEncoder {
			a.console.Note("routing does without the larger encoder: " + oneLine(err))
		}
		return opened, err
	}
	return supervisor.Encoder{Open: open, Present: source.Present()}, nil
}
