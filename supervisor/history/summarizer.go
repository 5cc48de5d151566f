package history

import (
	"github.com/usher/usher/internal/crash"

	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/usher/usher/internal/background"
	"github.com/usher/usher/models/model"
	"github.com/usher/usher/supervisor/turn"
)

const (
	// catchUpFor bounds one go at a long backlog, since someone may be waiting
	// to exit. The next turn goes on from there.
	catchUpFor = 30 * time.Second
	// patience is how long a turn waits for its first token before it suspects its session's summary of holding up the server.
	patience = 1500 * time.Millisecond
	// fewestTurns is the shortest conversation that can have a turn to summarize.
	fewestTurns = alwaysShown + 1
	// MostOverflows is how often a request is shrunk. It lets a guessed window go from the largest turn to a small model's.
	MostOverflows = 12
)

// Models is what a [Summarizer] needs of the models.
type Models interface {
	// Describe returns a model's profile and its default budget, as they are known now.
	Describe(ctx context.Context, name string) (model.Profile, Budget, error)
	// Writer returns the way to call a model, with each call recorded under parent. A reply of over mostTokens is an error.
	Writer(name string, meter *turn.Meter, parent *turn.Step, mostTokens int, sources Sources) Writer
}

// SummarizerConfig describes a [Summarizer].
type SummarizerConfig struct {
	Models Models
	// Model writes the summaries.
	Model string
	// Budget is that of the calls that will show the summary. It says when one is due, and how long it may be.
	Budget func(context.Context) (Budget, error)
	// MaxTokens is the most that one go may spend.
	MaxTokens int
	// Off makes no summaries.
	Off        bool
	Background *background.Group
}

// Summarizer folds old turns into a conversation's summary, off the user's time. It is safe for concurrent use.
type Summarizer struct {
	config SummarizerConfig
	jobs   *jobs
}

// NewSummarizer returns a summarizer whose work ends with the config's background group.
func NewSummarizer(c SummarizerConfig) *Summarizer {
	return &Summarizer{config: c, jobs: newJobs(c.Background)}
}

// During keeps summaries out of a turn's way, until the returned function is given the turn's ending.
// For a transient past there is no later, so a due summary is made beside the answer and added to that ending.
func (s *Summarizer) During(ctx context.Context, past Past, meter *turn.Meter) (end func(*turn.Ending)) {
	leave := s.jobs.enter(past.Key)
	timer := time.AfterFunc(patience, func() {
		if meter.FirstTextMS() == 0 {
			s.jobs.cancelUnlessHosted(past.Key)
		}
	})
	finish := func(*turn.Ending) {}
	if past.Transient && !s.config.Off {
		finish = s.beside(ctx, past, meter)
	}
	return func(ending *turn.Ending) {
		timer.Stop()
		leave()
		finish(ending)
	}
}

// beside makes a due summary while the turn is answered, or afterwards on a server that takes one request at a time.
func (s *Summarizer) beside(ctx context.Context, past Past, meter *turn.Meter) (finish func(*turn.Ending)) {
	recent, err := past.Turns.Recent(ctx)
	if err != nil || len(recent.Turns) < fewestTurns {
		return func(*turn.Ending) {}
	}
	var parent turn.Step
	summarize := sync.OnceValue(func() (summary turn.Summary) {
		_ = crash.Guard("the summary", func() (err error) { // its step has the error, and trimming covers for it
			summary, err = s.catchUp(ctx, past, meter, &parent, Due)
			return err
		})
		return summary
	})
	profile, _, err := s.config.Models.Describe(ctx, s.config.Model)
	if err == nil && !profile.Serial {
		go summarize()
	}
	return func(ending *turn.Ending) {
		ending.Summary = summarize()
		ending.Steps = append(ending.Steps, parent.Steps...)
	}
}

// Later starts a summary in the background, if one is due in a conversation whose last turn has been committed.
func (s *Summarizer) Later(ctx context.Context, past Past, c turn.Conversation) {
	last := c.Last()
	if s.config.Off || past.Transient || last.Status != turn.OK || last.Turn < fewestTurns {
		return
	}
	budget, err := s.config.Budget(ctx)
	if err != nil || Due(c, budget) == 0 {
		return
	}
	s.jobs.start(ctx, past.Key, func(ctx context.Context, j *job) error {
		profile, own, err := s.config.Models.Describe(ctx, s.config.Model)
		if err != nil {
			return err
		}
		lull := lullFor(profile, own)
		if profile.Serial && budget.holdsAllOf(c) { // a summary would take the place of the whole conversation on the server
			lull = max(lull, CacheLasts)
		}
		return s.jobs.run(ctx, j, profile, lull, func(ctx context.Context) error {
			_, err := s.catchUp(ctx, past, s.newMeter(past), new(turn.Step), Due)
			return err
		})
	})
}

// lullFor is how long a summary waits before it starts. On a slow server that keeps one prompt, a summary
// that is cut short costs the next turn its cache, so it starts only after a lull as long as itself.
func lullFor(profile model.Profile, b Budget) time.Duration {
	if !profile.Serial || b.ReadRate == 0 {
		return 0
	}
	seconds := 2 * float64(b.History) / b.ReadRate // reading, and as long again for writing
	return time.Duration(seconds * float64(time.Second))
}

func (s *Summarizer) newMeter(past Past) *turn.Meter {
	meter := turn.NewMeter(s.config.MaxTokens)
	if past.Stored() {
		meter.Blobs = new(turn.Blobs)
	}
	return meter
}

// Compact summarizes all but the last turns now. It returns the newest summary, which covers less if the backlog was too long for one go.
func (s *Summarizer) Compact(ctx context.Context, past Past) (turn.Summary, error) {
	all := func(c turn.Conversation, _ Budget) int { return All(c) }
	return s.now(ctx, past, s.newMeter(past), new(turn.Step), all)
}

// Through brings the summary up to turn n at the least, as a part of the step parent.
func (s *Summarizer) Through(ctx context.Context, past Past, n int, meter *turn.Meter, parent *turn.Step) (turn.Summary, error) {
	return s.now(ctx, past, meter, parent, func(c turn.Conversation, b Budget) int { return max(Due(c, b), n) })
}

// Off reports whether no summaries are made.
func (s *Summarizer) Off() bool { return s.config.Off }

// extent returns the turn through which to summarize, or 0.
type extent func(turn.Conversation, Budget) int

func (s *Summarizer) now(ctx context.Context, past Past, meter *turn.Meter, parent *turn.Step, until extent) (turn.Summary, error) {
	if err := s.jobs.wait(ctx, past.Key); err != nil { // whatever the job leaves undone is done here
		return turn.Summary{}, err
	}
	return s.catchUp(ctx, past, meter, parent, until)
}

// catchUp folds turns into the summary, a call's worth at a time, and saves each result. It returns the newest summary.
func (s *Summarizer) catchUp(ctx context.Context, past Past, meter *turn.Meter, parent *turn.Step, until extent) (turn.Summary, error) {
	recent, err := past.Turns.Recent(ctx)
	if err != nil {
		return turn.Summary{}, err
	}
	summary := recent.Summary
	budget, err := s.config.Budget(ctx)
	if err != nil {
		return summary, err
	}
	through := until(recent, budget)
	for start := time.Now(); summary.Through < through && time.Since(start) < catchUpFor; {
		backlog, err := past.Turns.Backlog(ctx, through)
		if err != nil || len(backlog.Turns) == 0 { // another process has done it, or the head has moved back
			return cmp.Or(backlog.Summary, summary), err
		}
		if spent := meter.Usage(); spent.InputTokens+spent.OutputTokens > meter.MaxTokens*3/4 {
			break // the rest is for the next go
		}
		step := &turn.Step{Kind: turn.SummaryStep, Start: meter.Now()}
		next, err := s.fold(ctx, meter, step, backlog.Conversation, budget.SummaryTokens())
		meter.Finish(step)
		meter.Record(parent, step)
		if err != nil {
			step.Error = err.Error()
			return summary, fmt.Errorf("the summary was dropped: %w", err)
		}
		if err := backlog.Save(ctx, next, *step, meter.Blobs); err != nil {
			return summary, err
		}
		summary = next
	}
	return summary, nil
}

// fold makes the next summary, of about the given tokens. A refusal teaches the window, and the next try reads fewer turns.
func (s *Summarizer) fold(ctx context.Context, meter *turn.Meter, step *turn.Step, c turn.Conversation, tokens int) (turn.Summary, error) {
	write := s.config.Models.Writer(s.config.Model, meter, step, 5*tokens, Sources{Turns: c.Turns})
	for tries := 1; ; tries++ {
		_, own, err := s.config.Models.Describe(ctx, s.config.Model)
		if err != nil {
			return turn.Summary{}, err
		}
		summary, err := Fold(ctx, write, c, tokens, own)
		_, tooLarge := errors.AsType[*TooLargeError](err)
		if !tooLarge || tries == MostOverflows {
			return summary, err
		}
	}
}

// Done returns a channel that is closed when a conversation's background summary has ended. It is nil if there is none.
func (s *Summarizer) Done(past Past) <-chan struct{} { return s.jobs.done(past.Key) }

// Wait returns when the summaries under way are saved, or ctx ends. Its error
// is why the latest was dropped, which loses nothing but the summary.
func (s *Summarizer) Wait(ctx context.Context) error { return s.jobs.waitForAll(ctx) }
