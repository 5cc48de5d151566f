package agents

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/google/dotprompt/go/dotprompt"
	"github.com/mbleigh/raymond"

	"github.com/usher/usher/internal/crash"
	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/tools"
)

// Template is what an agent's instructions need beside their own text.
type Template struct {
	// Inputs are the variables' values. A field of the same name in the session's state counts first.
	Inputs map[string]any
	// Partials are templates by their names.
	Partials map[string]string
}

// with returns a template for the instructions of both. Either may be nil.
func (t *Template) with(other *Template) *Template {
	if t == nil || other == nil {
		return cmp.Or(t, other)
	}
	both := &Template{Inputs: map[string]any{}, Partials: map[string]string{}}
	for _, each := range []*Template{other, t} {
		maps.Copy(both.Inputs, each.Inputs)
		maps.Copy(both.Partials, each.Partials)
	}
	return both
}

// Prompt is an agent's instructions as they stand for one message.
type Prompt struct {
	System string
	// Examples are the exchanges that a template writes out with {{role}}.
	Examples []Example
	// Before and After are what a template puts on either side of the user's message.
	Before, After string
}

// Example is a worked example, which a model sees as an earlier turn.
type Example struct{ Message, Reply string }

var (
	hasVariables = lazy.Regexp(`\{\{[^}]*@(?:state|team)`)
	anyPointer   = lazy.Regexp(`\[[^\[\]\n]+: see the user's message\]`)
)

// pointerTo stands for an input that has no value. The message itself would make the user's words a part of the instructions.
func pointerTo(input string) string { return "[" + input + ": see the user's message]" }

// Prompt returns the instructions with the session's state and the team filled in. Both stay text, whatever they hold.
func (a *Agent) Prompt(state json.RawMessage, team *Team) (Prompt, error) {
	if a.Template == nil && !hasVariables().MatchString(a.Instructions) {
		return Prompt{System: a.Instructions}, nil
	}
	if before, after, _ := strings.Cut(a.Instructions, "{{@team}}"); !strings.Contains(before+after, "{{") && before != a.Instructions {
		return Prompt{System: before + team.roster() + after}, nil // the built-in team's prompt, which need not pay for a template on each turn
	}
	value, err := tools.DecodeState[any](state)
	if err != nil {
		return Prompt{}, err
	}
	// No value can hold the mark of a role, since it is new each time.
	mark := rand.Text()
	var rendered string
	err = crash.Guard("the template", func() (err error) {
		rendered, err = a.render(value, team, mark)
		return err
	})
	if err != nil {
		return Prompt{}, fmt.Errorf("the prompt is no valid template: %s", text.Line(err.Error(), 200))
	}
	return splitRoles(rendered, mark), nil
}

func (a *Agent) render(state any, team *Team, mark string) (string, error) {
	template, err := raymond.Parse(a.Instructions)
	if err != nil {
		return "", err
	}
	inputs := map[string]any{}
	if a.Template != nil {
		maps.Copy(inputs, a.Template.Inputs)
		template.RegisterPartials(a.Template.Partials)
	}
	given, _ := state.(map[string]any)
	for name := range inputs {
		if given[name] != nil {
			inputs[name] = given[name]
		}
	}
	template.RegisterHelpers(helpers(mark))
	frame := raymond.NewDataFrame()
	frame.Set("state", state)
	frame.Set("team", team.roster())
	return template.ExecWith(inputs, frame, &raymond.ExecOptions{NoEscape: true})
}

// helpers are Dotprompt's. Those that start a message write the mark, and then the role on a line of its own.
func helpers(mark string) map[string]any {
	return map[string]any{
		"json":         dotprompt.JSON,
		"ifEquals":     dotprompt.IfEquals,
		"unlessEquals": dotprompt.UnlessEquals,
		"role":         func(role string) string { return mark + strings.ToLower(role) + "\n" },
		"history":      func() string { return mark + User + "\n" },
		"section":      func(string) string { return "" },
		"media":        func(*raymond.Options) string { return "" },
	}
}

// splitRoles sorts a rendered template's messages. What the user says last, and no reply follows, goes around the real message.
func splitRoles(rendered, mark string) (p Prompt) {
	paragraphs := func(first, second string) string {
		return strings.TrimSpace(first + "\n\n" + strings.TrimSpace(second))
	}
	asked := ""
	for message := range strings.SplitSeq("system\n"+rendered, mark) {
		role, said, _ := strings.Cut(message, "\n")
		switch {
		case text.Blank(said):
		case role == User:
			asked = paragraphs(asked, said)
		case role != "system" && asked != "":
			p.Examples = append(p.Examples, Example{Message: asked, Reply: strings.TrimSpace(said)})
			asked = ""
		default:
			p.System = paragraphs(p.System, said)
		}
	}
	p.After = asked
	if around := anyPointer().Split(asked, -1); len(around) == 2 {
		p.Before = strings.TrimSpace(around[0])
		p.After = strings.TrimSpace(around[1])
	}
	return p
}

// roster lists the team's members with their descriptions, a line each.
func (t *Team) roster() string {
	lines := make([]string, len(t.Agents))
	for i, a := range t.Agents {
		lines[i] = fmt.Sprintf("- %s: %s", a.Name, a.Description)
	}
	return strings.Join(lines, "\n")
}
