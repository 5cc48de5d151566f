package handoff

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/background"
	"github.com/usher/usher/supervisor/turn"
)

const (
	// atOnce bounds the requests that are under way.
	atOnce = 8
	// The wait after a failure doubles from firstWait to longestWait.
	firstWait   = 250 * time.Millisecond
	longestWait = 5 * time.Minute
	// lookEvery is how often the queue is read for what another process has left.
	lookEvery = 10 * time.Second
	// heldFor is how long other processes leave a notification to the one that has taken it.
	heldFor = attemptFor + 2*time.Second
	// patience is how long a process that is about to end goes on trying.
	patience = 5 * time.Second
)

// Queue keeps notifications until they have been delivered. The store package documents the methods.
type Queue interface {
	TakeNotifications(ctx context.Context, team string, limit int, hold time.Duration) ([]turn.Notification, error)
	NextNotification(ctx context.Context, team string) (wait time.Duration, queued bool, err error)
	Delivered(ctx context.Context, id string) error
	Postpone(ctx context.Context, id string, wait time.Duration) error
}

// Sender delivers a team's notifications, each at least once, and those of one session in order. It is safe for concurrent use.
type Sender struct {
	// Queue is nil without usher's store, and then there are no notifications.
	Queue      Queue
	Team       func() *agents.Team
	Background *background.Group
	Log        *slog.Logger

	start sync.Once
	wake  chan struct{}
	// hasAdded is set once this process has added to the queue.
	hasAdded atomic.Bool
	// failure is why the latest attempt failed, and nil after one that has succeeded.
	failure atomic.Pointer[error]
}

// Added says that a turn has added a notification to the queue.
func (s *Sender) Added() {
	s.hasAdded.Store(true)
	s.Wake()
}

// Wake has the queue read now, and from then on, if the team has a webhook.
func (s *Sender) Wake() {
	if !s.needed() {
		return
	}
	s.start.Do(func() {
		s.wake = make(chan struct{}, 1)
		s.Background.Go(context.Background(), s.run)
	})
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Sender) needed() bool {
	for _, a := range s.Team().All() {
		if a.Human != nil && a.Human.Webhook != "" {
			return s.Queue != nil
		}
	}
	return false
}

func (s *Sender) run(ctx context.Context) {
	for ctx.Err() == nil {
		wait, queued, err := s.Queue.NextNotification(ctx, s.Team().Dir)
		if err == nil && queued && wait == 0 && s.sendDue(ctx) {
			continue
		}
		if err != nil || !queued {
			wait = lookEvery
		}
		select {
		case <-time.After(min(max(wait, 20*time.Millisecond), lookEvery)):
		case <-s.wake:
		case <-ctx.Done():
		}
	}
}

// sendDue makes one attempt at some of the notifications that are due, and reports whether there were any.
func (s *Sender) sendDue(ctx context.Context) bool {
	team := s.Team()
	due, _ := s.Queue.TakeNotifications(ctx, team.Dir, atOnce, heldFor) // they are taken when the store is back
	var all sync.WaitGroup
	for _, n := range due {
		all.Go(func() { s.attempt(ctx, team, n) })
	}
	all.Wait()
	return due != nil
}

// attempt ignores the store's errors. After one the notification is sent again, and its ID shows the repeat.
func (s *Sender) attempt(ctx context.Context, team *agents.Team, n turn.Notification) {
	err := fmt.Errorf("the team no longer has a webhook for %s", n.Agent)
	if human := team.HumanAt(n.Agent); human != nil && human.Webhook != "" {
		err = post(ctx, *human, n)
	}
	storing := context.WithoutCancel(ctx)
	switch {
	case err == nil:
		s.failure.Store(nil)
		_ = s.Queue.Delivered(storing, n.ID)
	case ctx.Err() != nil:
		_ = s.Queue.Postpone(storing, n.ID, 0)
	default:
		s.failure.Store(&err)
		s.Log.Warn("webhook", "agent", n.Agent, "id", n.ID, "attempts", n.Attempts, "error", err.Error())
		_ = s.Queue.Postpone(storing, n.ID, min(firstWait<<min(n.Attempts-1, 20), longestWait))
	}
}

// Wait gives the notifications a few seconds to be delivered, and says if any are left.
func (s *Sender) Wait(ctx context.Context) error {
	if !s.needed() {
		return nil
	}
	s.Wake()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		wait, queued, err := s.Queue.NextNotification(ctx, s.Team().Dir)
		if err != nil || !queued {
			return err
		}
		// What another process has left gets one attempt, so that a webhook which is down does not slow every command.
		triedEnough := !s.hasAdded.Load() && s.failure.Load() != nil
		if triedEnough || wait > heldFor || background.Sleep(ctx, 20*time.Millisecond) != nil {
			break
		}
	}
	cause := "it has not answered"
	if failure := s.failure.Load(); failure != nil {
		cause = (*failure).Error()
	}
	return fmt.Errorf("the webhook has yet to be told of a hand-off, and is tried again whenever usher runs with this team: %s", cause)
}
