package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// TestNoRouteReachesAnotherUser fails for a route that it does not try.
func TestNoRouteReachesAnotherUser(t *testing.T) {
	s := newSite(t)
	owner := s.token("owner", false)
	other := s.token("other", false)
	must(s.store.Remember(t.Context(), "owner", "SECRET fact"))
	done := s.do(agentPath, turnOf("my SECRET parrot", ""), owner, "Idempotency-Key: k").output()
	paused := s.do(agentPath, turnOf("@mail mail send", ""), owner).output()
	running := s.do(agentPath, turnOf("hang", "", detached), owner).output()
	call := <-s.hanging
	s.do("/api/sessions/"+done.SessionID+"/turns/1/correct", `{"agent": "summarizer"}`, owner).is(200)
	before := len(s.requests)

	type attempt struct {
		path, body string
		code       int
	}
	var theirs, reads, turns, tasks []attempt
	rpc := func(method, params string) attempt {
		return attempt{"", fmt.Sprintf(`{"jsonrpc": "2.0", "id": 1, "method": %q, "params": %s}`, method, params), 200}
	}
	for _, out := range []output{done, paused, running} {
		for _, method := range []string{"GetTask", "CancelTask", "SubscribeToTask", "tasks/get"} {
			tasks = append(tasks, rpc(method, fmt.Sprintf(`{"id": %q}`, out.SnapshotID)))
		}
		tasks = append(tasks, rpc("ListTasks", fmt.Sprintf(`{"contextId": %q, "includeArtifacts": true}`, out.SessionID)),
			rpc("SendMessage", fmt.Sprintf(`{"message": {"messageId": "m", "role": "ROLE_USER", "contextId": %q, "parts": [{"text": "hi"}]}}`, out.SessionID)))
		theirs = append(theirs, attempt{"", about(out.SnapshotID), 404})
		reads = append(reads, attempt{"", fmt.Sprintf(`{"data": {"sessionId": %q}}`, out.SessionID), 404}, attempt{"", about(out.SnapshotID), 404})
		turns = append(turns, attempt{"", turnOf("hi", fmt.Sprintf(`"snapshotId": %q`, out.SnapshotID)), 404},
			attempt{"", turnOf("hi", fmt.Sprintf(`"sessionId": %q`, out.SessionID)), 404}, attempt{"", turnOf("hi", fmt.Sprintf(`"sessionId": %q`, out.SessionID), detached), 404},
			attempt{"", fmt.Sprintf(`{"data": {}, "init": {"sessionId": %q}}`, out.SessionID), 404})
	}
	session := "/api/sessions/" + done.SessionID
	attempts := map[string][]attempt{
		"POST " + agentPath:                      append(turns, attempt{"", restartOf(paused), 404}, attempt{"", turnOf("my parrot", ""), 200}),
		"POST " + agentPath + "/getSnapshot":     reads,
		"POST " + agentPath + "/waitForSnapshot": reads,
		"POST " + agentPath + "/abort":           theirs,
		"POST /v1/chat/completions":              {{"", chatOf("usher", "my parrot"), 200}},
		"GET /v1/models":                         {{"", "", 200}},
		"GET /v1/models/{model...}":              {{"/v1/models/time", "", 200}},
		"GET /.well-known/agent-card.json":       {{"", "", 200}},
		"POST /a2a":                              tasks,
		"GET /api/handoffs":                      {{"", "", 403}},
		"POST /api/sessions/{session}/reply":     {{session + "/reply", `{"text": "x"}`, 403}},
		"GET /api/sessions/{session}/export":     {{session + "/export?format=jsonl", "", 404}},
		"POST /api/sessions/{session}/title":     {{session + "/title", `{"title": "x"}`, 404}},
		"POST /api/sessions/{session}/delete":    {{session + "/delete", "{}", 404}},
		"POST /api/turns": {{"", fmt.Sprintf(`{"session": %q, "text": "hi"}`, done.SessionID), 404}, {"", fmt.Sprintf(`{"session": %q, "again": %q}`, done.SessionID, done.SnapshotID), 404},
			{"", fmt.Sprintf(`{"again": %q}`, done.SnapshotID), 404}, {"", fmt.Sprintf(`{"session": %q, "decision": "yes"}`, paused.SessionID), 404}},
		"GET /api/turns/{snapshot}":   {{"/api/turns/" + running.SnapshotID, "", 404}},
		"POST /api/cases":             {{"", "{}", 403}},
		"GET /healthz":                {{"", "", 200}},
		"GET /readyz":                 {{"", "", 200}},
		"GET /metrics":                {{"", "", 200}},
		"GET /{$}":                    {{"/", "", 200}},
		"GET /page/{file...}":         {{"/page/app.js", "", 200}, {"/page/..%2fserver.go", "", 404}},
		"POST /api/signin":            {{"", `{"code": ""}`, 401}},
		"POST /api/signout":           {{"", "{}", 200}},
		"GET /api/me":                 {{"", "", 200}},
		"GET /api/sessions":           {{"", "", 200}, {"/api/sessions?q=secret", "", 200}, {"/api/sessions?q=my", "", 200}},
		"GET /api/sessions/{session}": {{session, "", 404}},
		"GET /api/team":               {{"", "", 403}},
		"POST /api/team":              {{"", "{}", 403}},
		"POST /api/bench":             {{"", "{}", 403}},

		"POST /api/sessions/{session}/turns/{turn}/correct":     {{session + "/turns/1/correct", `{"agent": "time"}`, 404}},
		"GET /api/sessions/{session}/turns/{turn}":              {{session + "/turns/1", "", 403}},
		"GET /api/sessions/{session}/turns/{turn}/calls/{call}": {{session + "/turns/1/calls/1", "", 403}},
	}
	for _, r := range s.table() {
		equal(t, r.pattern+" is tried", attempts[r.pattern] != nil, true)
		for _, a := range attempts[r.pattern] {
			target := r.pattern
			if a.path != "" {
				target = strings.Fields(r.pattern)[0] + " " + a.path
			}
			s.do(target, a.body, other).is(a.code).lacks("SECRET", "owner")
			if r.access != anyone {
				s.do(target, a.body).is(401)
				s.do(target, a.body, "Authorization: Bearer usher_wrong").is(401)
			}
		}
	}
	s.do(agentPath, turnOf("hi", ""), other, "Idempotency-Key: k").is(200).lacks("SECRET")
	s.do(agentPath, strings.Replace(turnOf("my SECRET parrot", ""), "general", "", 1), other).is(200).lacks("summarizer")
	for _, r := range s.requests[before : len(s.requests)-1] {
		equal(t, "a model was shown the secret", strings.Contains(r.Text(), "SECRET"), false)
	}
	equal(t, "the running turn", call.Err(), nil)
	equal(t, "the paused turn", must(s.store.Head(t.Context(), paused.SessionID)).Status, turn.AwaitingApproval)
	equal(t, "the owner's head", must(s.store.Head(t.Context(), done.SessionID)).Snapshot, done.SnapshotID)

	must(s.store.RevokeTokens(t.Context(), "other"))
	s.do("GET /api/me", "", other).is(401)
}

func TestAWebPageCannotDriveIt(t *testing.T) {
	s := newSite(t, func(_ *supervisor.Config, c *Config) {
		c.Origins = []string{"https://App.example/"}
		c.MaxBodyBytes = 1000
	})
	hi := turnOf("hi", "")
	for header, code := range map[string]int{
		"Host: rebound.example": 403, "Host: localhost.rebound.example": 403, "Origin: https://else.example": 403, "Origin: null": 403, "Origin: http://127.0.0.1:1": 403,
		"Content-Type: text/plain": 415, "Content-Type: ": 415,
	} {
		equal(t, "CORS for "+header, s.do(agentPath, hi, header).is(code).Header.Get("Access-Control-Allow-Origin"), "")
	}
	s.do(agentPath, turnOf(strings.Repeat("x", 1000), "")).is(413)
	equal(t, "model calls", len(s.requests), 0)

	listed := "Origin: https://app.example"
	equal(t, "CORS", s.do(agentPath, hi, listed, "Host: localhost:1", "Authorization: Bearer any").is(200).Header.Get("Access-Control-Allow-Origin"), "https://app.example")
	preflight := s.do("OPTIONS "+agentPath, "", listed, "Access-Control-Request-Method: POST", "Access-Control-Request-Headers: authorization")
	equal(t, "preflight", preflight.is(204).Header.Get("Access-Control-Allow-Headers"), "authorization")

	w := httptest.NewRecorder()
	outside := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)})
	s.ServeHTTP(w, httptest.NewRequestWithContext(outside, http.MethodGet, "http://localhost/api/me", nil))
	equal(t, "on another address", w.Code, 401)
}

func TestAHostBringsItsOwnUsers(t *testing.T) {
	s := newSite(t, func(_ *supervisor.Config, c *Config) {
		c.Authenticate = func(r *http.Request) (tools.Caller, error) {
			if r.Header.Get("User") == "" {
				return tools.Caller{}, errors.New("LEAK")
			}
			return tools.Caller{User: r.Header.Get("User"), Agents: []string{"time"}}, nil
		}
	})
	s.do("GET /v1/models", "").is(401).lacks("LEAK")
	s.do("GET /v1/models", "", "User: u", "Host: app.example").is(200, `"time"`).lacks("general")
	s.do(agentPath, turnOf("@general hi", ""), "User: u").is(400, "unknown agent")
}

func TestALinkSignsInOnce(t *testing.T) {
	s := newSite(t, func(_ *supervisor.Config, c *Config) { c.NoAnonymous = true })
	s.do("GET /api/me", "").is(401)
	code := fmt.Sprintf(`{"code": %q}`, strings.TrimPrefix(s.Link(tools.Caller{User: "me", Operator: true}), "#code="))
	token := "Authorization: Bearer " + strings.Split(s.do("/api/signin", code).is(200).body, `"`)[3]
	s.do("GET /api/me", "", token).is(200, `"operator":true`)
	s.do("/api/signin", code).is(401)
	s.do("/api/team", `{}`, token).is(403, "only usher ui saves")
}
