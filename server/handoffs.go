package server

import (
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
)

func (h *Handler) listHandOffs(c *call) error {
	if h.config.Store == nil {
		return errNoStore
	}
	waiting, err := h.config.Store.HandOffs(c.ctx, store.Whose{Everyone: true})
	if err != nil {
		return err
	}
	for i := range waiting {
		waiting[i].Team = "" // a path
	}
	return c.reply(append([]store.HandOff{}, waiting...))
}

func (h *Handler) replyAsPerson(c *call) error {
	reply := turn.Reply{Operator: c.caller.User}
	if err := c.read(&reply, true); err != nil {
		return err
	}
	session, err := h.session(c)
	if err != nil {
		return err
	}
	record, err := h.config.Store.Reply(c.ctx, session.ID, reply)
	if err != nil {
		return err
	}
	return c.reply(record)
}
