package server

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/usher/usher/models"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/tools"
	. "github.com/usher/usher/ushertest"
)

func TestATokenCannotReadTheTurnsOfThePeopleBehindIt(t *testing.T) {
	s := newSite(t)
	frontend := s.token("frontend", false)
	s.do(chatPath, chatOf("general", "my SECRET parrot"), frontend).is(200)
	id := must(s.store.Sessions(t.Context(), store.Whose{Everyone: true}, 1))[0].ID
	for _, path := range []string{"/api/sessions", "/api/sessions?q=parrot", "/api/sessions?q=my"} {
		s.do("GET "+path, "", frontend).is(200).lacks("SECRET", id)
	}
	s.do("GET /api/sessions/"+id, "", frontend).is(404)
	s.do(agentPath+"/getSnapshot", fmt.Sprintf(`{"data": {"sessionId": %q}}`, id), frontend).is(404)
	s.do(agentPath, turnOf("hi", fmt.Sprintf(`"sessionId": %q`, id)), frontend).is(404)
	s.do("GET /api/sessions?q=parrot", "", s.token("op", true)).is(200, "SECRET", `"user":"frontend","shared":true`)
	must(0, s.config.Supervisor.Erase(t.Context(), "frontend"))
	equal(t, "sessions after erasing", len(must(s.store.Sessions(t.Context(), store.Whose{Everyone: true}, 0))), 0)
}

func TestAnOperatorsAlwaysIsForOneCall(t *testing.T) {
	s := newSite(t)
	user := s.token("user", false)
	paused := s.do(agentPath, turnOf("@mail mail wire", ""), user).output()
	always := strings.Replace(restartOf(paused), `"metadata":{`, `"metadata":{"resumed":{"always":true},`, 1)
	s.do(agentPath, always, s.token("op", true)).is(200, "The tool is done.")
	s.do(agentPath, turnOf("@mail mail wire", fmt.Sprintf(`"sessionId": %q`, paused.SessionID)), user).is(200, `"interrupted"`)
	equal(t, "sent", s.sent.Load(), 1)
}

func TestATokenForTheCommandLinesUserIsRefused(t *testing.T) {
	s := newSite(t)
	s.do("GET /api/sessions", "", s.token(tools.LocalUser, false)).is(403, "the command line's name")
}

func TestSigningOutRevokes(t *testing.T) {
	s := newSite(t)
	token := s.token("user", false)
	code := strings.TrimPrefix(s.Link(tools.Caller{User: "linked"}), "#code=")
	for _, request := range []string{fmt.Sprintf(`{"code": %q}`, code), fmt.Sprintf(`{"token": %q}`, strings.Fields(token)[2])} {
		var reply signedIn
		must(0, json.Unmarshal([]byte(s.do("/api/signin", request).is(200).body), &reply))
		browser := "Authorization: Bearer " + reply.Token
		s.do("GET /api/me", "", browser).is(200)
		s.do("/api/signout", "{}", browser).is(200)
		s.do("GET /api/me", "", browser).is(401)
	}
	s.do("GET /api/me", "", token).is(200)
}

func TestAUserHasLimitsByDefault(t *testing.T) {
	s := newSite(t)
	greedy := s.token("greedy", false)
	for range DefaultTurnsAtOnce {
		s.do(agentPath, turnOf("hang", "", detached), greedy).is(200)
		<-s.hanging
	}
	refused := s.do(chatPath, chatOf("general", "hi"), greedy).is(429, "32 turns at once", "rate_limit_exceeded")
	equal(t, "Retry-After", refused.Header.Get("Retry-After"), "1")

	paster := s.token("paster", false)
	var paste strings.Builder
	for i := 0; paste.Len() < 7<<20; i++ {
		fmt.Fprint(&paste, "w", i, "x ")
	}
	for range 2 {
		s.do(agentPath, turnOf(paste.String(), ""), paster).is(200, `"failed"`)
	}
	// This one is a whole minute's worth, so it is refused even if a slow machine has let most of the others drain.
	s.do(agentPath, turnOf(strings.Repeat(paste.String(), 3), ""), paster).is(429, "turns a minute")
	for word, found := range map[string]int{"w7x": 2, "w400000x": 0} {
		equal(t, word+" is indexed", len(must(s.store.Search(t.Context(), store.Whose{User: "paster"}, word, 9))), found)
	}
	s.do(chatPath, chatOf("general", "hi"), s.token("other", false)).is(200)
}

func TestLimitsHoldWithoutAStore(t *testing.T) {
	s := newSite(t, unstored, func(_ *supervisor.Config, c *Config) { c.Quota.TokensPerDay = 10 })
	s.do(chatPath, chatOf("general", "hi")).is(200)
	s.do(chatPath, chatOf("general", "hi")).is(429, "10 tokens a day")
}

func TestOneRequestDoesNotShrinkAnothersBudget(t *testing.T) {
	for _, vague := range []bool{false, true} {
		server := NewServer(t, func(Request) Reply { return Say("fine") })
		server.Window = 6000
		server.Vague = vague
		s := newSiteOn(t, models.Config{BaseURLs: map[string]string{"openai": server.URL}})
		greedy := s.token("greedy", false)
		s.do(chatPath, `{"max_tokens": 128000, `+chatOf("general", "hi")[1:], greedy).is(200, "fine")
		s.do(chatPath, chatOf("general", strings.Repeat("é", 2500)), greedy).is(200)
		s.do(chatPath, chatOf("general", strings.Repeat("é", 3500)), greedy).is(400)

		s.do(chatPath, chatOf("general", "FIRST "+strings.Repeat("word ", 3000), "ok", "and?"), s.token("other", false)).is(200)
		requests := server.Requests()
		equal(t, "words of history", strings.Count(requests[len(requests)-1].Text(), "word "), 3000)
		stored := must(s.store.Limits(t.Context(), "openai/test@"+strings.TrimPrefix(server.URL, "http://")))
		equal(t, "what outlasts a restart", fmt.Sprint(stored.Ratio, stored.Window == 6000), fmt.Sprint(0, !vague))
	}
}
