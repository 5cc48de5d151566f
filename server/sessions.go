package server

import (
	"cmp"
	"strconv"

	"github.com/usher/usher/internal/words"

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
	// Turn and Excerpt are the turn that a search found, and its part around the match.
	Turn    int           `json:"turn,omitempty"`
	Excerpt words.Excerpt `json:"excerpt,omitzero"`
}

// listSessions gives the sessions, or with q the turns that a search finds. Offset and limit choose which.
func (h *Handler) listSessions(c *call) error {
	const mostAtOnce, furthest = 1000, 1_000_000
	s := h.config.Store
	if s == nil {
		return errNoStore
	}
	query := text.Head(c.URL.Query().Get("q"), 500)
	offset := min(c.number("offset", 0), furthest)
	end := offset + min(max(c.number("limit", aPage), 1), mostAtOnce)
	whose := store.Whose{User: c.caller.User, Everyone: c.caller.Operator && !c.URL.Query().Has("mine")}
	var all []listed
	var err error
	if text.Blank(query) {
		all, err = listedSessions(c, s, whose, offset, end)
	} else {
		all, err = listedHits(c, s, whose, query, offset, end)
	}
	if err != nil {
		return err
	}
	for i := range all {
		all[i].Team = "" // a path
	}
	return c.reply(append([]listed{}, all...))
}

func listedSessions(c *call, s *store.Store, whose store.Whose, offset, end int) (all []listed, _ error) {
	sessions, err := s.Sessions(c.ctx, whose, end)
	for _, session := range sessions[min(offset, len(sessions)):] {
		all = append(all, listed{Session: session})
	}
	return all, err
}

func listedHits(c *call, s *store.Store, whose store.Whose, query string, offset, end int) (all []listed, _ error) {
	hits, err := s.Search(c.ctx, whose, query, end)
	var session store.Session
	for _, hit := range hits[min(offset, len(hits)):] {
		if err == nil && session.ID != hit.Session {
			session, err = s.Find(c.ctx, whose, hit.Session)
		}
		all = append(all, listed{Session: session, Turn: hit.Turn, Excerpt: hit.Excerpt(query)})
	}
	return all, err
}

// number returns a parameter of the query that is a whole number from 0, or else the default.
func (c *call) number(name string, otherwise int) int {
	n, err := strconv.ParseUint(c.URL.Query().Get(name), 10, 31)
	if err != nil {
		return otherwise
	}
	return int(n)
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

// showSession gives a page of turns, by default the last, and the turn that is under way.
func (h *Handler) showSession(c *call) error {
	session, err := h.session(c)
	if err != nil {
		return err
	}
	// The turn under way is read before the others, so that one which ends meanwhile is not missed.
	running, errRunning := h.config.Store.Running(c.ctx, session.ID)
	session, err = h.session(c)
	if err := cmp.Or(errRunning, err); err != nil {
		return err
	}
	last := min(cmp.Or(c.number("through", 0), session.Turns), session.Turns)
	records, err := h.config.Store.Span(c.ctx, session.ID, last-aPage+1, last)
	if err != nil {
		return err
	}
	calls := map[int][]toolCall{}
	for i, r := range records {
		if made := callsFor(c, r.Steps); made != nil {
			calls[r.Turn] = made
		}
		if running != nil && running.Snapshot == r.Snapshot {
			running = nil
		}
		redact(c, &records[i])
	}
	return c.reply(struct {
		store.Session
		Records []turn.Record `json:"records"`
		// Calls are by the turn's number.
		Calls   map[int][]toolCall `json:"calls"`
		Running *store.Running     `json:"running,omitempty"`
	}{session, append([]turn.Record{}, records...), calls, running})
}

// redact takes from a record what only operators may see: its steps, and the words of a provider's or the store's errors.
func redact(c *call, r *turn.Record) {
	if c.caller.Operator {
		return
	}
	r.Route = routeFor(c, r.Route)
	r.Steps = nil
	r.Operator = ""
	if r.Error != "" {
		r.Error = r.PublicError().Message
	}
	for i, a := range r.Answers {
		if a.Error != "" {
			r.Answers[i].Error = cmp.Or(r.Error, "it failed; an operator can see why")
		}
	}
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
