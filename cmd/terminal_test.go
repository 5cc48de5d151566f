//go:build unix

package cmd

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"

	. "github.com/usher/usher/ushertest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// machine runs the real entry point against one home and one server.
type machine struct {
	t    *testing.T
	home string
	env  []string
}

func newMachine(t *testing.T, env ...string) machine {
	t.Parallel()
	home := t.TempDir()
	return machine{t, home, append(append(environment(home, NewServer(t, parrot)), "TERM=xterm-256color"), env...)}
}

func (m machine) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(m.t.Context(), "usher", args...)
	cmd.Env = m.env
	return cmd
}

func (m machine) expect(pattern string, args ...string) {
	m.t.Helper()
	output, err := m.command(args...).Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		m.t.Errorf("usher %v: %v: %s", args, err, exit.Stderr)
	} else if err != nil || !regexp.MustCompile(pattern).Match(output) {
		m.t.Errorf("usher %v: %v, and no %s in:\n%s", args, err, pattern, output)
	}
}

// pseudoTerminal is usher on a pseudo-terminal.
type pseudoTerminal struct {
	t   *testing.T
	cmd *exec.Cmd
	tty *os.File

	mu     sync.Mutex
	output []byte
	seen   int
}

func (m machine) terminal(args ...string) *pseudoTerminal {
	term := &pseudoTerminal{t: m.t, cmd: m.command(args...)}
	term.tty = must(pty.StartWithSize(term.cmd, &pty.Winsize{Rows: 24, Cols: 100}))
	m.t.Cleanup(func() { term.tty.Close() })
	go func() { _, _ = io.Copy(term, term.tty) }()
	return term
}

func (term *pseudoTerminal) Write(p []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	term.output = append(term.output, p...)
	return len(p), nil
}

// press types keys, and waits for want to appear.
func (term *pseudoTerminal) press(keys, want string) {
	term.t.Helper()
	must(term.tty.WriteString(keys))
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		term.mu.Lock()
		// A slow machine may draw a word in two frames, and each frame hides and shows the cursor.
		fresh := strings.NewReplacer("\x1b[?25l", "", "\x1b[?25h", "").Replace(string(term.output))[term.seen:]
		term.mu.Unlock()
		if at := strings.Index(fresh, want); at >= 0 {
			term.seen += at + len(want)
			return
		} else if time.Now().After(deadline) {
			term.t.Fatalf("after %q, no %q in %q", keys, want, fresh)
		}
	}
}

func paste(s string) string { return "\x1b[200~" + s + "\x1b[201~" }

func TestChatInATerminal(t *testing.T) {
	m := newMachine(t)
	term := m.terminal("-a", "general")
	term.press("", "\x1b[?2004h")
	term.press("helo\x1b[Dl\r", `saw 2: "hello"`)
	term.press("\x1b[A again\r", `saw 4: "hello again"`)
	term.press(paste("two\rlines")+"\r", `saw 6: "two\nlines"`)
	term.press(paste("exit")+"\r", `saw 8: "exit"`)
	term.press(paste("a\ttab")+"\r", `saw 10: "a\ttab"`)
	term.press("unmarked\rpaste\r", `saw 12: "unmarked\npaste"`)
	term.press("hang\r", "so far")
	term.press("\x03", "cancelled")
	term.press("escape\r", "red ␛[31m")
	term.press("\x04", "Resume with")
	must(0, term.cmd.Wait())

	term = m.terminal("--continue")
	term.press("", "8 turns so far")
	term.press("", "so far\r\n")
	term.press("", "\x1b[?2004h")
	term.press("QUIT\r", "Resume with")
	must(0, term.cmd.Wait())
}

func TestNoColor(t *testing.T) {
	colour := regexp.MustCompile(`\x1b\[[\d;]+m`)
	for value, want := range map[string]bool{"": true, "1": false} {
		t.Run(value, func(t *testing.T) {
			term := newMachine(t, "NO_COLOR="+value).terminal("ask", "-a", "general", "hi")
			term.press("", "saw 2")
			must(0, term.cmd.Wait())
			term.mu.Lock()
			defer term.mu.Unlock()
			if colour.Match(term.output) != want {
				t.Errorf("output: %q", term.output)
			}
		})
	}
}

func TestThePickerReturnsToItsListAndRemembers(t *testing.T) {
	m := newMachine(t, "USHER_MODEL=", "USHER_BASE_URL=", "ANTHROPIC_API_KEY=unasked", "PATH="+t.TempDir(), "USHER_OLLAMA_RELEASES=http://127.0.0.1:1")
	term := m.terminal("ask", "-a", "general", "hi")
	term.press("", "1  ollama/test")
	term.press("", "ANTHROPIC_API_KEY")
	term.press("", "the starter, 6.2 GB download")
	term.press("local/smollm2\n", "cannot install Ollama")
	term.press("", "Which model")
	term.press("\n", "saw 2")
	must(0, term.cmd.Wait())
	if got := string(must(os.ReadFile(filepath.Join(m.home, "config.yaml")))); got != "model: ollama/test\n" {
		t.Errorf("config: %q", got)
	}
}

func TestASignalMidTurnLosesNoMessage(t *testing.T) {
	for signal, want := range map[os.Signal][2]string{
		os.Interrupt: {"exit status 130", `"text":"so far\\n".*"input":"hang".*"status":"cancelled"`},
		os.Kill:      {"signal: killed", `"input":"hang","status":"failed"`},
	} {
		t.Run(signal.String(), func(t *testing.T) {
			m := newMachine(t)
			cmd := m.command("ask", "-a", "general", "hang")
			output := bufio.NewReader(must(cmd.StdoutPipe()))
			must(0, cmd.Start())
			must(output.ReadString('\n'))
			must(0, cmd.Process.Signal(signal))
			if got := fmt.Sprint(cmd.Wait()); got != want[0] {
				t.Errorf("it ended with %s", got)
			}
			m.expect(`saw 4: "next"`, "ask", "--continue", "-a", "general", "next")
			m.expect(want[1], "sessions", "show", "--json")
		})
	}
}

func TestEditsApplyOnTheNextTurnAndABrokenOneChangesNothing(t *testing.T) {
	m := newMachine(t)
	write := func(content string) {
		must(0, os.WriteFile(filepath.Join(m.home, "desk.prompt"), []byte(content), 0o600))
	}
	write("---\ndescription: All.\n---\nFirst version")
	term := m.terminal("--team", m.home)
	term.press("", "\x1b[?2004h")
	term.press("system\r", "First version")
	write("---\ndescription: All.\n---\nThe second version")
	term.press("system\r", "The second version")
	write("---\ndescription: [\n---\nA third")
	term.press("system\r", "keeping the last good team")
	term.press("", "The second version")
}

func TestApprovalsMarkdownAndCompletionInATerminal(t *testing.T) {
	m, ledger := newMachine(t).withBank("")
	term := m.terminal()
	term.press("", "\x1b[?2004h")
	term.press("@w\t", "worker")
	term.press("think\r", "\x1b[1mthought")
	term.press("/wh\t", "/who  /why")
	term.press("y\t\r", "call 1: openai/test")

	term.press("use bank__pay {}\r", "y: yes")
	term.press(paste("y")+"\r", `saw 6: "y"`) // a paste is a message
	term.press("use bank__pay {}\r", "y: yes")
	term.press("N\r", "denied this call")
	if _, err := os.Stat(ledger); err == nil {
		t.Error("a call ran without a yes")
	}
	term.press("use bank__pay {}\r", "y: yes")
	term.press("a\r", `"paid"`)
	term.press("use bank__pay {}\r", `"paid"`)
}
