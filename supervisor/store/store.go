// Package store keeps sessions, their transcripts and turn records in SQLite.
//
// A session is a tree of turns with a head. Turn rows are the only truth: the
// search index and Genkit's snapshots are derived from them.
package store

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/uuid"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // registers the driver
)

//go:embed migrations/*.sql
var migrations embed.FS

// Memory is the path of a store that lasts only until it is closed.
const Memory = "memory"

// ErrNotFound is wrapped by the error for a session, turn or fact that does not exist.
var ErrNotFound = errors.New("not found")

// Store is a database of sessions. Any number of goroutines and processes may share one.
type Store struct {
	db       *sql.DB
	anchor   *sql.Conn
	leaseFor time.Duration
}

// Open opens the database at path, creating it, readable by its owner only, if need be.
func Open(ctx context.Context, path string) (*Store, error) {
	s, err := open(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", path, err)
	}
	return s, nil
}

func open(ctx context.Context, path string) (*Store, error) {
	// A transaction that starts as a reader cannot wait to become a writer, so
	// ours all start as writers.
	const options = "?_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=foreign_keys(1)&_pragma=secure_delete(1)&_pragma=synchronous(full)"
	source, connections := "file:/"+uuid.NewString()+options+"&vfs=memdb", 2
	if path != Memory {
		if err := create(path); err != nil {
			return nil, err
		}
		// Two processes would race to switch the journal mode and to migrate.
		lock := flock.New(path + ".lock")
		if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
			return nil, err
		}
		defer lock.Close()
		source, connections = "file:"+(&url.URL{Path: filepath.ToSlash(path)}).EscapedPath()+options, 4
	}
	db, err := sql.Open("sqlite", source)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	s := &Store{db: db, leaseFor: 5 * time.Second}
	if path == Memory { // it lasts as long as a connection does, and a cancelled query may cost its own
		s.anchor, err = db.Conn(ctx)
	}
	if err = cmp.Or(err, s.prepare(ctx)); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// create makes the file first, because SQLite gives its journals the file's permissions.
func create(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// Closing any descriptor of a file drops this process's locks on it, so an
	// existing database is not opened here.
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return f.Close()
}

func (s *Store) prepare(ctx context.Context) error {
	if _, err := s.db.ExecContext(ctx, `PRAGMA journal_mode = wal`); err != nil {
		return err
	}
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, s.db, files, goose.WithDisableGlobalRegistry(true))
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
		if _, err := provider.Up(ctx); err != nil {
			return err
		}
	}
	return s.settleAbandoned(ctx)
}

// Close releases the database.
func (s *Store) Close() error {
	if s.anchor != nil {
		_ = s.anchor.Close()
	}
	return s.db.Close()
}

// querier is the database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// write runs do in a transaction, which is on disk when it returns nil.
func (s *Store) write(ctx context.Context, do func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := do(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// errEnough ends [collect] early, without the row for which it is returned.
var errEnough = errors.New("enough rows")

// collect returns a query's rows as scan reads them.
func collect[T any](ctx context.Context, q querier, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		one, err := scan(rows)
		if errors.Is(err, errEnough) {
			break
		} else if err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, rows.Err()
}

func scanValue[T any](rows *sql.Rows) (value T, err error) {
	err = rows.Scan(&value)
	return value, err
}

// list returns the placeholders and the arguments for "IN (…)".
func list[T any](values []T) (string, []any) {
	args := make([]any, len(values))
	for i, v := range values {
		args[i] = v
	}
	return strings.TrimSuffix(strings.Repeat("?,", len(values)), ","), args
}
