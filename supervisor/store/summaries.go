package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"github.com/usher/usher/supervisor/turn"
)

// summary returns the newest summary on the head's path.
func summary(ctx context.Context, q querier, session string) (sum turn.Summary, err error) {
	err = q.QueryRowContext(ctx, `SELECT m.n, m.text FROM summaries m JOIN turns t ON t.key = m.turn
		WHERE m.session = (SELECT key FROM sessions WHERE id = ?) AND t.live ORDER BY m.n DESC LIMIT 1`, session).
		Scan(&sum.Through, &sum.Text)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return sum, err
}

// Backlog returns what a new summary is made from: the newest one, and about
// size bytes of the turns that follow it, up to turn through. Beside them are
// those turns' snapshots, by which [Store.SaveSummary] knows them.
func (s *Store) Backlog(ctx context.Context, session string, through, size int) (c turn.Conversation, snapshots []string, err error) {
	// The head may move meanwhile, and a summary must not mix two branches.
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return c, nil, err
	}
	defer func() { _ = tx.Rollback() }()
	if c.Summary, err = summary(ctx, tx, session); err != nil {
		return c, nil, err
	}
	const span = onPath + `AND t.n > ? AND t.n <= ? ORDER BY t.n`
	if c.Turns, err = collect(ctx, tx, upTo(size), `SELECT `+exchangeColumns+span, session, c.Summary.Through, through); err != nil {
		return c, nil, err
	}
	snapshots, err = collect(ctx, tx, scanValue[string], `SELECT t.snapshot`+span, session, c.Summary.Through, c.Last().Turn)
	return c, snapshots, err
}

// SaveSummary stores text as the summary of the path that ends at snapshot.
// It needs no lease: the first summary of a turn stays, and none is ever changed.
func (s *Store) SaveSummary(ctx context.Context, snapshot, text string, usage turn.Usage) error {
	cost, err := json.Marshal(usage)
	if err != nil {
		return err
	}
	_, err = s.db.ExecContext(ctx, `INSERT INTO summaries (turn, session, n, text, usage)
		SELECT key, session, n, ?, ? FROM turns WHERE snapshot = ? ON CONFLICT DO NOTHING`, text, string(cost), snapshot)
	return err
}
