// Package session keeps conversations: it holds a session for a turn, loads what the turn
// starts from, and commits what it has made. Where that is kept is up to a [Backend].
package session

import (
	"cmp"
	"context"
	"fmt"

	"github.com/google/uuid"

	aix "github.com/firebase/genkit/go/ai/exp"

	"github.com/usher/usher/knowledge/document"
	"github.com/usher/usher/supervisor/history"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// State is a Genkit session's, with usher's own part.
type State = aix.SessionState[turn.State]

// Backend is where sessions are kept: in usher's store, in a Genkit store, or by the client.
// Each method sees only what the context's caller may read.
type Backend interface {
	// Locate returns the ID and the owner of a stored session. Any other is [turn.ErrNotFound].
	Locate(ctx context.Context, s *turn.Session) (id, owner string, err error)
	// State returns a session's Genkit state, which is empty for a new one.
	State(ctx context.Context, s *turn.Session) (*State, error)
	// Conversation returns the summary and the latest turns that a session's next turn will start from.
	Conversation(ctx context.Context, s *turn.Session) (turn.Conversation, error)
	// Facts returns the caller's lasting facts.
	Facts(ctx context.Context) ([]tools.Fact, error)
	// Transcript returns usher's own store, or refuses the feature that needs it.
	Transcript(feature string) (Transcript, error)
	// GenkitStore is the store to give Genkit's agent, or nil.
	GenkitStore() aix.SessionStore[turn.State]

	// identify gives a target its session's ID, if the request has one, its snapshot's, and its owner.
	identify(ctx context.Context, target *Target) error
	// lastTurn returns the whole of the session's last turn, and whom it went to. For a new session it is the zero value.
	lastTurn(ctx context.Context, target *Target) (turn.Exchange, turn.Retry, error)
	// load waits until no other turn is in the session, holds it, and fills in where t starts from.
	load(ctx context.Context, target *Target, t *Turn) (hold, error)
}

// hold is one turn's exclusive use of a session.
type hold interface {
	// blob returns a text that an earlier turn has saved.
	blob(ctx context.Context, hash string) (string, error)
	// save keeps a turn whose record and conversation are complete.
	save(ctx context.Context, t *Turn) error
	// genkitState is the session's state after the turn, without its artifacts.
	genkitState(t *Turn) *State
	release()
}

// Claims decide each pending call once. The store package documents the methods.
type Claims interface {
	Claim(ctx context.Context, session, id string) (earlier *turn.Result, err error)
	Report(ctx context.Context, id string, result turn.Result) error
}

// Config describes [Sessions].
type Config struct {
	// Store is usher's own, any other of Genkit's, or nil.
	Store aix.SessionStore[turn.State]
	// Summaries says whether conversations start from their summary.
	Summaries bool
	// HistoryBytes returns more text than any call's history can hold.
	HistoryBytes func() int
	// InitialState, if set, gives the host's state to a session that has none.
	InitialState func(context.Context) any
	// MaxTokens is the most that a turn may spend.
	MaxTokens int
	// Reader reads attached documents, and Vectors helps recall.
	Reader  *document.Reader
	Vectors *history.Vectors
}

func newBackend(c Config) Backend {
	if c.Store == nil {
		return &clientBackend{config: c}
	}
	genkit := &genkitBackend{config: c, store: ownedStore(c.Store), claims: snapshotClaims{c.Store}}
	if transcript, ok := c.Store.(Transcript); ok {
		return &transcriptBackend{config: c, transcript: transcript, snapshots: genkit}
	}
	return genkit
}

var errNoSession = fmt.Errorf("the session or snapshot was %w", turn.ErrNotFound)

const errWrongResume = turn.Refusal("with a store a session is resumed by its ID or a snapshot, and without one by its state")

// identifyStored is identify for a backend with a store. An operator's verdict goes on with the turn as its owner.
func identifyStored(ctx context.Context, b Backend, target *Target) error {
	if target.Session.State != nil && !target.InGenkit {
		return errWrongResume
	}
	target.Snapshot = cmp.Or(target.Snapshot, uuid.NewString())
	if target.Session.Snapshot == "" && target.Message.Verdicts == nil {
		return nil
	}
	id, owner, err := b.Locate(ctx, target.Session)
	if err != nil {
		return err
	}
	target.ID = id
	if target.Message.Verdicts != nil && owner != target.Caller.Owner() {
		target.Caller = tools.Caller{User: owner, Now: target.Caller.Now}
	}
	return nil
}

// checkLocation refuses a session that the caller may not read, or that is not the one that they have named.
func checkLocation(ctx context.Context, named *turn.Session, id, owner string) error {
	switch {
	case !mayRead(ctx, owner):
		return errNoSession
	case named.ID != "" && named.ID != id:
		return turn.Refusal("the snapshot belongs to another session")
	}
	return nil
}

// withoutTranscript is what the backends other than usher's store have in common.
type withoutTranscript struct{}

func (withoutTranscript) Facts(context.Context) ([]tools.Fact, error) { return nil, nil }

func (withoutTranscript) Transcript(feature string) (Transcript, error) {
	return nil, turn.Refusal(feature + " needs usher's own store")
}
