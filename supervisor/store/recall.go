package store

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"

	"github.com/usher/usher/knowledge/rank"
	"github.com/usher/usher/supervisor/turn"
)

// TurnVectors returns an encoder's vectors of a session's turns, in order from the one numbered from.
// The query has an upper bound that every turn meets, because PostgreSQL expects few rows of a range with two ends.
func (s *Store) TurnVectors(ctx context.Context, session, encoder string, from int) ([]turn.Vectors, error) {
	return collect(s.on(ctx), func(rows *sql.Rows) (v turn.Vectors, err error) {
		var data []byte
		if err := rows.Scan(&v.Turn, &v.Snapshot, &data); err != nil {
			return v, err
		}
		v.Input, v.Answer = unpackSides(data)
		return v, nil
	}, bothParts(`SELECT t.n, t.snapshot, v.vectors FROM sessions s JOIN turns t ON `+onPath+`
		JOIN turn_vectors v ON v.turn = t.key AND v.encoder = $2 WHERE s.id = $1 AND t.n >= $3 AND t.n <= $4`)+` ORDER BY 1`, session, encoder, from, math.MaxInt32)
}

// UnembeddedTurns returns the first turns of a session that have no vectors from an encoder, with their snapshots and without their outcomes.
func (s *Store) UnembeddedTurns(ctx context.Context, session, encoder string, limit int) ([]turn.Record, error) {
	var embedded int
	_, err := s.on(ctx).get([]any{&embedded}, lastOnPath(`SELECT r.n FROM turns r
		WHERE r.live = TRUE AND EXISTS (SELECT 1 FROM turn_vectors v WHERE v.turn = r.key AND v.encoder = $2)`), session, encoder)
	if err != nil {
		return nil, err
	}
	return collect(s.on(ctx), func(rows *sql.Rows) (r turn.Record, err error) {
		r.Exchange, err = scanExchangeAnd(rows, &r.Snapshot)
		return r, err
	}, bothParts(`SELECT `+exchangeColumns+`, t.snapshot`+fromPath+`AND t.n > $2 AND t.n <= $3`)+` ORDER BY 1`, session, embedded, embedded+limit)
}

// SaveTurnVectors keeps the vectors of turns by their snapshots, apart from those that have been deleted meanwhile.
func (s *Store) SaveTurnVectors(ctx context.Context, encoder string, vectors []turn.Vectors) error {
	return s.write(ctx, func(d db) (err error) {
		for _, v := range vectors {
			err = cmp.Or(err, d.exec(`INSERT INTO turn_vectors (turn, encoder, vectors) SELECT key, $2, $3 FROM turns WHERE snapshot = $1
				ON CONFLICT DO NOTHING`, v.Snapshot, encoder, packSides(v)))
		}
		return err
	})
}

// packSides writes one byte for the number of each side's vectors, and then the vectors.
func packSides(v turn.Vectors) []byte {
	data := []byte{byte(len(v.Input)), byte(len(v.Answer))}
	for _, vector := range slices.Concat(v.Input, v.Answer) {
		data = vector.AppendTo(data)
	}
	return data
}

func unpackSides(data []byte) (input, answer []rank.Vector) {
	inputs := int(data[0])
	count := inputs + int(data[1])
	data = data[2:]
	vectors := make([]rank.Vector, 0, count)
	for numbers := range slices.Chunk(data, len(data)/count) {
		vectors = append(vectors, rank.Unpack(numbers))
	}
	return vectors[:inputs], vectors[inputs:]
}
