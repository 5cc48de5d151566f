package turn

import (
	"errors"
	"testing"
	"time"
)

func TestAQuotaSaysHowLongToWait(t *testing.T) {
	now := time.Date(2027, 3, 1, 23, 0, 0, 0, time.UTC)
	var tally Tally
	quota := Quota{PerMinute: 60, TokensPerDay: 100}
	expect := func(turns int, want time.Duration) {
		t.Helper()
		var got time.Duration
		if e, ok := errors.AsType[*QuotaError](tally.Admit(Charge{Quota: quota, Turns: turns}, 0, now)); ok {
			got = e.RetryAfter
		}
		if got != want {
			t.Errorf("%d turns must wait %s, want %s", turns, got, want)
		}
		now = now.Add(got)
	}
	expect(1000, 0)
	expect(10, 10*time.Second)
	expect(10, 0)
	expect(1, time.Second)
	tally.Spend(Usage{Calls: 1, InputTokens: 100}, now)
	expect(1, time.Hour-11*time.Second)
	expect(1, 0)
}
