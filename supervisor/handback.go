package supervisor

import (
	"errors"
	"slices"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

const (
	handBackTool = "hand_back"
	// mostHandBacks is how often one turn is routed again.
	mostHandBacks = 2
)

// errHandedBack ends the work of an agent that has returned the message.
var errHandedBack = errors.New("handed back")

// errNotHandedBack is what a model is told when its hand-back is refused.
var errNotHandedBack = errors.New("the message cannot be handed back now; answer it as well as you can")

func handBackDefinition() *ai.ToolDefinition {
	return models.Optional(&ai.ToolDefinition{
		Name:        handBackTool,
		Description: "Call this instead of answering if the message is another specialist's job.",
		InputSchema: map[string]any{"type": "object", "properties": map[string]any{}},
	})
}

// offersHandBack does not depend on who chose the agent, since a change of tools from turn to turn would defeat the prompt cache.
func (h *handover) offersHandBack() bool {
	others := len(h.run.team.Specialists()) - 1
	return !h.model.Small() && h.run.config.Router != RouteModel && len(h.run.handedBack) < min(others, mostHandBacks) && !slices.Contains(tools.Names(h.tools), handBackTool)
}

// mayHandBack reports whether the local router chose the agent alone, it has neither said nor changed anything, and another is left.
func (h *handover) mayHandBack() bool {
	r := h.run
	changed := func(step *turn.Step) bool {
		tool, err := tools.Find(h.tools, step.Name)
		return err == nil && !step.Waiting && tools.Changes(tool)
	}
	other := func(path string) bool {
		return path != h.path && !slices.Contains(r.handedBack, path) && (r.message.Agent == "" || turn.Covers(r.message.Agent, path))
	}
	return h.guessed && r.paused == nil && len(r.handedBack) < mostHandBacks && h.text.Len() == 0 &&
		!slices.ContainsFunc(h.toolSteps(), changed) && slices.ContainsFunc(r.team.Specialists(), other)
}

// remaining lists the team's members that have not handed the message back. A nested team remains while any of its agents does.
func (d *desk) remaining() []string {
	if d.run.handedBack == nil {
		return d.team.Names()
	}
	var names []string
	for _, path := range d.run.team.Specialists() {
		name := turn.Member(d.team.prefix, path)
		if name != "" && !slices.Contains(d.run.handedBack, path) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
