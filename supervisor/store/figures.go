package store

import (
	"cmp"
	"context"
	"database/sql"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/internal/parallel"
	"github.com/usher/usher/supervisor/turn"
)

// Counted is a turn as statistics see it.
type Counted struct {
	turn.Figures
	// Team is the folder of the team that took the turn.
	Team string
	// CorrectedTo is the agent that a user has since said the turn was for, or "".
	CorrectedTo string
}

// Each visits the turns of a selection in no order. Visit must not use the store.
func (s *Store) Each(ctx context.Context, which Selection, visit func(*Counted)) error {
	corrections, err := s.on(ctx).corrections(which)
	if err != nil {
		return err
	}
	// Decoding is most of the work, so it is done a batch at a time, on all cores.
	const batchSize = 2000
	var batch []undecoded
	_, err = collect(s.on(ctx), func(rows *sql.Rows) (any, error) {
		var u undecoded
		var key int64
		err := rows.Scan(&key, &u.Team, &u.figures, &u.record)
		u.CorrectedTo = corrections[key]
		batch = append(batch, u)
		if err == nil && len(batch) == batchSize {
			err = cmp.Or(visitAll(batch, visit), ctx.Err())
			batch = batch[:0]
		}
		return nil, cmp.Or(err, errSkip)
	}, bothParts(`SELECT CASE WHEN t.session = s.key THEN t.key ELSE 0 END, coalesce(t.team, s.team), t.figures, CASE WHEN t.figures = '' THEN `+recordAsJSON+` END
		FROM sessions s JOIN turns t ON `+onPath+` WHERE`+selected), which.arguments()...)
	if err != nil {
		return err
	}
	return visitAll(batch, visit)
}

// recordAsJSON selects what the figures of the turn t follow from.
const recordAsJSON = `'{"status":"' || t.status || '","answers":' || t.answers || ',' || substr(t.outcome, 2)`

// corrections returns the agents that users have said turns were for, by the turns' keys.
func (d db) corrections(which Selection) (map[int64]string, error) {
	all := map[int64]string{}
	_, err := collect(d, func(rows *sql.Rows) (any, error) {
		var key int64
		var example agents.Case
		if err := rows.Scan(&key, fromJSON{&example}); err != nil {
			return nil, err
		}
		all[key] = example.Agents[0]
		return nil, errSkip
	}, `SELECT l.turn, l.example FROM lessons l CROSS JOIN turns t CROSS JOIN sessions s
		WHERE l.version = '' AND t.key = l.turn AND s.key = t.session AND`+selected, which.arguments()...)
	return all, err
}

// undecoded is a turn whose figures are still JSON. One from before format 6 has its record in their place.
type undecoded struct {
	Counted
	figures string
	record  sql.NullString
	err     error
}

func (u *undecoded) decode() {
	if !u.record.Valid {
		u.err = fromJSON{&u.Figures}.Scan(u.figures)
		return
	}
	var r turn.Record
	u.err = fromJSON{&r}.Scan(u.record.String)
	u.Figures = r.Figures()
}

func visitAll(turns []undecoded, visit func(*Counted)) error {
	parallel.Ranges(len(turns), func(from, to int) {
		for i := from; i < to; i++ {
			turns[i].decode()
		}
	})
	for i := range turns {
		if turns[i].err != nil {
			return turns[i].err
		}
		visit(&turns[i].Counted)
	}
	return nil
}
