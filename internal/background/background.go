// Package background runs work that outlasts the call that started it, and ends with its owner.
package background

import (
	"github.com/usher/usher/internal/crash"

	"context"
	"sync"
	"time"
)

// Group is a set of goroutines that are stopped together.
type Group struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// NewGroup returns an empty group.
func NewGroup() *Group {
	ctx, cancel := context.WithCancel(context.Background())
	return &Group{ctx: ctx, cancel: cancel}
}

// Go starts work under a context that has the values of ctx, and that only Stop or the returned function cancels.
func (g *Group) Go(ctx context.Context, work func(context.Context)) context.CancelFunc {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(g.ctx, cancel)
	g.running.Go(func() {
		defer cancel()
		defer detach()
		// All such work is done again when it is next needed, and there its failure can be reported.
		_ = crash.Guard("background work", func() error {
			work(ctx)
			return nil
		})
	})
	return cancel
}

// Stop cancels all the work, and waits for it.
func (g *Group) Stop() {
	g.cancel()
	g.running.Wait()
}

// Sleep waits for a time, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
