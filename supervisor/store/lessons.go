package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/usher/usher/supervisor/turn"
)

// mostDecisions bounds the time that training takes. Corrections are all kept.
const mostDecisions = 1000

// inScope selects a user's corrections for a team, and the decisions for its present version.
const inScope = ` l.owner = $1 AND l.team = $2 AND l.version IN ('', $3) `

// Learning says how far learning has come in a scope, at the cost of one query.
func (s *Store) Learning(ctx context.Context, scope turn.Scope) (l turn.Learning, err error) {
	_, err = s.on(ctx).get([]any{&l.Lessons, &l.Last, &l.Messages, &l.Edited}, `SELECT count(*), coalesce(max(id), 0),
			(SELECT count(*) FROM message_vectors WHERE owner = $1 AND team = $2),
			coalesce((SELECT edited OR prompt <> $4 FROM teams WHERE owner = $1 AND team = $2), FALSE)
		FROM lessons l WHERE`+inScope, scope.Owner, scope.Team, scope.Version, scope.Prompt)
	return l, err
}

// Lessons returns what has been learned in a scope, oldest first.
func (s *Store) Lessons(ctx context.Context, scope turn.Scope) ([]turn.Lesson, error) {
	return collect(s.on(ctx), func(rows *sql.Rows) (l turn.Lesson, err error) {
		var vector []byte
		var corrected bool
		if err := rows.Scan(&l.ID, &corrected, &l.Sure, fromJSON{&l.Case}, &l.Encoder, &vector, &l.Session, &l.Turn); err != nil {
			return l, err
		}
		l.By = turn.ByModel
		l.Source = fmt.Sprintf("the model's decision %d", l.ID)
		if corrected {
			l.By = turn.ByUser
			l.Source = fmt.Sprintf("your correction %d", l.ID)
		}
		l.Vector = vectorOf(vector)
		return l, nil
	}, `SELECT l.id, l.version = '', l.sure, l.example, l.encoder, l.vector, s.id, t.n
		FROM lessons l JOIN turns t ON t.key = l.turn JOIN sessions s ON s.key = t.session
		WHERE`+inScope+`ORDER BY l.id`, scope.Owner, scope.Team, scope.Version)
}

// Teach adds a lesson to a turn that has been taken, in place of any that it had.
func (s *Store) Teach(ctx context.Context, scope turn.Scope, snapshot string, l *turn.Lesson) error {
	if err := s.ensureSnapshotCopied(ctx, snapshot); err != nil {
		return err
	}
	return s.write(ctx, func(d db) error {
		var key int64
		found, err := d.get([]any{&key}, `SELECT t.key FROM turns t JOIN sessions s ON s.key = t.session WHERE t.live AND t.snapshot = $1 AND s.owner = $2`, snapshot, scope.Owner)
		if err == nil && !found {
			return noSnapshot(snapshot)
		}
		return cmp.Or(err, d.learn(scope, key, l))
	})
}

// learn notes that a turn was taken with this version of the team, and keeps its lesson if it has one.
func (d db) learn(scope turn.Scope, turnKey int64, l *turn.Lesson) error {
	if err := d.noteVersion(scope); l == nil || err != nil {
		return err
	}
	version := scope.Version
	if l.By == turn.ByUser {
		version = ""
	}
	return cmp.Or(d.exec(`DELETE FROM lessons WHERE turn = $1`, turnKey),
		d.exec(`INSERT INTO lessons (turn, owner, team, version, sure, example, encoder, vector) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
			turnKey, scope.Owner, scope.Team, version, l.Sure, asJSON(l.Case), l.Encoder, bytesOf(l.Vector)),
		d.exec(`DELETE FROM lessons WHERE owner = $1 AND team = $2 AND version = $3 AND id <= (
			SELECT id FROM lessons WHERE owner = $1 AND team = $2 AND version = $3 ORDER BY id DESC LIMIT 1 OFFSET $4)`,
			scope.Owner, scope.Team, scope.Version, mostDecisions))
}

// noteVersion retires the model's decisions for other versions, if this one is news.
func (d db) noteVersion(scope turn.Scope) error {
	// Asking first spares one user's turns from queueing for the row's lock.
	var version string
	if _, err := d.get([]any{&version}, `SELECT version FROM teams WHERE owner = $1 AND team = $2`, scope.Owner, scope.Team); version == scope.Version || err != nil {
		return err
	}
	return cmp.Or(d.exec(`INSERT INTO teams (owner, team, version, prompt, edited) VALUES ($1, $2, $3, $4, FALSE)
			ON CONFLICT (owner, team) DO UPDATE SET version = $3, prompt = $4, edited = teams.edited OR teams.prompt <> $4`,
		scope.Owner, scope.Team, scope.Version, scope.Prompt),
		d.exec(`DELETE FROM lessons WHERE owner = $1 AND team = $2 AND version NOT IN ('', $3)`, scope.Owner, scope.Team, scope.Version))
}

// Unlearn removes lessons of a scope by ID, or with no IDs all that the owner's
// turns have taught the team, and returns how many there were.
func (s *Store) Unlearn(ctx context.Context, scope turn.Scope, ids ...int64) (removed int, err error) {
	err = s.purge(ctx, func(d db) error {
		gone, err := collect(d, scanValue[int64], `DELETE FROM lessons WHERE owner = $2 AND team = $3 AND ($4 OR id IN `+s.numbers+`) RETURNING id`,
			asJSON(append([]int64{}, ids...)), scope.Owner, scope.Team, len(ids) == 0)
		for _, id := range ids {
			if err == nil && !slices.Contains(gone, id) {
				return fmt.Errorf("lesson %d %w", id, turn.ErrNotFound)
			}
		}
		removed = len(gone)
		return err
	})
	return removed, err
}
