package server

import (
	"context"
	"iter"
	"sync"

	"github.com/usher/usher/supervisor"
	"github.com/usher/usher/supervisor/turn"
)

// detachedTurn is a turn that goes on if its client leaves. It keeps its events, so that any number of clients can follow it from its start.
type detachedTurn struct {
	session, snapshot string
	// ended is closed when this process has no more to do for it.
	ended <-chan struct{}

	mu     sync.Mutex
	events []turn.Event
	// added is closed, and replaced, after each event.
	added chan struct{}
}

// detach starts a turn as the request's own, which holds its place in the quota until the turn has ended.
func (h *Handler) detach(c *call, session *supervisor.Session, m supervisor.Message) (*detachedTurn, error) {
	t := &detachedTurn{added: make(chan struct{})}
	snapshot, ended, err := h.config.Supervisor.Detach(c.ctx, session, m, h.observer(c, t.add))
	if err != nil {
		return nil, err
	}
	t.session = session.ID
	t.snapshot = snapshot
	t.ended = ended
	c.detached = ended
	// A repeated message has the snapshot of the first, which keeps its place.
	if _, repeated := h.detached.LoadOrStore(snapshot, t); !repeated {
		c.afterTurn(func() { h.detached.Delete(snapshot) })
	}
	return t, nil
}

func (t *detachedTurn) add(e turn.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.events = append(t.events, e)
	close(t.added)
	t.added = make(chan struct{})
}

// after returns the events after the first n, and a channel that is closed when there are more.
func (t *detachedTurn) after(n int) ([]turn.Event, <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.events[n:], t.added
}

// follow yields all the turn's events, until it or ctx has ended.
func (t *detachedTurn) follow(ctx context.Context) iter.Seq[turn.Event] {
	return func(yield func(turn.Event) bool) {
		for seen := 0; ctx.Err() == nil; {
			isLast := closed(t.ended)
			events, more := t.after(seen)
			seen += len(events)
			for _, e := range events {
				if !yield(e) {
					return
				}
			}
			if isLast {
				return
			}
			select {
			case <-more:
			case <-t.ended:
			case <-ctx.Done():
			}
		}
	}
}
