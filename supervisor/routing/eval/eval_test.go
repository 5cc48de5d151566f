package eval

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/usher/usher/supervisor/turn"

	"github.com/usher/usher/agents"
)

func read(content string) string {
	cases, err := Read("cases.csv", strings.NewReader(content), func(*agents.Case) error { return nil })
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
		if cases, err := Read("cases", strings.NewReader(content), func(*agents.Case) error { return nil }); err == nil && len(cases) == 0 {
			t.Error("neither cases nor an error")
		}
	})
}
