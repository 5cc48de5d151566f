package server

import (
	"cmp"
	"strings"

	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/routing/eval"
)

// benchResult sets the team as it is saved against the team with an edit. Without one, the two are the same.
type benchResult struct {
	Before eval.Report `json:"before"`
	After  eval.Report `json:"after"`
	Edited bool        `json:"edited"`
	Fixed  int         `json:"fixed"`
	Broken int         `json:"broken"`
	Noise  bool        `json:"within_noise"`
}

// benchEvent is one event of a run that is streamed. The last has the result.
type benchEvent struct {
	Done   int          `json:"done"`
	Total  int          `json:"total"`
	Result *benchResult `json:"result,omitempty"`
}

func (h *Handler) bench(c *call) error {
	var edit teamEdit
	if err := c.read(&edit, true); err != nil {
		return err
	}
	if !c.URL.Query().Has("stream") {
		result, err := h.compare(c, edit, func(benchEvent) {})
		if err != nil {
			return err
		}
		return c.reply(result)
	}
	s := h.openStream(c, ": keep-alive\n\n")
	result, err := h.compare(c, edit, func(e benchEvent) { s.event(e) })
	if err == nil {
		s.event(benchEvent{Result: result})
	}
	return s.close(err)
}

func (h *Handler) compare(c *call, edit teamEdit, tell func(benchEvent)) (*benchResult, error) {
	team := h.config.Supervisor.Team()
	cases, err := eval.Format{}.Read("cases", strings.NewReader(*cmp.Or(edit.Cases, new(team.HeldOutCases()))), team)
	if err != nil {
		return nil, invalid("%v", err)
	}
	teams := []*agents.Team{team}
	if len(edit.Prompts)+len(edit.Descriptions)+len(edit.Examples) > 0 {
		edited, _, err := edit.plan(team)
		if err != nil {
			return nil, err
		}
		teams = append(teams, edited)
	}
	total := len(cases) * len(teams)
	tell(benchEvent{Total: total})
	var reports []eval.Report
	for i, each := range teams {
		report, err := h.measure(c, each, cases, func(done, _ int) { tell(benchEvent{Done: i*len(cases) + done, Total: total}) })
		if err != nil {
			return nil, refuse(status.Unavailable, "%v", err) // only operators come here, and they may see the cause
		}
		reports = append(reports, report)
	}
	result := &benchResult{Before: reports[0], After: reports[len(reports)-1], Edited: len(reports) > 1}
	comparison := eval.Compare(result.Before.Results, result.After.Results)
	result.Fixed = comparison.Fixed
	result.Broken = comparison.Broken
	result.Noise = comparison.Noise()
	return result, nil
}

// measure routes cases as the caller's chat would: with what their turns have taught, and with the model's recheck after an edit of the prompt.
func (h *Handler) measure(c *call, team *agents.Team, cases []agents.Case, progress func(done, total int)) (eval.Report, error) {
	router, err := h.config.Supervisor.Router(team, supervisor.RouterOptions{Learned: true, CacheReplies: true})
	if err != nil {
		return eval.Report{}, err
	}
	_ = router.AwaitEncoder(c.ctx, nil) // without it words work alone, as they do in a turn
	results, err := eval.Runner{Parallel: 4, Progress: progress}.Run(c.ctx, router.Preview, cases)
	if err != nil {
		return eval.Report{}, err
	}
	return eval.Summarize(results, team.Specialists()), nil
}
