package session

import (
	"context"
	"sync"
)

// queue lets one turn of this process at a time into each session, so that only that one asks the store.
type queue struct {
	// held has a channel for each session that is in a turn, which is closed when that ends.
	held sync.Map
}

// enter waits for the target's session, and returns the way to leave it.
func (q *queue) enter(ctx context.Context, target *Target) (leave func(), err error) {
	key := [2]string{target.Caller.User, target.ID} // a stranger must not learn that the session is busy
	ours := make(chan struct{})
	for {
		other, busy := q.held.LoadOrStore(key, ours)
		if !busy {
			return func() {
				q.held.Delete(key)
				close(ours)
			}, nil
		}
		target.tellWaiting()
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
