package store

import (
	"cmp"
	"context"
	"database/sql"
	"strings"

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
	_, err := collect(s.on(ctx), func(rows *sql.Rows) (any, error) {
		var r turn.Record
		var team string
		if err := scanRecordAnd(rows, &r, &r.Session, fromJSON{&r.Lesson}, &team); err != nil {
			return nil, err
		}
		visit(&r, team)
		return nil, cmp.Or(ctx.Err(), errSkip)
	}, `SELECT `+recordColumns+`, s.id, l.example, coalesce(t.team, s.team) FROM sessions s JOIN turns t ON t.session = s.key AND t.live
		LEFT JOIN lessons l ON l.turn = t.key AND l.version = '' WHERE`+selected, which.arguments()...)
	return err
}

// AnsweredBy returns the IDs of the sessions in which the agent at a path, or one of the team at it, has been asked.
func (s *Store) AnsweredBy(ctx context.Context, which Selection, path string) ([]string, error) {
	// In an answer's text the quotes are escaped, so only its agent can match.
	start := `%{"agent":` + strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace(strings.TrimSuffix(asJSON(path), `"`))
	return collect(s.on(ctx), scanValue[string], `SELECT DISTINCT s.id FROM sessions s JOIN turns t ON t.session = s.key AND t.live
		WHERE`+selected+` AND (t.answers LIKE $5 ESCAPE '\' OR t.answers LIKE $6 ESCAPE '\')`, append(which.arguments(), start+`"%`, start+`/%`)...)
}
