//go:build unix

package cmd

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/usher/usher/agents"
	. "github.com/usher/usher/ushertest"
)

// author writes a team and its examples as untidily as models do, and routes a message to the agent that it names.
func author(r Request) Reply {
	asked := r.Last().Text
	switch {
	case r.Routing() && strings.Contains(asked, "repairs"):
		return Use("ask_repairs", "")
	case r.Routing() && strings.Contains(asked, "vélos"):
		return Use(agents.ToolName("vélos_neufs"), "")
	case r.Routing():
		return Use("ask_general", "")
	case strings.HasPrefix(r.System(), "You design"):
		return Say("Here is the team:\n| Name | Description | Instructions |\n|---|---|---|\n" +
			"| **Repairs** | Fixing: brakes, \"gears\" # and more | You mend {{bikes}}. |\n2. Vélos neufs | New bikes. | You sell.\n- ../general | Twice. | You.")
	}
	agent := regexp.MustCompile(`The specialist (\S+):`).FindStringSubmatch(asked)[1]
	switch {
	case strings.Contains(asked, "question | reply"):
		return Say(fmt.Sprintf("1. Which day? | Tuesday, for %s", agent))
	case strings.Contains(asked, "sounds like"):
		return Say(fmt.Sprintf("- a hard one for %s", agent))
	case strings.Contains(asked, "none of the other"):
		return Say("1) how far is Mars")
	}
	return Say(fmt.Sprintf("Sure!\n1. **%s one**\n2. \"first for %[1]s\"\n3. First for %[1]s!\n4. shared\n5. misplaced, and %d long\nI hope these help.", agent, len(agent)))
}

func TestAModelDraftsATeamAndItsExamples(t *testing.T) {
	m := newMachine(t).playing(author)
	dir := filepath.Join(m.home, "bikes")
	m.expect(`\A\z`, "init", dir, "--about", "a bike shop")
	team := must(agents.Load(dir))
	repairs := team.Member("repairs")
	holds(t, fmt.Sprint(team.Names(), repairs.Description, "/", repairs.Instructions), `[general repairs vélos_neufs]Fixing: brakes, "gears" # and more/You mend {{bikes}}.`)

	written := string(must(os.ReadFile(team.CasesFile())))
	holds(t, written,
		`{"input":"first for repairs","agent":"repairs","model_written":true}`,
		`{"input":"vélos_neufs one","agent":"vélos_neufs","model_written":true}`,
		`{"input":"a hard one for repairs","agent":"repairs"`,
		`{"input":"how far is Mars","agent":"general"`,
		`{"input":"Tuesday, for repairs","agent":"repairs","history":[{"role":"assistant","text":"Which day?","agent":"repairs"}]`)
	lacks(t, written, "First for", `"shared"`, "Sure", "I hope", `"misplaced, and 12 long"`)

	// Without --write nothing changes, and what the team has is not written twice.
	must(0, os.WriteFile(team.CasesFile(), []byte(`{"input": "First for repairs", "agent": "repairs"}`), 0o600))
	output := string(must(m.command("examples", "--team", dir, "--agent", "repairs").Output()))
	holds(t, output, `+{"input":"repairs one"`, "A second look routed 2 elsewhere", "No file was changed")
	lacks(t, output, `"input":"first for`, `"agent":"general"`)
	lacks(t, string(must(os.ReadFile(team.CasesFile()))), "model_written")
}

func TestADraftThatFailsLeavesNothingBehind(t *testing.T) {
	m := newMachine(t)
	dir := filepath.Join(m.home, "bikes")
	output, _ := m.command("init", dir, "--about", "a bike shop").CombinedOutput()
	holds(t, string(output), "drafted no specialist")
	if _, err := os.Stat(dir); err == nil {
		t.Error("the folder was made")
	}
	output, _ = m.command("examples").CombinedOutput()
	holds(t, string(output), "wrote no new example")
}

func TestABareSessionFlagOffersAList(t *testing.T) {
	m := newMachine(t)
	m.ask("-a", "general", "about owls")
	m.ask("-a", "general", "about tides")
	term := m.terminal("-s", "-a", "general")
	term.press("", "about tides")
	term.press("", "[1]: ")
	term.press("nope\r", "not found")
	term.press("2\r", "\x1b[?2004h")
	term.press("more\r", `saw 4: "more"`)
	m.expect(`(?s)about owls.*more`, "sessions", "show")
}

func TestTheEncoderFollowsTheTeamAndTheLocale(t *testing.T) {
	m := newMachine(t, "USHER_ENCODER=")
	folder := func(files ...string) string {
		dir := t.TempDir()
		for i := 0; i < len(files); i += 2 {
			must(0, os.WriteFile(filepath.Join(dir, files[i]+".prompt"), []byte("---\n"+files[i+1]+"\n---\n"), 0o600))
		}
		return dir
	}
	german := folder("general", "description: Alles, wofür kein anderer zuständig ist.\nexamples: [wie wird das Wetter morgen, erzähl mir einen Witz, ich brauche ein Rezept für Kuchen]")
	named := folder("general", "description: The rest.", "supervisor", "encoder: Multilingual")
	small := folder("general", "description: The rest.", "billing", "description: Refunds and invoices.")
	m.expect(`encoder +\S+/all-MiniLM-L12-v2: fetched[^;]*\n`, "doctor")
	m.expect(`for routing \S+/all-mpnet-base-v2, since the team has few examples: fetched`, "doctor", "--team", small)
	m.expect(`encoder +\S+/all-MiniLM-L12-v2: fetched[^;]*\n`, "doctor", "--team", small, "--encoder", "english")
	m.expect(`multilingual-MiniLM-L12-v2, since the team is not all in English`, "doctor", "--team", german)
	m.expect(`multilingual-MiniLM-L12-v2: fetched`, "doctor", "--team", named)
	m.expect(`all-MiniLM-L12-v2: fetched`, "doctor", "--team", named, "--encoder", "english")
	m.env = append(m.env, "LANG=tr_TR.UTF-8")
	m.expect(`multilingual-MiniLM-L12-v2, since your locale is tr_TR.UTF-8`, "doctor")
	m.env = append(m.env, "LC_ALL=C.UTF-8")
	m.expect(`all-MiniLM-L12-v2: fetched`, "doctor")
}
