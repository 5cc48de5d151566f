package store

import (
	"context"
	"database/sql"
	"errors"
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

func (s *Store) openSQLite(ctx context.Context, path string) (err error) {
	s.writer = make(chan struct{}, 1)
	s.batcher = &batcher{store: s, waiting: map[string][]*batchedWrite{}}
	s.dialect = dialect{
		name: goose.DialectSQLite3, now: `CAST(unixepoch('subsec') * 1000 AS INTEGER)`,
		texts: `(SELECT value FROM json_each($1))`, numbers: `(SELECT value FROM json_each($1))`,
		terms: `$2`, matches: `search MATCH $1`,
		// Terms hold only letters and digits, so quotes make any of them a plain word.
		query:   func(terms []string, _ int64) string { return `"` + strings.Join(terms, `" "`) + `"` },
		compact: `INSERT INTO search (search) VALUES ('optimize')`, scrub: `PRAGMA wal_checkpoint(truncate)`,
	}
	// A transaction that starts as a reader cannot wait to become a writer, so
	// ours all start as writers.
	const options = "?_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=foreign_keys(1)&_pragma=secure_delete(1)&_pragma=synchronous(full)" +
		"&_pragma=temp_store(memory)" // or what a savepoint may have to undo would be written to a temporary file
	source := "file:/" + uuid.NewString() + options + "&vfs=memdb"
	if path != Memory {
		if err := create(path); err != nil {
			return err
		}
		// Two processes would race to switch the journal mode and to migrate.
		lock := flock.New(path + ".lock")
		if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
			return err
		}
		defer lock.Close()
		source = "file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() + options
	}
	s.pool, err = sql.Open("sqlite", source)
	if err != nil {
		return err
	}
	const connections = 4
	s.pool.SetMaxOpenConns(connections)
	s.pool.SetMaxIdleConns(connections)
	if path == Memory { // it lasts as long as a connection does, and a cancelled query may cost its own
		s.anchor, err = s.pool.Conn(ctx)
		if err != nil {
			return err
		}
	}
	if _, err := s.pool.ExecContext(ctx, `PRAGMA journal_mode = wal`); err != nil {
		return err
	}
	return s.migrate(ctx, "sqlite")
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
