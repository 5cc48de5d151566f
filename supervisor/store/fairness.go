package store

import (
	"context"
	"hash/maphash"
	"strings"

	"github.com/usher/usher/tools"
)

// userGates let each user have only so many writes waiting for PostgreSQL. Without them,
// one user's turns would fill the queue, and every other user's would wait behind them all.
type userGates struct {
	seed  maphash.Seed
	gates []chan struct{}
}

// newUserGates has a fixed number of gates, so now and then two users share one.
func newUserGates(each int) userGates {
	g := userGates{seed: maphash.MakeSeed(), gates: make([]chan struct{}, 512)}
	for i := range g.gates {
		g.gates[i] = make(chan struct{}, each)
	}
	return g
}

// writeFor is [Store.write] on behalf of a session's owner. It may call do again after a transaction has failed.
func (s *Store) writeFor(ctx context.Context, owner string, do func(db) error) error {
	user := strings.TrimSuffix(owner, tools.SharedMark)
	if s.batcher != nil {
		return s.batcher.write(ctx, user, do)
	}
	g := s.userGates
	gate := g.gates[maphash.String(g.seed, user)%uint64(len(g.gates))]
	select {
	case gate <- struct{}{}:
		defer func() { <-gate }()
		return s.write(ctx, do)
	case <-ctx.Done():
		return ctx.Err()
	}
}
