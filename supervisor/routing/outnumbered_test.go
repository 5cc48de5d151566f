package routing

import (
	"fmt"
	"testing"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor/turn"
)

// lopsided has a default agent with examples all round the compass, and another agent with n near 180 degrees.
func lopsided(n int) *Local {
	roster := Roster{Default: "general", Members: []Member{{Name: "general"}, {Name: "west"}}}
	for i := range 300 {
		roster.Cases = append(roster.Cases, agents.Case{Input: fmt.Sprint("tell me about ", 1.2*float64(i)), Agents: agents.Labels{"general"}})
	}
	for i := range n {
		roster.Cases = append(roster.Cases, agents.Case{Input: fmt.Sprint("steer to ", 178+float64(i)/50), Agents: agents.Labels{"west"}})
	}
	return Train(roster, "")
}

func TestTheDefaultAgentDoesNotDrownOneWithFewExamples(t *testing.T) {
	const near, far = "please tell me about 180.1", "please tell me about 10.1"
	for _, c := range []struct {
		examples int
		encoder  bool
		message  string
		sure     bool
	}{
		{5, true, near, false}, {5, true, far, true},
		{2, true, far, false},
		{5, false, far, false}, {120, false, far, true},
	} {
		l := lopsided(c.examples)
		if c.encoder {
			var err error
			l, err = l.WithEncoder(t.Context(), compass{}, "", func(int, int) {})
			if err != nil {
				t.Fatal(err)
			}
		}
		if g := l.Route(c.message, turn.Conversation{}); g.Sure != c.sure || c.sure && g.Agent() != "general" {
			t.Errorf("%+v: got %v, %s", c, g.Scores, g.Reason)
		}
		after := turn.Conversation{Turns: []turn.Exchange{{Input: "steer to 180", Answers: []turn.Answer{{Agent: "west", Text: "Done."}}}}}
		if g := l.Route(c.message, after); c.examples < manyExamples && g.Sure && g.Agent() == "general" {
			t.Errorf("%+v: sure of general after the outnumbered agent has spoken", c)
		}
	}
}
