package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/binary"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor/turn"
)

const (
	// mostMessageVectors is how many of a user's latest messages to a team have vectors.
	mostMessageVectors = 1000
	// A message of more characters than longestEncoded gets no vector.
	longestEncoded = 4000
)

func bytesOf(vector []float32) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, vector) // floats have a fixed size
	return data
}

func vectorOf(data []byte) []float32 {
	if len(data) == 0 {
		return nil
	}
	vector := make([]float32, len(data)/4)
	_, _ = binary.Decode(data, binary.LittleEndian, vector) // the data is long enough
	return vector
}

// UnencodedLessons returns the messages of a scope's lessons that have no vector from an encoder, the latest first.
func (s *Store) UnencodedLessons(ctx context.Context, scope turn.Scope, encoder string, limit int) ([]turn.StoredMessage, error) {
	return collect(s.on(ctx), func(rows *sql.Rows) (turn.StoredMessage, error) {
		m := turn.StoredMessage{OfLesson: true}
		var c agents.Case
		err := rows.Scan(&m.ID, fromJSON{&c})
		m.Text = c.Input
		return m, err
	}, `SELECT l.id, l.example FROM lessons l WHERE`+inScope+`AND l.encoder <> $4 ORDER BY l.id DESC LIMIT $5`, scope.Owner, scope.Team, scope.Version, encoder, limit)
}

// UnencodedMessages does the same for the latest messages that the scope's owner has sent to its team.
func (s *Store) UnencodedMessages(ctx context.Context, scope turn.Scope, encoder string, limit int) ([]turn.StoredMessage, error) {
	return collect(s.on(ctx), func(rows *sql.Rows) (m turn.StoredMessage, err error) {
		err = rows.Scan(&m.ID, &m.Text)
		return m, err
	}, `SELECT t.key, t.input FROM turns t WHERE t.key IN (
			SELECT t.key FROM sessions s JOIN turns t ON t.session = s.key AND t.live
			WHERE s.owner = $1 AND coalesce(t.team, s.team) = $2 ORDER BY t.key DESC LIMIT $3)
		AND length(t.input) BETWEEN 1 AND $4 AND NOT EXISTS (SELECT 1 FROM message_vectors v WHERE v.turn = t.key AND v.encoder = $5)
		ORDER BY t.key DESC LIMIT $6`, scope.Owner, scope.Team, mostMessageVectors, longestEncoded, encoder, limit)
}

// SaveVectors keeps the vectors of messages, apart from those that have been deleted or undone meanwhile.
func (s *Store) SaveVectors(ctx context.Context, scope turn.Scope, encoder string, messages []turn.StoredMessage) error {
	return s.write(ctx, func(d db) (err error) {
		for _, m := range messages {
			if m.OfLesson {
				err = cmp.Or(err, d.exec(`UPDATE lessons SET encoder = $2, vector = $3 WHERE id = $1`, m.ID, encoder, bytesOf(m.Vector)))
				continue
			}
			// SQLite may give a deleted turn's key to a new one, so the text must match too.
			err = cmp.Or(err, d.exec(`INSERT INTO message_vectors (turn, owner, team, encoder, vector)
				SELECT key, $2, $3, $4, $5 FROM turns WHERE key = $1 AND live AND input = $6
				ON CONFLICT (turn) DO UPDATE SET encoder = $4, vector = $5`, m.ID, scope.Owner, scope.Team, encoder, bytesOf(m.Vector), m.Text))
		}
		return cmp.Or(err, d.exec(`DELETE FROM message_vectors WHERE owner = $1 AND team = $2 AND turn <= (
			SELECT turn FROM message_vectors WHERE owner = $1 AND team = $2 ORDER BY turn DESC LIMIT 1 OFFSET $3)`, scope.Owner, scope.Team, mostMessageVectors))
	})
}

// MessageVectors returns an encoder's vectors of the messages that the scope's owner has sent to its team. A message that was sent again counts once.
func (s *Store) MessageVectors(ctx context.Context, scope turn.Scope, encoder string) ([][]float32, error) {
	seen := map[string]bool{}
	return collect(s.on(ctx), func(rows *sql.Rows) ([]float32, error) {
		var data []byte
		if err := rows.Scan(&data); err != nil || seen[string(data)] {
			return nil, cmp.Or(err, errSkip)
		}
		seen[string(data)] = true
		return vectorOf(data), nil
	}, `SELECT vector FROM message_vectors WHERE owner = $1 AND team = $2 AND encoder = $3 ORDER BY turn`, scope.Owner, scope.Team, encoder)
}
