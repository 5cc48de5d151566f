//go:build unix

package cmd

import (
	"bufio"
	"cmp"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/usher/usher/internal/need"
	. "github.com/usher/usher/ushertest"
)

func TestOutputThatIsLostIsAFailure(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer full.Close()
	m := newMachine(t)
	for _, args := range [][]string{{"ask", "hello"}, {"chat"}, {"agents"}, {"inspect", "-c"}, {"route", "hello"}, {"--help"}} {
		cmd := m.command(args...)
		var said strings.Builder
		cmd.Stdin = strings.NewReader("hello\n")
		cmd.Stdout = full
		cmd.Stderr = &said
		holds(t, fmt.Sprint(args, cmd.Run(), said.String()), "exit status 1", "the output was lost")
	}
}

func TestASilentPipeIsWaitedForAloud(t *testing.T) {
	m := newMachine(t)
	cmd := m.command("ask", "-a", "general", "text")
	var answer strings.Builder
	cmd.Stdout = &answer
	in := must(cmd.StdinPipe())
	said := bufio.NewReader(must(cmd.StderrPipe()))
	must(0, cmd.Start())
	holds(t, must(said.ReadString('\n')), "waiting for standard input", "--no-stdin")
	fmt.Fprint(in, "late input")
	must(0, cmp.Or(in.Close(), cmd.Wait()))
	holds(t, answer.String(), "late input")

	cmd = m.command("ask", "--no-stdin", "text")
	defer must(cmd.StdinPipe()).Close()
	holds(t, string(must(cmd.Output())), "saw 2")
}

func TestBinaryInputIsRefused(t *testing.T) {
	m := newMachine(t).playing(func(r Request) Reply {
		t.Errorf("the model was sent %q", r.Last().Text)
		return Say("what?")
	})
	for _, input := range []string{"\x89PNG\x00\x00\r\n", strings.Repeat("\xfa\xfb\x81k", 20)} {
		for _, command := range []string{"ask", "chat"} {
			cmd := m.command(command)
			cmd.Stdin = strings.NewReader(input)
			output, err := cmd.CombinedOutput()
			holds(t, fmt.Sprint(string(output), err), "is binary", "exit status 2")
		}
	}
}

func TestAKeyGoesOnlyWhereItIsMeantFor(t *testing.T) {
	var heard sync.Map
	listening := func(name string, then http.Handler) string {
		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			heard.Store(name, fmt.Sprint(r.Header))
			then.ServeHTTP(w, r)
		}))
		t.Cleanup(web.Close)
		return web.URL
	}
	sent := func(name string) string {
		headers, _ := heard.LoadAndDelete(name)
		return fmt.Sprint(headers)
	}
	other := listening("other", http.NotFoundHandler())
	first := listening("first", http.RedirectHandler(other, http.StatusTemporaryRedirect))
	m := newMachine(t, "OPENAI_API_KEY=USUAL", "ANTHROPIC_API_KEY=USUAL", "GEMINI_API_KEY=USUAL", "AZURE_OPENAI_API_KEY=USUAL", "MINE=GIVEN")
	for _, provider := range []string{"openai", "azure", "anthropic", "googleai", "ollama"} {
		args := []string{"-m", provider + "/test", "--base-url", first, "-a", "general", "hello"}
		m.ask(args...)
		lacks(t, sent("first"), "USUAL", "<nil>")
		holds(t, m.ask(append(args, "--api-key-env", "MINE")...), "redirects to another host")
		holds(t, sent("first"), "GIVEN")
		holds(t, sent("other"), "<nil>")
	}
	must(0, os.WriteFile(filepath.Join(m.home, "config.yaml"), []byte("base-url: "+other+"\napi-key-env: MINE\n"), 0o600))
	m.ask("--base-url", first, "-a", "general", "hello")
	lacks(t, sent("first"), "GIVEN")
}

func TestAnEditKeepsPermissionsWhateverTheUmask(t *testing.T) {
	m := newMachine(t)
	path := filepath.Join(m.write("team/files/run.sh", "one"), "team", "files", "run.sh")
	m.write("team/worker.prompt", "---\ndescription: Files.\ntools: [edit_file]\n---\n")
	m.write("team/supervisor.prompt", "---\nfiles: {write: true}\nallow: [edit_file]\n---\n")
	for mode, want := range map[fs.FileMode]string{0o777: "Wrote", 0o660: "Wrote", 0o444: "read-only"} {
		must(0, os.Chmod(path, 0o600))
		m.write("team/files/run.sh", "one")
		must(0, os.Chmod(path, mode))
		holds(t, m.ask("--team", filepath.Join(m.home, "team"), `use edit_file {"path": "run.sh", "old": "one", "new": "two"}`), want)
		holds(t, must(os.Stat(path)).Mode().String(), mode.String())
	}
}

// write puts a file in the machine's home, and returns that.
func (m machine) write(name, content string) string {
	path := filepath.Join(m.home, name)
	must(0, cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
	return m.home
}

func TestALongSkillIsWholeOrTheUserIsTold(t *testing.T) {
	m := newMachine(t).playing(func(r Request) Reply {
		if r.Last().Role == "tool" {
			return Say(fmt.Sprint("the middle: ", strings.Contains(r.Last().Text, "MIDDLE")))
		}
		return Use("use_skill", `{"name": "long"}`)
	})
	steps := strings.Repeat("Do the next step. ", 3000)
	m.write("team/skills/long/SKILL.md", "---\ndescription: Long.\n---\n"+steps+"MIDDLE "+steps)
	team := filepath.Join(m.write("team/worker.prompt", "---\ndescription: Work.\ntools: [use_skill]\n---\n"), "team")
	holds(t, m.ask("--team", team, "go"), "the middle: true")
	holds(t, m.ask("--team", team, "--context-tokens", "8000", "go"), "the middle: false", "a result of use_skill was too long")
}

func TestAClientsNameForASessionIsNoPrefix(t *testing.T) {
	m, ledger := newMachine(t).withBank("")
	r := m.serve()
	must(r.say(t.Context(), "order-1234567", "use bank__pay {}", false, nil))
	for _, args := range [][]string{{"sessions", "delete", "order-1"}, {"approve", "order-12"}} {
		output, err := m.command(args...).CombinedOutput()
		holds(t, fmt.Sprint(string(output), err), "not found", "exit status 2")
	}
	m.expect(`order-1234567 .*awaiting approval`, "sessions", "list")
	if _, err := os.Stat(ledger); err == nil {
		t.Error("the call was made")
	}
}

func TestAWholeSessionSurvivesTheRoundTripThroughPostgreSQL(t *testing.T) {
	m, _ := newMachine(t).withCopyOf("3.db").withBank("")
	postgres := []string{"--store", need.Postgres(t).URL}
	back := []string{"--store", filepath.Join(m.home, "back.db")}
	run := func(input string, store []string, args ...string) string {
		cmd := m.command(append(args, store...)...)
		cmd.Stdin = strings.NewReader(input)
		cmd.Stderr = t.Output()
		return string(must(cmd.Output()))
	}
	m.env = append(m.env, "USHER_TEAM=")
	m.chat([]string{"@general fail", "@general taken back", "/undo"}, "-c")
	for _, user := range []string{"local", "second"} {
		whole := run("", nil, "sessions", "export", "--format", "whole", "--user", user)
		id := strings.TrimSpace(run(whole, postgres, "sessions", "import", "-"))
		run(run("", postgres, "sessions", "export", "--format", "whole", id), back, "sessions", "import", "-")
		for _, args := range [][]string{{"sessions", "export", "--format", "whole", id}, {"sessions", "show", id, "--json"}, {"inspect", id, "1", "--prompt"}, {"artifacts", id, "--json"}} {
			if got := run("", back, args...); got != run("", nil, args...) {
				t.Errorf("%v has changed:\n%s\n%s", args, got, run("", nil, args...))
			}
		}
		lacks(t, run(whole, back, "sessions", "import", "-"), id)
		cut := m.command("sessions", "import", "-")
		cut.Stdin = strings.NewReader(whole[:len(whole)/2])
		holds(t, fmt.Sprint(cut.Run()), "exit status 2")
	}
	holds(t, run("", postgres, "sessions", "search", "parrots"), "Zanzibar")
	holds(t, run("", postgres, "learned", "export"), "Oslo")
	holds(t, m.chat([]string{"/approve"}, append(postgres, "--user", "second", "-c", "--team", filepath.Join(m.home, "team"))...), `"paid"`)
}

func TestLimitsHoldAcrossReplicas(t *testing.T) {
	m := newMachine(t, "USHER_STORE="+need.Postgres(t).URL, "USHER_USER_TURNS_AT_ONCE=1")
	m.write("config.yaml", "prices:\n  openai/test: {input: 0, output: 1000000}\n")
	tokens := map[string]string{
		"1 turns at once": m.token("a"), "2 turns a minute": m.token("b", "--turns-per-minute", "2"),
		"400 tokens a day": m.token("c", "--tokens-per-day", "400"), "$10 a day": m.token("d", "--dollars-per-day", "10"),
	}
	replicas := []*replica{m.serve(), m.serve(), m.serve()}
	must(replicas[0].as(tokens["1 turns at once"]).say(t.Context(), "hanging", "hang", true, nil))
	const hello = `{"model": "general", "messages": [{"role": "user", "content": "hello"}]}`
	for limit, token := range tokens {
		for _, r := range replicas[:2] {
			if limit != "1 turns at once" {
				holds(t, r.as(token).ask("/v1/chat/completions", hello), "saw 2")
			}
		}
		holds(t, replicas[2].as(token).ask("/v1/chat/completions", hello), "your limit of "+limit)
	}
	m.write("config.yaml", "")
	output, _ := m.command("serve").CombinedOutput()
	holds(t, string(output), "needs the price of openai/test")
}

func TestATeamIsAskedAboutOnceForEachVersion(t *testing.T) {
	m, _ := newMachine(t).withBank("allow: [bank]")
	m.env = append(m.env, "USHER_TRUST=")
	term := m.terminal("ask", "hello")
	term.press("", "runs LEDGER=")
	term.press("\r", "nothing was started")
	term = m.terminal()
	term.press("", "Allow that?")
	term.press("y\r", "\x1b[?2004h")

	m.write("team/worker.prompt", "---\ndescription: Other words.\ntools: [bank]\n---\n")
	holds(t, m.ask("use bank__pay {}"), "paid")
	m.write("team/supervisor.prompt", "---\nmcpServers:\n  bank: {command: ledger, args: [--other]}\n---\n")
	holds(t, m.ask("hello"), "runs ledger --other", "give --trust")
	term.press("hello\r", "something that you have not allowed")
	term.press("", "saw 2")
}
