package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"github.com/usher/usher/internal/text"
)

// db runs queries on the database, or in a transaction.
type db struct {
	*Store
	ctx context.Context
	tx  *sql.Tx
	// local are the transaction's own statements.
	local map[string]*sql.Stmt
}

func (s *Store) on(ctx context.Context) db { return db{Store: s, ctx: ctx} }

// write runs do in a transaction, which is on disk when it returns nil.
func (s *Store) write(ctx context.Context, do func(db) error) error {
	if s.writer != nil {
		select {
		case s.writer <- struct{}{}:
			defer func() { <-s.writer }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	tx, err := s.pool.BeginTx(ctx, nil)
	if err != nil {
		return classify(err)
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	d := db{s, ctx, tx, map[string]*sql.Stmt{}}
	if err := do(d); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return classify(err)
	}
	for query := range d.local { // for next time: a transaction's lock may keep other connections from preparing
		_, _ = s.on(ctx).statement(query)
	}
	return nil
}

// change runs one statement that writes.
func (s *Store) change(ctx context.Context, query string, args ...any) error {
	return s.write(ctx, func(d db) error { return d.exec(query, args...) })
}

func (d db) rows(query string, args ...any) (*sql.Rows, error) {
	for i, arg := range args {
		if s, ok := arg.(string); ok {
			args[i] = text.Valid(s) // PostgreSQL would refuse it
		}
	}
	switch {
	case d.writer == nil && d.tx != nil: // pgx prepares for itself
		return d.tx.QueryContext(d.ctx, query, args...)
	case d.writer == nil:
		return d.pool.QueryContext(d.ctx, query, args...)
	}
	statement, err := d.statement(query)
	if err != nil {
		return nil, err
	}
	// SQLite's driver starts a goroutine for each query that could be cancelled, and ours are short.
	return statement.QueryContext(context.WithoutCancel(d.ctx), args...)
}

// statement spares SQLite the parsing, which costs more than most of our queries.
func (d db) statement(query string) (statement *sql.Stmt, err error) {
	shared, known := d.prepared.Load(query)
	switch {
	case d.local[query] != nil:
	case d.tx != nil && known:
		d.local[query] = d.tx.StmtContext(d.ctx, shared.(*sql.Stmt))
	case d.tx != nil:
		d.local[query], err = d.tx.PrepareContext(d.ctx, query)
	case known:
		return shared.(*sql.Stmt), d.ctx.Err()
	default:
		statement, err = d.pool.PrepareContext(d.ctx, query)
		if err == nil {
			d.prepared.Store(query, statement)
		}
		return statement, err
	}
	return d.local[query], err
}

func (d db) exec(query string, args ...any) error {
	_, err := collect(d, func(*sql.Rows) (any, error) { return nil, errSkip }, query, args...)
	return err
}

// get scans a query's row, if it has one.
func (d db) get(into []any, query string, args ...any) (found bool, err error) {
	all, err := collect(d, func(rows *sql.Rows) (bool, error) { return true, rows.Scan(into...) }, query, args...)
	return len(all) > 0, err
}

// A scan may return these to [collect], to leave out its row, or that and all the rest.
var (
	errSkip   = errors.New("not this row")
	errEnough = errors.New("enough rows")
)

// collect returns a query's rows as scan reads them.
func collect[T any](d db, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	rows, err := d.rows(query, args...)
	if err != nil {
		return nil, classify(err)
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		switch one, err := scan(rows); {
		case err == nil:
			all = append(all, one)
		case errors.Is(err, errEnough):
			return all, nil
		case !errors.Is(err, errSkip):
			return nil, err
		}
	}
	return all, classify(rows.Err())
}

func scanValue[T any](rows *sql.Rows) (value T, err error) {
	err = rows.Scan(&value)
	return value, err
}

// asJSON is for what we have made ourselves, or read from JSON, and so cannot fail.
func asJSON(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

// fromJSON scans a column of JSON into a pointer, and leaves it alone if the column is empty.
type fromJSON struct{ into any }

func (j fromJSON) Scan(value any) error {
	text, _ := value.(string)
	if text == "" {
		return nil
	}
	return json.Unmarshal([]byte(text), j.into)
}
