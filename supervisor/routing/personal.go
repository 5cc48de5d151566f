package routing

import (
	"math"
	"runtime"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/usher/usher/supervisor/turn"
)

// mostPersonalBytes bounds what a team's routers keep of users' lessons. A user who has been dropped is taught again on their next turn.
const mostPersonalBytes = 96 << 20

type personalKey struct {
	owner string
	base  *Local
}

// training gives a router with one user's lessons, as they stood at learning.
type training struct {
	learning turn.Learning
	result   func() (Personal, error)
}

// bytes is about how much memory the trained router takes.
func (t *training) bytes() int { return 16<<10 + t.learning.Lessons*7<<10 + t.learning.Messages*3<<10 }

// trainings keeps the routers of the latest users. It is safe for concurrent use.
type trainings struct {
	mu     sync.Mutex
	latest *lru.Cache[personalKey, *training]
	bytes  int
	// running has a place for each training under way. One takes many megabytes until it ends, and more than there are cores would end no sooner.
	running chan struct{}
}

func newTrainings() *trainings {
	ts := &trainings{running: make(chan struct{}, runtime.GOMAXPROCS(0))}
	ts.latest, _ = lru.NewWithEvict(math.MaxInt32, func(_ personalKey, t *training) { ts.bytes -= t.bytes() }) // only a size of 0 fails
	return ts
}

// get returns a user's router as it stands at learning, and trains it if need be.
func (ts *trainings) get(key personalKey, learning turn.Learning, train func() (Personal, error)) (Personal, error) {
	ts.mu.Lock()
	t, _ := ts.latest.Get(key)
	if t == nil || t.learning != learning {
		t = &training{learning: learning, result: sync.OnceValues(ts.queued(train))}
		ts.latest.Remove(key)
		ts.latest.Add(key, t)
		ts.bytes += t.bytes()
	}
	for ts.bytes > mostPersonalBytes && ts.latest.Len() > 1 {
		ts.latest.RemoveOldest()
	}
	ts.mu.Unlock()

	router, err := t.result()
	if err != nil {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		ts.latest.Remove(key)
	}
	return router, err
}

func (ts *trainings) queued(train func() (Personal, error)) func() (Personal, error) {
	return func() (Personal, error) {
		ts.running <- struct{}{}
		defer func() { <-ts.running }()
		return train()
	}
}

func (ts *trainings) drop(key personalKey) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.latest.Remove(key)
}

func (ts *trainings) purge() {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.latest.Purge()
}
