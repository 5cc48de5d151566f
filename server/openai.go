package server

import (
	"errors"

	"github.com/usher/usher/models/model"

	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/firebase/genkit/go/core/status"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

const (
	// routingModel is the model's name under which the supervisor chooses the agent.
	routingModel = "usher"
	agentHeader  = "Usher-Agent"
)

// team returns the agents that the caller reaches.
func (h *Handler) team(c *call) *agents.Team {
	if team := h.config.Supervisor.Team(); c.caller.Agents != nil {
		return team.Only(c.caller.Agents)
	}
	return h.config.Supervisor.Team()
}

func (h *Handler) models(c *call) []listedModel {
	all := []listedModel{{ID: routingModel, Object: "model", OwnedBy: "usher", Description: "Shows each message to the right specialist."}}
	for path, a := range h.team(c).All() {
		all = append(all, listedModel{ID: path, Object: "model", OwnedBy: "usher", Description: a.Description})
	}
	return all
}

func (h *Handler) model(c *call, name string) (listedModel, error) {
	if path, err := h.team(c).Path(name); err == nil && name != routingModel {
		name = path
	}
	for _, m := range h.models(c) {
		if strings.EqualFold(m.ID, name) {
			return m, nil
		}
	}
	return listedModel{}, refuse(status.NotFound, "there is no model %q; use usher, or an agent from /v1/models", text.Line(name, 80)).with(http.StatusNotFound, "model_not_found")
}

func (h *Handler) listModels(c *call) error {
	return c.reply(struct {
		Object string        `json:"object"`
		Data   []listedModel `json:"data"`
	}{"list", h.models(c)})
}

func (h *Handler) getModel(c *call) error {
	m, err := h.model(c, c.PathValue("model"))
	if err != nil {
		return err
	}
	return c.reply(m)
}

func (h *Handler) complete(c *call) error {
	var r chatRequest
	if err := c.read(&r, false); err != nil {
		return err
	}
	m, err := r.message()
	if err != nil {
		return err
	}
	chosen, err := h.model(c, r.Model)
	if err != nil {
		return err
	}
	m.Charge = c.charge
	m.Key = c.Header.Get("Idempotency-Key")
	if chosen.ID != routingModel {
		m.Agent = chosen.ID
	}
	c.caller.Shared = true
	c.ctx = tools.WithCaller(c.ctx, c.caller)
	reply := completion{ID: "chatcmpl-" + rand.Text(), Object: "chat.completion", Created: time.Now().Unix(), Model: chosen.ID}
	if r.Stream {
		return h.streamCompletion(c, m, reply, r.StreamOptions.IncludeUsage)
	}
	record, err := h.answer(c, m, nil)
	if err != nil {
		return err
	}
	reply.Agent = record.Agent()
	reply.Agents = record.Agents()
	reply.Sources = record.Sources
	reply.Usage = usageOf(record.Usage)
	reply.Choices = []choice{{Message: &said{agents.Assistant, record.Text()}, FinishReason: finishReasonOf(record)}}
	c.w.Header().Set(agentHeader, (&url.URL{Path: record.Agent()}).EscapedPath()) // a header is ASCII, and a name need not be
	return c.reply(reply)
}

// answer takes a turn whose failure is the request's.
func (h *Handler) answer(c *call, m supervisor.Message, emit func(turn.Event)) (*turn.Record, error) {
	record, err := h.config.Supervisor.Send(c.ctx, new(supervisor.Session), m, h.observer(c, emit))
	if record == nil || err == nil {
		return record, err
	}
	fault := record.PublicError()
	r := refuse(fault.Status, "%s", fault.Message)
	if _, ofModel := errors.AsType[*model.Error](err); fault.Status == status.ResourceExhausted && !ofModel { // the turn's own limit, which waiting does not lift
		r.code = http.StatusBadRequest
	}
	return nil, r
}

func (h *Handler) streamCompletion(c *call, m supervisor.Message, chunk completion, usageApart bool) error {
	s := h.openStream(c, ": keep-alive\n\n")
	role := agents.Assistant
	gap := ""
	chunk.Object = "chat.completion.chunk"
	record, err := h.answer(c, m, func(e turn.Event) {
		if (e.Kind == turn.Routed || e.Kind == turn.Retracted) && role == "" { // this protocol cannot take text back
			gap = "\n\n"
		}
		if e.Kind == turn.Text {
			chunk.Agent = e.Agent
			chunk.Choices = []choice{{Delta: &said{role, gap + e.Text}}}
			s.event(chunk)
			role = ""
			gap = ""
		}
	})
	if err != nil {
		return s.close(err)
	}
	chunk.Agent = record.Agent()
	chunk.Agents = record.Agents()
	chunk.Sources = record.Sources
	chunk.Choices = []choice{{Delta: new(said), FinishReason: finishReasonOf(record)}}
	if usageApart {
		s.event(chunk)
		chunk.Choices = []choice{}
		chunk.Sources = nil
	}
	chunk.Usage = usageOf(record.Usage)
	s.event(chunk)
	s.write("data: [DONE]\n\n")
	return s.close(nil)
}
