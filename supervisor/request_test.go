package supervisor_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
	. "github.com/usher/usher/ushertest"
)

func TestEveryRequestIsRebuiltAsTheServerGotIt(t *testing.T) {
	for _, prompted := range []bool{false, true} {
		team := withTool(func(word string) (string, error) { return strings.Repeat("é: the entry for "+word+"\n", 3000), nil })
		team.Agents = append(team.Agents, teamOf("other").Agents...)
		team.Agents[1].Summarizes = true
		b := newBench(t, supervisor.Config{Team: team, Router: supervisor.RouteModel, HistoryTokens: 900, ContextTokens: 4000}, func(r Request) Reply {
			switch {
			case r.Summarizing():
				return Say(fmt.Sprint("a summary of ", len(r.Text())))
			case strings.Contains(r.System(), "You route"):
				return Say(`<tool_call>[{"name": "ask_worker"}]</tool_call>`)
			case strings.HasSuffix(r.Last().Text, "look it up"):
				return Say(`<tool_call>[{"name": "look_up", "arguments": {"word": "cat"}}]</tool_call>`)
			}
			return Say(fmt.Sprint(len(r.Text()), " ", filler))
		})
		b.server.NoTools = prompted
		must(b.store.Remember(t.Context(), "", "I like tea"))
		b.say("my parrot is called Zanzibar and it lives in the kitchen")
		for i := range 14 {
			b.say(fmt.Sprint("message number ", i, " of a long conversation"))
		}
		b.say("please look it up")
		b.say(strings.Repeat("a long paste with 日本語\n", 150))
		b.say("@other summarize this\n\n" + strings.Repeat("a paste that must be read in pieces\n", 900))
		team.Agents[0].Instructions = "edited"
		team.Agents[0].Description = "Edited"
		team.Routing = "You route differently."
		b = b.restart()
		b.say("what is my parrot called?")

		// The fork has only the store to go by, and neither the team nor the original.
		fork := must(b.store.Fork(t.Context(), store.Session{ID: b.session.ID}, 19))
		equal(t, "deleting", b.store.Delete(t.Context(), b.session.ID), nil)
		b.session.ID = fork
		got, marks := rebuildAll(b)
		var want []Request
		for _, r := range b.server.Requests() {
			want = append(want, Request{Tools: r.Tools, Messages: r.Messages})
		}
		if diff := cmp.Diff(want, got, cmpopts.SortSlices(func(a, b Request) bool { return a.Text() < b.Text() })); diff != "" {
			t.Errorf("prompted %v: %.3000s", prompted, diff)
		}
		for _, mark := range []history.Mark{history.Summarized, history.Trimmed, history.Recalled, history.Returned} {
			equal(t, "a block is marked "+string(mark), marks[mark], true)
		}
	}
}

func rebuildAll(b *bench) (all []Request, marks map[history.Mark]bool) {
	ctx := b.tb.Context()
	marks = map[history.Mark]bool{}
	for n := range len(b.records()) {
		r := *must(b.store.Explained(ctx, b.session.ID, n+1))
		for _, call := range turn.Calls(r.Steps) {
			rebuilt := must(history.Rebuild(ctx, b.store, &r, call))
			request := RequestOf(rebuilt.Messages)
			for _, tool := range rebuilt.Tools {
				request.Tools = append(request.Tools, tool.Name)
			}
			for _, block := range rebuilt.Blocks {
				marks[block.Mark] = true
			}
			// A summary that a turn waited for is both its step and a row.
			if !slices.ContainsFunc(all, func(other Request) bool { return other.Summarizing() && other.Text() == request.Text() }) {
				all = append(all, request)
			}
		}
	}
	return all, marks
}
