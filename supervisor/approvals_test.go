package supervisor_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/ai/exp/localstore"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
	. "github.com/usher/usher/ushertest"
)

// outbox has a tool with a side effect.
type outbox struct {
	mu   sync.Mutex
	sent []string
}

func (o *outbox) tool() ai.Tool {
	return ai.NewTool("send", "Sends a word.", func(_ *ai.ToolContext, in word) (string, error) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.sent = append(o.sent, in.Word)
		return "sent " + in.Word, nil
	})
}

func (o *outbox) String() string { return strings.Join(o.sent, " ") }

func (o *outbox) team(names ...string) *agents.Team {
	team := teamOf(names...)
	for i := range team.Agents {
		team.Agents[i].Tools = []ai.Tool{o.tool()}
	}
	return team
}

// sender sends each word that follows "send" in the message, and then reports the results.
func sender(r Request) (reply Reply) {
	for i := len(r.Messages) - 1; r.Messages[i].Role == "tool"; i-- {
		reply.Text = r.Messages[i].Text + ";" + reply.Text
	}
	_, words, asked := strings.Cut(r.Last().Text, "send ")
	if reply.Text != "" || !asked {
		return Say(reply.Text + "done")
	}
	for word := range strings.FieldsSeq(words) {
		reply.Calls = append(reply.Calls, Call{Name: "send", Arguments: fmt.Sprintf(`{"word": %q}`, word)})
	}
	return reply
}

func (b *bench) decide(ctx context.Context, decision turn.Decision, call string) (*turn.Record, error) {
	b.events = nil
	return b.Send(ctx, &b.session, supervisor.Message{Verdicts: []turn.Verdict{{Call: call, Decision: decision}}}, func(e turn.Event) { b.events = append(b.events, e) })
}

func TestAPausedTurnGoesOnAfterARestart(t *testing.T) {
	eachProvider(t, func(t *testing.T, model string) {
		var box outbox
		b := newBench(t, supervisor.Config{Model: model, Team: box.team("mailer")}, func(r Request) Reply {
			reply := sender(r)
			if reply.Calls != nil && model != "ollama/test" {
				reply.Text = "One moment."
				reply.Reasoning = "hm"
				reply.Calls[0].Signature = "c2lnbmVk"
			}
			return reply
		})
		b.say("hello")
		paused := b.say("send hi")
		p := paused.Pending[0]
		equal(t, "the pause", fmt.Sprintln(paused.Status, paused.Agent(), p.Agent, p.Tool, string(p.Input), &box), "awaiting_approval mailer mailer send {\"word\":\"hi\"} \n")

		b = b.restart()
		done := must(b.decide(t.Context(), turn.Yes, p.ID[:6]))
		equal(t, "the turn", fmt.Sprintln(done.Status, done.Turn, done.Usage.Calls, len(b.records()), &box), "ok 2 2 2 hi\n")
		equal(t, "streamed", strings.TrimSpace(b.shown(turn.Text)), "sent hi;done")
		contains(t, done.Text(), paused.Text())
		_, err := b.decide(t.Context(), turn.Yes, "")
		equal(t, "a second verdict is refused", errors.Is(err, turn.ErrNothingPending), true)
	})
}

func TestCallsAreDecidedOneByOneAndRunInOrder(t *testing.T) {
	var box outbox
	b := newBench(t, supervisor.Config{Team: box.team("mailer")}, sender)
	pending := b.say("send a b c").Pending
	equal(t, "pending after the last is approved", len(must(b.decide(t.Context(), turn.Yes, pending[2].ID)).Pending), 2)
	equal(t, "sent", box.String(), "")
	equal(t, "the same call stays pending", must(b.decide(t.Context(), turn.Yes, pending[0].ID)).Pending[0].ID, pending[1].ID)
	contains(t, must(b.decide(t.Context(), turn.No, "")).Text(), "sent a;Error: the user denied", "sent c")

	must(b.decide(t.Context(), turn.Always, b.say("send d e").Pending[0].ID))
	equal(t, "after always", b.say("send f").Status, turn.OK)
	equal(t, "sent", box.String(), "a c d e f")
	b.session = supervisor.Session{}
	equal(t, "in another session", b.say("send g").Status, turn.AwaitingApproval)
}

func TestAnApprovedCallRunsOnceInAllForks(t *testing.T) {
	var box outbox
	b := newBench(t, supervisor.Config{Team: box.team("mailer")}, sender)
	b.say("send once")
	var group sync.WaitGroup
	forks := make([]*bench, 4)
	for i := range forks {
		forks[i] = b.restart()
		forks[i].session.ID = must(b.store.Fork(t.Context(), store.Session{ID: b.session.ID}, 1))
	}
	for _, fork := range forks {
		group.Go(func() { must(fork.decide(t.Context(), turn.Yes, "")) })
	}
	group.Wait()
	equal(t, "the last is told the result", must(b.decide(t.Context(), turn.Yes, "")).Text(), "sent once;done")
	equal(t, "sent", box.String(), "once")
}

func TestANewMessageDeniesWhatIsPending(t *testing.T) {
	var box outbox
	b := newBench(t, supervisor.Config{Team: box.team("mailer")}, sender)
	b.say("send never")
	fork := must(b.store.Fork(t.Context(), store.Session{ID: b.session.ID}, 1))
	equal(t, "turn", b.say("yes").Turn, 2)
	equal(t, "the first turn", b.records()[0].Status, turn.Cancelled)
	b.session.ID = fork
	contains(t, must(b.decide(t.Context(), turn.Yes, "")).Text(), "denied by a new message")
	equal(t, "sent", box.String(), "")
}

func TestApprovalsWorkInNestedAndParallelAgents(t *testing.T) {
	var box outbox
	team := box.team("left", "idle")
	team.Agents = append(team.Agents, agents.Agent{Name: "office", Description: "Post", Team: box.team("clerk", "right")})
	b := newBench(t, supervisor.Config{Team: team, Router: supervisor.RouteModel}, func(r Request) Reply {
		switch back := r.Last().Role == "tool"; {
		case r.Routing() && back:
			return Say("all done")
		case r.Routing() && r.Tools[0] == "ask_clerk":
			return Use("ask_right", "")
		case r.Routing():
			return Reply{Calls: []Call{{Name: "ask_left"}, {Name: "ask_idle"}, {Name: "ask_office", Arguments: `{"report_back": true}`}}}
		case back || r.System() == "idle":
			return Say(r.System() + " is done")
		}
		return Use("send", fmt.Sprintf(`{"word": %q}`, r.System()))
	})
	paused := b.say("go")
	equal(t, "who asks", paused.Pending[0].Agent+" "+paused.Pending[1].Agent, "left office/right")
	b = b.restart()
	equal(t, "still pending", must(b.decide(t.Context(), turn.Yes, paused.Pending[1].ID)).Pending[0].Agent, "left")
	done := must(b.restart().decide(t.Context(), turn.Yes, ""))
	equal(t, "text", done.Text(), "left is done\n\nidle is done\n\nright is done")
	equal(t, "sent and calls", fmt.Sprint(&box, " ", done.Usage.Calls), "right left 8")
	contains(t, b.request().Text(), "left is done", "idle is done", "right is done")
}

func TestRulesDecideWhoIsAsked(t *testing.T) {
	var box outbox
	team := box.team("mailer")
	team.Approvals.Allow = []string{"send"}
	b := newBench(t, supervisor.Config{Team: team}, sender)
	equal(t, "allowed", b.say("send a").Status, turn.OK)

	team.Approvals.Operators = []string{"send"}
	b = b.restart()
	equal(t, "reserved", b.say("send b").Pending[0].Operator, true)
	_, err := b.decide(t.Context(), turn.Yes, "")
	equal(t, "the user's yes", err, turn.ErrNotOperator)
	_, err = b.decide(tools.WithCaller(t.Context(), tools.Caller{User: "other"}), turn.No, "")
	equal(t, "a stranger's no", errors.Is(err, turn.ErrNotFound), true)
	must(b.decide(tools.WithCaller(t.Context(), tools.Caller{User: "boss", Operator: true}), turn.Yes, ""))
	equal(t, "sent", box.String(), "a b")

	builtin := must(agents.Builtin())
	builtin.Approvals.Confirm = []string{"current_time"}
	b = newBench(t, supervisor.Config{Team: builtin}, inOrder(Use("current_time", "{}")))
	equal(t, "a gated clock", b.say("@time what time is it?").Status, turn.AwaitingApproval)
	lacks(t, b.request().Text(), "Result of")
}

func TestNobodyIsAskedAboutACallThatCannotRun(t *testing.T) {
	var box outbox
	team := box.team("mailer", "reader")
	team.Agents[1].Tools = tools.Time()
	b := newBench(t, supervisor.Config{Team: team}, inOrder(Use("send", `{"word": 5}`), Say("oops"), Use("send", `{"word": "a"}`), Say("oops")))
	b.say("@mailer go")
	contains(t, b.request().Last().Text, "the arguments do not fit")
	team.Approvals.Allow = []string{"send"}
	b = b.restart()
	b.say("@reader use the other agent's tool")
	contains(t, b.request().Last().Text, `there is no tool "send"`)
	equal(t, "sent", box.String(), "")
}

func TestAClientCannotApproveInItsOwnState(t *testing.T) {
	var box outbox
	g := newGenkit()
	Define(g, "test/model", sender)
	s := must(supervisor.New(g, supervisor.Config{Team: box.team("mailer"), Model: "test/model"}))
	out := must(s.Agent().RunText(t.Context(), "send a", aix.WithState(&aix.SessionState[turn.State]{Custom: turn.State{Allowed: []string{"send"}}})))
	contains(t, out.Message.Text(), "Not run: send", "needs approval")
	equal(t, "sent", box.String(), "")
}

func TestGenkitsInterruptsOnEveryStore(t *testing.T) {
	eachStore(t, func(t *testing.T, kept aix.SessionStore[turn.State]) {
		var box outbox
		g := newGenkit()
		ctx := t.Context()
		Define(g, "test/model", sender)
		agent := must(supervisor.New(g, supervisor.Config{Team: box.team("mailer"), Model: "test/model", Store: kept})).Agent()
		paused := must(agent.RunText(ctx, "send a b"))
		equal(t, "finish", paused.FinishReason, aix.AgentFinishReasonInterrupted)
		first := paused.Message.Content[0]
		second := paused.Message.Content[1]
		resume := func(restart *ai.Part) *aix.AgentOutput[turn.State] {
			no := ai.NewToolResponsePart(&ai.ToolResponse{Name: "send", Ref: second.ToolRequest.Ref, Output: "too rude"})
			return must(agent.Run(ctx, &aix.AgentInput{Resume: &aix.ToolResume{Restart: []*ai.Part{restart}, Respond: []*ai.Part{no}}}, aix.WithSnapshotID[turn.State](paused.SnapshotID)))
		}
		forged := ai.NewToolRequestPart(&ai.ToolRequest{Name: "send", Ref: first.ToolRequest.Ref, Input: word{"other"}})
		contains(t, resume(forged).Error.Message, "only with the arguments")
		unclear := ai.NewToolRequestPart(first.ToolRequest)
		unclear.Metadata = map[string]any{"resumed": map[string]any{"decision": "no"}}
		contains(t, resume(unclear).Error.Message, "may hold only")

		contains(t, resume(first).Message.Text(), "sent a", "too rude")
		resume(first)
		equal(t, "sent", box.String(), "a")
	})
}

func eachStore(t *testing.T, test func(*testing.T, aix.SessionStore[turn.State])) {
	ours := must(store.Open(t.Context(), store.Memory))
	defer ours.Close()
	tenant := localstore.WithSnapshotPathPrefix(func(ctx context.Context) string { return "tenant-" + tools.CallerOf(ctx).User })
	for name, kept := range map[string]aix.SessionStore[turn.State]{
		"usher": ours, "memory": localstore.NewInMemorySessionStore[turn.State](), "file": must(localstore.NewFileSessionStore[turn.State](t.TempDir(), tenant)),
	} {
		t.Run(name, func(t *testing.T) { test(t, kept) })
	}
}
