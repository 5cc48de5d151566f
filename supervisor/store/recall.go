package store

import (
	"cmp"
	"context"
	"database/sql"

	"github.com/usher/usher/knowledge/rank"
	"github.com/usher/usher/supervisor/turn"
)

// TurnVectors returns an encoder's vectors of a session's turns, in order from the one numbered from.
func (s *Store) TurnVectors(ctx context.Context, session, encoder string, from int) ([]turn.Vectors, error) {
	return collect(s.on(ctx), func(rows *sql.Rows) (v turn.Vectors, err error) {
		var data []byte
		if err := rows.Scan(&v.Turn, &v.Snapshot, &data); err != nil {
			return v, err
		}
		v.Input = rank.Unpack(data[:len(data)/2])
		v.Answer = rank.Unpack(data[len(data)/2:])
		return v, nil
	}, `SELECT t.n, t.snapshot, v.vectors FROM turns t JOIN turn_vectors v ON v.turn = t.key AND v.encoder = $2
		WHERE t.live AND t.session = (SELECT key FROM sessions WHERE id = $1) AND t.n >= $3 ORDER BY t.n`, session, encoder, from)
}

// UnembeddedTurns returns the first turns of a session that have no vectors from an encoder, with their snapshots and without their outcomes.
func (s *Store) UnembeddedTurns(ctx context.Context, session, encoder string, limit int) ([]turn.Record, error) {
	var embedded int
	_, err := s.on(ctx).get([]any{&embedded}, `SELECT t.n`+onPath+`
		AND EXISTS (SELECT 1 FROM turn_vectors v WHERE v.turn = t.key AND v.encoder = $2) ORDER BY t.n DESC LIMIT 1`, session, encoder)
	if err != nil {
		return nil, err
	}
	return collect(s.on(ctx), func(rows *sql.Rows) (r turn.Record, err error) {
		r.Exchange, err = scanExchangeAnd(rows, &r.Snapshot)
		return r, err
	}, `SELECT `+exchangeColumns+`, t.snapshot`+onPath+`AND t.n > $2 ORDER BY t.n LIMIT $3`, session, embedded, limit)
}

// SaveTurnVectors keeps the vectors of turns by their snapshots, apart from those that have been deleted meanwhile.
func (s *Store) SaveTurnVectors(ctx context.Context, encoder string, vectors []turn.Vectors) error {
	return s.write(ctx, func(d db) (err error) {
		for _, v := range vectors {
			err = cmp.Or(err, d.exec(`INSERT INTO turn_vectors (turn, encoder, vectors) SELECT key, $2, $3 FROM turns WHERE snapshot = $1
				ON CONFLICT DO NOTHING`, v.Snapshot, encoder, v.Answer.AppendTo(v.Input.AppendTo(nil))))
		}
		return err
	})
}

// copyVectors gives a fork's turns the vectors of their twins.
func (d db) copyVectors(from, to int64) error {
	return d.exec(`INSERT INTO turn_vectors (turn, encoder, vectors)
		SELECT twin.key, v.encoder, v.vectors FROM turns t JOIN turn_vectors v ON v.turn = t.key
		JOIN turns twin ON twin.live AND twin.session = $2 AND twin.n = t.n WHERE t.live AND t.session = $1`, from, to)
}
