package store

import (
	"context"
	"database/sql"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/usher/usher/supervisor/turn"
)

// mostDecisions bounds the time that training takes. Corrections are all kept.
const mostDecisions = 1000

// inScope selects a user's corrections for a team, and the decisions for its present version.
const inScope = ` l.owner = ?1 AND l.team = ?2 AND l.version IN ('', ?3) `

// Learning says how far learning has come in a scope, at the cost of one query.
func (s *Store) Learning(ctx context.Context, scope turn.Scope) (l turn.Learning, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT count(*), coalesce(max(id), 0),
			coalesce((SELECT edited OR prompt <> ?4 FROM teams WHERE owner = ?1 AND team = ?2), 0)
		FROM lessons l WHERE`+inScope, scope.Owner, scope.Team, scope.Version, scope.Prompt).Scan(&l.Lessons, &l.Last, &l.Edited)
	return l, err
}

// Lessons returns what has been learned in a scope, oldest first.
func (s *Store) Lessons(ctx context.Context, scope turn.Scope) ([]turn.Lesson, error) {
	return collect(ctx, s.db, func(rows *sql.Rows) (l turn.Lesson, err error) {
		var example, vector []byte
		var corrected bool
		if err := rows.Scan(&l.ID, &corrected, &l.Sure, &example, &l.Encoder, &vector, &l.Session, &l.Turn); err != nil {
			return l, err
		}
		if l.By, l.Source = turn.ByModel, fmt.Sprintf("the model's decision %d", l.ID); corrected {
			l.By, l.Source = turn.ByUser, fmt.Sprintf("your correction %d", l.ID)
		}
		if len(vector) > 0 {
			l.Vector = make([]float32, len(vector)/4)
			_, err = binary.Decode(vector, binary.LittleEndian, l.Vector)
		}
		err = errors.Join(err, json.Unmarshal(example, &l.Case))
		return l, err
	}, `SELECT l.id, l.version = '', l.sure, l.example, l.encoder, l.vector, s.id, t.n
		FROM lessons l JOIN turns t ON t.key = l.turn JOIN sessions s ON s.key = t.session
		WHERE`+inScope+`ORDER BY l.id`, scope.Owner, scope.Team, scope.Version)
}

// noteVersion records that a turn was taken with this version of the team. If
// that is news, the model's decisions for other versions are retired.
func noteVersion(ctx context.Context, tx *sql.Tx, scope turn.Scope) error {
	result, err := tx.ExecContext(ctx, `INSERT INTO teams (owner, team, version, prompt, edited) VALUES (?1, ?2, ?3, ?4, 0)
		ON CONFLICT DO UPDATE SET version = ?3, prompt = ?4, edited = edited OR prompt <> ?4 WHERE version <> ?3`,
		scope.Owner, scope.Team, scope.Version, scope.Prompt)
	if err != nil {
		return err
	}
	if changed, err := result.RowsAffected(); changed == 0 {
		return err
	}
	_, err = tx.ExecContext(ctx, `DELETE FROM lessons WHERE owner = ? AND team = ? AND version NOT IN ('', ?)`, scope.Owner, scope.Team, scope.Version)
	return err
}

func teach(ctx context.Context, tx *sql.Tx, scope turn.Scope, turnKey int64, l *turn.Lesson) error {
	example, errExample := json.Marshal(l.Case)
	vector, errVector := binary.Append(nil, binary.LittleEndian, l.Vector)
	if err := errors.Join(errExample, errVector); err != nil {
		return err
	}
	version := scope.Version
	if l.By == turn.ByUser {
		version = ""
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO lessons (turn, owner, team, version, sure, example, encoder, vector) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
		turnKey, scope.Owner, scope.Team, version, l.Sure, string(example), l.Encoder, vector)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `DELETE FROM lessons WHERE id IN (
		SELECT id FROM lessons WHERE owner = ? AND team = ? AND version = ? ORDER BY id DESC LIMIT -1 OFFSET ?)`,
		scope.Owner, scope.Team, scope.Version, mostDecisions)
	return err
}

// Unlearn removes lessons of a scope by ID, or with no IDs all that the owner's
// turns have taught the team, and returns how many there were.
func (s *Store) Unlearn(ctx context.Context, scope turn.Scope, ids ...int64) (removed int, err error) {
	err = s.write(ctx, func(tx *sql.Tx) error {
		marks, args := list(ids)
		gone, err := collect(ctx, tx, scanValue[int64], `DELETE FROM lessons WHERE owner = ? AND team = ? AND (? OR id IN (`+marks+`)) RETURNING id`,
			append([]any{scope.Owner, scope.Team, len(ids) == 0}, args...)...)
		for _, id := range ids {
			if err == nil && !slices.Contains(gone, id) {
				err = fmt.Errorf("lesson %d %w", id, ErrNotFound)
			}
		}
		removed = len(gone)
		return err
	})
	if err != nil {
		return 0, err
	}
	return removed, s.scrub(ctx)
}
