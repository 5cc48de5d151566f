package eval

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/agents"
)

func teamOf(names ...string) *agents.Team {
	team := new(agents.Team)
	for _, name := range names {
		team.Agents = append(team.Agents, agents.Agent{Name: name})
	}
	return team
}

func read(content string) string { return Format{}.show(content) }

func (f Format) show(content string) string {
	cases, err := f.Read("cases.csv", strings.NewReader(content), teamOf("time", "general", "credit_cards"))
	if err != nil {
		return err.Error()
	}
	var got strings.Builder
	for _, c := range cases {
		fmt.Fprintf(&got, "%s=%s|", c.Input, strings.Join(c.Agents, "+"))
	}
	return got.String()
}

func TestTablesAsSpreadsheetsSaveThem(t *testing.T) {
	for _, content := range []string{
		"input,agent\n\"a, b\",time\nc,\"time, general\"\n",
		"\ufeffInput;Agent\r\na, b;time\r\n;\r\n\r\nc;time+general",
		"sep=;\nMy cases, 2027;;\n\n;AGENT ; Message\n1;time;a, b\n2;\"time;general\";c\n",
		"input\tnote\tagent\ra, b\t\ttime\rc\tx\ttime general\r",
		`{"input": "a, b", "agent": "time"}` + "\n\n" + `{"input": "c", "agent": ["time", "general"]}`,
	} {
		if got, want := read(content), "a, b=time|c=time+general|"; got != want {
			t.Errorf("%q\n got %s\nwant %s", content, got, want)
		}
	}
	for content, want := range map[string]string{
		"a,time\n":                       "no row names the columns",
		"title\nagent,input\n\ntime,a,b": "cases.csv:4: the row has 3 cells",
		"input,agent\n\"a,time\n":        "cases.csv:2: extraneous or missing",
		"input,agent\ncaf\xe9,time":      "line 2 is not UTF-8",
		"input,agent,agent\n":            "names a column twice",
		"input,agent\n":                  "has no cases",
	} {
		if got := read(content); !strings.Contains(got, want) {
			t.Errorf("%q\n got %s\nwant %s", content, got, want)
		}
	}
}

func TestPeoplesOwnExports(t *testing.T) {
	labels := func(settings ...string) Format {
		parsed, err := ParseRelabellings(settings, teamOf("time", "general", "credit_cards"))
		if err != nil {
			t.Fatal(err)
		}
		return Format{Labels: parsed}
	}
	for _, c := range []struct {
		format        Format
		content, want string
	}{
		{Format{}, "Utterance,Intent\nhi,General\nmy limit,Credit cards\n", "hi=general|my limit=credit_cards|"},
		{Format{}, `{"id": 1, "text": "hi", "category": "general"}`, "hi=general|"},
		{Format{}, "[\n {\"message\": \"hi\", \"label\": \"time\"},\n {\"message\": \"ho\", \"label\": \"tmie\"}\n]", `cases.csv:3: unknown agent "tmie"`},
		{Format{}, `[{"message": "hi", "label": "time"}]`, "hi=time|"},
		{Format{InputColumn: "ticket_body", AgentColumn: "queue"}, "Text;Ticket Body;Queue;Label\nx;hi;time;y\n", "hi=time|"},
		{Format{InputColumn: "body", AgentColumn: "queue"}, `{"Body": "hi", "queue": "time", "text": "x"}`, "hi=time|"},
		{Format{AgentColumn: "qeue"}, "text,queue\nhi,time\n", `--agent-column: there is no column "qeue" (did you mean "queue"?)`},
		{Format{}, "Tickets\nbody,queue\nhi,time\n", "name one with --input-column (choose from body, queue)"},
		{Format{}, "text,label\nhi,Lost card\n", `--label "Lost card=AGENT"`},
		{labels("lost card,apr=credit_cards", "card_*=credit_cards", "*=general"), "text,label\na,Lost Card\nb,apr\nc,card_pin\nd,time\ne,jokes/puns\n",
			"a=credit_cards|b=credit_cards|c=credit_cards|d=time|e=general|"},
		{labels("Dates, times=time"), "text,label\na,\"Dates, times\"\n", "a=time|"},
		{labels("a=time,b=general"), "text,label\nx,a\ny,a+b\n", "x=time|y=time+general|"},
		{labels("0=time", "1=general"), `{"text": "a", "label": 0}`, "a=time|"},
		{labels("time=general"), "text,label\na,time\n", "a=general|"},
		{labels("*=general"), "text,label\na,\n", "cases.csv:2: the case names no agent"},
	} {
		if got := c.format.show(c.content); !strings.Contains(got, c.want) {
			t.Errorf("%q\n got %s\nwant %s", c.content, got, c.want)
		}
	}
}

func TestStatistics(t *testing.T) {
	interval := Share{81, 263}.Interval()
	for name, c := range map[string][2]float64{
		"Wilson's low end":  {interval[0], 0.2553},
		"Wilson's high end": {interval[1], 0.3662},
		"9 against 1":       {Comparison{Fixed: 9, Broken: 1}.Chance(), 22.0 / 1024},
		"no difference":     {Comparison{}.Chance(), 1},
	} {
		if math.Abs(c[0]-c[1]) > 1e-4 {
			t.Errorf("%s = %v, want %v", name, c[0], c[1])
		}
	}
}

func TestSummarize(t *testing.T) {
	result := func(expected, chosen, last string, sure bool) Result {
		right := expected == chosen
		return Result{Expected: agents.Labels{expected}, Agent: chosen, Agents: []string{chosen}, Right: right, LocalRight: right, Last: last, Sure: sure, By: turn.ByLocal}
	}
	r := Summarize([]Result{result("a", "a", "a", true), result("a", "b", "b", true), result("b", "b", "", false), result("b", "b", "a", true)}, []string{"a", "b"})
	got := fmt.Sprint(r.Accuracy, r.FollowUps, r.Switches, r.Coverage, r.Precision, r.Agents, r.Confusion)
	if want := "0.75 {1 1} {1 2} {3 4} {2 3} [{a {1 1} {1 2}} {b {2 3} {2 2}}] map[a:map[a:1 b:1] b:map[b:2]]"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("Cases\n\nInput;Agent;History\r\n\"a;b\";time, general;\n")
	f.Add(`{"input": "a", "agent": ["b"], "history": [{"role": "user", "text": "c"}]}`)
	f.Fuzz(func(t *testing.T, content string) {
		cases, err := Format{}.Read("cases", strings.NewReader(content), teamOf("time", "general", "b"))
		if err == nil && len(cases) == 0 {
			t.Error("neither cases nor an error")
		}
	})
}
