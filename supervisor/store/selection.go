package store

import (
	"context"
	"strings"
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

// AnsweredBy returns the IDs of the sessions in which the agent at a path, or one of the team at it, has been asked.
func (s *Store) AnsweredBy(ctx context.Context, which Selection, path string) ([]string, error) {
	// In an answer's text the quotes are escaped, so only its agent can match.
	start := `%{"agent":` + strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace(strings.TrimSuffix(asJSON(path), `"`))
	return collect(s.on(ctx), scanValue[string], `SELECT DISTINCT id FROM (`+bothParts(`SELECT s.id FROM sessions s JOIN turns t ON `+onPath+`
		WHERE`+selected+` AND (t.answers LIKE $5 ESCAPE '\' OR t.answers LIKE $6 ESCAPE '\')`)+`) answered`, append(which.arguments(), start+`"%`, start+`/%`)...)
}
