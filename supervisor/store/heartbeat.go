package store

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/usher/usher/supervisor/turn"
)

// leases are those that this process holds, with the way to abort each.
type leases struct {
	mu      sync.Mutex
	held    map[string]func()
	beating bool
}

func (l *leases) has(snapshot string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, held := l.held[snapshot]
	return held
}

func (l *leases) drop(snapshot string) (held bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, held = l.held[snapshot]
	delete(l.held, snapshot)
	return held
}

func (l *leases) abort(snapshot string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if abort := l.held[snapshot]; abort != nil {
		abort()
	}
}

// beat returns the leases to keep alive. With none, the heartbeat is over.
func (l *leases) beat() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.beating = len(l.held) > 0
	return slices.Collect(maps.Keys(l.held))
}

func (s *Store) hold(lease turn.Lease) {
	l := &s.leases
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held == nil {
		l.held = map[string]func(){}
	}
	l.held[lease.Snapshot] = lease.Abort
	if !l.beating {
		l.beating = true
		go s.heartbeat()
	}
}

// heartbeat renews all leases in one statement, and more often than that looks for aborts.
// If it fails the leases lapse, and each commit still checks the head.
func (s *Store) heartbeat() {
	const looks = 20
	const renewals = 4 // in a lease's term
	for i := 1; ; i++ {
		time.Sleep(s.leaseFor / looks)
		held := s.leases.beat()
		if held == nil {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), s.leaseFor)
		if i%(looks/renewals) == 0 {
			_ = s.change(ctx, `UPDATE leases SET expires = `+s.now+` + $2 WHERE expires > 0 AND snapshot IN `+s.texts, asJSON(held), s.leaseFor.Milliseconds())
		}
		aborted, _ := collect(s.on(ctx), scanValue[string], `SELECT snapshot FROM leases WHERE aborted`)
		for _, snapshot := range aborted {
			s.leases.abort(snapshot)
		}
		cancel()
	}
}
