package store

import "strings"

// A session's path is its own live turns, and in a fork also the first live turns of its base. Each query here
// reads both parts in one statement, so it sees every turn once, even while the fork is being given copies of them.

// onPath stands in a query for the condition that the turn t is on the path of the session s.
const onPath = `{t is on the path of s}`

// fromPath selects the turns on the path of the session whose ID is $1.
const fromPath = ` FROM sessions s JOIN turns t ON ` + onPath + ` WHERE s.id = $1 `

// bothParts repeats a query that has [onPath] for each part of a path. An ORDER BY may follow it.
// It writes live = TRUE, since SQLite would not use a bare live to search the index turns_by_session.
func bothParts(query string) string {
	own := strings.Replace(query, onPath, `t.session = s.key AND t.live = TRUE`, 1)
	shared := strings.Replace(query, onPath, `s.base IS NOT NULL AND t.session = s.base AND t.live = TRUE AND t.n <= s.shared`, 1)
	return own + ` UNION ALL ` + shared
}

// lastOnPath selects the row with the highest n, among the rows of a query that are on the path of the session whose
// ID is $1. The query must give the alias r to a table that has the columns session and n, select r.n first, and end in a WHERE clause.
func lastOnPath(query string) string {
	const last = ` ORDER BY r.n DESC LIMIT 1`
	const own = ` AND r.session = (SELECT key FROM sessions WHERE id = $1)`
	const shared = ` AND r.session = (SELECT base FROM sessions WHERE id = $1) AND r.n <= (SELECT shared FROM sessions WHERE id = $1)`
	return `SELECT * FROM (` + query + own + last + `) own UNION ALL SELECT * FROM (` + query + shared + last + `) shared ORDER BY 1 DESC LIMIT 1`
}

// hasTurn is the condition that the session s has the live turn t on its path, for a query that finds the turns first.
const hasTurn = ` (s.key = t.session OR s.base = t.session AND t.n <= s.shared) `
