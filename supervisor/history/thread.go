package history

import (
	"context"
	"slices"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/models/model"
	"github.com/usher/usher/supervisor/turn"
)

// Thread is the last request that an agent's model has answered in this turn. The next one adds to it and changes
// nothing, since a model's reasoning may be bound to all that it has read, and a prompt cache always is.
type Thread struct {
	Model  string
	Tools  []*ai.ToolDefinition
	Prompt Prompt
	View   turn.View
}

// ResumeThread returns the thread that a paused turn's record has for the last call under a step. It is
// the zero value if that request was not recorded, and then the next is built afresh.
func ResumeThread(ctx context.Context, past Past, input string, parent *turn.Step) Thread {
	calls := slices.DeleteFunc(slices.Clone(parent.Steps), func(s *turn.Step) bool { return s.Kind != turn.ModelStep })
	if past.Archive == nil || len(calls) == 0 {
		return Thread{}
	}
	last := calls[len(calls)-1]
	record := &turn.Record{Session: past.Key, Input: input, Steps: []*turn.Step{parent}}
	sent, err := Rebuild(ctx, past.Archive, record, last)
	if err != nil {
		return Thread{}
	}
	return Thread{Model: last.Name, Tools: sent.Offered, Prompt: sent.Blocks, View: last.View}
}

// Next returns the thread with a request's new work added. If there is no room for that, or
// nothing to add to, it returns the request built afresh. It fails only with a [*TooLargeError].
func (t Thread) Next(modelName string, r Request, b Budget) (Thread, error) {
	added, ok := t.extend(modelName, r.Work, b)
	if ok && len(added.View.CutResults) == len(t.View.CutResults) {
		return added, nil
	}
	reasoned := slices.ContainsFunc(r.Work, func(m *ai.Message) bool { return slices.ContainsFunc(m.Content, (*ai.Part).IsReasoning) })
	r.Work = model.Unbound(r.Work)
	prompt, view, err := Build(r, b)
	// Room for the results would cost the model its reasoning, so they may be cut to half of what they could have had.
	wanted := view.Tokens.Work
	if reasoned {
		wanted /= 2
	}
	if ok && (prompt == nil || added.View.Tokens.Work >= wanted) {
		return added, nil
	}
	return Thread{Model: modelName, Tools: r.Tools, Prompt: prompt, View: view}, err
}

// extend adds the work that the thread lacks, with its results cut to the room that is left.
func (t Thread) extend(modelName string, work []*ai.Message, b Budget) (_ Thread, ok bool) {
	had := t.Prompt.workMessages()
	if t.Model != modelName || len(work) <= had {
		return t, false
	}
	// The request is counted again, since the server's own count of it has corrected the estimate.
	room := b.Room() - b.CountTools(t.Tools) - b.countMessages(t.Prompt.Messages())
	more, cut := fitWork(work[had:], room, b)
	tokens := b.countMessages(more.Messages())
	t.Prompt = slices.Concat(t.Prompt, more)
	t.View.Tokens.Work += tokens
	t.View.CutResults = slices.Concat(t.View.CutResults, cut)
	t.View.Layout = ""
	return t, tokens <= room
}

// workMessages counts the prompt's messages of work, which are the model's calls and their results in turn.
func (p Prompt) workMessages() (n int) {
	for _, b := range p {
		if b.Mark == Called {
			n += 2
		}
	}
	return n
}
