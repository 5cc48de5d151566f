package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/usher/usher/internal/background"
	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/internal/words"
	"github.com/usher/usher/supervisor/turn"
)

// HandOff is a session that a person has.
type HandOff struct {
	Session
	// Unanswered is set if the user has written last.
	Unanswered bool `json:"unanswered"`
	// Undelivered counts the notifications that its webhook has yet to take.
	Undelivered int `json:"undelivered,omitempty"`
}

// HandOffs lists the sessions that a person has. Those that have waited longest for a reply come first.
func (s *Store) HandOffs(ctx context.Context, whose Whose) ([]HandOff, error) {
	return collect(s.on(ctx), func(rows *sql.Rows) (h HandOff, err error) {
		h.Session, err = scanSessionAnd(rows, &h.Unanswered, &h.Undelivered)
		return h, err
	}, `SELECT `+sessionColumns+`, t.input <> '', (SELECT count(*) FROM notifications n WHERE n.session = s.key)`+fromSessions+`
		WHERE`+owned+`AND t.status = $3 ORDER BY t.input = '', s.updated, s.key`, whose.Everyone, whose.User, string(turn.HandedOff))
}

// Reply stores what a person says in a session that has been handed off, after any turn that is under way.
func (s *Store) Reply(ctx context.Context, session string, reply turn.Reply) (*turn.Record, error) {
	switch {
	case text.Blank(reply.Text) && !reply.Release:
		return nil, turn.ErrEmpty
	case len(reply.Text) > turn.MaxMessageBytes:
		return nil, turn.ErrTooLong
	}
	r := &turn.Record{Session: session, Snapshot: uuid.NewString(), Time: time.Now().Truncate(time.Millisecond), Status: turn.HandedOff, FinishReason: "stop", Operator: reply.Operator}
	r.Usage.CostUSD = new(0.0)
	if reply.Release {
		r.Status = turn.OK
	}
	for {
		err := s.write(ctx, func(d db) error { return d.appendReply(r, text.Valid(reply.Text)) })
		if err == nil {
			return r, nil
		}
		if !errors.Is(err, turn.ErrBusy) || background.Sleep(ctx, 50*time.Millisecond) != nil {
			return nil, err
		}
	}
}

func (d db) appendReply(r *turn.Record, said string) error {
	h, err := d.idleHead(r.Session)
	if err != nil {
		return err
	}
	if h.status != turn.HandedOff {
		return turn.ErrNotHandedOff
	}
	last, err := d.record(h.snapshot)
	if err != nil {
		return err
	}
	r.Turn = h.n + 1
	r.Answers = []turn.Answer{{Agent: last.HandedTo, Text: said}}
	if r.Status == turn.HandedOff {
		r.HandedTo = last.HandedTo
	}
	w := rowOf(r, words.Stems{})
	w.kept = h.kept
	h, err = d.append(h, w)
	if err != nil {
		return err
	}
	return d.setHead(h)
}

// enqueue adds a notification behind its session's others, which are then tried again without waiting.
func (d db) enqueue(session int64, team string, n *turn.Notification) error {
	if n == nil {
		return nil
	}
	return cmp.Or(d.exec(`UPDATE notifications SET due = 0 WHERE session = $1 AND NOT sending`, session),
		d.exec(`INSERT INTO notifications (id, session, team, agent, body, attempts, due, sending) VALUES ($1, $2, $3, $4, $5, 0, 0, FALSE)`,
			n.ID, session, team, n.Agent, string(n.Body)))
}

// firstOfSession selects the notifications of the team in $1 that have no earlier one of their session to wait for.
const firstOfSession = ` FROM notifications n WHERE n.team = $1 AND NOT EXISTS (SELECT 1 FROM notifications m WHERE m.session = n.session AND m.key < n.key) `

// TakeNotifications returns up to limit of a team's that are due. No other process is given them for as long as hold.
func (s *Store) TakeNotifications(ctx context.Context, team string, limit int, hold time.Duration) (taken []turn.Notification, err error) {
	err = s.write(ctx, func(d db) (err error) {
		taken, err = collect(d, func(rows *sql.Rows) (n turn.Notification, err error) {
			err = rows.Scan(&n.ID, &n.Agent, (*[]byte)(&n.Body), &n.Attempts)
			return n, err
		}, `UPDATE notifications SET due = `+s.now+` + $3, sending = TRUE, attempts = attempts + 1
			WHERE due <= `+s.now+` AND key IN (SELECT n.key`+firstOfSession+`AND n.due <= `+s.now+` ORDER BY n.due, n.key LIMIT $2)
			RETURNING id, agent, body, attempts`, team, limit, hold.Milliseconds())
		return err
	})
	return taken, err
}

// NextNotification returns how long it is until one of a team's notifications is due, if it has any.
func (s *Store) NextNotification(ctx context.Context, team string) (wait time.Duration, queued bool, err error) {
	var ms int64
	queued, err = s.on(ctx).get([]any{&ms}, `SELECT n.due - `+s.now+firstOfSession+`ORDER BY n.due LIMIT 1`, team)
	return time.Duration(max(ms, 0)) * time.Millisecond, queued, err
}

// Delivered forgets a notification.
func (s *Store) Delivered(ctx context.Context, id string) error {
	return s.change(ctx, `DELETE FROM notifications WHERE id = $1`, id)
}

// Postpone has a notification tried again after a wait.
func (s *Store) Postpone(ctx context.Context, id string, wait time.Duration) error {
	return s.change(ctx, `UPDATE notifications SET due = `+s.now+` + $2, sending = FALSE WHERE id = $1`, id, wait.Milliseconds())
}
