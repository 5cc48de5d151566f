package server

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/sjson"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/tidwall/gjson"

	"github.com/usher/usher/agents"
)

const (
	a2aPath = "/a2a"
	// A request that takes no turn, such as one to cancel a task, is never larger than this.
	smallRequestBytes = 4 << 10
)

// a2aCard tells anyone how to reach the team, and only its users what it can do.
func (h *Handler) a2aCard(c *call) error {
	card := h.publicCard(c)
	if caller, err := h.identify(c); err == nil {
		c.caller = caller
		card = h.fullCard(c)
	}
	// The SDK writes a card for clients of both versions, but its security scheme only as 0.3 has it.
	data, err := a2av0.NewStaticAgentCardProducer(card).(a2asrv.AgentCardJSONProducer).CardJSON(c.ctx)
	if err == nil {
		data, err = sjson.SetBytes(data, "securitySchemes.token.httpAuthSecurityScheme.scheme", "Bearer")
	}
	if err != nil {
		return err
	}
	return c.reply(json.RawMessage(data))
}

func (h *Handler) publicCard(c *call) *a2a.AgentCard {
	endpoint := c.baseURL() + a2aPath
	return &a2a.AgentCard{
		Name:        "usher",
		Description: "A team of specialists.",
		Version:     "1",
		SupportedInterfaces: []*a2a.AgentInterface{
			a2a.NewAgentInterface(endpoint, a2a.TransportProtocolJSONRPC),
			{URL: endpoint, ProtocolBinding: a2a.TransportProtocolJSONRPC, ProtocolVersion: a2av0.Version},
		},
		Capabilities:         a2a.AgentCapabilities{Streaming: true, ExtendedAgentCard: true},
		DefaultInputModes:    []string{"text/plain", "application/json", "application/pdf", "image/png", "image/jpeg"},
		DefaultOutputModes:   []string{"text/plain"},
		SecuritySchemes:      a2a.NamedSecuritySchemes{"token": a2a.HTTPAuthSecurityScheme{Scheme: "Bearer"}},
		SecurityRequirements: a2a.SecurityRequirementsOptions{{"token": {}}},
		Skills:               []a2a.AgentSkill{},
	}
}

// fullCard has a skill for each specialist that the caller reaches. Only examples from the
// agents' own files are shown, since those in examples.jsonl may be what other users have written.
func (h *Handler) fullCard(c *call) *a2a.AgentCard {
	const mostExamples = 20
	card := h.publicCard(c)
	team := h.team(c)
	for path, a := range team.All() {
		if a.Team == nil {
			examples := a.Examples[:min(len(a.Examples), mostExamples)]
			card.Skills = append(card.Skills, a2a.AgentSkill{ID: path, Name: a.Name, Description: a.Description, Tags: strings.Split(path, "/"), Examples: examples})
		}
	}
	card.Description = describeTeam(team)
	return card
}

func describeTeam(team *agents.Team) string {
	var all []string
	for _, a := range team.Agents {
		all = append(all, strings.TrimSuffix(a.Description, ".")+".")
	}
	return strings.Join(all, " ")
}

// baseURL is the handler's address as the client knows it, through any proxy and under any prefix.
func (c *call) baseURL() string {
	base := url.URL{Scheme: "http", Host: c.Host}
	if c.TLS != nil || strings.HasPrefix(c.Header.Get("X-Forwarded-Proto"), "https") {
		base.Scheme = "https"
	}
	if asked, err := url.ParseRequestURI(c.RequestURI); err == nil {
		base.Path = strings.TrimSuffix(asked.Path, c.URL.Path)
	}
	return base.String()
}

// a2aRequest holds a message to its user's quota. A request about a task takes no turn, and works even when the quota is used up.
func (h *Handler) a2aRequest(c *call) error {
	if h.config.Store == nil {
		return errNoStore
	}
	if 0 <= c.ContentLength && c.ContentLength <= smallRequestBytes {
		method, err := peekMethod(c)
		if err != nil {
			return err
		}
		if !strings.Contains(strings.ToLower(method), "message") {
			return h.serveA2A(c)
		}
	}
	return h.withinQuota(h.limited(h.serveA2A))(c)
}

// peekMethod returns a JSON-RPC request's method, and leaves the body to be read again.
func peekMethod(c *call) (string, error) {
	body, err := c.readAll()
	c.Body = io.NopCloser(bytes.NewReader(body))
	return gjson.GetBytes(body, "method").Str, err
}

func (h *Handler) serveA2A(c *call) error {
	method, err := peekMethod(c)
	if err != nil {
		return err
	}
	tasks := &a2aTasks{handler: h, call: c}
	defer tasks.close()
	newHandler := a2asrv.NewJSONRPCHandler
	if strings.Contains(method, "/") { // as in version 0.3's message/send
		newHandler = a2av0.NewJSONRPCHandler
	}
	c.code = http.StatusOK
	crashed := func(any) error { return a2a.ErrInternalError }
	newHandler(tasks, a2asrv.WithTransportKeepAlive(h.config.KeepAlive), a2asrv.WithTransportPanicHandler(crashed)).ServeHTTP(c.w, c.WithContext(c.ctx))
	return nil
}
