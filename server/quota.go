package server

import (
	"cmp"
	"io"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/usher/usher/supervisor/turn"
)

// The defaults of [Config.Quota].
const (
	DefaultTurnsAtOnce    = 32
	DefaultTurnsPerMinute = 600
)

// bytesPerTurn is how much of a request counts as one more turn, since reading and storing it takes the server's time.
const bytesPerTurn = 32 << 10

// quotas holds users to their limits in this process, so that a flood is refused before it
// reaches the store. The store holds them to the same limits across all replicas.
type quotas struct {
	mu       sync.Mutex
	underWay map[string]int
	tallies  *lru.Cache[string, *turn.Tally]
}

func newQuotas() *quotas {
	const mostUsers = 100_000
	tallies, _ := lru.New[string, *turn.Tally](mostUsers) // only a size of 0 fails
	return &quotas{underWay: map[string]int{}, tallies: tallies}
}

// tally needs the lock.
func (q *quotas) tally(user string) *turn.Tally {
	tally, known := q.tallies.Get(user)
	if !known {
		tally = new(turn.Tally)
		q.tallies.Add(user, tally)
	}
	return tally
}

// enter counts a turn as under way until leave.
func (q *quotas) enter(user string, charge turn.Charge) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	err := q.tally(user).Admit(charge, q.underWay[user], time.Now())
	if err == nil {
		q.underWay[user]++
	}
	return err
}

// chargeMore counts a request that has entered as so many more turns.
func (q *quotas) chargeMore(user string, quota turn.Quota, turns int) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.tally(user).Admit(turn.Charge{Quota: quota, Turns: min(turns, quota.PerMinute-1)}, 0, time.Now())
}

func (q *quotas) leave(user string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.underWay[user]--
	if q.underWay[user] == 0 {
		delete(q.underWay, user)
	}
}

func (q *quotas) spend(user string, usage turn.Usage) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.tally(user).Spend(usage, time.Now())
}

// quotaOf returns a caller's limits, given those of their token. The defaults are there to protect
// other users, so the only user of a server without tokens is held to none.
func (h *Handler) quotaOf(own turn.Quota, alone bool) turn.Quota {
	quota := own.Or(h.config.Quota)
	if alone {
		return quota
	}
	return quota.Or(turn.Quota{AtOnce: DefaultTurnsAtOnce, PerMinute: DefaultTurnsPerMinute})
}

// withinQuota refuses a turn that its user has no room for, before its body is read if its length is known.
func (h *Handler) withinQuota(handle func(*call) error) func(*call) error {
	return func(c *call) error {
		user := c.caller.User
		c.charge.Turns = 1 + int(max(c.ContentLength, 0)/bytesPerTurn)
		if err := h.quotas.enter(user, c.charge); err != nil {
			return err
		}
		defer c.afterTurn(func() { h.quotas.leave(user) })
		if c.ContentLength < 0 {
			c.Body = &meteredBody{ReadCloser: c.Body, call: c, quotas: h.quotas}
		}
		return handle(c)
	}
}

// meteredBody charges a body of no stated length as it arrives.
type meteredBody struct {
	io.ReadCloser
	call   *call
	quotas *quotas
	read   int
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.read += n
	charge := &b.call.charge
	if more := min(1+b.read/bytesPerTurn, charge.PerMinute) - charge.Turns; more > 0 {
		charge.Turns += more
		err = cmp.Or(b.quotas.chargeMore(b.call.caller.User, charge.Quota, more), err)
	}
	return n, err
}
