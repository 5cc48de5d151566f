package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json/v2"

	"golang.org/x/sync/errgroup"

	"github.com/usher/usher/agents"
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
	// Decoding takes as long as reading, so one batch is decoded while the next is read.
	batches := make(chan []undecoded, 1)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(batches)
		return s.on(ctx).readFigures(which, batches)
	})
	group.Go(func() error {
		for batch := range batches {
			for i := range batch {
				u := &batch[i]
				if err := u.decode(); err != nil {
					return err
				}
				u.CorrectedTo = corrections[u.key]
				visit(&u.Counted)
			}
		}
		return nil
	})
	return group.Wait()
}

func (d db) readFigures(which Selection, batches chan<- []undecoded) error {
	const batchSize = 256
	batch := make([]undecoded, 0, batchSize)
	send := func() error {
		select {
		case batches <- batch:
			batch = make([]undecoded, 0, batchSize)
			return nil
		case <-d.ctx.Done():
			return d.ctx.Err()
		}
	}
	_, err := collect(d, func(rows *sql.Rows) (any, error) {
		batch = append(batch, undecoded{})
		u := &batch[len(batch)-1]
		err := rows.Scan(&u.key, &u.Team, &u.figures, &u.record)
		if err == nil && len(batch) == batchSize {
			err = send()
		}
		return nil, cmp.Or(err, errSkip)
	}, bothParts(`SELECT CASE WHEN t.session = s.key THEN t.key ELSE 0 END, coalesce(t.team, s.team), t.figures,
			CASE WHEN t.figures = '' THEN `+recordAsJSON+` END
		FROM sessions s JOIN turns t ON `+onPath+` WHERE`+selected), which.arguments()...)
	if err != nil {
		return err
	}
	return send()
}

// recordAsJSON joins the status, the answers and the outcome of the turn t into the JSON of one record.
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
	// key is 0 for a turn that a fork shares, since a correction belongs to one session.
	key     int64
	figures []byte
	record  sql.NullString
}

func (u *undecoded) decode() error {
	if !u.record.Valid {
		return json.Unmarshal(u.figures, &u.Figures)
	}
	var r turn.Record
	err := fromJSON{&r}.Scan(u.record.String)
	u.Figures = r.Figures()
	return err
}
