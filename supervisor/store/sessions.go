package store

import (
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/usher/usher/tools"

	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/turn"
)

// Session describes a stored conversation.
type Session struct {
	ID   string `json:"id"`
	User string `json:"user"`
	// Shared is set if many people may have been behind the user, who therefore cannot read the session.
	Shared bool `json:"shared,omitempty"`
	// Team is the folder of the team that last answered, or "" for the built-in one.
	Team string `json:"team"`
	// Title is the start of the first message, until the session is renamed.
	Title string `json:"title"`
	Turns int    `json:"turns"`
	// Status is the last turn's.
	Status  turn.Status `json:"status"`
	Created time.Time   `json:"created"`
	Updated time.Time   `json:"updated"`
}

// Whose says whose sessions are meant. The zero value is the nameless user's.
type Whose struct {
	User     string
	Everyone bool
}

// owned is the condition for a [Whose] in $1 and $2.
const owned = ` ($1 OR s.owner = $2) `

const (
	sessionColumns = `s.id, s.owner, s.team, s.title, coalesce(t.n, 0), coalesce(t.status, ''), s.created, s.updated`
	fromSessions   = ` FROM sessions s LEFT JOIN turns t ON t.key = s.head `
	selectSessions = `SELECT ` + sessionColumns + fromSessions
)

func scanSession(rows *sql.Rows) (Session, error) { return scanSessionAnd(rows) }

// scanSessionAnd reads sessionColumns, and the columns after them into more.
func scanSessionAnd(rows *sql.Rows, more ...any) (s Session, err error) {
	var created, updated int64
	err = rows.Scan(append([]any{&s.ID, &s.User, &s.Team, &s.Title, &s.Turns, &s.Status, &created, &updated}, more...)...)
	s.User, s.Shared = strings.CutSuffix(s.User, tools.SharedMark)
	s.Created = time.UnixMilli(created)
	s.Updated = time.UnixMilli(updated)
	return s, err
}

// Sessions lists at most limit sessions, the last used first. A limit of 0 lists all.
func (s *Store) Sessions(ctx context.Context, whose Whose, limit int) ([]Session, error) {
	if limit <= 0 {
		limit = math.MaxInt32
	}
	if whose.Everyone {
		return collect(s.on(ctx), scanSession, selectSessions+`ORDER BY s.updated DESC, s.seq DESC LIMIT $1`, limit)
	}
	return collect(s.on(ctx), scanSession, selectSessions+`WHERE s.owner = $1 ORDER BY s.seq DESC LIMIT $2`, whose.User, limit)
}

// shortestPrefix keeps a short name, such as 7, from being taken for the start of an ID.
const shortestPrefix = 4

// Find returns the session with an ID. Of a UUID, which is what usher makes, the start is enough. A name that a
// client chose must be given whole, since order-1 is not short for order-12.
func (s *Store) Find(ctx context.Context, whose Whose, prefix string) (Session, error) {
	found, err := collect(s.on(ctx), scanSession, selectSessions+`WHERE`+owned+`AND s.id >= $3 AND s.id < $4
		AND (s.id = $3 OR s.id LIKE '________-____-____-____-____________') ORDER BY s.id LIMIT 5`,
		whose.Everyone, whose.User, prefix, prefix+"\U0010ffff")
	found = slices.DeleteFunc(found, func(session Session) bool {
		return session.ID != prefix && (len(prefix) < shortestPrefix || uuid.Validate(session.ID) != nil)
	})
	switch {
	case err != nil:
		return Session{}, err
	case len(found) == 0:
		return Session{}, noSession(prefix)
	case len(found) == 1 || found[0].ID == prefix:
		return found[0], nil
	}
	ids := make([]string, len(found))
	for i, session := range found {
		ids[i] = session.ID
	}
	return Session{}, fmt.Errorf("%q starts several sessions (%s); give more of the ID", prefix, strings.Join(ids, ", "))
}

func noSession(id string) error  { return fmt.Errorf("session %q %w", id, turn.ErrNotFound) }
func noSnapshot(id string) error { return fmt.Errorf("snapshot %q %w", id, turn.ErrNotFound) }

// Locate returns the ID and the owner of a snapshot's session, or without a snapshot those of the session.
func (s *Store) Locate(ctx context.Context, session, snapshot string) (id, owner string, err error) {
	if err := s.ensureSnapshotCopied(ctx, snapshot); err != nil {
		return "", "", err
	}
	query := `SELECT id, owner FROM sessions WHERE id = $1`
	key := session
	missing := noSession(session)
	if snapshot != "" {
		query = `SELECT id, owner FROM sessions WHERE key IN (
			SELECT session FROM turns WHERE snapshot = $1 UNION ALL SELECT session FROM leases WHERE snapshot = $1)`
		key = snapshot
		missing = noSnapshot(snapshot)
	}
	found, err := s.on(ctx).get([]any{&id, &owner}, query, key)
	if err == nil && !found {
		err = missing
	}
	return id, owner, err
}

// sessionRow is what the store's own work needs of a session.
type sessionRow struct {
	id, owner, team string
	session         int64
	// A fork reads its turns up to the one numbered shared from the session whose key is base. Otherwise both are 0.
	base   int64
	shared int
}

// head is a session's row and where its head stands. The turn's fields are zero before the first turn.
type head struct {
	sessionRow

	turn, parent   int64
	n              int
	snapshot, kept string
	status         turn.Status
}

// headOf also locks the session, in a transaction.
func (d db) headOf(id string) (h head, err error) {
	query := `SELECT id, owner, team, key, coalesce(base, 0), shared, coalesce(head, 0) FROM sessions WHERE id = $1`
	if d.tx != nil {
		query += d.forUpdate
	}
	if found, err := d.get([]any{&h.id, &h.owner, &h.team, &h.session, &h.base, &h.shared, &h.turn}, query, id); err != nil {
		return h, err
	} else if !found {
		return h, noSession(id)
	}
	// A join would show the turn as it was before the wait for the lock.
	return d.headAt(h, h.turn)
}

// headAt returns h at another turn, or with 0 at none.
func (d db) headAt(h head, key int64) (head, error) {
	h = head{sessionRow: h.sessionRow, turn: key}
	if key == 0 {
		return h, nil
	}
	_, err := d.get([]any{&h.parent, &h.n, &h.snapshot, &h.kept, &h.status}, `SELECT coalesce(parent, 0), n, snapshot, kept, status FROM turns WHERE key = $1`, key)
	return h, err
}

// ensure returns the head of owner's session, which it creates if it is new.
func (d db) ensure(id, owner, team, title string) (head, error) {
	h, err := d.headOf(id)
	if errors.Is(err, turn.ErrNotFound) {
		err = d.exec(`INSERT INTO sessions (id, owner, team, title, created, updated, seq) VALUES ($1, $2, $3, $4, $5, $5, 0) ON CONFLICT DO NOTHING`,
			id, owner, team, text.Line(title, LongestTitle), time.Now().UnixMilli())
		if err == nil {
			h, err = d.headOf(id)
		}
	}
	if err == nil && h.owner != owner {
		return head{}, noSession(id)
	}
	return h, err
}

// LongestTitle is the most characters that a session's title has.
const LongestTitle = 200

func titleOf(message string) string { return text.Line(message, 80) }

// Rename gives a session a title, which is kept on one line. It does not count as a use of the session.
func (s *Store) Rename(ctx context.Context, id, title string) error {
	return s.write(ctx, func(d db) error {
		found, err := d.get([]any{new(int64)}, `UPDATE sessions SET title = $2 WHERE id = $1 RETURNING key`, id, text.Line(title, LongestTitle))
		if err == nil && !found {
			return noSession(id)
		}
		return err
	})
}

// setHead points the session at h's turn, and makes it its owner's latest.
func (d db) setHead(h head) error {
	return d.exec(`UPDATE sessions SET head = $1, team = $2, updated = $3, seq = 1 + (SELECT max(seq) FROM sessions WHERE owner = $4) WHERE key = $5`,
		orNull(h.turn), h.team, time.Now().UnixMilli(), h.owner, h.session)
}

func orNull(key int64) sql.NullInt64 { return sql.NullInt64{Int64: key, Valid: key != 0} }

// Delete removes sessions, in SQLite so that their text can no longer be found in
// its files. It removes none if one is in the middle of a turn.
func (s *Store) Delete(ctx context.Context, ids ...string) error {
	if len(ids) == 0 {
		return nil
	}
	return s.purge(ctx, func(d db) error { return d.delete(ids) })
}

// Erase removes all that is kept of a user, and revokes their tokens. It removes nothing while they are in the middle of a turn.
func (s *Store) Erase(ctx context.Context, owner string) error {
	return s.purge(ctx, func(d db) error {
		ids, err := collect(d, scanValue[string], `SELECT id FROM sessions WHERE owner IN ($1, $2)`, owner, owner+tools.SharedMark)
		if err != nil {
			return err
		}
		// The tokens' rows stay, or a server would take the last one's going for leave to let anyone in.
		for _, query := range []string{`DELETE FROM facts`, `DELETE FROM teams`, `DELETE FROM tallies`, `UPDATE tokens SET revoked = TRUE, owner = ''`} {
			if err := d.exec(query+` WHERE owner IN ($1, $2)`, owner, owner+tools.SharedMark); err != nil {
				return err
			}
		}
		return d.delete(ids)
	})
}

func (d db) delete(ids []string) error {
	var heads []head
	for _, id := range slices.Sorted(slices.Values(ids)) { // in one order, so that two deletes cannot deadlock
		h, err := d.idleHead(id)
		if err != nil {
			return err
		}
		heads = append(heads, h)
	}
	// Forks go before their bases, so that none is given copies only to be deleted.
	slices.SortStableFunc(heads, func(a, b head) int { return b.shared - a.shared })
	for _, h := range heads {
		if err := d.unshareForks(h.session, 0); err != nil {
			return err
		}
		err := errors.Join(d.unindex(h.session, 0), d.exec(`DELETE FROM sessions WHERE key = $1`, h.session),
			d.exec(`UPDATE claims SET session = '', result = '' WHERE session = $1`, h.id))
		if err != nil {
			return err
		}
	}
	if d.compact == "" {
		return nil
	}
	return d.exec(d.compact)
}

// purge is a write that deletes, after which the log must not hold the old pages.
func (s *Store) purge(ctx context.Context, do func(db) error) error {
	if err := s.write(ctx, do); err != nil || s.scrub == "" {
		return err
	}
	return s.on(ctx).exec(s.scrub)
}

// CheckTitle fails for a title that a user may not give a session.
func CheckTitle(title string) error {
	if text.Blank(title) || utf8.RuneCountInString(title) > LongestTitle {
		return fmt.Errorf("a title has from 1 to %d characters", LongestTitle)
	}
	return nil
}
