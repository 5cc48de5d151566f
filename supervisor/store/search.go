package store

import (
	"github.com/usher/usher/internal/text"

	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/supervisor/turn"
)

// turnBits is how much of an index row's ID is the turn's number.
const turnBits = 24

func rowID(session int64, n int) int64 { return session<<turnBits | int64(n) }

// termsOf returns a turn's entry in the index. Words are split and stemmed
// here and not by the database, so that every database finds the same turns.
func termsOf(e turn.Exchange, stems words.Stems) string {
	// The index is written under a lock that other users wait for. A message that was refused for its size must not keep them long.
	most := 1 << 20
	if e.Status == turn.Failed || e.Status == turn.Cancelled {
		most = 32 << 10
	}
	terms := stems.Terms(text.Clip(e.Input, most) + "\n" + text.Clip(e.Text(), most))
	terms = append(terms, words.DateTerms(e.Time)...)
	for _, a := range e.Answers {
		terms = append(terms, words.DateTerms(a.Time)...)
	}
	slices.Sort(terms)
	return strings.Join(slices.Compact(terms), " ")
}

func (d db) index(session int64, n int, terms string) error {
	return d.exec(`INSERT INTO search (rowid, terms) VALUES ($1, `+d.terms+`)`, rowID(session, n), terms)
}

// unindex removes a session's turns after turn n.
func (d db) unindex(session int64, n int) error {
	return d.exec(`DELETE FROM search WHERE rowid > $1 AND rowid < $2`, rowID(session, n), rowID(session+1, 0))
}

// Postings returns, for each term, the numbers of the latest turns before turn
// n that hold it, newest first and at most limit of them. Its cost depends on
// limit and not on the session's length.
func (s *Store) Postings(ctx context.Context, session string, terms []string, n, limit int) ([][]int, error) {
	h, err := s.on(ctx).headOf(session)
	if err != nil {
		return nil, err
	}
	postings := make([][]int, len(terms))
	for i := range terms {
		postings[i], err = s.on(ctx).postings(h.session, terms[i], n, limit)
		if err != nil {
			return nil, err
		}
		if h.shared == 0 || len(postings[i]) == limit {
			continue
		}
		shared, err := s.on(ctx).postings(h.base, terms[i], min(n, h.shared+1), limit-len(postings[i]))
		if err != nil {
			return nil, err
		}
		postings[i] = append(postings[i], shared...)
	}
	return postings, nil
}

// postings is [Store.Postings] for one term, among a session's own turns.
func (d db) postings(session int64, term string, n, limit int) ([]int, error) {
	args := slices.Concat(d.planAnew, []any{d.query([]string{term}, session), rowID(session, 0), rowID(session, n), limit})
	return collect(d, scanValue[int], `SELECT rowid - $2 FROM search WHERE `+d.matches+` AND rowid > $2 AND rowid < $3 ORDER BY rowid DESC LIMIT $4`, args...)
}

// Hit is a turn that a search found.
type Hit struct {
	Session string `json:"session"`
	turn.Exchange
}

// Excerpt returns the part of the turn that a query has found.
func (h Hit) Excerpt(query string) words.Excerpt {
	return words.ExcerptOf(h.Input+" — "+h.Text(), query)
}

func scanHit(rows *sql.Rows) (h Hit, err error) {
	h.Exchange, err = scanExchangeAnd(rows, &h.Session)
	return h, err
}

// Search returns at most limit of the turns that hold all the words of query, from the newest session back.
func (s *Store) Search(ctx context.Context, whose Whose, query string, limit int) ([]Hit, error) {
	terms := words.Terms(query)
	if len(terms) == 0 {
		return s.scan(ctx, whose, strings.ToLower(query), limit)
	}
	// CROSS JOIN keeps SQLite to this order.
	return collect(s.on(ctx), scanHit, fmt.Sprintf(`SELECT %s, s.id FROM search CROSS JOIN turns t CROSS JOIN sessions s
		WHERE %s AND t.session = search.rowid >> %d AND t.live = TRUE AND t.n = search.rowid - (search.rowid >> %[3]d << %[3]d) AND %s
		AND ($2 OR s.owner = $3) ORDER BY search.rowid DESC LIMIT $4`, exchangeColumns, s.matches, turnBits, hasTurn),
		s.query(terms, 0), whose.Everyone, whose.User, limit)
}

// scan is the slow way, for the filler words and symbols that the index leaves out.
func (s *Store) scan(ctx context.Context, whose Whose, wanted string, limit int) ([]Hit, error) {
	return collect(s.on(ctx), func(rows *sql.Rows) (Hit, error) {
		if limit == 0 {
			return Hit{}, errEnough
		}
		h, err := scanHit(rows)
		if err == nil && !strings.Contains(strings.ToLower(h.Input+"\n"+h.Text()), wanted) {
			return h, cmp.Or(ctx.Err(), errSkip)
		}
		limit--
		return h, err
	}, `SELECT `+exchangeColumns+`, s.id FROM turns t CROSS JOIN sessions s WHERE t.live AND`+hasTurn+`AND`+owned+`ORDER BY t.key DESC`,
		whose.Everyone, whose.User)
}
