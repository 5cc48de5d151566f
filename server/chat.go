package server

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/usher/usher/internal/text"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/internal/background"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
)

// pageTurn is what the page sends to start a turn: a message, a verdict, or an earlier turn to answer again.
type pageTurn struct {
	// Session is "" for a new one. Any other must exist.
	Session string     `json:"session"`
	Text    string     `json:"text"`
	Files   []*ai.Part `json:"files"`
	Agent   string     `json:"agent"`

	Call     string        `json:"call"`
	Decision turn.Decision `json:"decision"`
	// Again is the snapshot of the turn whose message is to be answered again. With Agent, that corrects its route.
	Again string `json:"again"`
}

// startTurn answers as soon as the turn has begun. The page then follows it, and can do so again after a reload.
func (h *Handler) startTurn(c *call) error {
	var request pageTurn
	if err := c.read(&request, true); err != nil {
		return err
	}
	if h.config.Store == nil {
		return errNoStore
	}
	session := &supervisor.Session{ID: request.Session}
	m := supervisor.Message{Parts: request.Files, Charge: c.charge, Key: c.Header.Get("Idempotency-Key")}
	mentioned, typed := h.team(c).Mention(strings.TrimLeft(request.Text, "\n"))
	m.Text = typed
	m.Agent = cmp.Or(mentioned, request.Agent)
	if request.Decision != "" {
		m.Verdicts = []turn.Verdict{{Call: request.Call, Decision: request.Decision}}
	}
	if request.Session != "" || request.Again != "" {
		c.SetPathValue("session", request.Session)
		stored, err := h.session(c)
		if err == nil && request.Again != "" {
			err = h.prepareAgain(c, stored, request.Again, session, &m)
		}
		if err != nil {
			return err
		}
	}
	started, err := h.detach(c, session, m)
	if err != nil {
		return err
	}
	return c.reply(struct {
		Session  string `json:"session"`
		Snapshot string `json:"snapshot"`
	}{started.session, started.snapshot})
}

// prepareAgain makes m the message of an earlier turn. The last turn is replaced. After any other, the message is asked anew, so that no later turn is lost.
func (h *Handler) prepareAgain(c *call, stored store.Session, snapshot string, session *supervisor.Session, m *supervisor.Message) error {
	s := h.config.Store
	earlier, err := s.Record(c.ctx, snapshot)
	if err != nil || earlier.Session != stored.ID || stored.User != c.caller.User || stored.Shared || earlier.IsReply() {
		return errNoTurn
	}
	if stored.Status == turn.HandedOff {
		return invalid("a person has this conversation")
	}
	m.Text = earlier.Input
	m.Attached = earlier.Attachments
	m.Corrects = m.Agent != ""
	if _, err := h.team(c).Path(earlier.Agent()); m.Agent == "" && err == nil && earlier.Route.By == turn.ByUser {
		m.Agent = earlier.Agent()
		m.Corrects = earlier.Route.Corrected
	}
	if _, err := h.team(c).Path(m.Agent); m.Agent != "" && err != nil {
		return invalid("%v", err)
	}
	last, err := s.Span(c.ctx, stored.ID, stored.Turns-1, stored.Turns)
	switch {
	case err != nil:
		return err
	case len(last) == 0:
		return errNoTurn
	case last[len(last)-1].Snapshot != snapshot:
		if !m.Corrects {
			return nil
		}
		m.Corrects = false // the lesson belongs with the turns that came before the first answer
		return h.config.Supervisor.Correct(c.ctx, session, earlier.Turn, m.Agent)
	case len(last) == 2:
		session.Snapshot = last[0].Snapshot
		return nil
	}
	_, err = s.Undo(c.ctx, stored.ID) // a first turn has no snapshot before it to branch from
	return err
}

// followTurn streams a running turn's events from its start, and ends when the turn has.
func (h *Handler) followTurn(c *call) error {
	snapshot := c.PathValue("snapshot")
	if h.config.Store == nil {
		return errNoStore
	}
	session, _, err := h.config.Supervisor.Locate(c.ctx, &supervisor.Session{Snapshot: snapshot})
	if err != nil {
		return err
	}
	s := h.openStream(c, ": keep-alive\n\n")
	s.write(": open\n\n")
	if here, found := h.detached.Load(snapshot); found {
		for e := range here.(*detachedTurn).follow(c.ctx) {
			if e, shown := eventFor(c, e); shown || c.caller.Operator && (e.Kind == turn.Progress || e.Kind == turn.Notice) {
				s.event(e)
			}
		}
		return s.close(nil)
	}
	// Another process has the turn, or another protocol, and only its end can be seen.
	for !closed(h.draining) {
		running, err := h.config.Store.Running(c.ctx, session)
		if err != nil || running == nil || running.Snapshot != snapshot || background.Sleep(c.ctx, 250*time.Millisecond) != nil {
			return s.close(err)
		}
	}
	return s.close(errDraining)
}

// toolCall is a call as the page shows it beside an answer.
type toolCall struct {
	Agent string          `json:"agent"`
	Tool  string          `json:"tool"`
	Input json.RawMessage `json:"input"`
	// Outcome is done, denied, failed or not run. Approved is set if someone said yes to it.
	Outcome  string `json:"outcome"`
	Approved bool   `json:"approved,omitempty"`
	Error    string `json:"error,omitempty"`
}

// callsFor lists a turn's tool calls that have ended. A user sees only those that they were asked about, and no tool's own words.
func callsFor(c *call, steps []*turn.Step) (calls []toolCall) {
	turn.Walk(steps, func(parent *turn.Step) {
		for _, step := range parent.Steps {
			if step.Kind != turn.ToolStep || step.Waiting || step.Approval == nil && !c.caller.Operator {
				continue
			}
			call := toolCall{Agent: parent.Agent, Tool: step.Name, Input: step.Input, Outcome: "done"}
			decision := cmp.Or(step.Approval, new(turn.Approval)).Decision
			call.Approved = decision == turn.Yes || decision == turn.Always
			switch {
			case decision == turn.No:
				call.Outcome = "denied"
			case step.Approval != nil && decision == "":
				call.Outcome = "not run"
			case step.Error != "":
				call.Outcome = "failed"
			}
			if c.caller.Operator && call.Outcome == "failed" {
				call.Error = text.Line(step.Error, 300)
			}
			calls = append(calls, call)
		}
	})
	return calls
}
