package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"github.com/usher/usher/supervisor/turn"
)

// limitsLast is short, since a server may come back with a larger window and
// nothing would ever tell us.
const limitsLast = 24 * time.Hour

// Limits returns what has lately been learned about a model.
func (s *Store) Limits(ctx context.Context, model string) (l turn.Limits, err error) {
	var learned []byte
	err = s.db.QueryRowContext(ctx, `SELECT learned FROM limits WHERE model = ? AND time > ?`,
		model, time.Now().Add(-limitsLast).UnixMilli()).Scan(&learned)
	if errors.Is(err, sql.ErrNoRows) {
		return l, nil
	} else if err != nil {
		return l, err
	}
	err = json.Unmarshal(learned, &l)
	return l, err
}

// SaveLimits remembers l. Its age counts from when the window last changed.
func (s *Store) SaveLimits(ctx context.Context, model string, l turn.Limits) error {
	learned, err := json.Marshal(l)
	if err != nil {
		return err
	}
	_, err = s.db.ExecContext(ctx, `INSERT INTO limits (model, learned, time) VALUES (?1, ?2, ?3)
		ON CONFLICT DO UPDATE SET learned = ?2,
			time = iif(time > ?4 AND learned ->> 'window' IS ?2 ->> 'window', time, ?3)`,
		model, string(learned), time.Now().UnixMilli(), time.Now().Add(-limitsLast).UnixMilli())
	return err
}
