package server

import (
	"bytes"

	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
)

func (h *Handler) renameSession(c *call) error {
	var request struct {
		Title string `json:"title"`
	}
	if err := c.read(&request, true); err != nil {
		return err
	}
	session, err := h.session(c)
	if err != nil {
		return err
	}
	if err := store.CheckTitle(request.Title); err != nil {
		return invalid("%v", err)
	}
	if err := h.config.Store.Rename(c.ctx, session.ID, request.Title); err != nil {
		return err
	}
	return c.reply(request)
}

func (h *Handler) deleteSession(c *call) error {
	session, err := h.session(c)
	if err != nil {
		return err
	}
	if err := h.config.Store.Delete(c.ctx, session.ID); err != nil {
		return err
	}
	return c.reply(health{"deleted"})
}

// exportSession writes what "usher sessions export" does. The whole form has prompts and tools' results, and so is for operators.
func (h *Handler) exportSession(c *call) error {
	session, err := h.session(c)
	if err != nil {
		return err
	}
	format := c.URL.Query().Get("format")
	switch {
	case format == "whole" && !c.caller.Operator:
		return refuse(status.PermissionDenied, "this needs an operator's token")
	case format == "whole":
		return h.exportWhole(c, session.ID)
	case format != "jsonl" && format != "markdown":
		return invalid("format must be jsonl, markdown or whole")
	}
	records, err := h.config.Store.Records(c.ctx, session.ID, 0)
	if err != nil {
		return err
	}
	messages := turn.MessagesOf(records)
	var file bytes.Buffer
	if format == "markdown" {
		turn.WriteMarkdown(&file, session.ID, messages)
	} else {
		_ = jsonvalue.WriteLines(&file, messages...) // plain structs cannot fail in memory
	}
	c.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, err = file.WriteTo(c.w)
	return err
}

func (h *Handler) exportWhole(c *call, id string) error {
	session, err := h.config.Store.Find(c.ctx, store.Whose{Everyone: true}, id)
	if err != nil {
		return err
	}
	whole, err := h.config.Store.Export(c.ctx, session)
	if err != nil {
		return err
	}
	return c.reply(whole)
}
