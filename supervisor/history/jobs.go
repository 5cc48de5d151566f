package history

import (
	"github.com/usher/usher/internal/crash"

	"context"
	"maps"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/usher/usher/internal/background"
	"github.com/usher/usher/models/model"
)

const (
	// restFor is how many of a conversation's due summaries are skipped after one has
	// failed, so that a model that cannot write them does not cost a call every turn.
	restFor = 3
	// mostResting bounds the conversations whose failure is remembered.
	mostResting = 4096
)

// jobs schedules the summaries that run between turns, one a conversation.
type jobs struct {
	background *background.Group
	// resting holds how many summaries each conversation has yet to skip.
	resting *lru.Cache[string, int]

	mu      sync.Mutex
	running map[string]*job
	// turns counts each conversation's turns under way, and idle is closed while there are none at all.
	turns map[string]int
	idle  chan struct{}
	// lastErr is why the job that ended last has failed.
	lastErr error
}

// job is one conversation's summary in the background. The lock of [jobs] guards its fields.
type job struct {
	key     string
	cancel  context.CancelFunc
	done    chan struct{}
	profile model.Profile
	// interrupt, if set, stops the job's present attempt, to free its server for another conversation's turn.
	interrupt context.CancelFunc
	// awaited is closed, by hurry, when someone needs the job done.
	awaited chan struct{}
	hurry   func()
}

func newJobs(group *background.Group) *jobs {
	resting, _ := lru.New[string, int](mostResting) // only a size of 0 fails
	idle := make(chan struct{})
	close(idle)
	return &jobs{background: group, resting: resting, running: map[string]*job{}, turns: map[string]int{}, idle: idle}
}

// start begins a job, unless the conversation has one or is resting.
func (js *jobs) start(ctx context.Context, key string, work func(context.Context, *job) error) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if js.running[key] != nil {
		return
	}
	if left, _ := js.resting.Get(key); left > 0 {
		js.resting.Add(key, left-1)
		return
	}
	j := &job{key: key, done: make(chan struct{}), awaited: make(chan struct{})}
	j.hurry = sync.OnceFunc(func() { close(j.awaited) })
	js.running[key] = j
	j.cancel = js.background.Go(ctx, func(ctx context.Context) {
		err := crash.Guard("the summary", func() error { return work(ctx, j) })
		js.mu.Lock()
		defer js.mu.Unlock()
		js.lastErr = nil
		if err != nil && ctx.Err() == nil {
			js.lastErr = err
			js.resting.Add(key, restFor)
		}
		delete(js.running, key)
		close(j.done)
	})
}

// run does a job's work on a model. A server that takes one request at a time is used
// only after a lull with no turn under way, and the work starts again if a turn interrupts it.
func (js *jobs) run(ctx context.Context, j *job, profile model.Profile, lull time.Duration, work func(context.Context) error) error {
	js.mu.Lock()
	j.profile = profile
	if profile.Serial && js.turns[j.key] > 0 {
		j.cancel()
	}
	js.mu.Unlock()
	if !profile.Serial {
		return work(ctx)
	}
	for ctx.Err() == nil {
		attempt, interrupt := context.WithCancel(ctx)
		js.awaitLull(attempt, j, lull, interrupt)
		err := attempt.Err()
		if err == nil {
			err = work(attempt)
		}
		interrupted := attempt.Err() != nil
		interrupt()
		if !interrupted {
			return err
		}
	}
	return ctx.Err()
}

// awaitLull returns when there has been no turn for a time, or someone needs the job. A turn that begins calls interrupt.
func (js *jobs) awaitLull(ctx context.Context, j *job, lull time.Duration, interrupt context.CancelFunc) {
	js.mu.Lock()
	idle := js.idle
	j.interrupt = interrupt
	js.mu.Unlock()
	select {
	case <-idle:
	case <-j.awaited:
	case <-ctx.Done():
	}
	select {
	case <-time.After(lull):
	case <-j.awaited:
	case <-ctx.Done():
	}
}

// enter counts a turn in, and frees for it the servers that take one request at a time.
// The conversation's own job ends, since the turn will start the next.
func (js *jobs) enter(key string) (leave func()) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if len(js.turns) == 0 {
		js.idle = make(chan struct{})
	}
	js.turns[key]++
	for _, j := range js.running {
		switch {
		case j.profile.Serial && j.key == key:
			j.cancel()
		case j.interrupt != nil:
			j.interrupt()
		}
	}
	return func() { js.leave(key) }
}

func (js *jobs) leave(key string) {
	js.mu.Lock()
	defer js.mu.Unlock()
	js.turns[key]--
	if js.turns[key] == 0 {
		delete(js.turns, key)
	}
	if len(js.turns) == 0 {
		close(js.idle)
	}
}

// cancelUnlessHosted ends a conversation's job, unless its provider has servers to spare.
func (js *jobs) cancelUnlessHosted(key string) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if j := js.running[key]; j != nil && !j.profile.Hosted {
		j.cancel()
	}
}

func (js *jobs) find(key string) *job {
	js.mu.Lock()
	defer js.mu.Unlock()
	return js.running[key]
}

func (js *jobs) done(key string) <-chan struct{} {
	if j := js.find(key); j != nil {
		return j.done
	}
	return nil
}

// wait returns when a conversation's job has ended, or with the error of ctx.
func (js *jobs) wait(ctx context.Context, key string) error {
	j := js.find(key)
	if j == nil {
		return nil
	}
	j.hurry()
	select {
	case <-j.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (js *jobs) waitForAll(ctx context.Context) error {
	js.mu.Lock()
	keys := slices.Collect(maps.Keys(js.running))
	js.mu.Unlock()
	for _, key := range keys {
		if err := js.wait(ctx, key); err != nil {
			return err
		}
	}
	js.mu.Lock()
	defer js.mu.Unlock()
	return js.lastErr
}
