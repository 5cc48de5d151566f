//go:build unix

package cmd

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	. "github.com/usher/usher/ushertest"
)

// The faults that users of other supervisors report, each through the real entry point.
// The server fails the test on any request that a provider would refuse.

// chat pipes lines in, and returns all that came out.
func (m machine) chat(lines []string, args ...string) string {
	cmd := m.command(append([]string{"chat"}, args...)...)
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n"))
	output, _ := cmd.CombinedOutput()
	return string(output)
}

func (m machine) ask(args ...string) string {
	output, _ := m.command(append([]string{"ask"}, args...)...).CombinedOutput()
	return string(output)
}

func numbered(n int, more string) (lines []string) {
	for i := range n {
		lines = append(lines, fmt.Sprint("@general message ", i, more))
	}
	return lines
}

func lacks(t *testing.T, got string, unwanted ...string) {
	t.Helper()
	for _, w := range unwanted {
		if strings.Contains(got, w) {
			t.Errorf("%q should not be in %.1500s", w, got)
		}
	}
}

func inOrder(replies ...Reply) Script {
	var next atomic.Int32
	return func(Request) Reply { return replies[min(int(next.Add(1)), len(replies))-1] }
}

func TestFaultAnUnpairedCallSpoilsLaterTurns(t *testing.T) {
	m, ledger := newMachine(t).withBank("allow: [bank]")
	hung := m.command("ask", `use bank__pay {"hang": true}`)
	must(0, hung.Start())
	eventually(t, "the call is made", func() bool { _, err := os.Stat(ledger); return err == nil })
	must(0, hung.Process.Signal(os.Interrupt))
	holds(t, fmt.Sprint(hung.Wait()), "exit status 130")
	for _, tokens := range []string{"1", "30", "60", "8000"} {
		holds(t, m.ask("-c", "--history-tokens", tokens, "--json", "use bank__pay {}"), `"status":"ok"`)
	}
}

func TestFaultAProviderRejectsTheShape(t *testing.T) {
	m := newMachine(t)
	holds(t, m.chat(append(numbered(4, ""), "@general fail", "/compact", "@time what time is it?")), "Summary through")
	for _, provider := range []string{"openai", "anthropic", "googleai", "ollama"} {
		holds(t, m.ask("-c", "-m", provider+"/test", "-a", "time", `use current_time {"place": "Oslo"}`), "Oslo, Norway")
	}
}

func TestFaultTheContextOverflows(t *testing.T) {
	m := newMachine(t)
	small := NewServer(t, parrot)
	small.Window = 1500
	output := m.chat(numbered(40, strings.Repeat(" and more", 30)), "--base-url", small.URL, "--json")
	holds(t, fmt.Sprint(strings.Count(output, `"status":"ok"`), " ok ", small.Overflows() < 3), "40 ok true")
	holds(t, m.ask("--base-url", small.URL, "-a", "general", strings.Repeat("too long ", 2000)), "must read the message whole")
}

func TestFaultASummaryDestroysHistoryOrLeaks(t *testing.T) {
	summaries := inOrder(Reply{Status: 400}, Reply{Text: "HALF", Length: true}, Say(" "), Say(" "), Say(" "), Say("SUMMARY"))
	m := newMachine(t).playing(func(r Request) Reply {
		if r.Summarizing() {
			return summaries(r)
		}
		return Say(fmt.Sprint("cut summary: ", strings.Contains(r.Text(), "HALF"), ", early fact: ", strings.Contains(r.Text(), "Zanzibar")))
	})
	lines := append([]string{"@general my parrot is called Zanzibar"}, numbered(60, strings.Repeat(" and more", 20))...)
	output := m.chat(append(lines, "@general what is my parrot called?"), "--history-tokens", "600")
	lacks(t, output, "SUMMARY", "cut summary: true")
	holds(t, output[len(output)-50:], "early fact: true")
	m.expect(`(?s)"turn":1,.*Zanzibar.*"turn":62,`, "sessions", "show", "--json")
}

func TestFaultTheAnswerIsDroppedOrReworded(t *testing.T) {
	m := newMachine(t).playing(inOrder(Use("ask_general", `{"report_back": true}`), Say("  Exactly *this*."), Say("done")))
	m.expect(`\A\s*Exactly \*this\*\.\n\z`, "ask", "--router", "model", "hi")
}

func TestFaultAFollowUpGoesAstray(t *testing.T) {
	m := newMachine(t).playing(func(r Request) Reply { return Say(fmt.Sprint("For which city? I have ", len(r.Messages))) })
	output := m.chat([]string{"what time is it there?", "Lisbon", "write a limerick about a goat"}, "--router", "local")
	if !regexp.MustCompile(`(?s)\Atime .*\ntime .*I have 4.*\ngeneral `).MatchString(output) {
		t.Error(output)
	}
}

func TestFaultCallsAsTextAndThinkingTags(t *testing.T) {
	m := newMachine(t).playing(inOrder(Say(`<think>hm</think><tool_call>{"name": "current_time", "arguments": {"place": 5}}</tool_call>`),
		Say("```json\n{\"name\": \"current_time\", \"arguments\": {}}\n```"), Say(`{"name": "only JSON"}`)))
	output := m.ask("-a", "time", "go")
	holds(t, output, "← error", "← It is now", "\n{\"name\": \"only JSON\"}\n")
	lacks(t, output, "hm", "tool_call")
}

func TestFaultAnEmptyReplyPassesAsSuccess(t *testing.T) {
	m := newMachine(t).playing(inOrder(Say(""), Say(" \n"), Reply{Reasoning: "only this"}))
	holds(t, m.ask("-a", "general", "hi"), "the reply was empty")
	m.expect(`"text":"",.*"status":"failed".*"calls":3`, "sessions", "show", "--json")
}

// TestSoak has the kill and the full disk.
func TestFaultTheStoreRaces(t *testing.T) {
	m := newMachine(t, "USHER_AGENT=general")
	m.ask("first")
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() { m.ask("-c", "again") })
	}
	group.Wait()
	m.expect(`(?s)saw 2:.*saw 4:.*saw 6:.*saw 8:.*saw 10:`, "sessions", "show")
}

func TestFaultDelegationLoops(t *testing.T) {
	m := newMachine(t).playing(func(r Request) Reply {
		if r.Routing() {
			return Use("ask_general", `{"report_back": true}`)
		}
		return Say("what there is")
	})
	output := m.ask("--router", "model", "hi")
	holds(t, fmt.Sprint(strings.Count(output, "what there is"), " answer. ", output), "1 answer", "limit of 16 steps")
}

func TestFaultParallelDelegationLosesResults(t *testing.T) {
	m := newMachine(t).playing(func(r Request) Reply {
		switch {
		case r.Routing():
			return Reply{Calls: []Call{{Name: "ask_summarizer"}, {Name: "ask_general"}}}
		case strings.Contains(r.Last().Text, "You summarize"):
			return Reply{Status: 400, Text: "no"}
		}
		return Say("mine")
	})
	m.expect(`"text":"mine","agent":"summarizer","agents":\["summarizer","general"\].*"status":"ok"`, "ask", "--router", "model", "--json", "hi")
}

// approvals.txtar has the kill.
func TestFaultANestedApprovalIsLostOrAskedTwice(t *testing.T) {
	m, ledger := newMachine(t).withBank("")
	outer := t.TempDir()
	must(0, os.Rename(m.home+"/team", outer+"/office"))
	m.env = append(m.env, "USHER_TEAM="+outer)
	output := m.ask("use bank__pay {}")
	holds(t, output, "office/worker asks to run bank__pay")
	session := regexp.MustCompile(`usher approve (\w+)`).FindStringSubmatch(output)[1]
	fork := strings.TrimSpace(string(must(m.command("sessions", "fork", session).Output())))
	m.expect("paid", "approve", session)
	m.expect("paid", "approve", fork)
	holds(t, fmt.Sprint(strings.Count(string(must(os.ReadFile(ledger))), "paid"), " call"), "1 call")
}

func TestFaultAWrongDateOrZone(t *testing.T) {
	m := newMachine(t, "TZ=Pacific/Kiritimati")
	before := time.Now().In(must(time.LoadLocation("Pacific/Kiritimati")))
	output := m.ask("what time is it?")
	if !strings.Contains(output, before.Format("Monday 2 January 2006")) && !strings.Contains(output, before.Add(time.Minute).Format("Monday 2 January 2006")) {
		t.Error(output)
	}
	holds(t, output, "UTC+14:00")
	holds(t, m.ask("-a", "time", `use shift_date {"date": "2027-03-27 12:00", "by": "24 hours", "place": "Madrid"}`), "13:00 on Sunday 28 March")
}

func TestTheClockCanBeSetAndItsZoneIsNeverGuessed(t *testing.T) {
	for _, c := range []struct{ zone, now, want string }{
		{"CET-1CEST", "2031-07-01T10:00:00Z", "12:00 on Tuesday 1 July 2031"},
		{"JST-9", "2031-07-01T22:00:00+02:00", "05:00 on Wednesday 2 July 2031"},
		{"Europe/Berln", "2031-07-01T10:00:00Z", "is no time zone; set it to a name such as Europe/Berlin\nexit status 2"},
		{"UTC", "tomorrow", `"tomorrow" is no value for now`},
	} {
		t.Run(c.zone, func(t *testing.T) {
			output, err := newMachine(t, "TZ="+c.zone, "USHER_NOW="+c.now).command("ask", "what time is it?").CombinedOutput()
			holds(t, fmt.Sprint(string(output), err), c.want)
		})
	}
}

func TestFaultASlowModelOrARestartedServer(t *testing.T) {
	m, ledger := newMachine(t, "USHER_TIMEOUT=3s").playing(func(r Request) Reply {
		time.Sleep(time.Second) // so that the turns together outlast the timeout
		return parrot(r)
	}).withBank("allow: [bank]")
	chat := m.command("chat", "--json")
	in := must(chat.StdinPipe())
	out := bufio.NewReader(must(chat.StdoutPipe()))
	must(0, chat.Start())
	for i := range 2 {
		fmt.Fprintln(in, "use bank__pay {}")
		holds(t, must(out.ReadString('\n')), `"output":"paid"`)
		server := must(strconv.Atoi(strings.Fields(string(must(os.ReadFile(ledger))))[3*i+2]))
		must(0, syscall.Kill(server, syscall.SIGKILL))
	}
	must(0, errors.Join(in.Close(), chat.Wait()))
}

// TestChatInATerminal has the paste and Ctrl-C.
func TestFaultControlSequencesReachTheTerminal(t *testing.T) {
	m := newMachine(t)
	shown := []byte(m.chat([]string{"@general escape", `@time use current_time {"place": "\u001b]0;x\u0007"}`, "/history", "/why"}))
	for _, args := range [][]string{{"inspect"}, {"inspect", "--prompt"}, {"sessions", "show"}} {
		shown = append(shown, must(m.command(args...).CombinedOutput())...)
	}
	holds(t, string(shown), "red ␛[31m")
	lacks(t, string(shown), "\x1b", "\a", "\u009d")
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > 20*time.Second {
			t.Fatalf("never: %s", what)
		}
	}
}
