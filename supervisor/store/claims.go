package store

import (
	"context"

	"github.com/usher/usher/supervisor/turn"
)

// Claim takes the one right to decide a pending call. If that is taken already,
// in any session or process, it returns what came of the call then.
func (s *Store) Claim(ctx context.Context, session, id string) (earlier *turn.Result, err error) {
	err = s.write(ctx, func(d db) error {
		earlier, err = d.claim(session, id, "")
		return err
	})
	return earlier, err
}

func (d db) claim(session, id, result string) (*turn.Result, error) {
	ours, err := d.get([]any{&id}, `INSERT INTO claims (id, session, result) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING id`, id, session, result)
	if ours || err != nil {
		return nil, err
	}
	var earlier *turn.Result
	_, err = d.get([]any{fromJSON{&earlier}}, `SELECT result FROM claims WHERE id = $1`, id)
	if earlier == nil {
		earlier = new(turn.Unknown())
	}
	return earlier, err
}

// Report records what came of a claimed call.
func (s *Store) Report(ctx context.Context, id string, result turn.Result) error {
	return s.insist(ctx, "", func(d db) error { return d.exec(`UPDATE claims SET result = $1 WHERE id = $2`, asJSON(result), id) })
}

// deny ends the paused turn at the head, because a new message has come instead of a verdict.
func (d db) deny(h head) error {
	r, err := d.record(h.snapshot)
	if err != nil {
		return err
	}
	r.Withdraw(func(step *turn.Step) turn.Result {
		result := turn.Superseded()
		if step.Approval == nil || err != nil {
			return result
		}
		var earlier *turn.Result
		earlier, err = d.claim(h.id, step.Approval.ID, asJSON(result))
		if earlier != nil {
			return *earlier
		}
		step.Approval.Decision = turn.No
		return result
	})
	r.Status = turn.Cancelled
	r.FinishReason = "aborted"
	if err != nil {
		return err
	}
	return d.exec(`UPDATE turns SET status = $1, outcome = $2, figures = $3, pause = '' WHERE key = $4`,
		string(r.Status), asJSON(r.Outcome), asJSON(r.Figures()), h.turn)
}
