// Package store keeps sessions, their transcripts and turn records in SQLite or PostgreSQL.
//
// A session is a tree of turns with a head. Turn rows are the only truth: the
// search index and Genkit's snapshots are derived from them.
//
// A Store is the operator's view, and checks an owner only where a method takes
// one. The supervisor keeps each user to their own sessions.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/usher/usher/internal/lazy"
)

//go:embed migrations
var migrations embed.FS

// Memory is the address of a store that lasts only until it is closed.
const Memory = "memory"

// Store is a database of sessions. Any number of goroutines and processes may share one.
type Store struct {
	pool *sql.DB
	dialect
	// anchor keeps a store in memory alive.
	anchor *sql.Conn
	// prepared holds SQLite's statements by their text.
	prepared sync.Map
	// writer is the turn to write to SQLite, whose own lock is waited for by sleeping.
	writer chan struct{}
	// Turns wait to be written in SQLite's batcher, or at PostgreSQL's userGates.
	batcher   *batcher
	userGates userGates
	leases    leases
	leaseFor  time.Duration
}

// dialect is all that differs between the databases.
type dialect struct {
	name goose.Dialect
	// now is the database's clock in Unix milliseconds, which replicas share.
	now string
	// forUpdate locks the selected rows, where a transaction does not lock everything.
	forUpdate string
	// texts and numbers select the elements of the JSON array in $1.
	texts, numbers string
	// terms is the index's column for the terms in $2 of the row $1, and matches selects the rows with the terms in $1.
	terms, matches string
	// query writes terms for matches. A session's key, if not 0, may help to find them.
	query func(terms []string, session int64) string
	// planAnew goes before the arguments of a query whose best plan depends on them. With
	// a plan that it has kept, PostgreSQL would read a whole session in search of a rare term.
	planAnew []any
	// compact and scrub rid the index and the log of what has been deleted.
	compact, scrub string
}

// Open opens the database at address, which is a SQLite file's path, [Memory] or
// a postgres:// URL. A new file is readable by its owner only.
func Open(ctx context.Context, address string) (*Store, error) {
	s := &Store{leaseFor: 5 * time.Second}
	var err error
	switch {
	case IsPath(address):
		err = s.openSQLite(ctx, address)
	case IsPostgres(address):
		err = s.openPostgres(ctx, address)
	default:
		err = errors.New("want a SQLite path or a postgres:// address")
	}
	if err == nil {
		err = s.settleAbandoned(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("store %s: %w", Describe(address), err), s.Close())
	}
	return s, nil
}

// ofDatabase matches the ways of naming a database server: as a URL, as settings, and as user:password@host.
var ofDatabase = lazy.Regexp(`(?i)://|^postgres(ql)?:|(^|[\s;])(host|hostaddr|server|dbname|database|user|password|pwd|service)\s*=|^[^/\\:]{2,}:.*@`)

// IsPath reports whether an address is a SQLite file's. One that reads like a server's is
// not, unless the file exists, since a file would then be made with a password in its name.
func IsPath(address string) bool {
	_, err := os.Stat(address)
	return err == nil || !ofDatabase().MatchString(address)
}

// IsPostgres reports whether an address is a PostgreSQL URL.
func IsPostgres(address string) bool {
	return strings.HasPrefix(address, "postgres://") || strings.HasPrefix(address, "postgresql://")
}

// Describe returns an address without any credentials.
func Describe(address string) string {
	scheme, _, _ := strings.Cut(address, "://")
	switch {
	case IsPath(address):
		return address
	case !IsPostgres(address):
		return "…"
	}
	if u := parse(address); u != nil {
		return scheme + "://" + u.Host + u.Path
	}
	return scheme + "://…"
}

// parse returns nil for a URL in which a password could be taken for the host or the path.
func parse(address string) *url.URL {
	u, err := url.Parse(address)
	if err != nil || strings.Count(address, "@") > 1 || strings.Contains(address, "@") != (u.User != nil) {
		return nil
	}
	return u
}

// migrate must run under a lock that other processes respect.
func (s *Store) migrate(ctx context.Context, folder string) error {
	files, err := fs.Sub(migrations, "migrations/"+folder)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(s.name, s.pool, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	switch {
	case err != nil:
		return err
	case current > known:
		return fmt.Errorf("it has format %d and this usher knows only %d; upgrade usher", current, known)
	case current < known:
		_, err = provider.Up(ctx)
	}
	return err
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.HasTokens(ctx)
	return err
}

// Close releases the database.
func (s *Store) Close() error {
	if s.pool == nil {
		return nil
	}
	if s.anchor != nil {
		_ = s.anchor.Close()
	}
	return s.pool.Close()
}
