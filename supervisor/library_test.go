package supervisor_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/firebase/genkit/go/ai"
	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/ai/exp/localstore"
	genkitx "github.com/firebase/genkit/go/genkit/exp"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
	. "github.com/usher/usher/ushertest"
)

type basket struct {
	Owner string   `json:"owner"`
	Items []string `json:"items"`
}

func as(t *testing.T, user string) context.Context {
	return tools.WithCaller(t.Context(), tools.Caller{User: user})
}

// shop has a tool that updates the state, and an agent that answers with its prompt, which reads it.
func shop(kept aix.SessionStore[turn.State], c supervisor.Config) *supervisor.Supervisor {
	g := newGenkit()
	Define(g, "test/model", func(r Request) Reply {
		if _, item, ok := strings.Cut(r.Last().Text, "buy "); ok {
			return Reply{Calls: []Call{{Name: "add", Arguments: fmt.Sprintf(`{"word": %q}`, item)}, {Name: "save_artifact", Arguments: `{"name": "a.md", "content": "got it"}`}}}
		} else if strings.HasSuffix(r.Last().Text, "receipt") {
			return Use("read_artifact", `{"name": "a.md"}`)
		}
		return Say(r.System() + " / " + r.Last().Text)
	})
	add := ai.NewTool("add", "Adds.", func(ctx *ai.ToolContext, in word) (string, error) {
		return "added", tools.UpdateState(ctx, func(b *basket) { b.Items = append(b.Items, in.Word+" for "+tools.CallerOf(ctx).User) })
	})
	c.Team = teamOf("clerk")
	c.Model = "test/model"
	c.Store = kept
	c.Team.Agents[0].Instructions = "{{@state.owner}} has{{#each @state.items}} {{this}}{{/each}}"
	c.Team.Agents[0].Tools = append(tools.Artifacts(), add)
	c.Team.Approvals.Allow = []string{"add"}
	c.InitialState = func(ctx context.Context) any { return basket{Owner: tools.CallerOf(ctx).User} }
	return must(supervisor.New(g, c))
}

func TestStateAndArtifactsFollowTheSession(t *testing.T) {
	test := func(t *testing.T, kept aix.SessionStore[turn.State]) {
		s := shop(kept, supervisor.Config{})
		ctx := as(t, "u1")
		var session supervisor.Session
		say := func(text string) *turn.Record {
			return must(s.Send(ctx, &session, supervisor.Message{Text: text}, nil))
		}
		first := say("buy <b>{{tea}}&")
		say("buy milk")
		contains(t, say("the receipt").Text(), "u1 has <b>{{tea}}& for u1 milk for u1 / got it")
		equal(t, "items", len(must(supervisor.State[basket](ctx, s, &session)).Items), 2)
		if kept == nil {
			return
		}
		session.Snapshot = first.Snapshot
		lacks(t, say("on a branch").Text(), "milk")
		out := must(s.Agent().RunText(ctx, "buy jam", aix.WithSessionID[turn.State](session.ID)))
		state := must(s.Agent().GetSnapshot(ctx, out.SnapshotID)).State
		equal(t, "through Genkit", fmt.Sprint(must(turn.StateIn[basket](state.Custom.Data)).Items[1], len(state.Artifacts), len(out.Artifacts)), "jam for u11 1")
	}
	eachStore(t, test)
	t.Run("none", func(t *testing.T) { test(t, nil) })
}

func TestNoUserReachesAnothersSession(t *testing.T) {
	eachStore(t, func(t *testing.T, kept aix.SessionStore[turn.State]) {
		s := shop(kept, supervisor.Config{})
		theirs := must(s.Agent().RunText(as(t, "u1"), "buy SECRET"))
		ctx := as(t, "u2")
		id := theirs.SessionID
		var seen []any
		note := func(values ...any) { seen = append(seen, values...) }
		note(s.Agent().GetSnapshot(ctx, theirs.SnapshotID))
		note(s.Agent().GetLatestSnapshot(ctx, id))
		note(s.Agent().RunText(ctx, "hi", aix.WithSnapshotID[turn.State](theirs.SnapshotID)))
		note(s.Send(ctx, &supervisor.Session{Snapshot: theirs.SnapshotID}, supervisor.Message{Text: "hi"}, nil))
		for i := 1; i < len(seen); i += 2 {
			equal(t, fmt.Sprint("attempt ", i/2, " fails"), seen[i] != nil, true)
		}
		// Under a tenant's prefix these start a session of the caller's own.
		note(s.Conversation(ctx, &supervisor.Session{ID: id}))
		note(supervisor.State[basket](ctx, s, &supervisor.Session{ID: id}))
		note(s.Send(ctx, &supervisor.Session{ID: id}, supervisor.Message{Text: "hi"}, nil))
		lacks(t, fmt.Sprintf("%+v", seen), "SECRET")
		equal(t, "the owner's latest", must(s.Agent().GetLatestSnapshot(as(t, "u1"), id)).SnapshotID, theirs.SnapshotID)
	})
}

func TestEraseLeavesNothingOfAUser(t *testing.T) {
	b := newBench(t, alone(""), counting)
	must(b.try(as(t, "u1"), "hello"))
	must(b.store.Remember(t.Context(), "u1", "a fact"))
	equal(t, "error", b.Erase(t.Context(), "u1"), nil)
	equal(t, "what is left", len(must(b.store.Sessions(t.Context(), store.Whose{Everyone: true}, 0)))+len(must(b.store.Facts(t.Context(), "u1"))), 0)
}

func TestMiddlewareAndTransforms(t *testing.T) {
	eachStore(t, func(t *testing.T, kept aix.SessionStore[turn.State]) {
		var seen []string
		spy := ai.MiddlewareFunc(func(context.Context) (*ai.Hooks, error) {
			return &ai.Hooks{
				WrapModel: func(ctx context.Context, p *ai.ModelParams, next ai.ModelNext) (*ai.ModelResponse, error) {
					seen = append(seen, fmt.Sprint("model:", len(p.Request.Tools)))
					return next(ctx, p)
				},
				WrapTool: func(ctx context.Context, p *ai.ToolParams, next ai.ToolNext) (*ai.MultipartToolResponse, error) {
					seen = append(seen, p.Tool.Name())
					return next(ctx, p)
				},
				Tools: []ai.Tool{tools.Calculator()},
			}, nil
		})
		agent := shop(kept, supervisor.Config{Middleware: []ai.Middleware{spy}, StateTransform: func(_ context.Context, s *aix.SessionState[turn.State]) (*aix.SessionState[turn.State], error) {
			s.Custom.Data = nil
			return s, nil
		}}).Agent()
		out := must(agent.RunText(t.Context(), "buy tea"))
		equal(t, "hooks", strings.Join(seen, " "), "model:4 add save_artifact model:4")
		equal(t, "the state given out", len(must(agent.GetSnapshot(t.Context(), out.SnapshotID)).State.Custom.Data), 0)

		conn := must(agent.Connect(t.Context(), aix.WithSessionID[turn.State](out.SessionID)))
		equal(t, "sending", errors.Join(conn.SendText("buy jam"), conn.SendText("and?")), nil)
		contains(t, must(conn.Output()).Message.Text(), "tea for  jam for")
	})
}

func TestSpecialistsInGo(t *testing.T) {
	g := newGenkit()
	Define(g, "test/model", func(r Request) Reply { return Say(fmt.Sprint(r.System(), " saw ", len(r.Messages))) })
	prompt := aix.InlinePrompt{ai.WithModelName("test/model"), ai.WithSystem("theirs")}
	team := &agents.Team{Default: "plain", Agents: []agents.Agent{
		{Name: "plain", Func: func(ctx context.Context, r agents.Request, say func(string)) error {
			if r.Message == "crash" {
				panic("kaboom")
			}
			say(fmt.Sprint(tools.CallerOf(ctx).User, " said ", r.Message))
			return nil
		}},
		{Name: "stateless", Func: agents.Genkit(genkitx.DefineAgent[any](g, "stateless", prompt))},
		{Name: "stored", Func: agents.Genkit(genkitx.DefineAgent(g, "stored", prompt, aix.WithSessionStore(localstore.NewInMemorySessionStore[any]())))},
	}}
	s := must(supervisor.New(g, supervisor.Config{Team: team, Model: "test/model"}))
	var session supervisor.Session
	for _, step := range [][2]string{{"plain", "u1 said hi"}, {"stateless", "theirs saw 4"}, {"stored", "theirs saw 2"}, {"stored", "theirs saw 4"}} {
		equal(t, step[0], must(s.Send(as(t, "u1"), &session, supervisor.Message{Text: "hi", Agent: step[0]}, nil)).Text(), step[1])
	}
	_, err := s.Send(t.Context(), &session, supervisor.Message{Text: "crash", Agent: "plain"}, nil)
	contains(t, fmt.Sprint(err), "plain crashed: kaboom")
}
