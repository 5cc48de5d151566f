//go:build unix

package cmd

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	. "github.com/usher/usher/ushertest"
)

// withTeam gives the machine a trusted team of the given files.
func (m machine) withTeam(files map[string]string) machine {
	dir := m.t.TempDir()
	for name, content := range files {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	m.env = append(slices.Clip(m.env), "USHER_TEAM="+dir, "USHER_TRUST=true")
	return m
}

func (m machine) file(name, content string) string {
	path := filepath.Join(m.home, name)
	return must(path, os.WriteFile(path, []byte(content), 0o600))
}

func (m machine) latestSession() string {
	return regexp.MustCompile(`"id":"([^"]+)"`).FindStringSubmatch(string(must(m.command("sessions", "list", "--json").Output())))[1]
}

// service is a loopback server that keeps a line for each request.
type service struct {
	*httptest.Server
	mu    sync.Mutex
	lines []string
}

func newService(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, body string)) *service {
	s := new(service)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := string(must(io.ReadAll(r.Body)))
		s.mu.Lock()
		s.lines = append(s.lines, strings.TrimSpace(r.Method+" "+r.RequestURI+" "+body))
		s.mu.Unlock()
		handle(w, r, body)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *service) log() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.lines, "\n")
}

const hrDocument = `{"openapi": "3.1.0", "info": {"title": "HR", "version": "1"}, "servers": [{"url": "/v2"}], "paths": {"/people/{id}/leave": {
	"parameters": [{"name": "id", "in": "path", "required": true, "schema": {"type": "string"}}],
	"get": {"operationId": "getLeave", "summary": "Days of leave left"},
	"post": {"operationId": "bookLeave", "requestBody": {"content": {"application/json": {"schema": {"type": "object", "properties": {"days": {"type": "integer"}}}}}}}}%s}}`

func withHR(t *testing.T, morePaths string) (machine, *service) {
	hr := newService(t, func(w http.ResponseWriter, r *http.Request, _ string) {
		switch {
		case r.Header.Get("Authorization") != "Bearer key-of-hr":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/openapi.json":
			fmt.Fprintf(w, hrDocument, morePaths)
		case strings.Contains(r.URL.Path, "nobody"):
			http.Error(w, "no such person for "+r.Header.Get("Authorization"), http.StatusNotFound)
		case strings.Contains(r.URL.Path, "all"):
			fmt.Fprint(w, strings.Repeat("many days ", 1e6))
		default:
			fmt.Fprint(w, "{\n  \"days\": 12\n}")
		}
	})
	return newMachine(t, "HR_KEY=key-of-hr").withTeam(map[string]string{
		"supervisor.prompt": "---\nopenapi:\n  hr:\n    spec: " + hr.URL + "/openapi.json\n    headers:\n      Authorization: Bearer ${HR_KEY}\n---\n",
		"people.prompt":     "---\ndescription: Leave.\ntools: [hr/*]\n---\nHelp.",
	}), hr
}

func TestARESTAPIAsTools(t *testing.T) {
	m, hr := withHR(t, "")
	m.expect(`tools: hr__getLeave, hr__bookLeave \(asks\)`, "agents", "--connect")
	holds(t, m.ask(`use hr__getLeave {"id": "a/b?c"}`), `← {"days":12}`)
	holds(t, m.ask(`use hr__getLeave {"id": "all"}`), "was too long for the model")
	holds(t, m.ask(`use hr__getLeave {"id": "nobody"}`), "Error: HTTP 404 Not Found: no such person for Bearer [key]")
	lacks(t, string(must(m.command("sessions", "export", "--format", "whole").Output())), "key-of-hr")

	holds(t, m.ask(`use hr__bookLeave {"id": "7", "days": 2}`), "awaiting approval")
	lacks(t, hr.log(), "POST")
	m.expect("days", "approve", m.latestSession())
	holds(t, hr.log(), "GET /v2/people/a%2Fb%3Fc/leave\n", `POST /v2/people/7/leave {"days":2}`)
}

func TestALargeAPIOffersTheToolsNearestToTheMessage(t *testing.T) {
	paths := ""
	for i := range 300 {
		paths += fmt.Sprintf(`, "/things/%d": {"get": {"summary": "Thing %[1]d"}}`, i)
	}
	m, _ := withHR(t, paths+`, "/payslips": {"get": {"operationId": "listPayslips"}}`)
	m = m.playing(func(r Request) Reply { return Say(fmt.Sprint(len(r.Tools), r.Tools)) })
	holds(t, m.ask("where is my payslip?"), "32 [", "hr__listPayslips", "has 303 tools")
}

func TestAnMCPServerOverSSE(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "old"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "greet", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "hello over SSE"}}}, nil, nil
	})
	web := httptest.NewServer(mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(web.Close)
	m := newMachine(t).withTeam(map[string]string{
		"mcp.json":   `{"servers": {"old": {"type": "sse", "url": "` + web.URL + `"}}}`,
		"greeter.md": "---\nname: greeter\ndescription: Greets.\ntools: mcp__old__greet, Bash\n---\nGreet.",
	})
	holds(t, m.ask("use old__greet {}"), "← hello over SSE")
	holds(t, string(must(m.command("agents").CombinedOutput())), "goes without the tools Bash")
}

func TestADotpromptFileAnswers(t *testing.T) {
	m := newMachine(t).withTeam(map[string]string{
		"poet.prompt": "---\nmodel: vertexai/gemini-2.5-flash\ninput:\n  schema: PoemInput\n  default: {style: haiku}\n---\n" +
			`{{role "system"}}{{> who}}{{role "user"}}Rain{{role "model"}}Drip.{{history}}Write a {{style}} about {{topic}}`,
		"_who.prompt": "You are a poet.",
	}).playing(func(r Request) Reply { return Say(r.Text()) })
	m.expect(`(?s)^You are a poet\..*\nRain\nDrip\.\nWrite a haiku about\n\nfog\n`, "ask", "fog")
}

func TestImportingOtherProgramsConversations(t *testing.T) {
	m := newMachine(t)
	conversation := `{"title": "Tea", "messages": [{"role": "system", "content": "x"}, {"role": "user", "content": "Green?"}, {"role": "assistant", "content": [{"type": "text", "text": "Yes."}]}]}`
	m.expect(`^\S{36}\n\S{36}\n$`, "sessions", "import", m.file("chats.json", "\ufeff["+conversation+",\r\n"+conversation+"]"))
	m.expect(`(?s)Tea.*Tea`, "sessions", "list")
	m.expect(`saw 4: "more"`, "ask", "-c", "-a", "general", "more")
}

const daysSchema = `{"type": "object", "properties": {"days": {"type": "integer"}}, "required": ["days"]}`

// answersInJSON gives prose unless it is told of a schema.
func answersInJSON(r Request) Reply {
	switch said := r.Last().Text; {
	case r.Routing():
		return Reply{Calls: []Call{{Name: "ask_general"}, {Name: "ask_time"}}}
	case strings.Contains(said, "stubborn") || !strings.Contains(r.Text(), "JSON"):
		return Say("Twelve days.")
	case strings.HasPrefix(said, "use "):
		return Use("bank__pay", "{}")
	}
	return Say(`{ "days": 12 }`)
}

func TestAskPrintsOnlyTheJSON(t *testing.T) {
	m := newMachine(t).playing(answersInJSON)
	schema := m.file("days.json", daysSchema)
	m.expect(`^\{"days":12\}\n$`, "ask", "--schema", schema, "-a", "general", "how long?")
	m.expect(`^\{"days":12\}\n$`, "ask", "--schema", schema, "--router", "model", "two agents")
	m.expect(`"agents":\["general","time"\].*"output":\{"days":12\}.*"output":"Twelve days."`, "sessions", "show", "--json")
	m.expect(`user · message(?s:.*)JSON schema`, "inspect", "--prompt")

	output, err := m.command("ask", "--schema", schema, "-a", "general", "stubborn").Output()
	if fmt.Sprint(err) != "exit status 1" || len(output) > 0 {
		t.Errorf("got %q and %v", output, err)
	}
	holds(t, m.ask("--schema", m.file("bad.json", `{"type": "object", "required": 1}`), "hi"), "bad.json: the schema is not valid")

	m, _ = m.withBank("")
	holds(t, m.ask("--schema", schema, "use the bank"), "awaiting approval")
	m.expect(`^\{"days":12\}\n$`, "approve", m.latestSession())
}

func TestResponseFormatOverHTTP(t *testing.T) {
	r := newMachine(t).playing(answersInJSON).serve()
	complete := func(format string) string {
		return r.ask("/v1/chat/completions", `{"model": "general", "messages": [{"role": "user", "content": "hi"}], "response_format": `+format+`}`)
	}
	holds(t, complete(`{"type": "json_schema", "json_schema": {"name": "d", "schema": `+daysSchema+`}}`), `"content":"{\"days\":12}"`)
	holds(t, complete(`{"type": "json_object"}, "stream": true`), `"content":"{\"days\":12}"`, "[DONE]")
	holds(t, complete(`{"type": "json_schema", "json_schema": {"schema": {"type": "array"}}}`), "does not fit the schema")
	holds(t, complete(`{"type": "json_schema", "json_schema": {"schema": {"$ref": "other.json"}}}`), "invalid_request_error", "not valid")
	holds(t, r.ask("/agents/supervisor", `{"data": {"message": {"content": [{"text": "hi"}], "metadata": {"agent": "general", "schema": `+daysSchema+`}}}}`), `"output":{"days":12}`)
}

func TestAFixedReplyIsAGuardrailThatCanBeMeasured(t *testing.T) {
	m := newMachine(t, "USHER_ROUTER=local").withTeam(map[string]string{
		"general.prompt": "---\ndescription: Bikes and repairs.\nexamples: [my chain is broken, fix a flat tyre]\n---\nHelp.",
		"legal.prompt":   "---\ndescription: Legal advice.\nexamples: [can I sue you, I need a lawyer]\nreply: We cannot give {{legal}} advice.\n---\n",
	})
	m.expect(`"text":"We cannot give \{\{legal\}\} advice.".*"calls":0`, "ask", "--json", "should I sue the shop?")
	m.expect(`"expected":"legal","agent":"legal"`, "eval", "--json", m.file("cases.jsonl", `{"input": "get me a lawyer", "agent": "legal"}`))
	holds(t, m.ask("--schema", m.file("days.json", daysSchema), "can I sue?"), "has a fixed answer")
}
