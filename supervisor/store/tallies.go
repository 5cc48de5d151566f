package store

import (
	"strings"
	"time"

	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// changeTally runs change on the tally of a session's user, by the database's clock. It locks the row, so replicas take turns.
func (d db) changeTally(owner string, change func(tally *turn.Tally, now time.Time) error) error {
	user := strings.TrimSuffix(owner, tools.SharedMark)
	var tally turn.Tally
	var now int64
	_, err := d.get([]any{fromJSON{&tally}, &now},
		`INSERT INTO tallies (owner, tally) VALUES ($1, '') ON CONFLICT (owner) DO UPDATE SET tally = tallies.tally RETURNING tally, `+d.now, user)
	if err == nil {
		err = change(&tally, time.UnixMilli(now))
	}
	if err != nil {
		return err
	}
	return d.exec(`UPDATE tallies SET tally = $2 WHERE owner = $1`, user, asJSON(tally))
}

// admit holds a turn to its user's quota. The turns under way are the user's leases, in any process.
func (d db) admit(owner string, charge turn.Charge) error {
	if !charge.Limits() {
		return nil
	}
	user := strings.TrimSuffix(owner, tools.SharedMark)
	return d.changeTally(user, func(tally *turn.Tally, now time.Time) error {
		var underWay int
		// CROSS JOIN keeps SQLite from going through all the user's sessions.
		_, err := d.get([]any{&underWay}, `SELECT count(*) FROM leases l CROSS JOIN sessions s
			WHERE s.key = l.session AND s.owner IN ($1, $2) AND l.expires > $3`, user, user+tools.SharedMark, now.UnixMilli())
		if err != nil {
			return err
		}
		return tally.Admit(charge, underWay, now)
	})
}

func (d db) spend(owner string, usage turn.Usage) error {
	return d.changeTally(owner, func(tally *turn.Tally, now time.Time) error {
		tally.Spend(usage, now)
		return nil
	})
}
