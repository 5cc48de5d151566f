package turn

import (
	"cmp"
	"fmt"
	"time"

	"github.com/firebase/genkit/go/core/status"
)

// NoLimit lifts one of a [Quota]'s limits, whatever its default.
const NoLimit = -1

// Quota limits one user. A field that is not above 0 sets no limit.
type Quota struct {
	// AtOnce is the most turns under way.
	AtOnce int `json:"turns_at_once,omitempty"`
	// PerMinute is the most turns that start in a minute. A large request counts as several.
	PerMinute int `json:"turns_per_minute,omitempty"`
	// TokensPerDay and DollarsPerDay count from midnight UTC. The turn that passes one is finished.
	TokensPerDay  int     `json:"tokens_per_day,omitempty"`
	DollarsPerDay float64 `json:"dollars_per_day,omitempty"`
}

// Or fills in the limits that q leaves at 0.
func (q Quota) Or(other Quota) Quota {
	return Quota{
		AtOnce:        cmp.Or(q.AtOnce, other.AtOnce),
		PerMinute:     cmp.Or(q.PerMinute, other.PerMinute),
		TokensPerDay:  cmp.Or(q.TokensPerDay, other.TokensPerDay),
		DollarsPerDay: cmp.Or(q.DollarsPerDay, other.DollarsPerDay),
	}
}

// Daily reports whether what turns spend has to be counted.
func (q Quota) Daily() bool { return q.TokensPerDay > 0 || q.DollarsPerDay > 0 }

// Limits reports whether any limit is set.
func (q Quota) Limits() bool { return q.AtOnce > 0 || q.PerMinute > 0 || q.Daily() }

// Charge is one request under a user's quota.
type Charge struct {
	Quota
	// Turns is how many turns the request counts as.
	Turns int
}

// Tally is what a user has used of their quota.
type Tally struct {
	// Drained is when the turns so far will no longer count against the minute's limit.
	Drained time.Time `json:"drained"`
	// Tokens and Dollars have been spent on the day that starts at Day.
	Day     time.Time `json:"day"`
	Tokens  int       `json:"tokens"`
	Dollars float64   `json:"dollars"`
}

const day = 24 * time.Hour

// Admit counts a request in, given the user's turns that are under way. It fails with a [*QuotaError].
func (t *Tally) Admit(c Charge, underWay int, now time.Time) error {
	t.Spend(Usage{}, now)
	untilMidnight := t.Day.Add(day).Sub(now)
	switch {
	case c.TokensPerDay > 0 && t.Tokens >= c.TokensPerDay:
		return &QuotaError{Limit: fmt.Sprintf("%d tokens a day", c.TokensPerDay), RetryAfter: untilMidnight}
	case c.DollarsPerDay > 0 && t.Dollars >= c.DollarsPerDay:
		return &QuotaError{Limit: fmt.Sprintf("$%g a day", c.DollarsPerDay), RetryAfter: untilMidnight}
	case c.AtOnce > 0 && underWay >= c.AtOnce:
		return &QuotaError{Limit: fmt.Sprintf("%d turns at once", c.AtOnce), RetryAfter: time.Second}
	case c.PerMinute <= 0:
		return nil
	}
	// Each turn takes its share of a minute to drain, and at most a minute's worth may be waiting to.
	share := time.Minute / time.Duration(c.PerMinute) * time.Duration(min(c.Turns, c.PerMinute))
	waiting := max(t.Drained.Sub(now), 0) + share
	if waiting > time.Minute {
		return &QuotaError{Limit: fmt.Sprintf("%d turns a minute", c.PerMinute), RetryAfter: waiting - time.Minute}
	}
	t.Drained = now.Add(waiting)
	return nil
}

// Spend counts what a turn or a summary has used.
func (t *Tally) Spend(usage Usage, now time.Time) {
	if today := now.UTC().Truncate(day); today.After(t.Day) {
		*t = Tally{Drained: t.Drained, Day: today}
	}
	dollars, _ := usage.Cost()
	t.Tokens += usage.InputTokens + usage.OutputTokens
	t.Dollars += dollars
}

// QuotaError is for a request that a user's quota has no room for.
type QuotaError struct {
	Limit      string
	RetryAfter time.Duration
}

func (e *QuotaError) Error() string {
	return "you have reached your limit of " + e.Limit + "; try again later"
}

// Public gives the error as a client is told it.
func (e *QuotaError) Public() (status.Name, string) { return status.ResourceExhausted, e.Error() }
