package server

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/routing/eval"
)

// wording is the texts of a team that the page can change.
type wording struct {
	// Prompts are by the team's path, which is "" for the top one.
	Prompts      map[string]string `json:"prompts"`
	Descriptions map[string]string `json:"descriptions"`
	// Cases is the content of cases.jsonl.
	Cases *string `json:"cases"`
}

// teamEdit has only what is to change.
type teamEdit struct {
	wording
	// Base has those texts as they were when the edit began. One that has changed since is a conflict.
	Base wording `json:"base"`
	// Examples and MoreCases are added to examples.jsonl and to cases.jsonl.
	Examples  []agents.Case `json:"examples"`
	MoreCases []agents.Case `json:"more_cases"`
}

func wordingOf(team *agents.Team) wording {
	w := wording{Prompts: map[string]string{"": team.Routing}, Descriptions: map[string]string{}, Cases: new(team.HeldOutCases())}
	for path, a := range team.All() {
		w.Descriptions[path] = a.Description
		if a.Team != nil {
			w.Prompts[path] = a.Team.Routing
		}
	}
	return w
}

func tidy(typed string) string { return strings.TrimSpace(text.Newlines(typed)) }

// apply returns a copy of the team in these words.
func (w wording) apply(team *agents.Team) (*agents.Team, error) {
	edited := team.Copy()
	set := func(field *string, texts map[string]string, path string) {
		if typed, given := texts[path]; given {
			*field = tidy(typed)
		}
	}
	set(&edited.Routing, w.Prompts, "")
	for path, a := range edited.All() {
		if typed, given := w.Descriptions[path]; given && text.Blank(typed) {
			return nil, invalid("%s needs a description", path)
		}
		set(&a.Description, w.Descriptions, path)
		if a.Team != nil {
			set(&a.Team.Routing, w.Prompts, path)
		}
	}
	return edited, nil
}

// differing names the first of w's texts that another wording has otherwise, or returns "".
func (w wording) differing(other wording) string {
	for _, path := range slices.Sorted(maps.Keys(w.Prompts)) {
		if theirs, has := other.Prompts[path]; has && tidy(w.Prompts[path]) != theirs {
			return strings.TrimSuffix("the routing prompt of "+path, " of ")
		}
	}
	for _, path := range slices.Sorted(maps.Keys(w.Descriptions)) {
		if theirs, has := other.Descriptions[path]; has && tidy(w.Descriptions[path]) != theirs {
			return "the description of " + path
		}
	}
	return ""
}

// plan returns the team as it would be once the edit is saved, and the changes to its files, if it has a folder.
func (e teamEdit) plan(team *agents.Team) (*agents.Team, []agents.Change, error) {
	for i := range e.Examples {
		if err := team.Check(&e.Examples[i]); err != nil {
			return nil, nil, invalid("an example: %v", err)
		}
	}
	edited, err := e.apply(team.With(e.Examples))
	if err != nil || team.Dir == "" {
		return edited, nil, err
	}
	changes, err := team.Changes(edited)
	if err != nil {
		return nil, nil, invalid("the team's files cannot be read: %v", err)
	}
	loaded, err := team.Preview(changes)
	if err != nil {
		return nil, nil, invalid("the team would not load with this edit: %v", err)
	}
	saved := wordingOf(loaded)
	if what := e.differing(saved); what != "" {
		return nil, nil, invalid("%s cannot be written to its file as it is; edit the file by hand", what)
	}
	// A nested team's description may follow from its members'. A remote agent's may be on its card, and in no file.
	maps.DeleteFunc(saved.Descriptions, func(_, description string) bool { return description == "" })
	edited, err = saved.apply(edited)
	return edited, changes, err
}

// planCases returns the change to cases.jsonl, if there is one.
func (e teamEdit) planCases(team *agents.Team) ([]agents.Change, error) {
	if e.Cases == nil && e.MoreCases == nil {
		return nil, nil
	}
	var more bytes.Buffer
	_ = jsonvalue.WriteLines(&more, e.MoreCases...) // plain structs cannot fail in memory
	content := text.Append(text.Newlines(*cmp.Or(e.Cases, new(team.HeldOutCases()))), more.String())
	if !text.Blank(content) {
		if _, err := (eval.Format{}).Read("cases.jsonl", strings.NewReader(content), team); err != nil {
			return nil, invalid("%v", err)
		}
	}
	return team.SetHeldOutCases(content)
}

// refreshTeam takes up any edits to the team's files. Its error says why they cannot be, and the last good team then stays.
func (h *Handler) refreshTeam() error {
	if h.config.RefreshTeam == nil {
		return nil
	}
	return h.config.RefreshTeam()
}

// withFreshTeam has a request work with the team's files as they now are.
func (h *Handler) withFreshTeam(handle func(*call) error) func(*call) error {
	return func(c *call) error {
		_ = h.refreshTeam() // the routing bench shows a fault
		return handle(c)
	}
}

func (h *Handler) showTeam(c *call) error {
	fault := ""
	if err := h.refreshTeam(); err != nil {
		fault = err.Error()
	}
	team := h.config.Supervisor.Team()
	return c.reply(struct {
		wording
		DefaultPrompt string `json:"default_prompt"`
		Examples      int    `json:"examples"`
		Saves         bool   `json:"saves"`
		Fault         string `json:"fault,omitempty"`
	}{wordingOf(team), routing.DefaultPrompt, len(team.Examples()), h.config.RefreshTeam != nil, fault})
}

func (h *Handler) saveTeam(c *call) error {
	if h.config.RefreshTeam == nil {
		return refuse(status.PermissionDenied, "only usher ui saves, and only a team that has a folder")
	}
	var edit teamEdit
	if err := c.read(&edit, true); err != nil {
		return err
	}
	if err := h.save(edit); err != nil {
		return err
	}
	return h.showTeam(c)
}

func (h *Handler) save(edit teamEdit) error {
	h.saving.Lock()
	defer h.saving.Unlock()
	if err := h.refreshTeam(); err != nil {
		return refuse(status.FailedPrecondition, "nothing was saved, since the team's files have a fault: %v", err)
	}
	team := h.config.Supervisor.Team()
	now := wordingOf(team)
	changed := edit.Base.differing(now)
	if edit.Base.Cases != nil && *edit.Base.Cases != *now.Cases {
		changed = "the file of cases"
	}
	if changed != "" {
		return invalid("nothing was saved, since %s has been changed elsewhere", changed).with(http.StatusConflict, "")
	}
	_, changes, err := edit.plan(team)
	cases, errCases := edit.planCases(team)
	if err := cmp.Or(err, errCases); err != nil {
		return err
	}
	if err := team.Save(append(changes, cases...)); err != nil {
		return refuse(status.FailedPrecondition, "the team's files cannot be written: %v", err)
	}
	return nil
}

// readCases turns a file of cases, in any form that eval reads, into JSON Lines.
func (h *Handler) readCases(c *call) error {
	var file struct {
		Name string `json:"name"`
		Data []byte `json:"data"`
	}
	if err := c.read(&file, true); err != nil {
		return err
	}
	cases, err := eval.Format{}.Read(text.Line(file.Name, 120), bytes.NewReader(file.Data), h.config.Supervisor.Team())
	if err != nil {
		return invalid("%v", err)
	}
	var lines bytes.Buffer
	_ = jsonvalue.WriteLines(&lines, cases...) // plain structs cannot fail in memory
	return c.reply(wording{Cases: new(lines.String())})
}
