package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"time"

	"github.com/usher/usher/supervisor/turn"
)

// Token describes a bearer token. The token itself is never kept.
type Token struct {
	ID       string    `json:"id"`
	User     string    `json:"user"`
	Operator bool      `json:"operator"`
	Revoked  bool      `json:"revoked"`
	Created  time.Time `json:"created"`
	// Quota has the limits that take the place of the server's.
	Quota turn.Quota `json:"quota,omitzero"`
}

// A token is 128 random bits, so a fast hash is enough.
func hashOf(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

// CreateToken makes a token for a user. This is the only time that it is told.
func (s *Store) CreateToken(ctx context.Context, user string, operator bool) (t Token, secret string, err error) {
	return s.CreateLimitedToken(ctx, user, operator, turn.Quota{})
}

// CreateLimitedToken is [Store.CreateToken] for a token with limits of its own.
func (s *Store) CreateLimitedToken(ctx context.Context, user string, operator bool, quota turn.Quota) (t Token, secret string, err error) {
	secret = "usher_" + rand.Text()
	t = Token{ID: hashOf(secret)[:8], User: user, Operator: operator, Created: time.Now().Truncate(time.Millisecond), Quota: quota}
	return t, secret, s.change(ctx, `INSERT INTO tokens (id, hash, owner, operator, revoked, created, quota) VALUES ($1, $2, $3, $4, FALSE, $5, $6)`,
		t.ID, hashOf(secret), user, operator, t.Created.UnixMilli(), asJSON(quota))
}

const tokenColumns = `id, owner, operator, revoked, created, quota`

func scanToken(rows *sql.Rows) (t Token, err error) {
	var created int64
	err = rows.Scan(&t.ID, &t.User, &t.Operator, &t.Revoked, &created, fromJSON{&t.Quota})
	t.Created = time.UnixMilli(created)
	return t, err
}

// Tokens lists all tokens, oldest first.
func (s *Store) Tokens(ctx context.Context) ([]Token, error) {
	return collect(s.on(ctx), scanToken, `SELECT `+tokenColumns+` FROM tokens ORDER BY created, id`)
}

// HasTokens reports whether a token has ever been made.
func (s *Store) HasTokens(ctx context.Context) (bool, error) {
	return s.on(ctx).get([]any{new(string)}, `SELECT id FROM tokens LIMIT 1`)
}

// Authenticate returns the token that a secret is or stands for, unless that has been revoked.
func (s *Store) Authenticate(ctx context.Context, secret string) (Token, error) {
	found, err := collect(s.on(ctx), scanToken, `SELECT `+tokenColumns+` FROM tokens WHERE NOT revoked
		AND (hash = $1 OR id = (SELECT token FROM sign_ins WHERE hash = $1 AND expires > $2))`, hashOf(secret), time.Now().UnixMilli())
	if err != nil {
		return Token{}, err
	} else if len(found) == 0 {
		return Token{}, fmt.Errorf("the token was %w", turn.ErrNotFound)
	}
	return found[0], nil
}

// signInLasts is how long a browser stays signed in.
const signInLasts = 30 * 24 * time.Hour

// SignIn returns a secret that stands for a token until it is signed out, or the token is revoked. It cannot sign in again itself.
func (s *Store) SignIn(ctx context.Context, token string) (secret string, err error) {
	var id string
	if found, err := s.on(ctx).get([]any{&id}, `SELECT id FROM tokens WHERE hash = $1 AND NOT revoked`, hashOf(token)); err != nil {
		return "", err
	} else if !found {
		return "", fmt.Errorf("the token was %w", turn.ErrNotFound)
	}
	const mostForAToken = 100
	secret = rand.Text()
	return secret, s.write(ctx, func(d db) error {
		return cmp.Or(
			d.exec(`INSERT INTO sign_ins (hash, token, expires) VALUES ($1, $2, $3)`, hashOf(secret), id, time.Now().Add(signInLasts).UnixMilli()),
			d.exec(`DELETE FROM sign_ins WHERE token = $1 AND hash NOT IN (SELECT hash FROM sign_ins WHERE token = $1 ORDER BY expires DESC LIMIT $2)`, id, mostForAToken))
	})
}

// SignOut ends a secret from [Store.SignIn]. It does nothing to any other.
func (s *Store) SignOut(ctx context.Context, secret string) error {
	return s.change(ctx, `DELETE FROM sign_ins WHERE hash = $1`, hashOf(secret))
}

// RevokeTokens revokes the token that which is or has as its ID, or else all of the user of that name.
func (s *Store) RevokeTokens(ctx context.Context, which string) (revoked []Token, err error) {
	err = s.write(ctx, func(d db) error {
		revoked, err = collect(d, scanToken, `UPDATE tokens SET revoked = TRUE WHERE id = $1 OR owner = $1 OR hash = $2 RETURNING `+tokenColumns, which, hashOf(which))
		return err
	})
	if err == nil && revoked == nil {
		err = fmt.Errorf("such a token or user was %w", turn.ErrNotFound)
	}
	return revoked, err
}
