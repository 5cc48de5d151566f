package cmd

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// interrupts sends Ctrl-C to the work that has claimed it, and otherwise ends the command.
type interrupts struct {
	mu     sync.Mutex
	cancel context.CancelFunc
}

// listen returns the command's context. Genkit listens for the same signals,
// which would swallow them if we did not.
func (i *interrupts) listen(ctx context.Context) (context.Context, func()) {
	ctx, quit := context.WithCancel(ctx)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A reader that has left, as head does, must not kill us before the turn is stored.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		for s := range signals {
			if ctx.Err() != nil && s == os.Interrupt {
				os.Exit(exitCancelled) // asked twice
			}
			if s != os.Interrupt || !i.interrupt() {
				quit()
			}
		}
	}()
	return ctx, quit
}

// claim returns a context that the next interrupt cancels, until release.
func (i *interrupts) claim(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.cancel = cancel
	return ctx, func() { i.interrupt() }
}

// interrupt cancels the claimed work, and reports whether there was any.
func (i *interrupts) interrupt() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	cancel := i.cancel
	i.cancel = nil
	if cancel != nil {
		cancel()
	}
	return cancel != nil
}
