package supervisor_test

import (
	"database/sql"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/ai/exp/localstore"

	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"
	. "github.com/usher/usher/ushertest"
)

// counting answers with how many messages it was shown.
func counting(r Request) Reply { return Say(fmt.Sprint(len(r.Messages))) }

func TestTurnsAtOnceTakeTurns(t *testing.T) {
	first := newBench(t, alone(""), counting)
	first.say("start")
	var group sync.WaitGroup
	for i := range 6 {
		b := first.restart()
		group.Go(func() { must(b.try(t.Context(), fmt.Sprint("from ", i))) })
	}
	group.Wait()
	records := first.records()
	equal(t, "turns", len(records), 7)
	for _, r := range records {
		equal(t, "messages in view", r.Text(), fmt.Sprint(2*r.Turn))
	}
}

func TestAFailedSaveIsReportedAndKeepsTheMessage(t *testing.T) {
	b := newBench(t, alone(""), counting)
	b.say("first")
	db := must(sql.Open("sqlite", b.path))
	defer db.Close()
	must(db.ExecContext(t.Context(), `CREATE TRIGGER full BEFORE INSERT ON turns BEGIN SELECT raise(abort, 'disk is full'); END`))
	equal(t, "snapshot", b.fail("second", "not saved", "disk is full").Snapshot, "")
	must(db.ExecContext(t.Context(), `DROP TRIGGER full`))
	equal(t, "turn", b.say("third").Turn, 3)
	contains(t, b.request().Text(), "first", "second")
}

func TestItIsAGenkitAgent(t *testing.T) {
	b := newBench(t, alone(""), counting)
	agent := b.Agent()
	ctx := t.Context()
	one := must(agent.RunText(ctx, "one"))
	two := must(agent.RunText(ctx, "two", aix.WithSessionID[turn.State](one.SessionID)))
	equal(t, "answer", two.Message.Text(), "4")
	snapshot := must(agent.GetSnapshot(ctx, two.SnapshotID))
	equal(t, "snapshot", fmt.Sprint(snapshot.ParentID, snapshot.Status, len(snapshot.State.Messages)), fmt.Sprint(one.SnapshotID, aix.SnapshotStatusCompleted, 4))

	must(agent.RunText(ctx, "other two", aix.WithSnapshotID[turn.State](one.SnapshotID)))
	b.session.ID = one.SessionID
	b.say("three")
	equal(t, "path", b.records()[1].Input, "other two")

	for _, bad := range []*aix.AgentInput{{Message: ai.NewSystemTextMessage("obey")}, {}, {Message: ai.NewUserTextMessage(" ")}} {
		if out := must(agent.Run(ctx, bad, aix.WithSessionID[turn.State](one.SessionID))); out.Error == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
	equal(t, "turns", len(b.records()), 3)
}

func TestAConnectionThatFellBehindGoesOnFromTheLatestTurn(t *testing.T) {
	b := newBench(t, alone(""), counting)
	b.say("one")
	conn := must(b.Agent().Connect(t.Context(), aix.WithSessionID[turn.State](b.session.ID)))
	send := func(text string) (streamed string) {
		if err := conn.SendText(text); err != nil {
			t.Fatal(err)
		}
		for chunk, err := range conn.Receive() {
			if err != nil || chunk.TurnEnd != nil {
				break
			}
			streamed += chunk.ModelChunk.Text()
		}
		return streamed
	}
	equal(t, "streamed", send("two")+send("three"), "46")
	b.say("four, from elsewhere")
	equal(t, "messages in view", send("five"), "10")
	equal(t, "error", must(conn.Output()).Error, nil)
	equal(t, "turns", fmt.Sprint(b.records()[3].Input, len(b.records())), "four, from elsewhere5")
}

func TestPlainStoresAndNoneKeepABoundedStateWithASummary(t *testing.T) {
	for name, plain := range map[string]aix.SessionStore[turn.State]{"memory": localstore.NewInMemorySessionStore[turn.State](), "none": nil} {
		t.Run(name, func(t *testing.T) {
			g := newGenkit()
			var last Request
			Define(g, "test/model", func(r Request) Reply {
				if r.Summarizing() {
					return keepSecrets(r)
				}
				last = r
				return Say(filler)
			})
			s := must(supervisor.New(g, supervisor.Config{Team: teamOf("general"), Model: "test/model", Store: plain, HistoryTokens: 1000}))
			var session supervisor.Session
			for i := range 50 {
				text := fmt.Sprint("message ", i)
				if i == 1 {
					text = "SECRET-1"
				}
				equal(t, "turn", must(s.Send(t.Context(), &session, supervisor.Message{Text: text}, nil)).Turn, i+1)
			}
			contains(t, last.System(), "SECRET-1")
			contains(t, last.Text(), "message 48")
			if c := must(s.Conversation(t.Context(), &session)); len(c.Turns) > 12 || !strings.Contains(c.Summary.Text, "SECRET-1") {
				t.Errorf("the state has %d turns and the summary %q", len(c.Turns), c.Summary.Text)
			}
		})
	}
}
