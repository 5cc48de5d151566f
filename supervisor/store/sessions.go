package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/usher/usher/internal/text"
)

// Session describes a stored conversation.
type Session struct {
	ID string `json:"id"`
	// Team is the folder of the team that last answered, or "" for the built-in one.
	Team string `json:"team"`
	// Title is the start of the first message.
	Title   string    `json:"title"`
	Turns   int       `json:"turns"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
}

const selectSessions = `SELECT s.id, s.team, s.title, coalesce(t.n, 0), s.created, s.updated
	FROM sessions s LEFT JOIN turns t ON t.key = s.head WHERE s.owner = ? `

func scanSession(rows *sql.Rows) (s Session, err error) {
	var created, updated int64
	err = rows.Scan(&s.ID, &s.Team, &s.Title, &s.Turns, &created, &updated)
	s.Created, s.Updated = time.UnixMilli(created), time.UnixMilli(updated)
	return s, err
}

// Sessions lists at most limit of owner's sessions, the last used first. A limit of 0 lists all.
func (s *Store) Sessions(ctx context.Context, owner string, limit int) ([]Session, error) {
	if limit <= 0 {
		limit = -1
	}
	return collect(ctx, s.db, scanSession, selectSessions+`ORDER BY s.seq DESC LIMIT ?`, owner, limit)
}

// Find returns the one session of owner's whose ID is, or starts with, prefix.
func (s *Store) Find(ctx context.Context, owner, prefix string) (Session, error) {
	found, err := collect(ctx, s.db, scanSession, selectSessions+`AND s.id >= ? AND s.id < ? ORDER BY s.id LIMIT 5`,
		owner, prefix, prefix+"\U0010ffff")
	switch {
	case err != nil:
		return Session{}, err
	case len(found) == 0 || prefix == "":
		return Session{}, fmt.Errorf("session %q %w", prefix, ErrNotFound)
	case len(found) == 1 || found[0].ID == prefix:
		return found[0], nil
	}
	ids := make([]string, len(found))
	for i, session := range found {
		ids[i] = session.ID
	}
	return Session{}, fmt.Errorf("%q starts several sessions (%s); give more of the ID", prefix, strings.Join(ids, ", "))
}

// head is a session's row and where its head stands. The turn's fields are zero before the first turn.
type head struct {
	session  int64
	owner    string
	turn     int64
	n        int
	snapshot string
}

func headOf(ctx context.Context, q querier, id string) (h head, err error) {
	err = q.QueryRowContext(ctx, `SELECT s.key, s.owner, coalesce(t.key, 0), coalesce(t.n, 0), coalesce(t.snapshot, '')
		FROM sessions s LEFT JOIN turns t ON t.key = s.head WHERE s.id = ?`, id).
		Scan(&h.session, &h.owner, &h.turn, &h.n, &h.snapshot)
	if errors.Is(err, sql.ErrNoRows) {
		err = fmt.Errorf("session %q %w", id, ErrNotFound)
	}
	return h, err
}

// ensure returns the head of owner's session, which it creates if it is new.
func ensure(ctx context.Context, tx *sql.Tx, id, owner, team, title string) (head, error) {
	h, err := headOf(ctx, tx, id)
	if err == nil && h.owner != owner {
		return h, fmt.Errorf("session %q %w", id, ErrNotFound)
	} else if !errors.Is(err, ErrNotFound) {
		return h, err
	}
	now := time.Now().UnixMilli()
	h = head{owner: owner}
	err = tx.QueryRowContext(ctx, `INSERT INTO sessions (id, owner, team, title, created, updated, seq)
		VALUES (?, ?, ?, ?, ?, ?, 0) RETURNING key`, id, owner, team, text.Line(title, 80), now, now).Scan(&h.session)
	return h, err
}

// setHead points the session at h's turn, and makes it its owner's latest.
func setHead(ctx context.Context, tx *sql.Tx, h head) error {
	_, err := tx.ExecContext(ctx, `UPDATE sessions SET head = nullif(?, 0), updated = ?,
		seq = 1 + (SELECT max(seq) FROM sessions WHERE owner = ?) WHERE key = ?`,
		h.turn, time.Now().UnixMilli(), h.owner, h.session)
	return err
}

// Delete removes sessions so that their text can no longer be found in the
// database's files. It removes none if one is in the middle of a turn.
func (s *Store) Delete(ctx context.Context, ids ...string) error {
	if len(ids) == 0 {
		return nil
	}
	err := s.write(ctx, func(tx *sql.Tx) error {
		for _, id := range ids {
			h, err := s.idleHead(ctx, tx, id)
			if err != nil {
				return err
			}
			if err := unindex(ctx, tx, h.session, 0); err != nil {
				return err
			}
			if _, err := tx.ExecContext(ctx, `DELETE FROM sessions WHERE key = ?`, h.session); err != nil {
				return err
			}
		}
		// The index only marks rows as deleted until its segments are merged.
		_, err := tx.ExecContext(ctx, `INSERT INTO search (search) VALUES ('optimize')`)
		return err
	})
	if err != nil {
		return err
	}
	return s.scrub(ctx)
}

// scrub empties the write-ahead log, which still holds the old pages of deleted rows.
func (s *Store) scrub(ctx context.Context) error {
	_, err := s.db.ExecContext(ctx, `PRAGMA wal_checkpoint(truncate)`)
	return err
}
