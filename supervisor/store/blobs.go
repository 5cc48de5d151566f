package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/usher/usher/supervisor/turn"
)

func (d db) putBlobs(session int64, blobs map[string]string) error {
	const mostAtOnce = 8
	hashes := slices.Sorted(maps.Keys(blobs)) // in one order, so that a turn and a summary cannot deadlock
	for some := range slices.Chunk(hashes, mostAtOnce) {
		var rows []string
		args := []any{session}
		for _, hash := range some {
			args = append(args, hash, blobs[hash])
			rows = append(rows, fmt.Sprintf("($1, $%d, $%d)", len(args)-1, len(args)))
		}
		if err := d.exec(`INSERT INTO blobs (session, hash, text) VALUES `+strings.Join(rows, ", ")+` ON CONFLICT DO NOTHING`, args...); err != nil {
			return err
		}
	}
	return nil
}

// Blob returns one of a session's texts by its hash.
func (s *Store) Blob(ctx context.Context, session, hash string) (text string, err error) {
	found, err := s.on(ctx).get([]any{&text}, `SELECT b.text FROM sessions s JOIN blobs b ON b.session IN (s.key, s.base) WHERE s.id = $1 AND b.hash = $2 LIMIT 1`, session, hash)
	if err == nil && !found {
		err = fmt.Errorf("text %q %w", hash, turn.ErrNotFound)
	}
	return text, err
}

// Artifacts returns those that the session had after a turn from [Store.Record], by name.
func (s *Store) Artifacts(ctx context.Context, r *turn.Record) (all []turn.Artifact, _ error) {
	for _, name := range slices.Sorted(maps.Keys(r.SessionState.Artifacts)) {
		text, err := s.Blob(ctx, r.Session, r.SessionState.Artifacts[name])
		if err != nil {
			return nil, err
		}
		all = append(all, turn.Artifact{Name: name, Text: text})
	}
	return all, nil
}

// copyBlobs gives a fork the texts that some of a source's turns and their summaries refer to. It gives
// none from later turns, which would outlive the deletion of the source.
func (d db) copyBlobs(source, fork int64, after, last int) error {
	referring, err := collect(d, scanValue[string], `SELECT t.kept || ' ' || t.outcome || ' ' || coalesce(m.step, '')
		FROM turns t LEFT JOIN summaries m ON m.turn = t.key`+between, source, after, last)
	for seen := map[string]bool{}; err == nil && len(referring) > 0; {
		var hashes []string
		for _, text := range referring {
			for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '"' || r == ' ' }) {
				if len(word) == turn.HashLength && !seen[word] {
					hashes = append(hashes, word)
					seen[word] = true
				}
			}
		}
		// The update changes nothing. It has a text that the fork holds already returned too, so that its references are followed.
		referring, err = collect(d, scanValue[string], `INSERT INTO blobs (session, hash, text)
			SELECT CAST($3 AS BIGINT), hash, text FROM blobs WHERE session = $2 AND hash IN `+d.texts+`
			ON CONFLICT (session, hash) DO UPDATE SET hash = blobs.hash RETURNING text`, asJSON(append(hashes, "")), source, fork)
	}
	return err
}
