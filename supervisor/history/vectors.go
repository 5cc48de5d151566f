package history

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/usher/usher/internal/background"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/knowledge"
	"github.com/usher/usher/supervisor/turn"
)

const (
	// mostVectorBytes bounds the vectors that are kept in memory, for all sessions.
	mostVectorBytes = 64 << 20
	// embeddedTogether is how many turns get their vectors before those are saved, and another session has its turn.
	embeddedTogether = 8
)

// VectorStore keeps the vectors of turns. The store package documents the methods.
type VectorStore interface {
	Turns(ctx context.Context, session string, numbers []int) ([]turn.Exchange, error)
	TurnVectors(ctx context.Context, session, encoder string, from int) ([]turn.Vectors, error)
	UnembeddedTurns(ctx context.Context, session, encoder string, limit int) ([]turn.Record, error)
	SaveTurnVectors(ctx context.Context, encoder string, vectors []turn.Vectors) error
}

// Vectors knows what the turns of sessions mean. It makes their vectors in the background, from a
// session's first turn on, and keeps those of the latest sessions in memory. It is safe for concurrent use.
type Vectors struct {
	// embedder returns the team's, which may be nil.
	embedder   func() *knowledge.Embedder
	background *background.Group
	// working is held while turns are embedded, so that this takes one core at most.
	working chan struct{}

	mu     sync.Mutex
	loaded *lru.Cache[string, []turn.Vectors]
	bytes  int
	// jobs has a channel for each session that is being embedded, which is closed at the end.
	jobs map[string]chan struct{}
}

// NewVectors returns vectors that are made by whichever embedder the function returns at the time.
func NewVectors(embedder func() *knowledge.Embedder, group *background.Group) *Vectors {
	v := &Vectors{embedder: embedder, background: group, working: make(chan struct{}, 1), jobs: map[string]chan struct{}{}}
	v.loaded, _ = lru.NewWithEvict(math.MaxInt32, func(_ string, all []turn.Vectors) { v.bytes -= sizeOf(all) }) // only a size of 0 fails
	return v
}

func sizeOf(all []turn.Vectors) (bytes int) {
	const overhead = 50
	for _, t := range all {
		bytes += (len(t.Input) + len(t.Answer)) * (overhead + t.Input[0].Size())
	}
	return bytes
}

// compare likens a message to a session's first n turns. It returns nil if no turn has its vectors yet.
func (v *Vectors) compare(ctx context.Context, store VectorStore, session string, n int, message string) (*likeness, error) {
	embedder := v.embedder()
	if embedder == nil {
		return nil, nil
	}
	defer v.embedLater(ctx, store, session)
	if !embedder.Ready() {
		return nil, nil
	}
	all, err := v.load(ctx, store, session, embedder.ID())
	if err != nil || all == nil {
		return nil, err
	}
	query := embedder.EmbedQuery(text.Clip(message, mostEmbeddedBytes))
	if query == nil {
		return nil, nil
	}
	return likenessOf(query, all, n), nil
}

// load returns the vectors of a session's turns. It reads only the new ones, unless the session's path has changed.
func (v *Vectors) load(ctx context.Context, store VectorStore, session, encoder string) ([]turn.Vectors, error) {
	key := encoder + " " + session
	v.mu.Lock()
	known, _ := v.loaded.Get(key)
	v.mu.Unlock()
	all, err := store.TurnVectors(ctx, session, encoder, len(known))
	if err == nil && known != nil {
		if len(all) > 0 && all[0].Snapshot == known[len(known)-1].Snapshot {
			all = slices.Concat(known, all[1:])
		} else {
			all, err = store.TurnVectors(ctx, session, encoder, 0)
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.loaded.Remove(key)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	v.loaded.Add(key, all)
	v.bytes += sizeOf(all)
	for v.bytes > mostVectorBytes && v.loaded.Len() > 1 {
		v.loaded.RemoveOldest()
	}
	return all, nil
}

// embedLater gives a session's turns their vectors in the background, unless that is under way.
func (v *Vectors) embedLater(ctx context.Context, store VectorStore, session string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.jobs[session] != nil {
		return
	}
	done := make(chan struct{})
	v.jobs[session] = done
	v.background.Go(ctx, func(ctx context.Context) {
		defer func() {
			v.mu.Lock()
			defer v.mu.Unlock()
			delete(v.jobs, session)
			close(done)
		}()
		_ = v.Embed(ctx, store, session) // words go on working, and the next recall tries again
	})
}

// Embed returns when all of a session's turns have their vectors, or says why they cannot.
func (v *Vectors) Embed(ctx context.Context, store VectorStore, session string) error {
	embedder := v.embedder()
	err := embedder.Await(ctx)
	for more := true; more && err == nil; {
		select {
		case v.working <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		more, err = v.embedNext(ctx, store, session, embedder)
	}
	return err
}

func (v *Vectors) embedNext(ctx context.Context, store VectorStore, session string, embedder *knowledge.Embedder) (more bool, _ error) {
	defer func() { <-v.working }()
	turns, err := store.UnembeddedTurns(ctx, session, embedder.ID(), embeddedTogether)
	if err != nil || len(turns) == 0 {
		return false, err
	}
	earlier, err := store.Turns(ctx, session, []int{turns[0].Turn - 1})
	if err != nil {
		return false, err
	}
	before := turn.Conversation{Turns: earlier}.Last()
	var made []turn.Vectors
	for i := 0; i < len(turns) && ctx.Err() == nil; i++ {
		t := turns[i]
		made = append(made, turn.Vectors{
			Snapshot: t.Snapshot,
			Input:    embedMessage(embedder, t.Input, before.Text()),
			Answer:   embedMessage(embedder, t.Text(), t.Input),
		})
		before = t.Exchange
	}
	return len(turns) == embeddedTogether, cmp.Or(store.SaveTurnVectors(context.WithoutCancel(ctx), embedder.ID(), made), ctx.Err())
}

// Wait returns when no turn is being embedded, or after a second. A long backlog must not keep a command from ending.
func (v *Vectors) Wait(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	v.mu.Lock()
	jobs := slices.Collect(maps.Values(v.jobs))
	v.mu.Unlock()
	for _, done := range jobs {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

// Forget drops all vectors from memory. Those that are still stored are read again.
func (v *Vectors) Forget() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.loaded.Purge()
}
