package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/models"

	"github.com/usher/usher/cmd/terminal"
)

// chooseModel settles the model if none is configured: by asking, where someone can be asked.
func (a *app) chooseModel(ctx context.Context) error {
	if a.settings.model != "" {
		return nil
	}
	choices, err := a.models.Choices(ctx)
	if err != nil {
		return usage(err)
	}
	usual := slices.IndexFunc(choices, func(c models.Choice) bool { return c.Default })
	if terminal.IsTerminal(a.in) && terminal.IsTerminal(a.err) {
		return a.pick(ctx, choices, usual)
	}
	if a.settings.baseURL != "" && provider(choices[usual].Name) != "ollama" {
		return usagef("--base-url needs a model to go with it, as in --model openai/NAME")
	}
	a.settings.model = choices[usual].Name
	a.console.Note(fmt.Sprintf("no model is configured, so using %s (%s); --model chooses another", a.settings.model, choices[usual].Note))
	return nil
}

// pick asks until a model works, and remembers it.
func (a *app) pick(ctx context.Context, choices []models.Choice, usual int) error {
	for {
		name, err := a.askChoice(ctx, choices, usual)
		if err != nil {
			return err
		}
		a.console.Status("starting " + name)
		m, err := a.models.Open(ctx, name)
		if err == nil {
			_, err = m.Check(ctx)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			a.console.Line(a.console.Style().Bad(oneLine(err)) + "\n")
			continue
		}
		a.settings.model = name
		if err := saveModel(a.dirs.configFile(), name); err != nil {
			a.console.Note("the choice could not be remembered: " + oneLine(err))
		} else {
			a.console.Note("the choice is remembered in " + a.dirs.configFile())
		}
		return nil
	}
}

func (a *app) askChoice(ctx context.Context, choices []models.Choice, usual int) (string, error) {
	fmt.Fprintln(a.err, a.console.Style().Bold("Which model should usher use?"))
	_ = terminal.Table(a.err, func(w io.Writer) { // the question below meets the same terminal
		for i, c := range choices {
			fmt.Fprintf(w, "  %d\t%s\t%s\n", i+1, text.Plain(c.Name), c.Note)
		}
	})
	for {
		fmt.Fprintf(a.err, "A number, or any model's name [%d]: ", usual+1)
		answer, err := await(ctx, a.readLine)
		n, notNumber := strconv.Atoi(answer)
		switch {
		case errors.Is(err, io.EOF):
			fmt.Fprintln(a.err)
			return "", context.Canceled
		case err != nil:
			return "", err
		case answer == "":
			return choices[usual].Name, nil
		case notNumber == nil && 1 <= n && n <= len(choices):
			return choices[n-1].Name, nil
		case strings.Contains(answer, "/"):
			return answer, nil
		}
	}
}

// readLine reads from the terminal without a buffer, which would keep what is typed ahead from the chat.
func (a *app) readLine() (string, error) {
	var line []byte
	for b := make([]byte, 1); b[0] != '\n'; line = append(line, b[0]) {
		if _, err := a.in.Read(b); err != nil {
			return "", err
		}
	}
	return strings.TrimSpace(string(line)), nil
}
