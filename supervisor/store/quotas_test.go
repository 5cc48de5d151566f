package store

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

func quotas(t *testing.T, open opener) {
	first := open()
	second := open()
	lease := func(s *Store, session, owner string, quota turn.Quota) (turn.Start, error) {
		return s.Lease(t.Context(), turn.Lease{Session: session, Snapshot: session, Owner: owner, Message: turn.Exchange{Input: "hi"}, Charge: turn.Charge{Quota: quota, Turns: 1}})
	}
	var admitted atomic.Int32
	var group sync.WaitGroup
	for i := range 12 {
		group.Go(func() {
			owner := tools.Caller{User: "me", Shared: i%3 == 0}.Owner()
			start, err := lease([]*Store{first, second}[i%2], fmt.Sprint("s", i), owner, turn.Quota{AtOnce: 3})
			if _, overQuota := errors.AsType[*turn.QuotaError](err); !overQuota {
				check(t, err)
				admitted.Add(1)
				t.Cleanup(start.Release)
			}
		})
	}
	group.Wait()
	same(t, "admitted", admitted.Load(), "3")
	same(t, "sessions, with none left by a refusal", len(must(first.Sessions(t.Context(), Whose{Everyone: true}, 0))), "3")
	must(lease(second, "theirs", "you", turn.Quota{AtOnce: 3})).Release()
}

func signIns(t *testing.T, open opener) {
	s := open()
	ctx := t.Context()
	_, token, err := s.CreateToken(ctx, "me", false)
	check(t, err)
	valid := func(secret string) bool {
		_, err := open().Authenticate(ctx, secret)
		return err == nil
	}
	laptop := must(s.SignIn(ctx, token))
	phone := must(s.SignIn(ctx, token))
	_, err = s.SignIn(ctx, laptop)
	same(t, "a sign-in that signs in", errors.Is(err, turn.ErrNotFound), "true")
	check(t, s.SignOut(ctx, laptop))
	same(t, "after signing out", fmt.Sprint(valid(token), valid(laptop), valid(phone)), "true false true")
	must(s.RevokeTokens(ctx, "me"))
	same(t, "after revoking", valid(phone), "false")
}
