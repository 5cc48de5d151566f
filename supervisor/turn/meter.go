package turn

import (
	"fmt"
	"math"
	"sync"
	"time"
)

// Meter times a turn or a summary, and counts what it spends against its limits. It is safe for concurrent use.
type Meter struct {
	// MaxTokens and MaxSteps are the limits. With a MaxSteps of 0, steps are not limited.
	MaxTokens, MaxSteps int
	// Start is when the work began.
	Start time.Time
	// Blobs, if set, takes the texts from which each call's request can be rebuilt.
	Blobs *Blobs

	mu    sync.Mutex
	usage Usage
	// added is the usage since Resume.
	added       Usage
	steps       int
	firstTextMS float64
}

// NewMeter starts a meter for work that has no limit on its steps.
func NewMeter(maxTokens int) *Meter { return &Meter{MaxTokens: maxTokens, Start: time.Now()} }

// Resume goes on from a paused turn's time and usage. It must come before any other use.
func (m *Meter) Resume(paused *Record) {
	m.Start = m.Start.Add(-time.Duration(paused.TotalMS * float64(time.Millisecond)))
	m.usage = paused.Usage
	m.firstTextMS = paused.FirstTokenMS
}

// Now returns the milliseconds since the work began, to the microsecond.
func (m *Meter) Now() float64 {
	return float64(max(time.Since(m.Start).Microseconds(), 1)) / 1000
}

// Finish gives a step the time that has passed since its start.
func (m *Meter) Finish(step *Step) { step.MS = math.Round((m.Now()-step.Start)*1000) / 1000 }

// Usage returns what has been spent.
func (m *Meter) Usage() Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.usage
}

// Added returns what has been spent since the turn began, or went on from its last pause.
func (m *Meter) Added() Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.added
}

// MostBytes is about how much text the tokens that are left could come to.
func (m *Meter) MostBytes() int {
	const bytesAToken = 4
	spent := m.Usage()
	return bytesAToken * min(max(m.MaxTokens-spent.InputTokens-spent.OutputTokens, 1), math.MaxInt/bytesAToken)
}

// Spend counts usage.
func (m *Meter) Spend(usage Usage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.usage.Add(usage)
	m.added.Add(usage)
}

// Record counts a step's usage, and adds the step to its parent, to which others may be adding too.
func (m *Meter) Record(parent, step *Step) {
	m.mu.Lock()
	defer m.mu.Unlock()
	parent.Steps = append(parent.Steps, step)
	m.usage.Add(step.Usage)
	m.added.Add(step.Usage)
}

// Afford fails if so many more tokens would pass the limit.
func (m *Meter) Afford(tokens int) error {
	spent := m.Usage()
	total := spent.InputTokens + spent.OutputTokens + tokens
	if total > m.MaxTokens {
		return &LimitError{Message: fmt.Sprintf("the turn would spend about %d tokens, and the limit is %d; shorten the message or raise --max-turn-tokens", total, m.MaxTokens)}
	}
	return nil
}

// TakeStep counts a model call against the limit that all agents of the turn share.
func (m *Meter) TakeStep() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.steps++
	if m.MaxSteps > 0 && m.steps > m.MaxSteps {
		return &LimitError{Steps: true, Message: fmt.Sprintf("the turn stopped at its limit of %d steps; raise steps: in supervisor.prompt if the work needs more", m.MaxSteps)}
	}
	return nil
}

// NoteText is told of each piece of text that reaches the user.
func (m *Meter) NoteText() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.firstTextMS == 0 {
		m.firstTextMS = m.Now()
	}
}

// FirstTextMS returns when the first text reached the user, or 0 if none has.
func (m *Meter) FirstTextMS() float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.firstTextMS
}
