package server

import (
	"strings"

	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/routing/eval"
)

// wording is all of a team that the page can change.
type wording struct {
	// Prompts are by the team's path, which is "" for the top one.
	Prompts      map[string]string `json:"prompts"`
	Descriptions map[string]string `json:"descriptions"`
}

func wordingOf(team *agents.Team) wording {
	w := wording{map[string]string{"": team.Routing}, map[string]string{}}
	for path, a := range team.All() {
		w.Descriptions[path] = a.Description
		if a.Team != nil {
			w.Prompts[path] = a.Team.Routing
		}
	}
	return w
}

// apply returns a copy of the team in these words.
func (w wording) apply(team *agents.Team) (*agents.Team, error) {
	edited := team.Copy()
	set := func(field *string, texts map[string]string, path string) {
		if text, ok := texts[path]; ok {
			*field = strings.TrimSpace(text)
		}
	}
	set(&edited.Routing, w.Prompts, "")
	for path, a := range edited.All() {
		set(&a.Description, w.Descriptions, path)
		if a.Description == "" {
			return nil, invalid("%s needs a description", path)
		}
		if a.Team != nil {
			set(&a.Team.Routing, w.Prompts, path)
		}
	}
	return edited, nil
}

func (h *Handler) showTeam(c *call) error {
	team := h.config.Supervisor.Team()
	return c.reply(struct {
		wording
		DefaultPrompt string `json:"default_prompt"`
		Cases         string `json:"cases"`
		Saves         bool   `json:"saves"`
	}{wordingOf(team), routing.DefaultPrompt, team.HeldOutCases(), h.config.SaveTeam != nil})
}

func (h *Handler) saveTeam(c *call) error {
	if h.config.SaveTeam == nil {
		return refuse(status.PermissionDenied, "only usher ui saves, and only a team that has a folder")
	}
	var w wording
	if err := c.read(&w, true); err != nil {
		return err
	}
	edited, err := w.apply(h.config.Supervisor.Team())
	if err != nil {
		return err
	}
	if err := h.config.SaveTeam(edited); err != nil {
		return err
	}
	return h.showTeam(c)
}

func (h *Handler) bench(c *call) error {
	var request struct {
		wording
		Cases string `json:"cases"`
	}
	if err := c.read(&request, true); err != nil {
		return err
	}
	team := h.config.Supervisor.Team()
	edited, err := request.apply(team)
	if err != nil {
		return err
	}
	cases, err := eval.Format{}.Read("cases", strings.NewReader(request.Cases), team)
	if err != nil {
		return invalid("%v", err)
	}
	before, err := h.measure(c, team, cases)
	if err != nil {
		return err
	}
	after, err := h.measure(c, edited, cases)
	if err != nil {
		return err
	}
	comparison := eval.Compare(before.Results, after.Results)
	return c.reply(struct {
		Before eval.Report `json:"before"`
		After  eval.Report `json:"after"`
		Fixed  int         `json:"fixed"`
		Broken int         `json:"broken"`
		Noise  bool        `json:"within_noise"`
	}{before, after, comparison.Fixed, comparison.Broken, comparison.Noise()})
}

func (h *Handler) measure(c *call, team *agents.Team, cases []agents.Case) (eval.Report, error) {
	router, err := h.config.Supervisor.Router(team, supervisor.RouterOptions{CacheReplies: true})
	if err != nil {
		return eval.Report{}, err
	}
	_ = router.AwaitEncoder(c.ctx, nil) // without it words work alone, as they do in a turn
	results, err := eval.Runner{Parallel: 4}.Run(c.ctx, router.Preview, cases)
	if err != nil {
		return eval.Report{}, err
	}
	return eval.Summarize(results, team.Specialists()), nil
}
