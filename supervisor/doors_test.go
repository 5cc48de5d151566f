package supervisor_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/core/tracing"
	"github.com/firebase/genkit/go/genkit"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/jsonvalue"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"
	. "github.com/usher/usher/ushertest"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
)

// reply is what both doors tell of a turn.
type reply struct {
	agent, text string
	pending     []string
	events      []turn.Event
	err         error
}

// door sends a message in one conversation.
type door func(m supervisor.Message) reply

func throughSend(ctx context.Context, s *supervisor.Supervisor) door {
	var in supervisor.Session
	return func(m supervisor.Message) (r reply) {
		record, err := s.Send(ctx, &in, m, func(e turn.Event) { r.events = append(r.events, e) })
		r.err = err
		if record == nil {
			return r
		}
		r.agent = record.Agent()
		r.text = record.Text()
		for _, p := range record.Pending {
			r.pending = append(r.pending, p.ID)
		}
		return r
	}
}

func genkitInput(m supervisor.Message) *aix.AgentInput {
	switch {
	case m.Retry:
		return new(aix.AgentInput)
	case m.Verdicts != nil:
		return &aix.AgentInput{Resume: &aix.ToolResume{Restart: []*ai.Part{ai.NewToolRequestPart(&ai.ToolRequest{Name: "pay", Ref: m.Verdicts[0].Call})}}}
	}
	return &aix.AgentInput{Message: ai.NewMessage(ai.RoleUser, map[string]any{"agent": m.Agent}, append([]*ai.Part{ai.NewTextPart(m.Text)}, m.Parts...)...)}
}

func throughGenkit(ctx context.Context, s *supervisor.Supervisor) door {
	var resume []aix.InvocationOption[turn.State]
	return func(m supervisor.Message) (r reply) {
		conn := must(s.Agent().Connect(ctx, resume...))
		must(0, errors.Join(conn.Send(genkitInput(m)), conn.Close()))
		for chunk, err := range conn.Receive() {
			if err != nil || chunk.ModelChunk == nil {
				continue
			}
			var e turn.Event
			must(0, jsonvalue.Convert(chunk.ModelChunk.Custom, &e))
			e.Text += chunk.ModelChunk.Text()
			r.events = append(r.events, e)
		}
		out, err := conn.Output()
		if err != nil {
			return reply{err: err}
		}
		if out.Error != nil {
			r.err = out.Error
		}
		if out.State != nil {
			resume = []aix.InvocationOption[turn.State]{aix.WithState(out.State)}
		} else if out.SnapshotID != "" {
			resume = []aix.InvocationOption[turn.State]{aix.WithSessionID[turn.State](out.SessionID)}
		}
		if out.Message == nil {
			return r
		}
		r.agent, _ = out.Message.Metadata["agent"].(string)
		r.text = out.Message.Text()
		for _, part := range out.Message.Content {
			if part.IsToolRequest() {
				r.pending = append(r.pending, part.ToolRequest.Ref)
			}
		}
		return r
	}
}

// eachDoor runs a test through Send and through the Genkit agent, on every store, and with none unless it needs one.
func eachDoor(t *testing.T, needsStore bool, team func() *agents.Team, script func() Script, test func(*testing.T, door)) {
	for name, open := range map[string]func(context.Context, *supervisor.Supervisor) door{"Send": throughSend, "Genkit": throughGenkit} {
		t.Run(name, func(t *testing.T) {
			on := func(t *testing.T, kept aix.SessionStore[turn.State]) {
				g := newGenkit()
				Define(g, "test/model", script())
				s := must(supervisor.New(g, supervisor.Config{Team: team(), Model: "test/model", Store: kept, NoSpeculation: true}))
				t.Cleanup(s.Close)
				test(t, open(as(t, "u1"), s))
			}
			eachStore(t, on)
			if !needsStore {
				t.Run("none", func(t *testing.T) { on(t, nil) })
			}
		})
	}
}

func (r reply) kinds() string {
	var kinds []string
	for _, e := range r.events {
		if e.Kind != turn.Called && e.Kind != turn.Done {
			kinds = append(kinds, string(e.Kind))
		}
	}
	return strings.Join(slices.Compact(kinds), " ")
}

func echoing() Script {
	return func(r Request) Reply {
		if r.Routing() {
			return Use("ask_sales", "")
		}
		return Say(r.Text())
	}
}

func TestBothDoorsRouteAnswerAndRemember(t *testing.T) {
	eachDoor(t, false, misleading, echoing, func(t *testing.T, send door) {
		first := send(supervisor.Message{Text: "why is there a charge on my card"})
		equal(t, "the first turn", fmt.Sprint(first.agent, " ", first.events[0].Route.By, " ", first.kinds(), " ", first.err), "billing local routed text <nil>")
		equal(t, "a route by the model", send(supervisor.Message{Text: "zxqv wrtp"}).agent, "sales")
		named := send(supervisor.Message{Text: "in two ", Parts: []*ai.Part{ai.NewTextPart("parts")}, Agent: "Devices"})
		equal(t, "a named agent", named.agent, "devices")
		contains(t, named.text, "my card", "zxqv wrtp", "in two parts")
	})
}

func TestBothDoorsRefuseTheSame(t *testing.T) {
	eachDoor(t, false, misleading, echoing, func(t *testing.T, send door) {
		for want, m := range map[string]supervisor.Message{
			"empty":              {Text: " \n"},
			"nobody":             {Text: "hi", Agent: "nobody"},
			"cannot be attached": {Text: "hi", Parts: []*ai.Part{ai.NewMediaPart("image/png", "data:image/png;base64,AA==")}},
		} {
			contains(t, fmt.Sprint(send(m).err), want)
		}
		lacks(t, send(supervisor.Message{Text: "hello", Agent: "sales"}).text, "hi\n")
	})
}

func TestBothDoorsHandBack(t *testing.T) {
	eachDoor(t, false, misleading, func() Script { return only("devices") }, func(t *testing.T, send door) {
		r := send(supervisor.Message{Text: battery})
		equal(t, "outcome", r.text+": "+r.kinds(), "from devices: routed handed_back routed text")
	})
}

func TestBothDoorsPauseForApproval(t *testing.T) {
	var paid atomic.Int32
	team := func() *agents.Team {
		paid.Store(0)
		team := teamOf("clerk")
		team.Agents[0].Tools = []ai.Tool{ai.NewTool("pay", "Pays.", func(*ai.ToolContext, struct{}) (string, error) {
			return fmt.Sprint("payment ", paid.Add(1)), nil
		})}
		return team
	}
	eachDoor(t, true, team, func() Script { return useOnce("pay", "{}") }, func(t *testing.T, send door) {
		paused := send(supervisor.Message{Text: "pay it"})
		equal(t, "the pause", fmt.Sprint(len(paused.pending), paid.Load(), " ", paused.kinds()), "1 0 routed approval_needed")
		equal(t, "the answer", send(supervisor.Message{Verdicts: []turn.Verdict{{Call: paused.pending[0], Decision: turn.Yes}}}).text, "payment 1")
	})
}

func TestARetrySendsTheWholeMessageToTheSameAgent(t *testing.T) {
	long := strings.Repeat("a long report. ", 3000) + "THE MIDDLE" + strings.Repeat(" and more of it.", 3000)
	// The first answer fails, and the routing model never chooses the same agent twice.
	script := func() Script {
		var routed, answered atomic.Int32
		return func(r Request) Reply {
			switch {
			case r.Routing():
				return Use([]string{"ask_sales", "ask_general"}[min(routed.Add(1)-1, 1)], "")
			case answered.Add(1) == 1:
				return Reply{Status: 400, Text: "no"}
			}
			return Say(fmt.Sprint("whole: ", strings.Contains(r.Last().Text, long)))
		}
	}
	for named, want := range map[string]string{"": "sales", "devices": "devices"} {
		eachDoor(t, false, misleading, script, func(t *testing.T, send door) {
			equal(t, "the first try fails", send(supervisor.Message{Text: long, Agent: named}).err != nil, true)
			again := send(supervisor.Message{Retry: true})
			equal(t, "the retry", fmt.Sprint(again.agent, " ", again.text, " ", again.err), want+" whole: true <nil>")
			contains(t, fmt.Sprint(send(supervisor.Message{Retry: true}).err), "empty")
		})
	}
}

func TestBothDoorsShowSpecialistsAsToolsInTraces(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	tracing.TracerProvider().RegisterSpanProcessor(recorder)
	defer tracing.TracerProvider().UnregisterSpanProcessor(recorder)
	team := func() *agents.Team { return teamOf("traced") }
	eachDoor(t, false, team, echoing, func(t *testing.T, send door) {
		recorder.Reset()
		send(supervisor.Message{Text: "hello"})
		spans := recorder.Ended()
		ask := spans[slices.IndexFunc(spans, func(s sdktrace.ReadOnlySpan) bool { return s.Name() == "ask_traced" })]
		parent := spans[slices.IndexFunc(spans, func(s sdktrace.ReadOnlySpan) bool { return s.SpanContext().Equal(ask.Parent()) })]
		equal(t, "its parent", parent.Name(), "turn")
		var attributes []string
		for _, a := range ask.Attributes() {
			attributes = append(attributes, string(a.Key)+"="+a.Value.AsString())
		}
		contains(t, strings.Join(attributes, " "), "genkit:metadata:subtype=tool", "hello")
	})
}

func TestNewSaysWhatGenkitLacks(t *testing.T) {
	g := genkit.Init(t.Context())
	Define(g, "test/model", nil)
	_, err := supervisor.New(g, supervisor.Config{Team: teamOf("general"), Model: "test/model"})
	contains(t, fmt.Sprint(err), "genkit.WithExperimental()")
}
