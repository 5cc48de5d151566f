package store

import (
	"context"
	"database/sql"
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
func termsOf(e turn.Exchange) string {
	terms := words.Terms(e.Input + "\n" + e.Text())
	terms = append(terms, words.DateTerms(e.Time)...)
	for _, a := range e.Answers {
		terms = append(terms, words.DateTerms(a.Time)...)
	}
	slices.Sort(terms)
	return strings.Join(slices.Compact(terms), " ")
}

func index(ctx context.Context, tx *sql.Tx, session int64, n int, terms string) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO search (rowid, terms) VALUES (?, ?)`, rowID(session, n), terms)
	return err
}

// unindex removes a session's turns after turn n.
func unindex(ctx context.Context, tx *sql.Tx, session int64, n int) error {
	_, err := tx.ExecContext(ctx, `DELETE FROM search WHERE rowid > ? AND rowid < ?`, rowID(session, n), rowID(session+1, 0))
	return err
}

// Terms hold only letters and digits, so quotes make any of them a plain word.
func quote(term string) string { return `"` + term + `"` }

// Postings returns, for each term, the numbers of the latest turns before turn
// n that hold it, newest first and at most limit of them. Its cost depends on
// limit and not on the session's length.
func (s *Store) Postings(ctx context.Context, session string, terms []string, n, limit int) ([][]int, error) {
	h, err := headOf(ctx, s.db, session)
	if err != nil {
		return nil, err
	}
	postings := make([][]int, len(terms))
	first := rowID(h.session, 0)
	for i, term := range terms {
		postings[i], err = collect(ctx, s.db, scanValue[int], `SELECT rowid - ?1 FROM search
			WHERE search MATCH ?2 AND rowid > ?1 AND rowid < ?3 ORDER BY rowid DESC LIMIT ?4`,
			first, quote(term), rowID(h.session, n), limit)
		if err != nil {
			return nil, err
		}
	}
	return postings, nil
}

// Hit is a turn that a search found.
type Hit struct {
	Session string `json:"session"`
	turn.Exchange
}

// Search returns at most limit of owner's turns that hold all the words of
// query, from the newest session back.
func (s *Store) Search(ctx context.Context, owner, query string, limit int) ([]Hit, error) {
	scan := func(rows *sql.Rows) (h Hit, err error) {
		h.Exchange, err = scanExchangeAnd(rows, &h.Session)
		return h, err
	}
	terms := words.Terms(query)
	if len(terms) == 0 {
		// The index holds no filler words or symbols, so these are looked for the slow way.
		return collect(ctx, s.db, scan, `SELECT `+exchangeColumns+`, s.id FROM sessions s JOIN turns t ON t.session = s.key AND t.live
			WHERE s.owner = ?1 AND (instr(lower(t.input), lower(?2))
				OR EXISTS (SELECT 1 FROM json_each(t.answers) WHERE instr(lower(value ->> 'text'), lower(?2))))
			ORDER BY t.key DESC LIMIT ?3`, owner, query, limit)
	}
	for i, term := range terms {
		terms[i] = quote(term)
	}
	return collect(ctx, s.db, scan, `SELECT `+exchangeColumns+`, s.id FROM search
		CROSS JOIN sessions s ON s.key = search.rowid >> ?1
		CROSS JOIN turns t ON t.live AND t.session = s.key AND t.n = search.rowid - (s.key << ?1)
		WHERE search MATCH ?2 AND s.owner = ?3 ORDER BY search.rowid DESC LIMIT ?4`,
		turnBits, strings.Join(terms, " "), owner, limit)
}
