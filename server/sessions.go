package server

import (
	"cmp"
	"strconv"

	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
)

// aPage is how many sessions or turns the page gets at a time.
const aPage = 50

var (
	errNoStore = refuse(status.FailedPrecondition, "this server keeps no transcripts")
	errNoTurn  = refuse(status.NotFound, "there is no such turn or call")
)

type listed struct {
	store.Session
	// Turn and Match are the turn that a search found, and its start.
	Turn  int    `json:"turn,omitempty"`
	Match string `json:"match,omitempty"`
}

func (h *Handler) listSessions(c *call) error {
	s := h.config.Store
	whose := store.Whose{User: c.caller.User, Everyone: c.caller.Operator}
	all := []listed{}
	if s == nil {
		return errNoStore
	}
	var sessions []store.Session
	var hits []store.Hit
	var err error
	if query := c.URL.Query().Get("q"); text.Blank(query) {
		sessions, err = s.Sessions(c.ctx, whose, aPage)
	} else {
		hits, err = s.Search(c.ctx, whose, text.Head(query, 500), aPage)
	}
	for _, session := range sessions {
		all = append(all, listed{Session: session})
	}
	for _, hit := range hits {
		session, errFind := s.Find(c.ctx, whose, hit.Session)
		all = append(all, listed{session, hit.Turn, text.Line(hit.Input+" — "+hit.Text(), 120)})
		err = cmp.Or(err, errFind)
	}
	if err != nil {
		return err
	}
	for i := range all {
		all[i].Team = "" // a path
	}
	return c.reply(all)
}

// session returns the one in the path, if the caller may read it.
func (h *Handler) session(c *call) (store.Session, error) {
	if h.config.Store == nil {
		return store.Session{}, errNoStore
	}
	id, owner, err := h.config.Supervisor.Locate(c.ctx, &supervisor.Session{ID: c.PathValue("session")})
	if err != nil {
		return store.Session{}, err
	}
	session, err := h.config.Store.Find(c.ctx, store.Whose{User: owner}, id)
	session.Team = ""
	return session, err
}

func (h *Handler) showSession(c *call) error {
	session, err := h.session(c)
	if err != nil {
		return err
	}
	last, err := strconv.Atoi(c.URL.Query().Get("through"))
	if err != nil || last > session.Turns || last < 1 {
		last = session.Turns
	}
	records, err := h.config.Store.Span(c.ctx, session.ID, last-aPage+1, last)
	if err != nil {
		return err
	}
	for i := range records {
		redact(c, &records[i])
	}
	return c.reply(struct {
		store.Session
		Records []turn.Record `json:"records"`
	}{session, records})
}

// redact takes from a record what the caller may not see, and from anyone's the words of a provider's or the store's errors.
func redact(c *call, r *turn.Record) {
	const failed = "it failed; usher inspect shows why"
	r.Route = routeFor(c, r.Route)
	if r.Error != "" {
		r.Error = r.PublicError().Message
	}
	for i, a := range r.Answers {
		if a.Error != "" {
			r.Answers[i].Error = cmp.Or(r.Error, failed)
		}
	}
	if !c.caller.Operator {
		r.Steps = nil
		r.Operator = ""
	}
	turn.Walk(r.Steps, func(s *turn.Step) {
		s.Route = routeFor(c, s.Route)
		if s.Error != "" && s.Kind != turn.ToolStep {
			s.Error = cmp.Or(r.Error, failed)
		}
	})
}

// turn returns the one in the path, with the summary that ends at it among its steps.
func (h *Handler) turn(c *call) (*turn.Record, error) {
	session, err := h.session(c)
	if err != nil {
		return nil, err
	}
	n, err := strconv.ParseInt(c.PathValue("turn"), 10, 32)
	if err != nil {
		return nil, errNoTurn
	}
	return h.config.Store.Explained(c.ctx, session.ID, int(n))
}

func (h *Handler) showTurn(c *call) error {
	r, err := h.turn(c)
	if err != nil {
		return err
	}
	redact(c, r)
	return c.reply(r)
}

func (h *Handler) showRequest(c *call) error {
	r, err := h.turn(c)
	if err != nil {
		return err
	}
	calls := turn.Calls(r.Steps)
	n, err := strconv.Atoi(c.PathValue("call"))
	if err != nil || n < 1 || n > len(calls) {
		return errNoTurn
	}
	request, err := history.Rebuild(c.ctx, h.config.Store, r, calls[n-1])
	if err != nil {
		return err
	}
	return c.reply(request)
}

func (h *Handler) correct(c *call) error {
	var request struct {
		Agent string `json:"agent"`
	}
	if err := c.read(&request, true); err != nil {
		return err
	}
	n, err := strconv.ParseInt(c.PathValue("turn"), 10, 32)
	if err != nil {
		return errNoTurn
	}
	if err := h.config.Supervisor.Correct(c.ctx, &supervisor.Session{ID: c.PathValue("session")}, int(n), request.Agent); err != nil {
		return err
	}
	return c.reply(request)
}
