package specialist

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/knowledge"
	"github.com/usher/usher/knowledge/document"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/routing"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

const (
	// An attachment is shown unasked for recentTurns after its own. Later it must be named, or have a passage that matches.
	recentTurns = 3
	// mostVisible is how many of a conversation's latest attachments are looked at.
	mostVisible = 20
)

// age is how many turns ago a file was attached.
func (w *run) age(a turn.Attached) int { return w.turn.Conversation.Last().Turn + 1 - a.Turn }

// visibleAttachments returns those that the agent may be shown, the latest first.
func (w *run) visibleAttachments() (visible []turn.Attached) {
	for _, a := range slices.Backward(w.turn.Attachments) {
		if len(visible) < mostVisible && (w.age(a) == 0 || w.Agent.History != agents.NoHistory) {
			visible = append(visible, a)
		}
	}
	return visible
}

// isNamed reports whether the message has a file's name.
func (w *run) isNamed(a turn.Attached) bool {
	return strings.Contains(words.Fold(text.Clip(w.turn.Input, 2000)), words.Fold(a.Name))
}

func (w *run) addAttachments(ctx context.Context, request *history.Request, q knowledge.Query) error {
	w.attached = nil
	summarized := w.toSummarize()
	var unshown []string
	for _, a := range w.visibleAttachments() {
		wanted := w.age(a) <= recentTurns || w.isNamed(a)
		if a.Format == tools.Image && !wanted {
			unshown = append(unshown, a.Name)
			continue
		}
		content, err := a.Read(ctx)
		if err != nil {
			return fmt.Errorf("%s, which was attached: %w", a.Name, err)
		}
		w.attached = append(w.attached, history.Attached{Blob: a.Blob, Content: content})
		d := history.Document{Name: a.Name, Text: content, New: w.age(a) == 0}
		switch {
		case a.Format == tools.Image && !strings.HasPrefix(content, "data:image/"): // a client's state may say anything, and a provider would fetch an address
			return turn.FileRefusal(a.Name, errors.New("it is no image"))
		case a.Format == tools.Image:
			request.Material.Images = append(request.Material.Images, history.Image{Name: a.Name, URL: content, New: d.New})
		case summarized(a): // as part of the message it is read in pieces, if it is too long
			request.Message = d.Quoted() + "\n\n" + request.Message
			w.Step.Sources = knowledge.SourcesOf(w.Step.Sources, knowledge.Passage{File: a.Name})
		case w.Agent.Summarizes: // a recap is of what was said
		default:
			found, opening := knowledge.SearchAttached(a.Name, document.Split(a.Format, content), q)
			if found == nil && !wanted {
				unshown = append(unshown, a.Name)
				continue
			}
			d.Passages = slices.Concat(found, slices.DeleteFunc(opening, func(p knowledge.Passage) bool { return slices.Contains(found, p) }))
			request.Material.Documents = append(request.Material.Documents, d)
		}
	}
	switch small := w.profile().Small(); {
	case small && request.Message != w.turn.Input:
		request.After = strings.TrimSpace(request.After + "\nSummarize only the attached file, and not the conversation.")
	case !small && unshown != nil:
		request.Before = strings.TrimSpace(fmt.Sprintf("%s\n[Attached earlier, and shown again if the user names them: %s]", request.Before, strings.Join(unshown, ", ")))
	}
	return nil
}

// toSummarize returns a test for the documents that a summarizer is to read whole: those that
// have come with the message, or else those that it names, or else the latest, unless it is about another text.
func (w *run) toSummarize() func(turn.Attached) bool {
	documents := slices.DeleteFunc(w.visibleAttachments(), func(a turn.Attached) bool { return a.Format == tools.Image })
	switch input := w.turn.Input; {
	case !w.Agent.Summarizes || len(documents) == 0:
	case w.age(documents[0]) > 0 && slices.ContainsFunc(documents, w.isNamed):
		return w.isNamed
	case w.age(documents[0]) == 0 || !routing.BringsText(input) && !routing.AsksForRecap(input):
		return func(a turn.Attached) bool { return a.Turn == documents[0].Turn }
	}
	return func(turn.Attached) bool { return false }
}
