package server

import (
	"crypto/rand"
	"errors"
	"sync"

	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// links are the codes that have yet to be used, and the tokens that they were exchanged for, each with its caller.
type links struct{ codes, tokens sync.Map }

// Link returns what to put after the page's address so that it signs in as caller, once.
func (h *Handler) Link(caller tools.Caller) string {
	code := rand.Text()
	h.links.codes.Store(code, caller)
	return "#code=" + code // a fragment is never sent, and so is in no log
}

type signedIn struct {
	Token string `json:"token"`
}

// signIn exchanges a link's code, or a user's token, for a token that only this browser has, and that signing out revokes.
func (h *Handler) signIn(c *call) error {
	var request struct{ Code, Token string }
	if err := c.read(&request, true); err != nil {
		return err
	}
	if request.Token != "" {
		return h.signInByToken(c, request.Token)
	}
	caller, ok := h.links.codes.LoadAndDelete(request.Code)
	if !ok {
		return refuse(status.Unauthenticated, "the link has been used already")
	}
	token := rand.Text()
	h.links.tokens.Store(token, caller)
	return c.reply(signedIn{token})
}

func (h *Handler) signInByToken(c *call, secret string) error {
	errInvalid := refuse(status.Unauthenticated, "that token is not valid")
	switch {
	case h.config.Authenticate != nil: // the token is the host's to judge and to end
		return c.reply(signedIn{secret})
	case h.config.Tokens == nil:
		return errInvalid
	}
	token, err := h.config.Tokens.SignIn(c.ctx, secret)
	if errors.Is(err, turn.ErrNotFound) {
		return errInvalid
	} else if err != nil {
		return err
	}
	return c.reply(signedIn{token})
}

func (h *Handler) signOut(c *call) error {
	h.links.tokens.Delete(c.bearer())
	if tokens := h.config.Tokens; tokens != nil {
		if err := tokens.SignOut(c.ctx, c.bearer()); err != nil {
			return err
		}
	}
	return c.reply(health{"signed out"})
}
