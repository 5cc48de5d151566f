package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"

	"github.com/usher/usher/supervisor/turn"
)

// summary returns the newest summary on the head's path.
func (d db) summary(session string) (sum turn.Summary, err error) {
	_, err = d.get([]any{&sum.Through, &sum.Text}, lastOnPath(`SELECT r.n, r.text FROM summaries r CROSS JOIN turns t WHERE t.key = r.turn AND t.live`), session)
	return sum, err
}

// Backlog returns what a new summary is made from: the newest one, and about
// size bytes of the turns that follow it, up to turn through. Beside them are
// those turns' snapshots, by which [Store.SaveSummary] knows them.
func (s *Store) Backlog(ctx context.Context, session string, through, size int) (c turn.Conversation, snapshots []string, err error) {
	// The head may move meanwhile, and a summary must not mix two branches.
	err = s.write(ctx, func(d db) error {
		_, err = d.headOf(session)
		if err != nil {
			return err
		}
		c.Summary, err = d.summary(session)
		if err != nil {
			return err
		}
		var snapshot string
		scan := upTo(size, &snapshot)
		c.Turns, err = collect(d, func(rows *sql.Rows) (turn.Exchange, error) {
			e, err := scan(rows)
			snapshots = append(snapshots, snapshot)
			return e, err
		}, bothParts(`SELECT `+exchangeColumns+`, t.snapshot`+fromPath+`AND t.n > $2 AND t.n <= $3`)+` ORDER BY 1`,
			session, c.Summary.Through, min(through, c.Summary.Through+mostTurns(size)))
		return err
	})
	return c, snapshots[:len(c.Turns)], err
}

// SaveSummary stores the summary of the path that ends at snapshot: the Output of step, whose calls refer to blobs.
// It needs no lease: the first summary of a turn stays, and none is ever changed.
func (s *Store) SaveSummary(ctx context.Context, snapshot string, step turn.Step, blobs map[string]string) error {
	text := step.Output
	step.Output = ""
	return s.write(ctx, func(d db) error {
		var session int64
		saved, err := d.get([]any{&session}, `INSERT INTO summaries (turn, session, n, text, usage, step)
			SELECT key, session, n, $1, $2, $3 FROM turns WHERE snapshot = $4 ON CONFLICT DO NOTHING RETURNING session`,
			text, asJSON(step.Spent()), asJSON(step), snapshot)
		if !saved || err != nil {
			return err
		}
		var owner string
		_, err = d.get([]any{&owner}, `SELECT owner FROM sessions WHERE key = $1`, session)
		return cmp.Or(err, d.putBlobs(session, blobs), d.spend(owner, step.Spent()))
	})
}

// Explained returns a turn's record. If a summary ends at the turn, the step that wrote it comes last, with the summary as its Output.
func (s *Store) Explained(ctx context.Context, session string, n int) (*turn.Record, error) {
	records, err := s.Span(ctx, session, n, n)
	if err != nil {
		return nil, err
	} else if records == nil {
		return nil, fmt.Errorf("turn %d %w", n, turn.ErrNotFound)
	}
	r := &records[0]
	step := &turn.Step{Kind: turn.SummaryStep}
	text := ""
	found, err := s.on(ctx).get([]any{&text, fromJSON{step}}, bothParts(`SELECT m.text, m.step FROM sessions s JOIN turns t ON `+onPath+`
		JOIN summaries m ON m.turn = t.key WHERE s.id = $1 AND t.n = $2`), session, n)
	step.Name = turn.Later
	step.Output = text
	if found {
		r.Steps = append(r.Steps, step)
	}
	return r, err
}

// SummaryUsage adds up what the summaries of a session, or with "" of many, have cost.
// A summary of an undone turn counts for the session that undid it, and not for that session's forks.
func (s *Store) SummaryUsage(ctx context.Context, which Selection) (total turn.Usage, _ error) {
	all, err := collect(s.on(ctx), func(rows *sql.Rows) (u turn.Usage, err error) {
		err = rows.Scan(fromJSON{&u})
		return u, err
	}, `SELECT m.usage FROM summaries m CROSS JOIN turns t CROSS JOIN sessions s
		WHERE t.key = m.turn AND (t.live OR s.key = t.session) AND`+hasTurn+`AND`+selected, which.arguments()...)
	for _, u := range all {
		total.Add(u)
	}
	return total, err
}
