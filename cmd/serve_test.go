//go:build unix

package cmd

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/usher/usher/internal/need"
	"github.com/usher/usher/supervisor/turn"
	. "github.com/usher/usher/ushertest"
)

// playing returns the machine with another model.
func (m machine) playing(script Script) machine {
	m.env = append(m.env, "USHER_BASE_URL="+NewServer(m.t, script).URL)
	return m
}

// withBank gives the machine a team of one, whose tool is an MCP server's and writes to the returned file.
func (m machine) withBank(rules string) (_ machine, ledger string) {
	dir := filepath.Join(m.home, "team")
	ledger = filepath.Join(m.home, "ledger.txt")
	err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "worker.prompt"), []byte("---\ndescription: Work.\ntools: [bank]\n---\nWork."), 0o600),
		os.WriteFile(filepath.Join(dir, "supervisor.prompt"), fmt.Appendf(nil, "---\nmcpServers:\n  bank: {command: ledger, env: {LEDGER: %q}}\n%s\n---\n", ledger, rules), 0o600))
	m.env = append(m.env, "USHER_TEAM="+must(dir, err), "USHER_TRUST=true", "PATH="+os.Getenv("PATH"))
	return m, ledger
}

func (m machine) records(session string) (records []turn.Record) {
	for line := range strings.Lines(string(must(m.command("sessions", "show", session, "--json").Output()))) {
		var r turn.Record
		records = append(records, *must(&r, json.Unmarshal([]byte(line), &r)))
	}
	return records
}

// replica is a running usher serve.
type replica struct {
	*exec.Cmd
	url, token string
}

func (m machine) serve(args ...string) *replica {
	r := &replica{Cmd: m.command(append([]string{"serve", "--addr", "127.0.0.1:0"}, args...)...)}
	log := bufio.NewReader(must(r.StderrPipe()))
	first, _ := must(log, r.Start()).ReadString('\n')
	var said struct{ URL string }
	if json.Unmarshal([]byte(first), &said) != nil {
		m.t.Fatalf("serve said %q", first)
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	m.t.Cleanup(r.kill)
	r.url = said.URL
	return r
}

// token makes one for a user.
func (m machine) token(user string, flags ...string) string {
	return strings.TrimSpace(string(must(m.command(append([]string{"tokens", "create", user}, flags...)...).Output())))
}

// as returns the replica as the holder of a token reaches it.
func (r *replica) as(token string) *replica { return &replica{Cmd: r.Cmd, url: r.url, token: token} }

func (r *replica) kill() {
	_ = r.Process.Kill()
	_, _ = r.Process.Wait()
}

type agentOutput = aix.AgentOutput[turn.State]

// say streams a turn, and passes its text to heard. It returns an error unless the server has answered with an output.
func (r *replica) say(ctx context.Context, session, text string, detach bool, heard func(string)) (*agentOutput, error) {
	body := fmt.Sprintf(`{"data": {"detach": %v, "message": {"role": "user", "content": [{"text": %q}]}}, "init": {"sessionId": %q}}`, detach, text, session)
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, r.url+"/agents/supervisor?stream=true", strings.NewReader(body)))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + r.token}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		var frame struct {
			Message aix.AgentStreamChunk
			Result  *agentOutput
		}
		_ = json.Unmarshal([]byte(strings.TrimPrefix(lines.Text(), "data: ")), &frame)
		if frame.Result != nil {
			return frame.Result, nil
		} else if frame.Message.ModelChunk != nil && heard != nil {
			heard(frame.Message.ModelChunk.Text())
		}
	}
	return nil, fmt.Errorf("no result, and the status %d", response.StatusCode)
}

func (r *replica) ask(path, body string) string {
	request := must(http.NewRequest(map[bool]string{true: http.MethodGet, false: http.MethodPost}[body == ""], r.url+path, strings.NewReader(body)))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + r.token}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

func holds(t *testing.T, got string, want ...string) {
	t.Helper()
	for _, w := range want {
		if !strings.Contains(got, w) {
			t.Errorf("%q is missing from %.1500s", w, got)
		}
	}
}

func TestTheOfficialJavaScriptClients(t *testing.T) {
	modules := need.NodeModules(t)
	m, ledger := newMachine(t).withBank("")
	token := strings.TrimSpace(string(must(m.command("tokens", "create", "client").Output())))
	node := exec.CommandContext(t.Context(), "node", "testdata/clients.cjs")
	node.Env = []string{"NODE_PATH=" + modules, "USHER_URL=" + m.serve().url, "USHER_TOKEN=" + token}
	output, _ := node.CombinedOutput()
	holds(t, string(output), "passed")
	if paid := strings.Count(string(must(os.ReadFile(ledger))), "paid"); paid != 1 {
		t.Errorf("paid %d times", paid)
	}
}

func TestCurlAsTheDocsShowIt(t *testing.T) {
	need.Program(t, "curl")
	url := newMachine(t).serve().url
	blocks := regexp.MustCompile("(?s)```sh\n(curl .*?)```").FindAllSubmatch(must(os.ReadFile("../docs/server.md")), -1)
	for _, block := range blocks {
		output, _ := exec.CommandContext(t.Context(), "sh", "-c", strings.ReplaceAll(string(block[1]), "http://127.0.0.1:8080", url)).CombinedOutput()
		holds(t, string(output), `"agent":"`, "saw ")
	}
	if len(blocks) < 3 {
		t.Errorf("found %d commands", len(blocks))
	}
}

func TestSIGTERMLetsTurnsFinishAndStoresTheRest(t *testing.T) {
	begun := make(chan struct{}, 2)
	finish := make(chan struct{})
	m := newMachine(t, "USHER_ROUTER=local").playing(func(r Request) Reply {
		begun <- struct{}{}
		<-finish
		return Reply{Text: "text", Hang: strings.HasSuffix(r.Last().Text, "endless")}
	})
	r := m.serve("--drain", "2s")
	must(r.say(t.Context(), "endless", "endless", true, nil))
	go func() {
		<-begun
		<-begun
		must(0, r.Process.Signal(syscall.SIGTERM))
		for !strings.Contains(r.ask("/readyz", ""), "shutting down") {
			time.Sleep(10 * time.Millisecond)
		}
		close(finish)
	}()
	out := must(r.say(t.Context(), "short", "short", false, nil))
	holds(t, fmt.Sprintln(out.FinishReason, must(r.Process.Wait()).ExitCode(), m.records("endless")[0].Status), "stop 0 cancelled")
}

func TestReplicasSurviveAKillAndARestartOfPostgreSQL(t *testing.T) {
	database := need.Postgres(t)
	m := newMachine(t, "USHER_STORE="+database.URL, "USHER_ROUTER=local").playing(func(r Request) Reply {
		time.Sleep(20 * time.Millisecond)
		return parrot(r)
	})
	replicas := []*replica{m.serve(), m.serve()}
	ctx := t.Context()

	var group sync.WaitGroup
	for i := range 20 {
		group.Go(func() { must(replicas[i%2].say(ctx, "crowd", fmt.Sprint("message ", i), false, nil)) })
	}
	group.Wait()
	for i, r := range m.records("crowd") {
		holds(t, r.Text(), fmt.Sprintf("saw %d:", 2*i+2))
	}
	holds(t, fmt.Sprint(len(m.records("crowd")), " turns"), "20 turns")

	about := func(out *agentOutput) string { return fmt.Sprintf(`{"data": {"snapshotId": %q}}`, out.SnapshotID) }
	aborted := must(replicas[0].say(ctx, "aborted", "hang", true, nil))
	orphan := must(replicas[0].say(ctx, "orphan", "hang", true, nil))
	holds(t, replicas[1].ask("/agents/supervisor/abort", about(aborted)), "aborting")
	holds(t, replicas[1].ask("/agents/supervisor/waitForSnapshot", about(aborted)), `"status":"aborted"`)

	const sessions = 12
	var stopped atomic.Bool
	var turns atomic.Int32
	acknowledged := make([][]string, sessions)
	for i := range sessions {
		group.Go(func() {
			for n := i; !stopped.Load(); n++ {
				out, err := replicas[n%2].say(ctx, fmt.Sprint("load-", i, "."), fmt.Sprint("message ", n), false, nil)
				if err != nil {
					time.Sleep(10 * time.Millisecond)
					continue
				}
				turns.Add(1)
				if out.SnapshotID != "" {
					acknowledged[i] = append(acknowledged[i], out.SnapshotID)
				}
			}
		})
	}
	for _, mishap := range []func(){replicas[0].kill, func() {
		database.Crash()
		holds(t, replicas[1].ask("/readyz", ""), "cannot be reached")
		database.Start()
	}, func() { stopped.Store(true) }} {
		for goal := turns.Load() + 60; turns.Load() < goal; {
			time.Sleep(5 * time.Millisecond)
		}
		mishap()
	}
	group.Wait()

	holds(t, replicas[1].ask("/agents/supervisor/waitForSnapshot", about(orphan)), `"status":"failed"`, "hang")
	for i, snapshots := range acknowledged {
		session := fmt.Sprint("load-", i, ".")
		holds(t, string(must(replicas[1].say(ctx, session, "still there?", false, nil)).FinishReason), "stop")
		holds(t, string(must(json.Marshal(m.records(session)))), snapshots...)
	}
}

func TestUsherAsAnMCPServer(t *testing.T) {
	m := newMachine(t)
	client := must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: m.command("mcp")}, nil))
	result := must(client.CallTool(t.Context(), &mcp.CallToolParams{Name: "ask", Arguments: map[string]string{"message": "what time is it?"}}))
	holds(t, fmt.Sprint(result.StructuredContent, client.Close()), "agent:time", "<nil>")
}

func TestTracesGoToACollectorWithoutText(t *testing.T) {
	received := make(chan string, 8)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		received <- r.URL.Path + string(must(io.ReadAll(r.Body)))
	}))
	defer collector.Close()
	m := newMachine(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_SERVICE_NAME=front-desk")
	m.expect("saw", "ask", "what time is it in Valparaiso?")
	_ = m.command("ask", "-a", "general", "fail").Run()
	spans := <-received + <-received
	holds(t, spans, "/v1/traces", "front-desk", "ask_time", "current_time", "openai/test", "usher:agent", "gen_ai.request.model", "gen_ai.usage.input_tokens")
	if strings.Contains(spans, "Valpara") || strings.Contains(spans, "as asked") {
		t.Errorf("text in %q", spans)
	}
	m.env = append(m.env, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true")
	m.expect("saw", "ask", "what time is it in Valparaiso?")
	holds(t, <-received, "Valparaiso")
}
