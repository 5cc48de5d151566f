package store

import (
	"cmp"
	"context"
	"database/sql"
	"strings"

	"github.com/usher/usher/internal/parallel"
	"github.com/usher/usher/supervisor/turn"
)

// Selection says which turns are meant.
type Selection struct {
	Whose
	// Session and Team, if set, leave out the turns of any other. The built-in team's folder is "".
	Session string
	Team    *string
}

// selected is the condition for a [Selection], on sessions s and turns t.
const selected = owned + `AND $3 IN ('', s.id) AND coalesce(CAST($4 AS TEXT), t.team, s.team) = coalesce(t.team, s.team)`

func (s Selection) arguments() []any { return []any{s.Everyone, s.User, s.Session, s.Team} }

// Each visits turns in no order, each with the folder of the team that took it. A turn whose
// route has been corrected has that as its Lesson. Visit must not use the store.
func (s *Store) Each(ctx context.Context, which Selection, visit func(r *turn.Record, team string)) error {
	// Decoding the outcomes is most of the work, so it is done a batch at a time, on all cores.
	const batchSize = 4000
	var batch []undecoded
	_, err := collect(s.on(ctx), func(rows *sql.Rows) (_ any, err error) {
		var u undecoded
		r := &u.record
		r.Exchange, err = scanExchangeAnd(rows, &r.Snapshot, &u.outcome, &r.Session, fromJSON{&r.Lesson}, &u.team)
		batch = append(batch, u)
		if err == nil && len(batch) == batchSize {
			err = visitAll(batch, visit)
			batch = batch[:0]
		}
		return nil, cmp.Or(err, ctx.Err(), errSkip)
	}, `SELECT `+recordColumns+`, s.id, l.example, coalesce(t.team, s.team) FROM sessions s JOIN turns t ON t.session = s.key AND t.live
		LEFT JOIN lessons l ON l.turn = t.key AND l.version = '' WHERE`+selected, which.arguments()...)
	if err != nil {
		return err
	}
	return visitAll(batch, visit)
}

// undecoded is a turn whose outcome is still JSON.
type undecoded struct {
	record        turn.Record
	outcome, team string
	err           error
}

func visitAll(turns []undecoded, visit func(r *turn.Record, team string)) error {
	parallel.Ranges(len(turns), func(from, to int) {
		for i := from; i < to; i++ {
			turns[i].err = fromJSON{&turns[i].record.Outcome}.Scan(turns[i].outcome)
		}
	})
	for _, u := range turns {
		if u.err != nil {
			return u.err
		}
		visit(&u.record, u.team)
	}
	return nil
}

// AnsweredBy returns the IDs of the sessions in which the agent at a path, or one of the team at it, has been asked.
func (s *Store) AnsweredBy(ctx context.Context, which Selection, path string) ([]string, error) {
	// In an answer's text the quotes are escaped, so only its agent can match.
	start := `%{"agent":` + strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace(strings.TrimSuffix(asJSON(path), `"`))
	return collect(s.on(ctx), scanValue[string], `SELECT DISTINCT s.id FROM sessions s JOIN turns t ON t.session = s.key AND t.live
		WHERE`+selected+` AND (t.answers LIKE $5 ESCAPE '\' OR t.answers LIKE $6 ESCAPE '\')`, append(which.arguments(), start+`"%`, start+`/%`)...)
}
