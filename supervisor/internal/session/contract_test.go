package session_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	aix "github.com/firebase/genkit/go/ai/exp"
	"github.com/firebase/genkit/go/ai/exp/localstore"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor/internal/session"
	"github.com/usher/usher/supervisor/store"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture is one user's session on a backend.
type fixture struct {
	*testing.T
	ctx      context.Context
	sessions *session.Sessions
	session  *turn.Session
	// stored is set unless the client keeps the state.
	stored bool
}

// eachBackend runs a part of the contract that every backend must keep.
func eachBackend(t *testing.T, test func(f fixture)) {
	db := must(store.Open(t.Context(), store.Memory))
	t.Cleanup(func() { db.Close() })
	for name, kept := range map[string]aix.SessionStore[turn.State]{"transcript": db, "genkit": localstore.NewInMemorySessionStore[turn.State](), "client": nil} {
		t.Run(name, func(t *testing.T) {
			sessions := session.New(session.Config{Store: kept, Summaries: true, HistoryBytes: func() int { return 1000 }, MaxTokens: 1000})
			test(fixture{T: t, ctx: tools.WithCaller(t.Context(), tools.Caller{User: "u1"}), sessions: sessions, session: new(turn.Session), stored: kept != nil})
		})
	}
}

func (f fixture) open(m turn.Message) (*session.Turn, error) {
	target, err := f.sessions.Resolve(f.ctx, session.Request{Session: f.session, Message: m})
	if err != nil {
		return nil, err
	}
	team := &agents.Team{Agents: []agents.Agent{{Name: "clerk"}}}
	return f.sessions.Open(f.ctx, target, team, turn.Scope{Owner: target.Caller.User})
}

func answered(answer string) turn.Ending {
	return turn.Ending{Status: turn.OK, FinishReason: "stop", Route: turn.Route{By: turn.ByLocal}, Answers: []turn.Answer{{Agent: "clerk", Text: answer}}}
}

// take commits a turn with the given ending.
func (f fixture) take(m turn.Message, ending turn.Ending) *session.Turn {
	f.Helper()
	t := must(f.open(m))
	defer t.Close()
	if err := t.Commit(f.ctx, ending); !t.Saved || !errors.Is(err, ending.Err) {
		f.Fatalf("the commit gave %v", err)
	}
	return t
}

func (f fixture) equal(what string, got, want any) {
	f.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		f.Errorf("%s = %.200v, want %.200v", what, got, want)
	}
}

func (f fixture) refuses(m turn.Message, want error) {
	f.Helper()
	if _, err := f.open(m); !errors.Is(err, want) {
		f.Errorf("got %v, want %v", err, want)
	}
}

func TestATurnStartsFromTheOnesBefore(t *testing.T) {
	eachBackend(t, func(f fixture) {
		first := f.take(turn.Message{Text: "one"}, answered("1"))
		second := f.take(turn.Message{Text: "two"}, answered("2"))
		f.equal("numbers", []int{first.Record.Turn, second.Record.Turn}, "[1 2]")
		f.equal("session", second.Record.Session, first.Record.Session)
		c := must(f.sessions.Conversation(f.ctx, f.session))
		f.equal("conversation", fmt.Sprint(len(c.Turns), c.Turns[0].Input, c.LastAnswer().Agent, c.LastAnswer().Text), "2oneclerk2")
	})
}

func TestStateArtifactsAndPlaceAreKept(t *testing.T) {
	eachBackend(t, func(f fixture) {
		first := must(f.open(turn.Message{Text: "I live in Lima", State: 7}))
		must(0, first.Tools.Change(func(state *tools.SessionState) error {
			state.Artifacts = map[string]string{"a.md": first.Tools.Blobs.Put("the text")}
			return nil
		}))
		must(0, first.Commit(f.ctx, answered("ok")))
		first.Close()

		next := f.take(turn.Message{Text: "hello"}, answered("ok"))
		state := next.Tools.State()
		f.equal("state and place", string(state.Data)+" "+state.Place, "7 Lima")
		f.equal("artifact", must(next.Tools.Blobs.Get(f.ctx, state.Artifacts["a.md"])), "the text")
		f.equal("state from outside", string(must(f.sessions.State(f.ctx, f.session)).Custom.Data), "7")
	})
}

func TestAFailedTurnIsKeptWholeForARetry(t *testing.T) {
	eachBackend(t, func(f fixture) {
		long := strings.Repeat("word ", 2000)
		failed := answered("")
		failed.Status = turn.Failed
		failed.Err = errors.New("no")
		f.take(turn.Message{Text: long}, failed)
		again := f.take(turn.Message{Retry: true}, answered("ok"))
		f.equal("input", again.Record.Input, long)
		f.equal("agent", again.Retry, turn.Retry{Agent: "clerk", By: turn.ByLocal})
		f.refuses(turn.Message{Retry: true}, turn.ErrEmpty)
	})
}

func TestARefusedMessageLeavesTheSessionFree(t *testing.T) {
	eachBackend(t, func(f fixture) {
		f.take(turn.Message{Text: "one"}, answered("1"))
		f.refuses(turn.Message{}, turn.ErrEmpty)
		f.refuses(turn.Message{Text: strings.Repeat("x", turn.MaxMessageBytes+1)}, turn.ErrTooLong)
		f.refuses(turn.Message{Text: "hi", Agent: "nobody"}, turn.ErrRefused)
		f.refuses(turn.Message{Verdicts: []turn.Verdict{{Decision: turn.Yes}}}, turn.ErrNothingPending)
		f.equal("the next turn", f.take(turn.Message{Text: "two"}, answered("2")).Record.Turn, 2)
	})
}

func TestAClientsOwnHistoryTakesThePlaceOfTheSessions(t *testing.T) {
	eachBackend(t, func(f fixture) {
		client := &turn.ClientHistory{Turns: []turn.Exchange{{Input: "theirs"}, {Input: "too"}}}
		t := f.take(turn.Message{Text: "hello", ClientHistory: client}, answered("ok"))
		f.equal("turns", fmt.Sprint(t.Record.Turn, t.Conversation.Last().Turn, t.Conversation.Turns[0].Input), "1 3theirs")
		f.equal("recall", t.Past.Stored(), false)
	})
}

func TestOnlyAStoredSessionIsHeldAndOwned(t *testing.T) {
	eachBackend(t, func(f fixture) {
		first := f.take(turn.Message{Text: "one"}, answered("1"))
		_, owner, err := f.sessions.Locate(f.ctx, f.session)
		f.equal("approvals", first.Claims != nil, f.stored)
		if !f.stored {
			f.equal("found", errors.Is(err, turn.ErrNotFound), true)
			return
		}
		f.equal("owner", owner, "u1")

		held := must(f.open(turn.Message{Text: "two"}))
		impatient := f
		ctx, cancel := context.WithTimeout(f.ctx, 20*time.Millisecond)
		defer cancel()
		impatient.ctx = ctx
		impatient.refuses(turn.Message{Text: "three"}, context.DeadlineExceeded)
		held.Close()

		f.ctx = tools.WithCaller(f.ctx, tools.Caller{User: "u2"})
		f.refuses(turn.Message{Text: "mine now"}, turn.ErrNotFound)
	})
}

func TestAPausedTurnGoesOnUnderItsNumber(t *testing.T) {
	eachBackend(t, func(f fixture) {
		if !f.stored {
			f.Skip("a client could write its own approvals")
		}
		call := &turn.Step{Kind: turn.ToolStep, Name: "pay", Waiting: true, Approval: &turn.Approval{ID: "call-1"}}
		paused := answered("")
		paused.Status = turn.AwaitingApproval
		paused.Steps = []*turn.Step{call}
		paused.Pause = new(turn.Pause)
		paused.Pending = []turn.Pending{{ID: "call-1", Agent: "clerk", Tool: "pay"}}
		f.take(turn.Message{Text: "pay it"}, paused)

		t := must(f.open(turn.Message{Verdicts: []turn.Verdict{{Call: "call", Decision: turn.Always}}}))
		defer t.Close()
		f.equal("turn", fmt.Sprint(t.Record.Turn, t.Record.Input, len(t.Conversation.Turns)), "1pay it0")
		f.equal("verdict", *t.Paused.Steps[0].Approval, turn.Approval{ID: "call-1", Decision: turn.Always, By: "u1"})
		f.equal("allowed", t.Tools.State().Allowed, "[pay]")
	})
}
