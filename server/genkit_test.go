package server

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/store"
)

func TestResumeAndBranch(t *testing.T) {
	s := newSite(t)
	one := s.do(agentPath, turnOf("one", "")).is(200, `"agent":"general"`, `"finishReason":"stop"`).output()
	session := fmt.Sprintf(`"sessionId": %q`, one.SessionID)
	snapshot := fmt.Sprintf(`"snapshotId": %q`, one.SnapshotID)
	s.do(agentPath+"?stream=true", turnOf("two", session)).is(200, `"custom":{"kind":"text","agent":"general"}`, `"turnEnd"`, "saw 4: two")
	s.do(agentPath, turnOf("other", snapshot), "Accept: application/json, text/event-stream").is(200, "data: ", "saw 4: other")
	s.do(agentPath+"/getSnapshot", `{"data": {`+session+`}}`).is(200, `"parentId":"`+one.SnapshotID, "other").lacks("two")

	failed := s.do(agentPath+"?stream=true", turnOf("fail", session)).is(200, `"finishReason":"failed"`, `"status":"INVALID_ARGUMENT"`).lacks("LEAK").output()
	s.do(agentPath+"/getSnapshot", about(failed.SnapshotID)).is(200, `"status":"failed"`).lacks("LEAK")
	s.do(agentPath, `{"data": {}, "init": {`+session+`}}`).is(200, `"turn":4`)
	s.do("GET /api/sessions/"+one.SessionID, "").is(200, `"status":"failed"`).lacks("LEAK")

	for body, code := range map[string]int{
		turnOf("a", `"snapshotId": "none"`): 404, turnOf("a", `"sessionId": "else", `+snapshot): 400, turnOf("a", `"state": {}`): 400, turnOf("a", `"session": "typo"`): 400,
		turnOf("a", `"sessionId": "../x"`): 400, turnOf("@nobody a", ""): 400, turnOf(" ", ""): 400, `{"data": {"message": {"role": "system", "content": [{"text": "a"}]}}}`: 400,
		`{"data": {"message": {"role": "user", "content": [null]}}}`: 400, `{"data": {"resume": {"restart": [null]}}}`: 400, `{`: 400, `[]`: 400,
	} {
		s.do(agentPath+"?stream=true", body).is(code, `"error"`)
	}
	s.do("GET "+agentPath, "").is(405)
	if log := s.log.String(); strings.Contains(log, "other") || strings.Contains(log, "LEAK") || !strings.Contains(log, `"agent":"general"`) {
		t.Errorf("the log: %s", log)
	}
	s.do("GET /metrics", "").is(200, `usher_turns_total{agent="general",by="user",status="ok"} 3`, "usher_first_token_seconds_count 3")
}

func TestTheClientKeepsTheState(t *testing.T) {
	s := newSite(t, unstored)
	state := `"state": ` + string(must(json.Marshal(s.do(agentPath, turnOf("one", "")).output().State)))
	s.do(agentPath, turnOf("two", state)).is(200, "saw 4: two").lacks("snapshotId")
	s.do(agentPath, turnOf("@mail mail send", state)).is(200, "Not run: send")
	s.do(agentPath, turnOf("two", `"sessionId": "a"`)).is(400, "keeps no sessions")
	s.do(agentPath, turnOf("two", "", detached)).is(400)
	s.do(agentPath+"/getSnapshot", about("a")).is(400)
}

func TestApprovalsAndWhoSeesWhat(t *testing.T) {
	s := newSite(t)
	user := s.token("u", false)
	operator := s.token("op", true)
	paused := s.do(agentPath+"?stream=true", turnOf("@mail mail send", ""), user).is(200, `"finishReason":"interrupted"`, `"interrupt"`).output()
	s.do(agentPath+"/getSnapshot", about(paused.SnapshotID), user).is(200, `"toolRequest"`)
	s.do(agentPath+"?stream=true", restartOf(paused), user).is(200, "The tool is done", `"turn":1`).lacks("TRAFFIC", "PROMPT")
	s.do(agentPath, restartOf(paused), user).is(400, "nothing is awaiting")
	turn := "GET /api/sessions/" + paused.SessionID + "/turns/1"
	s.do("GET /api/sessions/"+paused.SessionID, "", user).is(200, "The tool is done").lacks("TRAFFIC", "steps")
	s.do(turn+"/calls/2", "", operator).is(200, "TRAFFIC", "PROMPT")

	reserved := s.do(agentPath, turnOf("@mail mail wire", ""), user).output()
	s.do(agentPath, restartOf(reserved), user).is(403, "only an operator")
	s.do(agentPath+"?stream=true", restartOf(reserved), operator).is(200, "TRAFFIC")
	s.do(agentPath, turnOf("as you", fmt.Sprintf(`"sessionId": %q`, reserved.SessionID)), operator).is(404)
	equal(t, "sent", s.sent.Load(), 2)
}

func TestADetachedTurnCanBeAwaitedOrAborted(t *testing.T) {
	s := newSite(t)
	quick := s.do(agentPath, turnOf("quick", "", detached)).is(200, `"finishReason":"detached"`).output()
	s.do(agentPath+"/waitForSnapshot", about(quick.SnapshotID)).is(200, `"status":"completed"`, "saw 2: quick")
	s.do(agentPath+"/abort", about(quick.SnapshotID)).is(200, `"status":"completed"`)

	session := fmt.Sprintf(`"sessionId": %q`, quick.SessionID)
	slow := s.do(agentPath, turnOf("hang", session, detached), "Idempotency-Key: k").output()
	call := <-s.hanging
	equal(t, "the repeat's snapshot", s.do(agentPath, turnOf("hang", session, detached), "Idempotency-Key: k").output().SnapshotID, slow.SnapshotID)
	s.do(agentPath+"/getSnapshot", `{"data": {`+session+`}}`).is(200, `"status":"pending"`).lacks(`"state"`)
	s.do(agentPath+"/abort", about(slow.SnapshotID)).is(200, `"status":"aborting"`)
	<-call.Done()
	s.do(agentPath+"/waitForSnapshot", about(slow.SnapshotID)).is(200, `"status":"aborted"`, "hang")
	s.do(agentPath, turnOf("on", session)).is(200, "saw 6")
}

func TestARepeatedKeyReturnsTheStoredTurn(t *testing.T) {
	s := newSite(t)
	first := s.token("a", false)
	second := s.token("b", false)
	var group sync.WaitGroup
	snapshots := make([]string, 5)
	for i := range snapshots {
		group.Go(func() {
			snapshots[i] = s.do(agentPath+"?stream=true", turnOf("once", ""), first, "Idempotency-Key: k").is(200, `"kind":"text"`).output().SnapshotID
		})
	}
	group.Wait()
	equal(t, "snapshots", strings.Join(snapshots, ""), strings.Repeat(snapshots[0], 5))
	equal(t, "model calls", len(s.requests), 1)
	s.do(agentPath, turnOf("changed", ""), first, "Idempotency-Key: k").is(400, "another request")
	s.do(agentPath, turnOf("once", `"sessionId": "new"`), first, "Idempotency-Key: k").is(400, "another request")
	s.do(agentPath, turnOf("theirs", ""), second, "Idempotency-Key: k").is(200, "theirs")
}

func TestTheZoneComesWithTheRequest(t *testing.T) {
	s := newSite(t)
	ask := turnOf("@time what time is it?", "")
	s.do(agentPath, ask, "Time-Zone: Asia/Kolkata").is(200, "UTC+05:30")
	s.do(agentPath, strings.Replace(ask, `"agent"`, `"timeZone": "Asia/Tokyo", "agent"`, 1)).is(200, "UTC+09:00")
	s.do(agentPath, ask).is(200, "UTC").lacks("local zone")
	s.do(agentPath, ask, "Time-Zone: ../../etc/passwd").is(400, "no IANA time zone")
}

func TestAStreamIsKeptAliveAndAHangUpCancelsTheCall(t *testing.T) {
	s := newSite(t, func(_ *supervisor.Config, c *Config) {
		c.KeepAlive = 10 * time.Millisecond
		c.MaxTurns = 1
	})
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	response := s.open(ctx, agentPath+"?stream=true", turnOf("hang", `"sessionId": "s"`))
	defer response.Body.Close()
	call := <-s.hanging
	for lines := bufio.NewScanner(response.Body); lines.Text() != `data: {"message":{}}`; {
		equal(t, "the stream goes on", lines.Scan(), true)
	}
	equal(t, "Retry-After", s.do(agentPath, turnOf("one too many", "")).is(429).Header.Get("Retry-After"), "1")
	s.do("/v1/chat/completions", `{}`).is(429, "rate_limit_error")

	drained := make(chan error)
	go func() { drained <- s.Drain(t.Context()) }()
	<-s.draining
	s.do("GET /readyz", "").is(503)
	s.do("GET /healthz", "").is(200)
	s.do(agentPath, turnOf("too late", "")).is(503)
	hangUp()
	<-call.Done()
	equal(t, "draining", <-drained, nil)
	sessions := must(s.store.Sessions(t.Context(), store.Whose{User: Anonymous}, 0))
	equal(t, "what is stored", fmt.Sprint(len(sessions), sessions[0].Status), "1cancelled")
}

func FuzzBodies(f *testing.F) {
	f.Add(turnOf("hi", `"state": {"messages": [{"role": "model", "metadata": {"summary": 3}, "content": [{"text": "a"}]}], "artifacts": [{"name": "a", "parts": []}]}`))
	f.Add(`{"data": {"resume": {"restart": [{"toolRequest": {"ref": "a"}, "metadata": {"resumed": {"always": true}}}]}}}`)
	f.Add(chatOf("usher", "a", "b", "c"))
	sites := []*site{newSite(f), newSite(f, unstored)}
	f.Fuzz(func(t *testing.T, body string) {
		for _, s := range sites {
			for _, path := range []string{agentPath, agentPath + "/getSnapshot", chatPath} {
				w := httptest.NewRecorder()
				r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "http://localhost"+path, strings.NewReader(strings.NewReplacer("hang", "", "fail", "").Replace(body)))
				r.Header.Set("Content-Type", "application/json")
				s.ServeHTTP(w, r)
				if w.Code >= 500 || !json.Valid(w.Body.Bytes()) {
					t.Errorf("%s: %d %s", path, w.Code, w.Body)
				}
			}
		}
	})
}
