package server

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor"
)

const benchCases = `{"input": "my card was declined", "agent": "billing/cards"}
{"input": "refund me", "agent": "billing"}
{"input": "hello, and refund me", "agent": ["general", "billing/refunds"]}
{"input": "track my parcel", "agent": "parcels"}
`

// folder is a team on disk.
type folder string

func (f folder) write(name, content string) {
	path := filepath.Join(string(f), name)
	must(0, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
}

func (f folder) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(string(f), name))
	return string(content)
}

// openBench opens the routing bench on a team that is read again for each request.
func openBench(t *testing.T, options ...siteOption) (tab, *site, folder) {
	dir := folder(t.TempDir())
	dir.write("general.prompt", "---\ndescription: Greetings.\nexamples: [hello, track my parcel please]\n---\nHelp.")
	dir.write("parcels.prompt", "---\ndescription: Boxes.\n---\nHelp.")
	dir.write("billing/supervisor.prompt", "---\ndefault: cards\n---\n")
	dir.write("billing/cards.prompt", "---\ndescription: Declined cards.\n---\nHelp.")
	dir.write("billing/refunds.prompt", "---\ndescription: Refund requests.\n---\nHelp.")
	dir.write("supervisor.prompt", "Route well.")
	dir.write("cases.jsonl", benchCases)
	s := newSite(t, append(options, func(inner *supervisor.Config, outer *Config) {
		inner.Team = must(agents.Load(string(dir)))
		outer.RefreshTeam = func() error {
			team, err := agents.Load(string(dir))
			if err != nil {
				return err
			}
			return outer.Supervisor.SetTeam(team)
		}
	})...)
	b := openTab(t).enter(s)
	b.press("#to-routing")
	b.shows("Routing bench")
	return b, s, dir
}

const parcelsField = `[name="descriptions parcels"]`

func TestTheBenchShowsEveryCaseAndKeepsItsEdits(t *testing.T) {
	b, _, dir := openBench(t)
	b.press("#run")
	b.has(".matrix th", "billing/refunds + general")
	b.until(`[...document.querySelectorAll('.cell')].reduce((sum, cell) => sum + Number(cell.textContent), 0) === 4`)
	b.press(".cell.miss")
	b.has("#chosen", "cases for parcels that went to general")

	b.press(".teach")
	b.keys(parcelsField, " Deliveries.")
	b.counts("#outdated", 1)
	b.press("#to-chat")
	b.reload()
	b.press("#to-routing")
	b.has(parcelsField, "Deliveries.")
	b.has("#new-examples", "track my parcel")
	b.press("#run")
	b.shows("Your edit fixes 1 case")
	b.counts("#outdated", 0)

	b.keys("#new-input", "where is my box\r")
	b.press("#save")
	b.shows("Saved to the team’s files")
	equal(t, "the examples", dir.read("examples.jsonl"), `{"input":"track my parcel","agent":"parcels"}`+"\n")
	equal(t, "the cases", dir.read("cases.jsonl"), benchCases+`{"input":"where is my box","agent":"billing"}`+"\n")
	b.keys(parcelsField, "!")
	b.has("#saved", "not saved")
}

func TestTheBenchShowsAConflict(t *testing.T) {
	b, s, dir := openBench(t)
	b.fill(parcelsField, "Mine.")
	dir.write("general.prompt", "---\ndescription: By hand.\n---\nHelp.")
	dir.write("parcels.prompt", "---\ndescription: Theirs.\n---\nA new prompt.")
	b.press("#save")
	b.shows("has been changed elsewhere")
	b.has(".conflict pre", "Theirs.")
	b.has(`[name="descriptions general"]`, "By hand.")
	equal(t, "the file", strings.Contains(dir.read("parcels.prompt"), "Theirs."), true)
	b.press(".keep-mine")
	b.press("#save")
	b.shows("Saved to the team’s files")
	equal(t, "the file", dir.read("parcels.prompt"), "---\ndescription: Mine.\n---\nA new prompt.")

	dir.write("parcels.prompt", "---\ndescription: never closed")
	b.has("#fault", "parcels.prompt:1: the front matter never ends")
	s.do("/api/team", `{"descriptions": {"parcels": "x"}}`, s.token("op", true)).is(400, "nothing was saved")
	equal(t, "the file", dir.read("parcels.prompt"), "---\ndescription: never closed")
}

func TestTheBenchSavesAnyTextOrNothing(t *testing.T) {
	b, _, dir := openBench(t)
	const awkward = "Say \"hi\": it's #1 {{x}}\n---\n- [a]"
	b.fill(parcelsField, awkward)
	b.fill(`[name=prompts]`, awkward)
	b.press("#save")
	b.shows("Saved to the team’s files")
	team := must(agents.Load(string(dir)))
	equal(t, "the texts", team.Routing+team.Member("parcels").Description, awkward+awkward)

	dir.write("parcels.prompt", "---\n{description: Boxes., history: 0}\n---\n")
	b.has(parcelsField, "Boxes.")
	b.fill(parcelsField, "Crates.")
	b.press("#save")
	b.shows("Saved to the team’s files")
	equal(t, "the file", dir.read("parcels.prompt"), "---\ndescription: Crates.\nhistory: 0\n---\n")

	// Another key refers to this description, so the file would not load without it.
	const anchored = "---\ndescription: &same Boxes.\nexamples: [*same]\n---\n"
	dir.write("parcels.prompt", anchored)
	b.has(parcelsField, "Boxes.")
	b.fill(parcelsField, "Crates.")
	b.press("#save")
	b.has(".controls .alert", "would not load")
	equal(t, "the file", dir.read("parcels.prompt"), anchored)
}

func TestTheBenchNamesAFaultInCases(t *testing.T) {
	b, _, _ := openBench(t)
	give := func(name, content string) {
		b.do(fmt.Sprintf(`const picker = document.querySelector('#cases-file'), transfer = new DataTransfer();
			transfer.items.add(new File([%q], %q)); picker.files = transfer.files; picker.dispatchEvent(new Event('change'))`, content, name))
	}
	give("empty.csv", "")
	b.has(".alert", "mpty.csv")
	give("bad.jsonl", `{"input": "x", "agent": "parcles"}`)
	b.has(".alert", `ad.jsonl:1: unknown agent "parcles"`)
	give("export.csv", "\ufeffText;Label\r\nlost box;Parcels\r\n")
	b.has("#cases", `{"input":"lost box","agent":"parcels"}`)
}

func TestASlowRunShowsProgressAndStops(t *testing.T) {
	b, s, _ := openBench(t, func(c *supervisor.Config, _ *Config) { c.Router = supervisor.RouteModel })
	b.fill("#cases", `{"input": "hang", "agent": "general"}`+"\n"+`{"input": "hi", "agent": "general"}`)
	b.press("#run")
	b.has("#progress", "Routed 1 of 2")
	b.keys(parcelsField, " Typed during the run.")
	b.press("#stop")
	b.shows("The run was stopped")
	<-(<-s.hanging).Done()
	b.has(parcelsField, "Typed during the run.")
}

func TestAMisrouteInChatBecomesAnExample(t *testing.T) {
	b, _, dir := openBench(t)
	b.press("#to-chat")
	b.say("hello", "general local router")
	b.say("hello again, my box", "Wrong agent?")
	b.counts(".wrong", 2)
	b.press(".wrong")
	b.keys(".right-agent", "p")
	b.keys(".keep", "E")
	b.press(".correct")
	b.shows("parcels your correction")
	equal(t, dir.read("examples.jsonl"), strings.HasPrefix(dir.read("examples.jsonl"), `{"input":"hello again, my box","agent":"parcels","history":[{"role":"user","text":"hello"}`), true)
}
