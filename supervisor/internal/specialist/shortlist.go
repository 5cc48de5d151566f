package specialist

import (
	"cmp"
	"math"
	"slices"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/lazy"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/models/model"
)

const (
	// mostTools is what OpenAI takes in one request, less the two that usher may add.
	mostTools = 126
	// shortlisted is how many tools are offered of more than that.
	shortlisted = 32
)

// offeredTools describes the agent's tools. Of more than a request can hold, as a large API has, it takes those nearest to the message.
func (w *run) offeredTools() (offered []*ai.ToolDefinition) {
	for _, tool := range w.tools {
		offered = append(offered, model.Describe(tool))
	}
	budget := w.budget()
	if len(offered) <= mostTools && (w.Agent.Toolsets == nil || budget.CountTools(offered) <= budget.Room()*3/4) {
		return offered
	}
	offered = byRelevance(offered, text.Clip(w.turn.Input, 2000), text.Clip(w.turn.Conversation.Last().Input, 2000))
	offered = offered[:min(len(offered), shortlisted)]
	for len(offered) > 1 && budget.CountTools(offered) > budget.Room()/2 {
		offered = offered[:len(offered)-1]
	}
	w.notify("%s has %d tools, and its model is shown the %d that are nearest to the message; list fewer in its file", w.Path, len(w.tools), len(offered))
	return offered
}

var wordStart = lazy.Regexp(`([a-z])([A-Z])`)

// byRelevance sorts tools by the rare words that they share with a message, and half as much with the one before it.
func byRelevance(all []*ai.ToolDefinition, message, earlier string) []*ai.ToolDefinition {
	stems := words.Stems{}
	terms := make([][]string, len(all))
	for i, tool := range all {
		terms[i] = stems.Terms(wordStart().ReplaceAllString(tool.Name, "$1 $2") + " " + tool.Description)
	}
	scores := map[string]float64{}
	for said, weight := range map[string]float64{earlier: 0.5, message: 1} {
		for _, term := range slices.Compact(slices.Sorted(slices.Values(stems.Terms(said)))) {
			var having []int
			for i := range all {
				if slices.Contains(terms[i], term) {
					having = append(having, i)
				}
			}
			for _, i := range having {
				scores[all[i].Name] += weight * math.Log(1+float64(len(all))/float64(len(having))) / math.Log(10+float64(len(terms[i])))
			}
		}
	}
	return slices.SortedStableFunc(slices.Values(all), func(a, b *ai.ToolDefinition) int { return cmp.Compare(scores[b.Name], scores[a.Name]) })
}
