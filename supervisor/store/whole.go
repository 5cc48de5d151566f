package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"
	"unicode"

	"github.com/usher/usher/internal/words"

	"github.com/google/uuid"

	"github.com/usher/usher/agents"
	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// wholeVersion is that of the form in which a [Whole] is written.
const wholeVersion = 1

// Whole is all that is kept of one session, in a form that either database takes.
type Whole struct {
	// Version comes first, so that a reader knows the form by its start.
	Version int     `json:"usher_session"`
	Session Session `json:"session"`
	// Turns has those that were undone too, parents first.
	Turns []WholeTurn `json:"turns"`
	// Texts are the artifacts, states and requests that the turns refer to, by hash.
	Texts map[string]string `json:"texts"`
	// Claims say what came of the calls that have been decided, by their IDs. Null is for one whose result is unknown.
	Claims map[string]*turn.Result `json:"claims,omitempty"`
}

// WholeTurn is one turn of a [Whole].
type WholeTurn struct {
	Snapshot string `json:"snapshot"`
	// Parent is the snapshot of the turn before it, and Undone is set unless it is on the path to the session's head.
	Parent string `json:"parent,omitempty"`
	Undone bool   `json:"undone,omitempty"`
	turn.Exchange
	Outcome turn.Outcome `json:"outcome"`
	// Team is the folder of the team that took the turn, if that is not the session's.
	Team *string `json:"team,omitempty"`
	// State is the hash of the session's state after the turn.
	State   string        `json:"state,omitempty"`
	Pause   *turn.Pause   `json:"pause,omitempty"`
	Summary *WholeSummary `json:"summary,omitempty"`
	Lesson  *WholeLesson  `json:"lesson,omitempty"`
}

// WholeSummary is the summary that ends at a turn, with the step that wrote it.
type WholeSummary struct {
	Text  string     `json:"text"`
	Usage turn.Usage `json:"usage"`
	Step  *turn.Step `json:"step,omitempty"`
}

// WholeLesson is what a turn has taught the router. Its Version is "" for a user's correction.
type WholeLesson struct {
	Team    string      `json:"team"`
	Version string      `json:"version"`
	Sure    string      `json:"sure,omitempty"`
	Case    agents.Case `json:"case"`
	Encoder string      `json:"encoder,omitempty"`
	Vector  []byte      `json:"vector,omitempty"`
}

// Export returns all of a session. It fails while the session is in the middle of a turn.
func (s *Store) Export(ctx context.Context, session Session) (*Whole, error) {
	w := &Whole{Version: wholeVersion, Session: session, Texts: map[string]string{}, Claims: map[string]*turn.Result{}}
	return w, s.write(ctx, func(d db) error {
		h, err := d.idleHead(session.ID)
		if err != nil {
			return err
		}
		if _, err := d.unshare(h, 0); err != nil {
			return err
		}
		w.Turns, err = collect(d, scanWholeTurn, `SELECT `+exchangeColumns+`, t.snapshot, coalesce(p.snapshot, ''), NOT t.live, t.outcome, t.kept, t.pause, t.team,
				m.text, m.usage, m.step, l.example, coalesce(l.team, ''), coalesce(l.version, ''), coalesce(l.sure, ''), coalesce(l.encoder, ''), l.vector
			FROM turns t LEFT JOIN turns p ON p.key = t.parent LEFT JOIN summaries m ON m.turn = t.key LEFT JOIN lessons l ON l.turn = t.key
			WHERE t.session = $1 ORDER BY t.n, t.key`, h.session)
		return cmp.Or(err,
			d.pairs(func(hash, text string) error {
				w.Texts[hash] = text
				return nil
			}, `SELECT hash, text FROM blobs WHERE session = $1`, h.session),
			d.pairs(func(id, written string) error {
				var result *turn.Result
				err := fromJSON{&result}.Scan(written)
				w.Claims[id] = result
				return err
			}, `SELECT id, result FROM claims WHERE session = $1`, session.ID))
	})
}

// pairs visits the rows of a query for two texts.
func (d db) pairs(visit func(key, value string) error, query string, args ...any) error {
	_, err := collect(d, func(rows *sql.Rows) (any, error) {
		var key, value string
		if err := rows.Scan(&key, &value); err != nil {
			return nil, err
		}
		return nil, cmp.Or(visit(key, value), errSkip)
	}, query, args...)
	return err
}

func scanWholeTurn(rows *sql.Rows) (t WholeTurn, err error) {
	var summary WholeSummary
	var summaryText sql.NullString
	var lesson WholeLesson
	t.Exchange, err = scanExchangeAnd(rows, &t.Snapshot, &t.Parent, &t.Undone, fromJSON{&t.Outcome}, &t.State, fromJSON{&t.Pause}, &t.Team,
		&summaryText, fromJSON{&summary.Usage}, fromJSON{&summary.Step},
		fromJSON{&lesson.Case}, &lesson.Team, &lesson.Version, &lesson.Sure, &lesson.Encoder, &lesson.Vector)
	if summaryText.Valid {
		summary.Text = summaryText.String
		t.Summary = &summary
	}
	if lesson.Case.Agents != nil {
		t.Lesson = &lesson
	}
	return t, err
}

// Validate says how a whole session has been damaged, if it has.
func (w *Whole) Validate() error {
	if w.Version != wholeVersion {
		return fmt.Errorf("it has version %d of the whole form, and this usher knows %d; upgrade usher", w.Version, wholeVersion)
	}
	for hash, text := range w.Texts {
		if new(turn.Blobs).Put(text) != hash && !strings.ContainsRune(text, unicode.ReplacementChar) { // the store mends text that is not UTF-8
			return fmt.Errorf("the text %s has been changed", hash)
		}
	}
	earlier := map[string]WholeTurn{"": {}}
	head := ""
	for _, t := range w.Turns {
		parent, known := earlier[t.Parent]
		_, again := earlier[t.Snapshot]
		_, hasState := w.Texts[t.State]
		switch {
		case !known || again || t.Turn != parent.Turn+1 || !t.Undone && t.Parent != head:
			return fmt.Errorf("turn %d does not follow the turn before it", t.Turn)
		case t.State != "" && !hasState, t.Status == turn.AwaitingApproval && t.Pause == nil, t.Lesson != nil && len(t.Lesson.Case.Agents) == 0:
			return fmt.Errorf("a part of turn %d is missing", t.Turn)
		case !t.Undone:
			head = t.Snapshot
		}
		earlier[t.Snapshot] = t
	}
	return nil
}

// Restore stores a whole session, and returns its ID. That is the one that it had, unless the store has that already.
func (s *Store) Restore(ctx context.Context, w *Whole) (id string, err error) {
	if err := w.Validate(); err != nil {
		return "", err
	}
	stems := words.Stems{}
	rows := make([]row, len(w.Turns))
	for i, t := range w.Turns { // a long session takes a while, so not under the write lock
		rows[i] = rowOf(&turn.Record{Exchange: t.Exchange, Outcome: t.Outcome, Snapshot: t.Snapshot, Pause: t.Pause}, stems)
		rows[i].kept = t.State
		rows[i].team = t.Team
	}
	err = s.write(ctx, func(d db) error {
		session := w.Session
		snapshots := []string{}
		for _, t := range w.Turns {
			snapshots = append(snapshots, t.Snapshot)
		}
		taken, err := d.get([]any{new(int64)}, `SELECT key FROM sessions WHERE id = $2 UNION ALL SELECT key FROM turns WHERE snapshot IN `+d.texts+` LIMIT 1`, asJSON(snapshots), session.ID)
		if err != nil {
			return err
		}
		if taken || !turn.ValidSessionID(session.ID) {
			session.ID = uuid.NewString()
			for i := range rows {
				rows[i].snapshot = uuid.NewString()
			}
		}
		id = session.ID
		return d.restore(session, w, rows)
	})
	return id, err
}

func (d db) restore(session Session, w *Whole, rows []row) error {
	start, err := d.ensure(session.ID, tools.Caller{User: session.User, Shared: session.Shared}.Owner(), session.Team, session.Title)
	if err != nil {
		return err
	}
	at := map[string]head{"": start}
	last := start
	// The undone turns go in as live ones do, and may be numbered like those, so no turn is live until all are in.
	for i, t := range w.Turns {
		h, err := d.insert(at[t.Parent], rows[i])
		if err == nil {
			err = cmp.Or(d.exec(`UPDATE turns SET live = FALSE WHERE key = $1`, h.turn), d.restoreBeside(h, t))
		}
		if err != nil {
			return err
		}
		at[t.Snapshot] = h
	}
	for i, t := range w.Turns {
		if !t.Undone && err == nil {
			last = at[t.Snapshot]
			err = cmp.Or(d.exec(`UPDATE turns SET live = TRUE WHERE key = $1`, last.turn), d.index(last.session, last.n, rows[i].terms))
		}
	}
	for id, result := range w.Claims {
		if err == nil {
			_, err = d.claim(session.ID, id, asJSON(result))
		}
	}
	return cmp.Or(err, d.putBlobs(start.session, w.Texts), d.setHead(last),
		d.exec(`UPDATE sessions SET created = $2, updated = $3 WHERE key = $1`, start.session, session.Created.UnixMilli(), session.Updated.UnixMilli()))
}

// restoreBeside stores a turn's summary and its lesson.
func (d db) restoreBeside(h head, t WholeTurn) (err error) {
	if m := t.Summary; m != nil {
		err = d.exec(`INSERT INTO summaries (turn, session, n, text, usage, step) VALUES ($1, $2, $3, $4, $5, $6)`,
			h.turn, h.session, h.n, m.Text, asJSON(m.Usage), asJSON(m.Step))
	}
	if l := t.Lesson; l != nil && err == nil {
		err = d.exec(`INSERT INTO lessons (turn, owner, team, version, sure, example, encoder, vector) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
			h.turn, h.owner, l.Team, l.Version, l.Sure, asJSON(l.Case), l.Encoder, l.Vector)
	}
	return err
}
