package llm

import (
	"cmp"

	"github.com/usher/usher/models/model"
	"github.com/usher/usher/supervisor/history"
)

// usualReply is the length of reply that every budget leaves room for. A longer limit may be why a request is too long.
const usualReply = 1024

// settings returns the call's, with a limit on the reply that the window has room for beside a prompt of so many tokens.
func (a *attempts) settings(budget history.Budget, prompt int) model.Settings {
	s := a.call.Settings
	if a.replyLimit > 0 {
		s.MaxOutputTokens = min(s.MaxOutputTokens, a.replyLimit)
	}
	if budget.Ceiling > 0 && s.MaxOutputTokens > 0 {
		left := budget.Ceiling - prompt - prompt/10
		s.MaxOutputTokens = min(s.MaxOutputTokens, max(left, budget.Ceiling-budget.Room(), 1))
	}
	return s
}

// noteOverflow learns from a request that was too long. Servers count the limit on the reply as part of
// it, so a long limit is blamed first. That says nothing about the model, and holds for this call alone.
func (a *attempts) noteOverflow(e *model.Error, budget history.Budget, sent model.Settings, prompt int) {
	a.statedWindow = cmp.Or(e.Window, a.statedWindow)
	if sent.MaxOutputTokens <= usualReply {
		a.model.gauge.Refused(budget, prompt, e.Window, e.Counted)
		return
	}
	a.overflows-- // the limit only ever shrinks, so these tries end by themselves
	a.replyLimit = sent.MaxOutputTokens / 8
	if e.Window > 0 {
		a.replyLimit = min((e.Window-prompt)*3/4, sent.MaxOutputTokens/2)
	}
	a.replyLimit = max(a.replyLimit, usualReply)
}

// proveWindow gives all users the window that a refusal has stated, now that a request within it has been answered.
func (a *attempts) proveWindow(prompt int) {
	if a.statedWindow > prompt {
		a.model.gauge.SetWindow(a.statedWindow)
	}
}
