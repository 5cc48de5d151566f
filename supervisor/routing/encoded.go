package routing

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// loadTime is enough to load an encoder and a router that are both on disk. A
// turn waits no longer for them, counted from when the loading began.
const loadTime = 200 * time.Millisecond

// encodedRouter opens the encoder and encodes a team's examples in the background, and holds the local router that comes of it.
type encodedRouter struct {
	config *Config
	words  func() *Local

	start    sync.Once
	deadline time.Time
	progress atomic.Pointer[func(done, total int)]
	router   atomic.Pointer[Local]
	// usable is closed when there is a router, or there will be none.
	usable chan struct{}
	// done is closed when the router will change no more. Then err says why there is none.
	done chan struct{}
	err  error
}

func newEncodedRouter(c *Config, words func() *Local) *encodedRouter {
	return &encodedRouter{config: c, words: words, usable: make(chan struct{}), done: make(chan struct{})}
}

// load starts the work, unless it has begun.
func (e *encodedRouter) load() {
	e.start.Do(func() {
		source := e.config.Encoder
		markUsable := sync.OnceFunc(func() { close(e.usable) })
		if source.Open == nil {
			markUsable()
			close(e.done)
			return
		}
		if source.atHand() || source.Larger != nil && source.Larger.atHand() {
			e.deadline = time.Now().Add(loadTime)
		}
		e.config.Background.Go(context.Background(), func(ctx context.Context) {
			defer close(e.done)
			defer markUsable()
			if larger := source.Larger; larger != nil {
				if source.atHand() && !larger.atHand() && e.encode(ctx, source) == nil {
					markUsable()
				}
				_ = e.encode(ctx, *larger) // if it fails, the smaller one routes
			}
			if e.now() == nil {
				e.err = e.encode(ctx, source)
			}
		})
	})
}

// encode replaces the router with one that has an encoder from source.
func (e *encodedRouter) encode(ctx context.Context, source EncoderSource) error {
	encoder, err := source.Open(ctx)
	if err != nil {
		return err
	}
	router, err := e.words().WithEncoder(ctx, encoder, e.config.Cache, func(done, total int) {
		if report := e.progress.Load(); report != nil {
			(*report)(done, total)
		}
	})
	if err == nil {
		e.router.Store(router)
	}
	return err
}

// now returns the router, or nil if there is none yet.
func (e *encodedRouter) now() *Local { return e.router.Load() }

// soon returns the router, or nil. It waits a short while for it if the encoder is on disk.
func (e *encodedRouter) soon() *Local {
	e.load()
	select {
	case <-e.usable:
	case <-time.After(time.Until(e.deadline)):
	}
	return e.now()
}

// await returns the final router, which is nil without an encoder. Progress, if set, is told of the examples as they are encoded.
func (e *encodedRouter) await(ctx context.Context, progress func(done, total int)) (*Local, error) {
	if progress != nil {
		e.progress.Store(&progress)
	}
	e.load()
	select {
	case <-e.done:
		return e.now(), e.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
