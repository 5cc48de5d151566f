package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/usher/usher/tools"

	"github.com/usher/usher/supervisor/turn"
)

// Facts go into every request, so there are few and they are short.
const (
	maxFacts      = 100
	maxFactLength = 500
)

// Facts returns what owner has asked to have remembered, oldest first.
func (s *Store) Facts(ctx context.Context, owner string) ([]tools.Fact, error) {
	return collect(s.on(ctx), func(rows *sql.Rows) (f tools.Fact, err error) {
		var at int64
		err = rows.Scan(&f.ID, &f.Text, &at)
		f.Time = time.UnixMilli(at)
		return f, err
	}, `SELECT id, text, time FROM facts WHERE owner = $1 ORDER BY id`, owner)
}

// Remember keeps a fact for all of owner's sessions. Saying it again changes nothing.
func (s *Store) Remember(ctx context.Context, owner, fact string) (tools.Fact, error) {
	f := tools.Fact{Text: strings.Join(strings.Fields(fact), " "), Time: time.Now()}
	if f.Text == "" {
		return f, errors.New("there is nothing to remember; give the fact as text")
	}
	if n := utf8.RuneCountInString(f.Text); n > maxFactLength {
		return f, fmt.Errorf("the fact has %d characters and the limit is %d; shorten it", n, maxFactLength)
	}
	err := s.write(ctx, func(d db) error {
		var others int
		if _, err := d.get([]any{&others}, `SELECT count(*) FROM facts WHERE owner = $1 AND text <> $2`, owner, f.Text); err != nil {
			return err
		}
		if others >= maxFacts {
			return fmt.Errorf("there are %d facts already, which is the limit; forget one first", others)
		}
		_, err := d.get([]any{&f.ID}, `INSERT INTO facts (owner, text, time) VALUES ($1, $2, $3)
			ON CONFLICT (owner, text) DO UPDATE SET text = $2 RETURNING id`, owner, f.Text, f.Time.UnixMilli())
		return err
	})
	return f, err
}

// Forget removes the one fact of owner's that has which as its ID or in its text.
func (s *Store) Forget(ctx context.Context, owner, which string) (tools.Fact, error) {
	facts, err := s.Facts(ctx, owner)
	if err != nil {
		return tools.Fact{}, err
	}
	f, err := pick(facts, strings.TrimSpace(which))
	if err != nil {
		return f, err
	}
	return f, s.purge(ctx, func(d db) error { return d.exec(`DELETE FROM facts WHERE id = $1`, f.ID) })
}

func pick(facts []tools.Fact, which string) (tools.Fact, error) {
	// A number is an ID. Looking for it in the texts would forget the wrong fact.
	isID := strings.Trim(which, "0123456789") == ""
	var found []tools.Fact
	var listed []string
	for _, f := range facts {
		if fmt.Sprint(f.ID) == which || strings.EqualFold(f.Text, which) {
			return f, nil
		}
		if !isID && strings.Contains(strings.ToLower(f.Text), strings.ToLower(which)) {
			found = append(found, f)
			listed = append(listed, fmt.Sprintf("%d: %s", f.ID, f.Text))
		}
	}
	switch len(found) {
	case 0:
		return tools.Fact{}, fmt.Errorf("fact %q %w", which, turn.ErrNotFound)
	case 1:
		return found[0], nil
	}
	return tools.Fact{}, fmt.Errorf("%q is in several facts (%s); give one's number", which, strings.Join(listed, "; "))
}
