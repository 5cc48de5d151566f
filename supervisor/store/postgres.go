package store

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/supervisor/turn"
)

// usualConnections is the pool's default size. A write mostly waits for replies and for the disk, so fewer would leave the cores idle.
const usualConnections = 10

func (s *Store) openPostgres(ctx context.Context, address string) error {
	s.dialect = dialect{
		name: goose.DialectPostgres, now: `CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)`, forUpdate: ` FOR NO KEY UPDATE`,
		texts:    `(SELECT json_array_elements_text(CAST($1 AS JSON)))`,
		numbers:  `(SELECT CAST(json_array_elements_text(CAST($1 AS JSON)) AS BIGINT))`,
		terms:    fmt.Sprintf(`string_to_array($2, ' ') || ('#' || (CAST($1 AS BIGINT) >> %d))`, turnBits),
		matches:  `terms @> string_to_array($1, ' ')`,
		planAnew: []any{pgx.QueryExecModeCacheDescribe},
		query: func(terms []string, session int64) string {
			if session != 0 {
				return fmt.Sprintf("#%d %s", session, strings.Join(terms, " "))
			}
			return strings.Join(terms, " ")
		},
	}
	config, err := pgxpool.ParseConfig(address)
	if err != nil || parse(address) == nil { // the error may hold the password
		return errors.New("the address cannot be read; write it like postgres://user:password@host:5432/database, with symbols in the password percent-encoded")
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, 10*time.Second)
	s.pool = stdlib.OpenDB(*config.ConnConfig, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		// A replica that freezes or is cut off in a transaction must not keep its session locked.
		_, err := conn.Exec(ctx, `SET idle_in_transaction_session_timeout = '60s'`)
		return err
	}))
	connections := max(2, int(config.MaxConns)) // the migration's lock takes one
	if !parse(address).Query().Has("pool_max_conns") {
		connections = max(connections, usualConnections)
	}
	s.userGates = newUserGates(max(1, connections/4))
	s.pool.SetConnMaxIdleTime(time.Minute)
	s.pool.SetMaxOpenConns(connections)
	s.pool.SetMaxIdleConns(connections)

	lock, err := s.pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Rollback() }()
	if _, err := lock.ExecContext(ctx, `SELECT pg_advisory_xact_lock(hashtext('usher migrations'))`); err != nil {
		return err
	}
	return s.migrate(ctx, "postgres")
}

// classify marks an error that says that the database cannot be reached just now.
func classify(err error) error {
	if err == nil || errors.Is(err, turn.ErrUnavailable) || !unavailable(err) {
		return err
	}
	return fmt.Errorf("%w: %w", turn.ErrUnavailable, err)
}

func unavailable(err error) bool {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Connections, rolled-back transactions, resources and shutdowns.
		return slices.Contains([]string{"08", "40", "53", "57"}, text.Head(e.Code, 2)) && e.Code != "53100" // but a full disk stays full
	}
	_, network := errors.AsType[*net.OpError](err)
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	return network || connecting || pgconn.SafeToRetry(err) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.ErrUnexpectedEOF)
}

// insist repeats a write that is safe to repeat, for as long as a database takes to restart.
func (s *Store) insist(ctx context.Context, owner string, do func(db) error) error {
	const patience = 30 * time.Second
	const pause = 250 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, 4*patience)
	defer cancel()
	for start := time.Now(); ; time.Sleep(pause) {
		if err := s.writeFor(ctx, owner, do); !errors.Is(err, turn.ErrUnavailable) || ctx.Err() != nil || time.Since(start) > patience {
			return err
		}
	}
}
